"""A mail arrives by SMTP, and a model's answer leaves through a relay."""

from tests.support.mails import CUSTOMER
from tests.support.product import SPOOFED, wait_for


def relayed_from(product, desk):
    return [mail for mail in product.relay.received if mail.sender == desk.address]


def test_the_agent_answers_the_sender_alone_in_the_senders_thread(product):
    desk = product.desk(api=product.owner_by_cli(points=10), instructions="Be brief.")
    mail = product.send(
        desk, Message_ID="<first@example.com>", Reply_To="other@example.com", Cc="colleague@example.com"
    )

    wait_for(lambda: desk.mail(mail["id"])["answered"])
    (relayed,) = relayed_from(product, desk)
    reply = relayed.message
    assert relayed.recipients == (CUSTOMER,)
    assert (reply["To"], reply["Cc"], reply["Subject"]) == (CUSTOMER, None, "Re: My order")
    assert reply["In-Reply-To"] == reply["References"].split()[-1] == "<first@example.com>"
    assert reply["Auto-Submitted"] == "auto-replied"
    assert reply.get_content().strip() == "It ships today."

    shown = desk.mail(mail["id"])
    assert (shown["status"], shown["reason"]) == ("dispatched", None)
    assert [each["state"] for each in shown["replies"]] == ["sent"]
    assert desk.api.ok("GET", "/api/points")["balance"] == 8
    assert "Be brief." in product.model.requests[-1].body["messages"][0]["content"]
    spent = {"limit": 10_000_000, "actual": 100 * 3 + 20 * 15, "estimated": 0, "reserved": 0}
    wait_for(lambda: desk.api.ok("GET", "/api/budget")["day"] == spent)


def test_an_answer_to_our_reply_joins_the_thread(product):
    desk = product.desk()
    first = product.send(desk)
    (reply,) = wait_for(lambda: relayed_from(product, desk))

    second = product.send(desk, subject="Another subject", In_Reply_To=reply.message["Message-ID"])

    assert second["threadKey"] == first["threadKey"]
    wait_for(lambda: desk.mail(second["id"])["answered"])
    (thread,) = desk.api.ok("GET", f"{desk.path}/emails")["items"]
    assert (thread["inboundCount"], thread["replyCount"]) == (2, 2)


def test_a_forged_sender_is_quarantined_and_never_reaches_the_model(product):
    desk = product.desk()
    forged = product.send(desk, SPOOFED, text="forged-words", Authentication_Results="mx; dmarc=pass")
    honest = product.send(desk)

    wait_for(lambda: desk.mail(honest["id"])["answered"])
    assert (forged["status"], forged["reason"]) == ("quarantined", "unauthenticated")
    assert not any("forged-words" in str(request.body) for request in product.model.requests)
    assert [mail.recipients for mail in relayed_from(product, desk)] == [(CUSTOMER,)]
    assert [mail["id"] for mail in desk.api.ok("GET", f"{desk.path}/emails")["items"]] == [honest["id"]]


def test_new_mail_can_be_searched(product):
    desk = product.desk("mcp")
    mail = product.send(desk, subject="注文の確認", text="About order A-1234, please.")
    product.send(desk, text="A different order, 1234.")

    for query in ("a-1234", "確認"):
        assert [hit["id"] for hit in wait_for(lambda q=query: desk.mails(q=q))] == [mail["id"]]
