"""The Sent folder of a real Dovecot, alone and under the served product."""

import pytest

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources
from mailward.domain.errors import TryLater
from tests.adapters.providers.test_imap import FAST, LAST_YEAR, first_start, mail, read_up_to, subjects
from tests.support.mails import CUSTOMER, compose
from tests.support.polling import running, until
from tests.support.product import wait_for, with_servers
from tests.support.servers.dovecot import Dovecot

MARKED = "namespace inbox {\n inbox = yes\n mailbox Gesendet {\n  special_use = \\Sent\n }\n}"
SUPPORT = "support@example.com"


@pytest.fixture(scope="module")
def server():
    with Dovecot(MARKED) as server:
        yield server


def with_folder(server, name):
    mailbox = server.mailbox()
    with mailbox.client() as client:
        client.create_folder(name)
    return mailbox


def sent_subjects(sink):
    return subjects(MemorySink(deliveries=sink.sent_mail))


@pytest.mark.parametrize(("name", "option"), [("Gesendet", ""), ("Sent Items", ""), ("Büro", "sent=Büro")])
async def test_what_was_sent_during_downtime_is_read_before_what_came(server, name, option):
    class InOrder(MemorySink):
        async def deliver(self, delivery):
            self.sent_by_then = sent_subjects(self)
            await super().deliver(delivery)

    mailbox, sink = with_folder(server, name), InOrder()
    mailbox.add(mail("long ago", LAST_YEAR), folder=name, arrived=LAST_YEAR)
    await first_start(mailbox.url(option), sink)
    mailbox.add(mail("question"))
    mailbox.add(mail("answer"), mail("from outside\r\nReceived-SPF: fail"), folder=name)
    await read_up_to("question", mailbox.url(option), sink)
    mailbox.add(mail("next"))
    await read_up_to("next", mailbox.url(option), sink)

    assert sink.sent_by_then == ["answer"]
    assert subjects(sink) == ["question", "next"]


async def test_a_sent_folder_that_appears_later_is_read_from_its_first_mail(server):
    mailbox, sink = server.mailbox(), MemorySink()
    assert "No Sent folder" in await make_sources([mailbox.url()])[0].check(sink)
    async with running(mailbox.url(FAST), sink):
        await until(lambda: sink.notes)
        with mailbox.client() as client:
            client.create_folder("Sent")
            client.append("Sent", mail("answer"))
        await until(lambda: sent_subjects(sink) == ["answer"])


async def test_it_can_be_left_unread_and_a_wrong_name_is_told(server):
    mailbox, sink = with_folder(server, "Sent"), MemorySink()
    await first_start(mailbox.url("sent=none"), sink)
    mailbox.add(mail("private"), folder="Sent")
    mailbox.add(mail("question"))
    await read_up_to("question", mailbox.url("sent=none"), sink)

    assert sink.sent_mail == []
    with pytest.raises(TryLater, match="Check sent="):
        await make_sources([mailbox.url("sent=Snet")])[0].check(sink)


def test_a_source_is_named_after_its_mailbox():
    login = "imaps://Help@example.com:secret@imap.example.com?inbox="
    own = f"{login}help@example.com"
    first, second, third = make_sources([own, f"{own}&folder=Leads", own.replace("Help@", "sales@")])

    assert first.name == "help@example.com on imap.example.com"
    assert second.name == f"{first.name}, folder Leads"
    assert third.name.startswith(f"{first.name}, login ")


def test_the_agent_answers_only_what_no_person_has(server, tmp_path, database_url):
    def question(number, **more):
        verdict = "mx.example; dmarc=pass header.from=example.com"
        raw = compose(SUPPORT, subject=f"Order {number}", Message_ID=f"<{number}@example.com>", **more)
        return f"Authentication-Results: {verdict}\r\n".encode() + raw

    def answer(number):
        cites = {"In_Reply_To": f"<{number}@example.com>", "Message_ID": f"<answer{number}@example.com>"}
        return compose(CUSTOMER, SUPPORT, f"Re: Order {number}", "I called you.", **cites)

    def reasons():
        return {each["subject"]: each["reason"] for each in desk.mails()}

    mailbox = with_folder(server, "Gesendet")
    sources = mailbox.url("trust=mx.example&poll=0.1")
    with with_servers(tmp_path / "data", database_url=database_url, sources=sources) as product:
        with product:
            desk = product.desk(api=product.operator, replyPolicy="review")
            desk.api.ok("POST", "/api/admin/aliases", {"agentId": desk.agent_id, "address": SUPPORT})
            mailbox.add(question(1))
            wait_for(lambda: reasons() == {"Order 1": "pending_approval"})
            mailbox.add(answer(1), folder="Gesendet")
            wait_for(lambda: reasons() == {"Order 1": "answered_by_person"})
            desk.api.ok("PATCH", desk.path, {"replyPolicy": "guarded"})

        mailbox.add(question(2), question(3), answer(1))
        mailbox.add(answer(2), folder="Gesendet")
        with product:
            closed = {"Order 1": "answered_by_person", "Order 2": "answered_by_person", "Order 3": None}
            wait_for(lambda: reasons() == closed)
            mailbox.add(product.relay.received[0].raw, folder="Gesendet")
            mailbox.add(question(4, In_Reply_To="<answer2@example.com>"))
            wait_for(lambda: reasons() == closed | {"Order 4": None})

            by_subject = {each["subject"]: each for each in desk.mails()}
            third = desk.mail(by_subject["Order 3"]["id"])
            assert [each["writtenBy"] for each in third["replies"]] == [None]
            assert by_subject["Order 4"]["threadKey"] == by_subject["Order 2"]["threadKey"]
            assert len(product.relay.received) == 2
