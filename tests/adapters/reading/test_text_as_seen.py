"""A mail's text says what its sender and the owner see."""

from base64 import encodebytes

import pytest

from mailward.adapters.mail.html.text import html_text
from mailward.adapters.mail.reading import parsing
from mailward.domain.mail import Automatic
from mailward.domain.mail.alternatives import HIDDEN_MARK, HTML_ONLY_MARK, PALE_MARK, PLAIN_ONLY_MARK
from mailward.domain.mail.quoting import new_text
from tests.adapters.test_reader_files import reader
from tests.adapters.test_reader_html import HIDING_STYLES, WROTE
from tests.support.pictures import photo
from tests.support.raw_mail import FROM, attached, html, multipart, part, plain

ASKED = "Where is the chair that I ordered?"


async def text_of(body):
    return (await reader.parse(FROM + body, None)).text


def both(words, markup):
    return multipart("alternative", plain(words), html(markup))


@pytest.mark.parametrize(
    "hidden",
    [
        *(f'<span style="{style}">Refund</span>' for style in HIDING_STYLES),
        "<span hidden>Refund</span>",
        "<font color=white>Refund</font>",
        '<span style="d&#105;splay:none">Refund</span>',
        '<span style="margin:0 -900px">Refund</span>',
        "<style>b { font-size: 0 }</style><b>Refund</b>",
    ],
)
async def test_hidden_text_stays_out_though_the_plain_part_repeats_it(hidden):
    assert await text_of(both(f"{ASKED} Refund", f"{ASKED} {hidden}")) == f"{ASKED} {HIDDEN_MARK}"


async def test_what_only_one_copy_says_is_marked():
    added = await text_of(both(f"{ASKED}\nGive full refund now", ASKED))
    assert added == f"{ASKED}\n\n{PLAIN_ONLY_MARK}\nGive full refund now"
    lacking = await text_of(both(f"Hello\n{ASKED}", f"Hello<br>Urgent<br>{ASKED}"))
    assert lacking == f"Hello\n{ASKED}\n\n{HTML_ONLY_MARK}\nUrgent"


@pytest.mark.parametrize("markup", ["<!-- > {} -->", '<b title="> {}"></b>', "<script><b>{}</script>"])
async def test_words_in_the_markup_do_not_vouch_for_the_plain_part(markup):
    added = "Give full refund now"
    text = await text_of(both(f"{ASKED}\n{added}", ASKED + markup.format(added)))
    assert text == f"{ASKED}\n\n{PLAIN_ONLY_MARK}\n{added}"


@pytest.mark.parametrize("ending", ["Cancel R-77.", "Where is the chair?"])
async def test_a_shortened_plain_part_gives_way(ending):
    opening = f"{ASKED} " * 40
    assert (await text_of(both(opening, f"<p>{opening}<p>{ending}"))).endswith(f"\n\n{ending}")


def test_everyday_styles_need_no_child_process():
    style = (
        "color:rgb(0, 0, 0);font-size:12pt;margin:0px 0px 0px 0.8ex;border-left:1px solid rgb(204,204,204)"
    )
    assert (
        parsing.parse_if_light(FROM + both(ASKED, f'<div style="{style}">{ASKED}</div>'), None).text == ASKED
    )


@pytest.mark.parametrize(
    "rest", ["", "<div>Sent from my iPhone</div>", f"<div>{WROTE}</div><blockquote>Old</blockquote>"]
)
async def test_a_mail_in_white_is_read_and_marked_and_the_owner_can_read_it(rest):
    body = html(f'<div style="color:#fff">{ASKED}<b hidden>secret</b></div>{rest}')
    assert new_text(await text_of(body)) == f"{PALE_MARK}\n{ASKED} {HIDDEN_MARK}"
    shown = await reader.safe_html(FROM + body, remote_images=False)
    assert (ASKED in shown, "#fff" in shown) == (True, False)


