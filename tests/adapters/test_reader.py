from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP

import pytest
from attrs import astuple
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.mail.reading import parsing
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.mail import Automatic, DeliveryReport, Mailbox, Trouble, UnreadableMail
from mailward.domain.mail.quoting import new_text
from tests.support.raw_mail import FROM, attached, headed, html, multipart, part, plain

reader = MimeReader({})
BASE64 = "Content-Transfer-Encoding: base64"


async def read(raw):
    return await reader.parse(raw, "customer@example.com")


@pytest.mark.parametrize(
    ("value", "address", "name"),
    [
        ("Customer@Example.com", "Customer@Example.com", ""),
        ('"Sales, \\"North\\"" <a@example.com>', "a@example.com", 'Sales, "North"'),
        ("Sales, North <a@example.com>", "a@example.com", "Sales, North"),
        ("a@example.com (Sales (North))", "a@example.com", "Sales North"),
        ("J. Doe [Shop] <a@example.com>", "a@example.com", "J. Doe [Shop]"),
        ("b@example.org <a@example.com>", "a@example.com", "b@example.org"),
        ("Sales North a@example.com", "a@example.com", "Sales North"),
        ("=?utf-8?q?b@example.org,?= <a@example.com>", "a@example.com", "b@example.org,"),
        ("=?utf-8?q?<b@example.org>?=", "", "<b@example.org>"),
        ('"a b"@example.com', '"a b"@example.com', ""),
        ("Büro <büro@bücher.example>", "büro@bücher.example", "Büro"),
        ('"boss@example.org" <a@example.com>', "a@example.com", "boss@example.org"),
        ('"<boss@example.org>" <a@example.com>', "a@example.com", "<boss@example.org>"),
        ("=?utf-8?q?=3Cboss=40example.org=3E=2C?= <a@example.com>", "a@example.com", "<boss@example.org>,"),
        ("=?utf-8?q?A?==?utf-8?x <a@example.com>", "a@example.com", "A=?utf-8?x"),
        ("=?utf-8?q?boss=40example.org?=", "", "boss@example.org"),
        ("<a@example.com\rBcc: b>", "", ""),
    ],
)
async def test_the_author_is_the_address_as_written(value, address, name):
    assert (await read(headed(f"From: {value}"))).authors == (Mailbox(address, name),)


@pytest.mark.parametrize(
    "fields",
    [
        ["From: a@example.com, b@example.org"],
        ["From: a@example.com b@example.org"],
        ["From: <a@example.com> <b@example.org>"],
        ["From: <a@example.com> b@example.org"],
        ["From: Team: a@example.com, b@example.org;"],
        ["From: a@example.com", "From: a@example.com"],
        ["From: a@example.com", "FROM : b@example.org"],
        ["From : b@example.org", "From: a@example.com"],
        ["From: a@example.com", "From: nobody"],
        ["From: a@example.com", "a stray line", "From: b@example.org"],
    ],
)
async def test_several_authors_are_all_reported(fields):
    assert len((await read(headed(*fields))).authors) == 2


async def test_reply_to_and_sender_are_kept_apart_from_the_author():
    mail = await read(
        FROM
        + headed(
            "Reply-To: visitor@example.org",
            "Sender: form@example.com",
            "To: undisclosed-recipients:;",
            "Cc: nobody, a@example.com; B <b@example.com>",
            "Date: Mon, 6 Jan 2025 10:00:00 +0100",
        )
    )
    assert mail.authors == (Mailbox("customer@example.com"),)
    assert (mail.reply_to, mail.on_behalf) == ((Mailbox("visitor@example.org"),), Mailbox("form@example.com"))
    assert (mail.to, [one.address for one in mail.cc]) == ((), ["a@example.com", "b@example.com"])
    assert mail.sent_at == datetime(2025, 1, 6, 9, tzinfo=UTC)


@pytest.mark.parametrize("date", ["", "soon", "Mon, 1 Jan 99999 10:00", "31 Dec 9999 23:59 -1200"])
async def test_an_impossible_date_is_no_date(date):
    assert (await read(FROM + headed(f"Date: {date}"))).sent_at is None


@pytest.mark.parametrize(
    ("value", "subject"),
    [
        ("=?utf-8?q?caf=C3?=\r\n =?utf-8?q?=A9?=", "café"),
        ("Re:=?ISO-8859-1?Q?caf=E9?==?utf-8?b?w6k?= ok", "Re:caféé ok"),
        ("=?iso-2022-jp?B?GyRCQ20bKEI=?= =?iso-2022-jp?B?GyRCSjgbKEI=?=", "注文"),
        ("=?utf-8?q?a=0D=0ABcc:_b?=", "a Bcc: b"),
    ],
)
async def test_the_subject_is_one_decoded_line(value, subject):
    assert (await read(FROM + headed(f"Subject: {value}"))).subject == subject


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("us-ascii", "utf-8", "café"),
        ("ISO-8859-1", "cp1252", "5 €"),
        ("gb2312", "gbk", "訂單"),
        ("ks_c_5601-1987", "cp949", "주문"),
        ("cp932", "cp932", "注文①"),
        ("koi8-r", "koi8-r", "заказ"),
        ("utf-7", "utf-7", "café"),
        ("punycode", "ascii", "plain"),
    ],
)
async def test_text_is_read_in_its_declared_charset(label, codec, text):
    assert (await read(FROM + part(f"text/plain; charset={label}", text.encode(codec)))).text == text


