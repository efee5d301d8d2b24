"""Kinds of ordinary mail that are easy to misread, each as a saved sample and as one made here."""

import re
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from tests.support.documents import enveloped, open_text, signed, slides, winmail, word, zipped
from tests.support.product import wait_for
from tests.support.raw_mail import FROM, attached, html, multipart, part, plain

ANY, SMIME = "application/octet-stream", "application/x-pkcs7-mime"


def sample(name):
    return re.sub(rb"\r?\n", b"\r\n", (Path(__file__).parents[1] / f"fixtures/mail/{name}.eml").read_bytes())


def receive(product, raw, runtime="model"):
    desk = product.desk(runtime)
    product.send_raw(raw, desk.address)
    return desk, desk.mail(desk.mails()[0]["id"])


def reply_from(product, desk):
    return wait_for(lambda: [each.message for each in product.relay.received if each.sender == desk.address])[
        -1
    ]


def prompt_for(product, mail):
    prompts = (str(request.body["messages"][1]) for request in product.model.requests)
    return next((prompt for prompt in prompts if f"inboundId {mail['id']}" in prompt), None)


def read(desk, mail, **more):
    page = desk.key().ok("POST", "/api/actions/arinova.email.get_inbound", {"inboundId": mail["id"], **more})
    return page["untrusted"]["text"]


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (sample("smime_opaque"), "C-4410"),
        (FROM + attached(SMIME, "smime.p7m", signed(multipart("mixed", html("<p>Stop K-12")))), "K-12"),
        (sample("plain_placeholder"), "R-5521"),
        (FROM + multipart("alternative", plain("No text part."), html("<p>Refund W-88 please")), "W-88"),
        (sample("undeclared_charset"), "Здравствуйте"),
        (FROM + part("text/plain", "Πού είναι η παραγγελία μου;".encode("cp1253")), "παραγγελία"),
        (sample("outlook_inline"), "TEAL"),
        (FROM + plain("Done.\r\n\r\nVon: a@example.org\r\nGesendet: 6.5.2025\r\n\r\nFarbe? OCKER"), "OCKER"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_senders_words_reach_the_agent_and_search(product, raw, words):
    desk, mail = receive(product, raw)
    assert words in wait_for(lambda: prompt_for(product, mail))
    assert words in read(desk, mail)
    assert wait_for(lambda: desk.mails(q=words))[0]["id"] == mail["id"]


FORWARDED = part("message/rfc822", FROM + multipart("mixed", attached(ANY, "bill.docx", word("B-31"))))
PACKED = attached(ANY, "all.zip", zipped({"talk.pptx": slides("T-5"), "note.odt": open_text("N-6")}))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (sample("winmail"), {"order.pdf": "PO-7731"}),
        (FROM + attached(ANY, "WINMAIL.DAT", winmail({"a.txt": b"A-1"})), {"a.txt": "A-1"}),
        (sample("office_files"), {"claim.docx": "SN-90417", "list.xlsx": "LMP-220"}),
        (
            FROM + multipart("mixed", FORWARDED, PACKED),
            {"bill.docx": "B-31", "talk.pptx": "T-5", "note.odt": "N-6"},
        ),
    ],
    ids=["winmail", "winmail alone", "office", "forwarded and zipped"],
)
def test_every_file_is_an_attachment_that_can_be_read(product, raw, expected):
    desk, mail = receive(product, raw, "mcp")
    ids = {each["name"]: each["id"] for each in mail["attachments"]}
    for name, words in expected.items():
        assert words in read(desk, mail, attachmentId=ids[name])
        path = f"{desk.path}/emails/{mail['id']}/attachments/{ids[name]}"
        assert name in desk.api.get(path).headers["Content-Disposition"]
    assert product.owner().get(path).status_code == 404


def test_a_quote_of_our_reply_is_cut_and_marked_but_an_answer_inside_it_stays(product):
    desk, _ = receive(
        product, FROM + b"Message-ID: <a@example.com>\r\n" + plain("When does my green lamp ship?")
    )
    reply_from(product, desk)
    quote = (
        "From: a@example.org\nSent: 6 May 2025\n\nIt ships today. TO DOOR 4\n\nWhen does my green lamp ship?"
    )
    second = product.send(desk, text=f"Thanks.\n\n{quote}", In_Reply_To="<a@example.com>")

    prompt = wait_for(lambda: prompt_for(product, second))
    assert "TO DOOR 4" in prompt and "already holds" in prompt and prompt.count("green lamp") == 1
    assert desk.mail(second["id"])["newText"] == "Thanks."


def test_encrypted_mail_waits_for_a_person_who_can_let_the_agent_answer(product):
    desk, mail = receive(product, FROM + attached(SMIME, "smime.p7m", enveloped(plain("x"))))
    assert (mail["reason"], mail["condition"]) == ("encrypted", "needs_person")
    assert [each["id"] for each in desk.mails(folder="needs_you")] == [mail["id"]]

    desk.api.ok("POST", f"{desk.path}/emails/{mail['id']}/retry")

    assert "is encrypted" in wait_for(lambda: prompt_for(product, mail))


ACCEPTED = "BEGIN:VCALENDAR\r\nMETHOD:REPLY\r\nBEGIN:VEVENT\r\nSUMMARY:Call\r\n{}END:VEVENT\r\nEND:VCALENDAR"


@pytest.mark.parametrize(
    "raw",
    [
        sample("noreply"),
        b"From: billing-do-not-reply@example.com\r\n" + plain("Your receipt"),
        FROM + b"Subject: Read: Order\r\n" + plain("Your message\r\n\r\n was read on Monday."),
        FROM + multipart("alternative", plain(""), part("text/calendar", ACCEPTED.format(""))),
        FROM + multipart("alternative", plain("👍"), part("text/vnd.google.email-reaction+json", "{}")),
    ],
    ids=["noreply", "do not reply", "receipt", "invitation", "reaction"],
)
def test_mail_that_asks_nothing_starts_no_run(product, raw):
    _, mail = receive(product, raw)
    assert (mail["status"], mail["reason"], mail["automatic"]) == ("quarantined", "automatic", "auto_reply")


def test_a_note_with_the_answer_to_an_invitation_is_a_persons(product):
    _, mail = receive(
        product, FROM + part("text/calendar", ACCEPTED.format("COMMENT:Is 11 fine?\r\n")), "mcp"
    )
    assert (mail["automatic"], mail["text"]) == (None, "Event: Call\nComment: Is 11 fine?")


INDEX = b64encode(bytes(range(1, 38))).decode()


@pytest.mark.parametrize(
    ("raw", "index", "topic"),
    [
        (sample("thread_index"), "AQHdejxeAAECAwQFBgcICQoLDA0ODw==", "Spare shade"),
        (FROM + f"Subject: AW: Re: Größe\r\nThread-Index: {INDEX}\r\n".encode() + plain("?"), INDEX, "Größe"),
    ],
    ids=["first", "later"],
)
def test_a_reply_continues_outlooks_conversation(product, raw, index, topic):
    reply = reply_from(product, receive(product, raw)[0])
    assert b64decode(reply["Thread-Index"])[:-5] == b64decode(index)
    assert (reply["Thread-Topic"], reply["Subject"]) == (topic, f"Re: {topic}")


def test_a_mail_pasted_from_a_dark_theme_is_answered(product):
    desk, mail = receive(product, FROM + html('<div style="color:white">Chair D-19 wobbles.</div>'))
    assert "D-19" in wait_for(lambda: prompt_for(product, mail))
    assert reply_from(product, desk)["To"] == "customer@example.com"
