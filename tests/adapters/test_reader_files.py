"""Documents and containers, read in the child process under its limits of memory and time."""

import pytest

from mailward.adapters.mail.reading import parsing
from mailward.adapters.mail.reading.documents import CUT_MARK
from mailward.adapters.mail.reading.files import MAX_INNER_FILES, MAX_UNPACKED_BYTES
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import PLAIN_ONLY_MARK
from tests.support.documents import enveloped, open_text, sheet, signed, slides, winmail, word, zipped
from tests.support.raw_mail import FROM, attached, html, multipart, part, plain

reader = MimeReader({})
ANY, SMIME = "application/octet-stream", "application/pkcs7-mime"


def mail_with(name, content):
    return FROM + multipart("mixed", plain("Hello"), attached(ANY, name, content))


async def text_of(name, content):
    return await reader.attachment_text(mail_with(name, content), "1")


async def listed(raw):
    return {each.id: each.name for each in (await reader.parse(raw, None)).attachments}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.docx", word),
        ("no ending", word),
        ("letterhead.docx", lambda text: word("Dear shop", header=text)),
        ("a.XLSX", lambda text: sheet([["Article"], [text]])),
        ("a.pptx", slides),
        ("a.odt", open_text),
        ("a.rtf", lambda text: rb"{\rtf1\ansi Gr\'f6\'dfe A_17-b}"),
        ("a.csv", lambda text: text.encode("utf-16")),
        ("a.txt", lambda text: text.encode("cp1252")),
        ("a.zip", lambda text: zipped({"bad.docx": b"x", "in/b.zip": zipped({"c.docx": word(text)})})),
        ("a.eml", lambda text: FROM + html(text)),
        ("a.txt.p7m", lambda text: signed(text.encode())),
    ],
)
async def test_a_file_gives_its_words(name, make):
    assert "Größe A_17-b" in await text_of(name, make("Größe A_17-b"))


async def test_inner_files_follow_the_attachments_and_leave_their_ids_alone():
    archive = zipped({"in/a.txt": b"A", "__MACOSX/._a.txt": b"", "b.zip": zipped({"c.png": b"C"})})
    raw = FROM + multipart("mixed", attached(ANY, "x.zip", archive), attached(ANY, "y.docx", word("Y")))
    files = {"1": "x.zip", "2": "y.docx", "1.1": "a.txt", "1.2": "b.zip", "1.2.1": "c.png"}
    assert list((await listed(raw)).items()) == list(files.items())
    assert await reader.attachment(raw, "1.2.1") == b"C"


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.zip", lambda: zipped({"a.txt": b"x"}, locked=True), "password"),
        ("a.zip", lambda: zipped({"a.txt": bytes(MAX_UNPACKED_BYTES + 1)}), "more than 100 MiB"),
        ("a.zip", lambda: zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped({})})})}), "3 deep"),
        ("a.zip", lambda: b"PK and no more", "damaged"),
        ("a.docx", lambda: word("x")[:500], "damaged"),
        ("winmail.dat", lambda: b"\x78\x9f", "damaged"),
    ],
)
async def test_a_file_that_cannot_be_read_says_why_and_its_mail_is_still_read(name, make, cause):
    raw = mail_with(name, make())
    assert (await reader.parse(raw, None)).text == "Hello"
    with pytest.raises(UnreadableMail, match=cause):
        await reader.attachment_text(raw, "1")


async def test_a_bomb_of_many_zips_shares_one_allowance():
    inner = zipped({f"{number}.bin": bytes(20 * 1024**2) for number in range(2)})
    raw = mail_with("a.zip", zipped({f"{number}.zip": inner for number in range(1_000)}))
    assert len(await listed(raw)) == 1 + MAX_INNER_FILES
    text = await reader.attachment_text(raw, "1")
    assert text.count("[It has no text.]") == 4 and "more than 100 MiB" in text and text.endswith(CUT_MARK)