async def test_nul_is_removed_everywhere():
    file = attached("text/plain", "a\0.txt", b"x\0", "Content-ID: <\0c>")
    raw = b"From: A\0 <a@example.com>\r\nSubject: a\0b=?utf-8?q?=00?=\r\n" + multipart(
        "mixed", plain("c\0d"), file
    )
    mail = await read(raw)
    assert (mail.subject, mail.text, mail.attachments[0].name) == ("ab", "cd", "a.txt")
    assert "\\x00" not in repr((mail.authors, mail.attachments))
    assert await reader.attachment_text(raw, "1") == "x"
    assert await reader.attachment(raw, "1") == b"x\0"


@pytest.mark.parametrize("field", ["X: y", "Message-ID:", "Message-ID: <>", "Message-ID: <a\x01b@c>"])
async def test_mails_without_a_usable_id_differ_by_content(field):
    one, other = [await read(FROM + headed(field) + ending) for ending in (b"", b"!")]
    assert one.header_id is None
    assert one.content_digest != other.content_digest


async def test_a_retry_through_another_hop_has_the_same_digest():
    raw = FROM + headed("Subject: Order")
    hop = b"Received: from a\r\n\tby b\r\nARC-Seal: i=1\r\nreturn-path: <a@b>\r\nDKIM-Signature: t=2\r\n"
    digest = (await read(raw)).content_digest
    assert (await read(hop + raw)).content_digest == digest
    assert (await read(raw.replace(b"Order", b"Other"))).content_digest != digest
    assert (await read(raw + b"\r\nReceived: the goods")).content_digest != digest


async def test_references_come_oldest_first_and_once():
    mail = await read(
        FROM + headed("References: <a@x>,<b\r\n @x> <c@x>", "In-Reply-To: c@x", "In-Reply-To: <c@x>")
    )
    assert mail.references == ("<a@x>", "<b@x>", "<c@x>")


@pytest.mark.parametrize(
    "above", [b"\xef\xbb\xbf", b" \r\n", b"From a@example.org Mon Jan  6 10:00:00 2025\n"]
)
@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
async def test_a_saved_mail_reads_like_a_delivered_one(above, line_end):
    mail = await read(above + (FROM + multipart("mixed", plain("a\r\nb"))).replace(b"\r\n", line_end))
    assert (mail.authors, mail.text) == ((Mailbox("customer@example.com"),), "a\nb")


@pytest.mark.parametrize(
    "body",
    [
        part("text/plain", "SGVsbG8", BASE64),
        part("text/plain", "SGU=\r\nbGxv", BASE64),
        part("multipart/mixed; boundary=absent", "Hello"),
        part("text", "Hello"),
        multipart("mixed", plain("Hello"), boundary="=?a"),
        b"a stray line\r\n" + multipart("mixed", plain("Hello")),
        multipart("alternative", plain(" "), html("Hello")),
        multipart("mixed", plain("Hello"), part("message/rfc822", " damaged")),
        multipart(
            "mixed", multipart("alternative", plain("Hello"), html("Hi"), boundary="b.ALT"), boundary="b"
        ),
        multipart("mixed", multipart("mixed", plain("Hello")).replace(b"; boundary", b";\r\nboundary")),
    ],
)
async def test_damaged_mail_keeps_its_text(body):
    assert (await read(FROM + body)).text == "Hello"


async def test_flowed_lines_are_joined():
    text = "One long \r\nline.\r\n From here\r\n>> Quoted \r\n>> too\r\n-- \r\nCustomer"
    mail = await read(FROM + part("text/plain; format=flowed", text))
    assert mail.text == "One long line.\nFrom here\n>> Quoted too\n-- \nCustomer"
    assert (await read(FROM + part("text/plain; format=flowed; DelSp=Yes", "注 \r\n文"))).text == "注文"


async def test_text_around_an_inline_image_is_all_read():
    image = part("image/png; name=photo.png", "AAAA", BASE64, "Content-ID: <photo>")
    mail = await read(FROM + multipart("mixed", plain("Before"), image, html("After")))
    assert (mail.text, mail.has_html) == ("Before\n\nAfter", True)
    assert [astuple(one) for one in mail.attachments] == [("1", "photo.png", "image/png", 3, "photo", False)]


@pytest.mark.parametrize("kind", ["message/rfc822", "message/global"])
async def test_a_forwarded_message_is_part_of_the_new_text(kind):
    inner = b"From: shop@example.org\r\nSubject: Bill\r\n" + multipart(
        "mixed", html("<p>Pay 5</p>"), attached("application/pdf", "bill.pdf", b"x")
    )
    raw = FROM + multipart("mixed", plain("Is it right?\r\n-- \r\nCustomer"), part(kind, inner))
    mail = await read(raw)
    assert all(
        words in new_text(mail.text) for words in ("Is it right?", "shop@example.org", "bill.pdf", "Pay 5")
    )
    assert mail.authors == (Mailbox("customer@example.com"),)
    assert await reader.attachment(raw, mail.attachments[0].id) == inner


