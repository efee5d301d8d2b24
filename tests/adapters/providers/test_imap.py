"""IMAP intake against a real Dovecot."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from aiohttp import web

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources
from mailward.adapters.providers.services import imap
from mailward.adapters.providers.services.imap_checkpoint import MAX_MARKS
from mailward.domain.errors import TryLater
from tests.support.polling import running, until
from tests.support.product import free_port
from tests.support.servers.dovecot import Dovecot
from tests.support.servers.provider_apis import Loopback

FAST = "poll=0.05"
LAST_YEAR = datetime.now(UTC) - timedelta(days=365)


def mail(subject, written=None, body="Hello"):
    date = format_datetime(written or datetime.now(UTC))
    return f"Subject: {subject}\r\nDate: {date}\r\nFrom: customer@example.org\r\n\r\n{body}\r\n".encode()


def received(raw, moment):
    return raw.replace(b"\r\n", f"\r\nReceived: by mx.example;\r\n {format_datetime(moment)}\r\n".encode(), 1)


def subjects(sink):
    return [
        delivery.raw.split(b"\r\n")[0].removeprefix(b"Subject: ").decode() for delivery in sink.deliveries
    ]


@pytest.fixture(scope="module")
def server():
    with Dovecot() as server:
        yield server


@pytest.fixture
def mailbox(server):
    return server.mailbox()


@pytest.fixture
def sink():
    return MemorySink()


async def first_start(url, sink):
    async with running(url, sink):
        await until(lambda: any(key.startswith("imap:") for key in sink.checkpoints))


async def read_up_to(subject, url, sink):
    async with running(url, sink):
        await until(lambda: subject in subjects(sink))


async def test_the_past_is_left_alone_and_downtime_misses_nothing(mailbox, sink):
    mailbox.add(mail("past"))
    await first_start(mailbox.url(), sink)
    mailbox.add(mail("one"), mail("two"))
    await read_up_to("two", mailbox.url(), sink)
    mailbox.add(mail("three"))
    await read_up_to("three", mailbox.url("name=renamed"), sink)
    assert subjects(sink) == ["one", "two", "three"]


async def test_idle_brings_mail_without_waiting_for_the_next_poll(mailbox, sink):
    async with running(mailbox.url("poll=600"), sink):
        await until(lambda: sink.checkpoints)
        await asyncio.sleep(0.2)
        mailbox.add(mail("pushed"))
        await until(lambda: subjects(sink) == ["pushed"])


async def test_nothing_in_the_mailbox_changes(mailbox, sink):
    await first_start(mailbox.url(), sink)
    mailbox.add(mail("one"))
    await read_up_to("one", mailbox.url(), sink)
    with mailbox.client() as client:
        client.select_folder("INBOX", readonly=True)
        assert client.get_flags([1]) == {1: (b"\\Recent",)}


async def test_old_mail_that_is_moved_in_is_not_answered(mailbox, sink):
    await first_start(mailbox.url(), sink)
    mailbox.add(mail("restored", LAST_YEAR), arrived=LAST_YEAR)
    mailbox.add(mail("wrong clock", LAST_YEAR))
    await read_up_to("wrong clock", mailbox.url(), sink)
    assert subjects(sink) == ["wrong clock"]


@pytest.mark.parametrize("keeps_times", [True, False])
async def test_a_renumbered_folder_gives_only_what_is_new(mailbox, sink, keeps_times):
    url = mailbox.url("folder=Büro Mail")
    ancient = [mail(f"ancient {n}", LAST_YEAR) for n in range(MAX_MARKS + 5)]
    recent, answered = mail("recent"), mail("answered")
    with mailbox.client() as client:
        client.create_folder("Büro Mail")
        client.multiappend("Büro Mail", [{"msg": raw, "date": LAST_YEAR} for raw in ancient])
    mailbox.add(recent, folder="Büro Mail")
    await first_start(url, sink)
    mailbox.add(answered, folder="Büro Mail")
    await read_up_to("answered", url, sink)

    with mailbox.client() as client:
        client.delete_folder("Büro Mail")
        client.create_folder("Büro Mail")
        client.append("Büro Mail", mail("missed"))
        client.append("Büro Mail", received(mail("wrong clock", LAST_YEAR), datetime.now(UTC)))
        dates = {"date": LAST_YEAR} if keeps_times else {}
        client.multiappend("Büro Mail", [{"msg": raw, **dates} for raw in ancient])
    mailbox.add(recent, answered, mail("last"), folder="Büro Mail")
    await read_up_to("last", url, sink)
    assert subjects(sink) == ["answered", "missed", "wrong clock", "last"]


@pytest.mark.parametrize("error", [TryLater("DNS is down."), RuntimeError("secret words")])
async def test_a_mail_that_keeps_failing_holds_up_no_other_and_is_not_lost(mailbox, error, caplog):
    class Choosy(MemorySink):
        refusing = True

        async def deliver(self, delivery):
            if self.refusing and b"stuck" in delivery.raw:
                raise error
            await super().deliver(delivery)

    sink, url = Choosy(), mailbox.url(FAST)
    await first_start(url, sink)
    mailbox.add(mail("stuck"), mail("next"))
    await read_up_to("next", url, sink)
    sink.refusing = False
    await read_up_to("stuck", url, sink)
    assert subjects(sink) == ["next", "stuck"]
    assert "secret words" not in caplog.text


async def test_of_an_oversize_mail_the_headers_come_with_the_cause(mailbox, sink, monkeypatch):
    monkeypatch.setattr(imap, "MAX_MAIL_BYTES", 1000)
    await first_start(mailbox.url(), sink)
    mailbox.add(mail("huge", body="x" * 1000), mail("next"))
    await read_up_to("next", mailbox.url(), sink)
    huge, ordinary = sink.deliveries
    assert (subjects(sink), ordinary.left_behind) == (["huge", "next"], None)
    assert b"xxx" not in huge.raw
    assert "still in the IMAP mailbox" in huge.left_behind


async def test_two_processes_between_them_miss_nothing(mailbox, sink):
    async with running(mailbox.url(FAST), sink), running(mailbox.url(FAST), sink):
        await until(lambda: sink.checkpoints)
        await asyncio.to_thread(mailbox.add, *(mail(n) for n in range(10)))
        await until(lambda: len(set(subjects(sink))) == 10)
    assert len({delivery.provider_id for delivery in sink.deliveries}) == 10


async def test_a_receiver_is_trusted_when_the_url_names_it(mailbox, sink):
    await first_start(mailbox.url(), sink)
    mailbox.add(b"Return-Path: <>\r\n" + mail("bounce"))
    async with running(mailbox.url("trust=MX.example.com"), sink):
        await until(lambda: sink.deliveries)
    assert (sink.deliveries[0].trusted_receiver, sink.deliveries[0].return_path) == ("mx.example.com", "")


async def test_starttls_comes_before_the_login(server, mailbox, sink):
    url = mailbox.url().replace("imaps:", "imap:").replace(f":{server.tls_port}?", f":{server.port}?")
    await first_start(url, sink)
    await until(lambda: mailbox.user in (server.root / "log").read_text())
    [login] = (
        line for line in (server.root / "log").read_text().splitlines() if f"user=<{mailbox.user}>" in line
    )
    assert ", TLS" in login


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda url: url.replace("wörd", "wrong"), "refused the login"),
        (lambda url: url + "folder=Missing", "cannot open the folder"),
        (lambda url: url.partition("?")[0] + "?inbox=a@example.com", "CERTIFICATE_VERIFY_FAILED"),
    ],
)
async def test_the_log_names_the_cause_and_no_secret(mailbox, sink, caplog, spoil, cause):
    caplog.set_level("DEBUG")
    async with running(spoil(mailbox.url()), sink):
        await until(lambda: cause in caplog.text)
    assert "with@signs" not in caplog.text
    assert mailbox.user not in caplog.text


async def test_it_polls_a_server_without_idle_and_outlives_its_restart(sink):
    with Dovecot(extra="imap_capability = IMAP4rev1") as server:
        mailbox = server.mailbox()
        async with running(mailbox.url(FAST), sink):
            await until(lambda: sink.checkpoints)
            mailbox.add(mail("before"))
            await until(lambda: sink.deliveries)
            await asyncio.sleep(0.1)
            server.stop()
            server.start()
            mailbox.add(mail("after"))
            await until(lambda: subjects(sink) == ["before", "after"])


class Authority(Loopback):
    """An OAuth server whose refresh tokens work once."""

    user = None
    access, refresh, issued = "access-0", "1//refresh+0", 0

    async def handle(self, request):
        if request.path == "/info":
            good = request.query["token"] == self.access
            return web.json_response({"email": self.user} if good else {}, status=200 if good else 401)
        form = dict(await request.post())
        client = {"client_id": "app", "client_secret": "s~ecret"}
        grants = (
            {"grant_type": "refresh_token", "refresh_token": self.refresh},
            {"grant_type": "client_credentials"},
        )
        if form not in [grant | client for grant in grants]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.issued += 1
        self.access, self.refresh = f"access-{self.issued}", f"refresh-{self.issued}"
        return web.json_response({"access_token": self.access, "refresh_token": self.refresh})


@pytest.mark.parametrize("way", ["token", "file", "refresh", "client"])
async def test_oauth_logs_in_again_with_a_new_token(sink, tmp_path, way):
    async with Authority() as authority:
        with Dovecot(token_info=f"{authority.base}/info?token=") as server:
            mailbox = server.mailbox()
            authority.user = mailbox.user
            client = f"token_url={authority.base}/token&client_id=app&client_secret=s~ecret"
            options = {
                "token": "token=access-0",
                "file": f"token_file={tmp_path}/token",
                "refresh": f"{client}&refresh_token=1//refresh+0",
                "client": client,
            }
            url = mailbox.url(options[way], password=None)
            (tmp_path / "token").write_text("access-0\r\n")
            await first_start(url, sink)
            if way != "token":
                authority.access = "renewed"
                (tmp_path / "token").write_text("renewed\n")
            mailbox.add(mail("one"))
            await read_up_to("one", url, sink)
    assert subjects(sink) == ["one"]
    assert "refresh-" not in str(sink.checkpoints)


async def test_mail_waits_until_an_inbox_has_the_address(mailbox):
    class NoInboxYet(MemorySink):
        hosted = False

        async def hosts(self, address):
            return self.hosted

    sink = NoInboxYet()
    await first_start(mailbox.url(FAST), sink)
    mailbox.add(mail("early"))
    async with running(mailbox.url(FAST), sink) as source:
        await until(lambda: "No inbox has" in str(sink.notes))
        with pytest.raises(TryLater, match="No inbox has"):
            await source.check(sink)
        sink.hosted = True
        await until(lambda: subjects(sink) == ["early"] and sink.notes == {source.name: None})


async def test_the_check_logs_in_and_takes_no_mail(mailbox, sink):
    mailbox.add(mail("unread"))
    assert "takes the login" in await make_sources([mailbox.url()])[0].check(sink)
    assert (sink.deliveries, sink.checkpoints) == ([], {})
    with pytest.raises(TryLater, match="Check folder="):
        await make_sources([mailbox.url("folder=Missing")])[0].check(sink)


@pytest.mark.parametrize(
    ("place", "receiver"),
    [
        ("IMAP.gmail.com?", "google"),
        ("outlook.office365.com:993?", "microsoft"),
        ("imap.fastmail.com?", "fastmail"),
        ("imap.gmail.com?trust=none&", None),
        ("imap.gmail.com.example.org?", None),
    ],
)
def test_only_a_known_services_own_host_is_trusted_by_default(place, receiver):
    assert make_sources([f"imaps://me:password@{place}inbox=help@example.com"])[0]._receiver == receiver


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("@127", "x@127"),
        (r":\d+\?", ":{closed}?"),
        ("&poll", "&folder=Missing&poll"),
        ("support@", "suport@"),
    ],
    ids=["password", "port", "folder", "inbox"],
)
async def test_mail_that_comes_while_a_new_url_is_wrong_is_read_once_it_is_corrected(mailbox, right, wrong):
    class OneInbox(MemorySink):
        async def hosts(self, address):
            return address == "support@example.com"

    sink, url = OneInbox(), mailbox.url(FAST)
    mailbox.add(mail("past"), arrived=datetime.now(UTC) - timedelta(minutes=1))
    async with running(re.sub(right, wrong.format(closed=free_port()), url), sink):
        await until(lambda: any(key.startswith("imap-owed") for key in sink.checkpoints))
    mailbox.add(mail("meanwhile"))

    await read_up_to("meanwhile", url, sink)

    assert subjects(sink) == ["meanwhile"]


async def test_another_address_in_inbox_goes_on_from_the_same_place(mailbox, sink):
    await first_start(mailbox.url(), sink)
    mailbox.add(mail("one"))
    await read_up_to("one", mailbox.url(), sink)
    mailbox.add(mail("two"))

    await read_up_to("two", mailbox.url().replace("support@", "help@"), sink)

    assert subjects(sink) == ["one", "two"]