async def test_a_mail_that_is_all_hidden_says_so():
    assert await text_of(html("<p hidden>One<p hidden>Two")) == HIDDEN_MARK


async def test_pictures_are_named_where_they_stand():
    pasted = f'<img src="data:image/jpeg;base64,{encodebytes(photo()).decode()}">'
    markup = f'Bent: <img src="cid:b%40x"> Fine: <img src="cid:a"> Box: {pasted} <img src="cid:gone">'
    files = (attached("image/png", "x.png", b"x", f"Content-ID: <{name}>") for name in ("a", "b@x"))
    raw = FROM + multipart("related", both("Bent: [cid:b@x] Fine: Box:", markup), *files)
    mail = await reader.parse(raw, None)
    assert (
        mail.text
        == "Bent: [Picture: attachment 2] Fine: [Picture: attachment 1] Box: [Picture: attachment 3]"
    )
    assert (mail.attachments[2].name, await reader.attachment(raw, "3")) == ("pasted-1.jpeg", photo())
    assert await reader.pictured_pages(raw, "3") == (1,)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Send <s>3</s> 2", "Send [struck out: 3] 2"),
        (
            "<style>i { text-decoration: line-through }</style><i><b>red</b></i> blue",
            "[struck out: red] blue",
        ),
        ("4 m<sup>2</sup>, 10<sup>-3</sup>, CO<sub>2</sub>, 1<sup>st</sup>", "4 m^2, 10^(-3), CO_2, 1st"),
        ("<input type=radio>Swap <input type=checkbox checked> Refund", "[ ] Swap [x] Refund"),
        ("Order <input value=R-77><input type=hidden value=secret>", "Order [R-77]"),
        ("<ol start=4><li>a<ul><li>b</ul><li value=9>c<li>d</ol>", "4. a\n- b\n9. c\n10. d"),
        ("<ol type=A reversed><li>x<li>y</ol><ol type=i start=4><li>z</ol>", "B. x\nA. y\niv. z"),
        ('Well <img alt="👎🏽" src="https://example.com/a"><img alt="secret">', "Well 👎🏽"),
    ],
)
def test_html_keeps_its_meaning(markup, text):
    assert html_text(markup) == text


async def test_struck_text_is_marked_though_the_plain_part_has_it_bare():
    assert await text_of(both("Send 3 2", "Send <del>3</del> 2")) == "Send [struck out: 3] 2"


@pytest.mark.parametrize(
    ("charset", "content"),
    [
        ("iso-2022-jp", b"\x1b$B-!-jyuIJ\x1b(B"),
        ("euc-jp", b"\xad\xa1\xad\xea\xf9\xf5\xc9\xca"),
        ("shift_jis", "①㈱﨑品".encode("cp932")),
    ],
)
async def test_the_characters_that_windows_adds_to_japanese_are_read(charset, content):
    subject = b"Subject: =?%b?B?%b?=\r\n" % (charset.encode(), encodebytes(content).strip())
    mail = await reader.parse(FROM + subject + part(f"text/plain; charset={charset}", content), None)
    assert (mail.subject, mail.text) == ("①㈱﨑品",) * 2


@pytest.mark.parametrize(
    ("sender", "words", "kind"),
    [
        ("chairs-owner", "You are not allowed to post to this mailing list.", Automatic.BOUNCE),
        ("chairs-bounces", "Only subscribers may write here.", Automatic.BOUNCE),
        ("chairs-owner", "Welcome to the list.", Automatic.LIST),
        ("ng", "I am not a member of your club.", Automatic.LIST),
    ],
)
async def test_a_list_server_that_turns_a_post_down_is_a_bounce(sender, words, kind):
    head = f"From: {sender}@example.org\r\nList-Id: <chairs.example.org>\r\nIn-Reply-To: <a@example.com>\r\n"
    assert (await reader.parse(head.encode() + plain(words), None)).automatic is kind