async def test_an_outlook_forward_is_part_of_the_new_text():
    text = "See this.\n\nFrom: shop@example.org\nSent: 6 May 2025\nSubject: Bill\n\nPay 5"
    assert "Pay 5" in new_text((await read(FROM + b"Subject: FW: Bill\r\n" + plain(text))).text)


async def test_an_invitation_says_what_and_when():
    event = "BEGIN:VEVENT\r\nSUMMARY:A\\, B\r\n C\r\nDTSTART;TZID=CET:20250106T100000\r\nEND:VEVENT"
    mail = await read(FROM + multipart("alternative", plain("Join us"), part("text/calendar", event)))
    assert mail.text == "Join us\n\nEvent: A, BC\nStarts: 2025-01-06 10:00 (CET)"


def report(kind, statement):
    original = "Message-ID: <ours@example.com>\r\nReferences: <first@example.org>\r\n"
    parts = plain("A notice"), part(f"message/{kind}", statement), part("text/rfc822-headers", original)
    return FROM + multipart(f"report; report-type={kind}", *parts)


def fate(address, action, status):
    return f"\r\nFinal-Recipient: rfc822; {address}\r\nAction: {action}\r\nStatus: {status}\r\n"


CITED = ("<ours@example.com>", "<first@example.org>")


async def test_a_bounce_names_our_mail_and_only_those_it_failed_to_reach():
    statement = fate("late@example.org", "delayed", "4.4.1") + fate("gone@example.org", "failed", "5.1.1")
    mail = await read(report("delivery-status", statement + "Diagnostic-Code: smtp; 550 No\r\n user"))
    assert mail.report == DeliveryReport(Trouble.HARD_BOUNCE, CITED, "550 No user", ("gone@example.org",))


async def test_a_notice_of_delivery_reports_no_trouble():
    mail = await read(report("delivery-status", fate("a@example.org", "delivered", "2.0.0")))
    assert (mail.automatic, mail.report) == (Automatic.BOUNCE, None)


async def test_a_bounce_in_plain_words_is_read_too():
    copy = "Received: by relay@example.com\nMessage-ID: <ours@example.com>"
    text = f"<gone@example.org>:\n550 5.1.1 No user\n\n{copy}"
    mail = await read(b"From: MAILER-DAEMON@example.org\r\n" + plain(text))
    assert mail.report == DeliveryReport(
        Trouble.HARD_BOUNCE, CITED[:1], "550 5.1.1 No user", ("gone@example.org",)
    )


async def test_a_complaint_names_who_complained():
    mail = await read(report("feedback-report", "Feedback-Type: abuse\r\nOriginal-Rcpt-To: <a@example.org>"))
    assert mail.report == DeliveryReport(Trouble.COMPLAINT, CITED, "abuse", ("a@example.org",))
    assert (await read(report("feedback-report", "Feedback-Type: not-spam"))).report is None


async def test_a_bounce_that_a_person_forwards_is_ordinary():
    bounce = report("delivery-status", fate("gone@example.org", "failed", "5.1.1"))
    mail = await read(FROM + multipart("mixed", plain("Why?"), part("message/rfc822", bounce)))
    assert (mail.automatic, mail.report) == (None, None)


words = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=30)
lines = st.lists(words, min_size=1, max_size=6).map(" ".join)


@given(
    lines,
    st.lists(lines, min_size=1, max_size=4),
    words,
    st.binary(),
    st.sampled_from(["base64", "quoted-printable"]),
)
def test_what_another_library_writes_is_read_back(subject, text, name, content, encoding):
    written = EmailMessage(SMTP)
    written["From"], written["Subject"] = "customer@example.com", subject
    written.set_content("\n".join(text), cte=encoding)
    written.add_attachment(content, "application", "octet-stream", filename=name)
    mail = parsing.parse(written.as_bytes(), None)
    # That library sometimes folds a space away between two encoded words.
    assert mail.subject.replace(" ", "") == subject.replace(" ", "")
    assert (mail.text, [one.name for one in mail.attachments]) == ("\n".join(text), [name])
    assert parsing.attachment(written.as_bytes(), "1") == content


SAMPLE = b"Subject: =?utf-8?q?a?=\r\nReferences: <a@b>\r\n" + report(
    "delivery-status", fate("a@b.c", "failed", "5")
)


@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.binary(max_size=4)), max_size=8))
def test_any_damage_gives_storable_mail_or_a_refusal(damage):
    raw = SAMPLE
    for at, noise in damage:
        raw = raw[:at] + noise + raw[at + 1 :]
    try:
        mail = parsing.parse(raw, None)
    except UnreadableMail:
        return
    assert b"\0" not in (mail.subject + mail.text).encode()
    assert "\r" not in mail.text
    assert all(one.isascii() and one.isprintable() and " " not in one for one in mail.references)