async def test_a_sheet_of_ten_thousand_rows_is_read():
    assert "L-9999 | 9999" in await text_of("a.xlsx", sheet([f"L-{n}", n] for n in range(10_000)))


@pytest.mark.parametrize("name", ["a.zip", "winmail.dat", "smime.p7m", "a.msg", "a.eml"])
def test_no_container_is_opened_in_the_servers_process(name):
    assert parsing.parse_if_light(mail_with(name, b"x"), None) is None


async def test_winmail_gives_its_text_only_where_the_mail_has_none():
    file = attached("application/ms-tnef", "winmail.dat", winmail({"Maße.txt": b"5"}, "Grüße"))
    raw = FROM + multipart("mixed", plain(""), file)
    assert (await reader.parse(raw, None)).text == "Grüße"
    assert await listed(raw) == {"1": "winmail.dat", "1.1": "Maße.txt"}
    assert (await reader.parse(FROM + multipart("mixed", plain("Hello"), file), None)).text == "Hello"


async def test_signed_html_is_shown_to_the_owner():
    raw = FROM + attached(SMIME, "smime.p7m", signed(html("<b>Hello</b>")))
    assert (await reader.parse(raw, None)).has_html
    assert await reader.safe_html(raw, remote_images=False) == "<b>Hello</b>"


@pytest.mark.parametrize(
    "make",
    [
        lambda: attached(SMIME, "smime.p7m", enveloped(plain("x"))),
        lambda: attached(SMIME, "smime.p7m", signed(attached(SMIME, "smime.p7m", enveloped(plain("x"))))),
        lambda: multipart("encrypted", part("application/pgp-encrypted", "Version: 1"), part(ANY, "x")),
        lambda: plain("-----BEGIN PGP MESSAGE-----\r\n\r\nhQEM\r\n-----END PGP MESSAGE-----"),
        lambda: multipart("mixed", plain("A protected message"), attached(ANY, "message_v4.rpmsg", b"x")),
    ],
)
async def test_encrypted_mail_says_so(make):
    mail = await reader.parse(FROM + make(), None)
    assert mail.encrypted and mail.text.startswith(parsing.ENCRYPTED_NOTE)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("Please *return* order\r\nR-77 today.", "Please *return* order\nR-77 today."),
        ("Please", "Please return order R-77 today."),
        ("Bitte öffnen Sie diese Nachricht im Browser.", "Please return order R-77 today."),
        (
            "Call me on 555 0100.",
            f"Please return order R-77 today.\n\n{PLAIN_ONLY_MARK}\nCall me on 555 0100.",
        ),
    ],
    ids=["faithful", "cut short", "placeholder", "different"],
)
async def test_the_plain_part_counts_as_far_as_it_is_the_senders(words, text):
    markup = "<style>p { margin: 0 }</style><p>Please <b>return</b> order R-77 today."
    assert (
        await reader.parse(FROM + multipart("alternative", plain(words), html(markup)), None)
    ).text == text


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1252", "It’s £5, café"),
        ("koi8-r", "Здравствуйте, где мой заказ?"),
        ("cp1250", "Gdzie jest moje zamówienie? Dziękuję, proszę o odpowiedź"),
        ("shift_jis", "注文はどこですか。"),
        ("iso-2022-jp", "注文はどこですか。"),
        ("gbk", "我的订单在哪里？"),
    ],
)
@pytest.mark.parametrize("label", ["", "; charset=us-ascii", "; charset=utf-8", "; charset=unknown-8bit"])
async def test_text_with_no_true_charset_is_recognised(label, codec, text):
    assert (await reader.parse(FROM + part(f"text/plain{label}", text.encode(codec)), None)).text == text


async def test_a_raw_subject_is_read_in_the_charset_of_the_text():
    raw = FROM + "Subject: Заказ\r\n".encode("koi8-r") + part("text/plain; charset=koi8-r", "x")
    assert (await reader.parse(raw, None)).subject == "Заказ"
