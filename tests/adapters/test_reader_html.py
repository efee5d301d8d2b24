from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject
from selectolax.lexbor import LexborHTMLParser

from mailward.adapters.mail.html.safe import MAX_EMBEDDED_BYTES
from mailward.adapters.mail.html.text import html_text
from mailward.adapters.mail.reading.documents import CUT_MARK, MAX_PDF_PAGES, MAX_TEXT_CHARS
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK
from mailward.domain.mail.quoting import new_text
from tests.support.raw_mail import FROM, attached, html, multipart, plain

reader = MimeReader({})
PNG = b"\x89PNG\r\n\x1a\n"


def test_html_reads_as_text_with_its_links():
    markup = """<h1>Your  order</h1><p>See <a href="https://example.com/1">the <b>bill</b></a> &amp;
        <a href="https://example.com/">example.com</a><a href="javascript:x">.</a><br>Thanks</p>
        <ul><li>One<li>Two</ul><table><tr><td>Chair</td> <td>5</td></tr></table><pre>a\n  b</pre>"""
    assert html_text(markup) == (
        "Your order\n\nSee the bill <https://example.com/1> & example.com.\nThanks\n\n"
        "- One\n- Two\nChair | 5\n\na\n  b"
    )


HIDING_STYLES = [
    "display:none",
    "DISPLAY : None !important; display:block",
    r"d\69splay:/**/none",
    "visibility:hidden",
    "opacity:0",
    "opacity:.01",
    "font-size:0",
    "font-size:1px",
    "font-size:0.01em",
    "font:0/0 a",
    "max-height:0;overflow:hidden",
    "position:absolute;left:-9999px",
    "text-indent:-100em",
    "transform:scale(0)",
    "clip:rect(0,0,0,0)",
    "color:#fff",
    "color:rgb(254, 254, 254)",
    "color:hsl(0,0%,100%)",
    "color:transparent",
    "color:rgba(0,0,0,0)",
    "color:#123;background:#112233",
    "color:pink;background-color:pink",
    "display:none;font-family:'a;display:block'",
    "display:none;background:url(a;display:block)",
    "display:none;x:(;display:block;)",
    "display:none;display:blocks",
    "color:white;color:no-colour",
    "font-size:0;font-size:big",
    "color:linen;background:#faf0e6",
    "color:rebeccapurple;background:rgb(102 51 153)",
    "color:red;background:currentColor",
    "color:hwb(0 100% 0%)",
    "color:oklch(1 0 0)",
    "opacity:1e-3",
    "--shown:none;display:var(--shown)",
    "color:var(--absent, white)",
]


@pytest.mark.parametrize(
    "hidden",
    [
        *(f'<div style="{style}"><b>secret</b></div>' for style in HIDING_STYLES),
        "<p hidden>secret</p>",
        '<style>p { content: "}"; display: none }</style><p>secret</p>',
        '<style>p[title="a,b{"] { display: none }</style><p title="a,b{">secret</p>',
        "<style>:root { --ink: #fff } div { & p { color: var(--ink) } }</style><div><p>secret</p></div>",
        "<style><!-- p.a { display: none } --></style><p class=a>secret</p>",
        "<!-- secret -->",
        "<template>secret</template><script>secret</script><title>secret</title>",
        '<table bgcolor="000000"><tr><td><font color="black">secret</font></table>',
        '<style>.a, .b { display: none }</style><p class="x b">secret</p>',
        "<style>@media screen { div > #a { color: white } }</style><div><p id=a>secret</p></div>",
        '<style>p { display: none !important }</style><p style="display:block">secret</p>',
        '<a href="https://example.com/secret" style="font-size:0">x</a>',
    ],
)
def test_hidden_text_is_dropped(hidden):
    assert html_text(f"<div>Hello</div>{hidden}") == "Hello"


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="font-size:0"><div style="font-size:14px">Hello</div></div>',
        '<div style="visibility:hidden"><b style="visibility:visible">Hello</b></div>',
        '<body bgcolor="#000" text="#fff">Hello',
        """<p style='font-family:"a;display:none"'>Hello</p>""",
        '<p style="color:linen;background:saddlebrown">Hello</p>',
        '<style media="print">p { display: none }</style><p>Hello</p>',
        '<div style="background:url(x.png)"><p style="color:#fff">Hello</p></div>',
        '<style>.dark { background: navy }</style><div class=dark><p style="color:#fff">Hello</p></div>',
        '<style>p { background-color: #fff }</style><p style="color:#fff;background:#000">Hello</p>',
        "<style>@media (max-width: 600px) { p { display: none } } ::bad( { color: #fff }</style><p>Hello</p>",
        '<p style="font:400 14px/0 Arial;margin:-10px auto;opacity:.8;color:#999">Hello</p>',
    ],
)
def test_visible_text_is_kept(markup):
    assert html_text(markup) == "Hello"


WROTE = "On Mon, Jan 6, 2025 at 10:00 Support &lt;support@example.com&gt; wrote:"


@pytest.mark.parametrize(
    "history",
    [
        f'<div class="gmail_quote"><div>{WROTE}<br></div><blockquote>Old</blockquote></div>',
        f'<blockquote type="cite">{WROTE}<br><br></blockquote><blockquote><p>Old</p></blockquote>',
        f'<div class="yahoo_quoted"><div>{WROTE}</div><div>Old</div></div>',
        "<hr><div><b>From:</b> Support<br><b>Sent:</b> 6 May 2025<br><b>Subject:</b> Hi</div>Old",
    ],
)
def test_quoted_history_stays_in_the_text_but_not_in_the_new_text(history):
    text = html_text(f"<div>New</div>{history}")
    assert "Old" in text
    assert new_text(text) == "New"


def test_indented_text_is_no_quote():
    assert html_text('A<blockquote style="margin:0 0 0 40px;border:none">B</blockquote>') == "A\nB"


HOSTILE = r"""<base href="https://far.example"><meta http-equiv=refresh content="0;https://far.example">
<link rel=stylesheet href="https://far.example"><style>@import "https://far.example";</style>
<body background="https://far.example" onload="run()"><script>run()</script>
<iframe src="https://far.example"></iframe><video poster="https://far.example" src="https://far.example"></video>
<form action="https://far.example"><input type=image src="https://far.example"><button>Go</button></form>
<svg><image href="https://far.example"/></svg><embed src="https://far.example">
<img srcset="https://far.example 1x" src="//far.example" onerror="run()"><img src="/api/far">
<img src="data:image/svg+xml;base64,far"><table background="https://far.example"><tr><td>x</table>
<p style="background:url(https://far.example);position:fixed">x</p>
<p style="background:\75rl(//far.example);list-style:image-set('//far.example' 1x)">x</p>
<a href="java&#9;script:run()">x</a><a href="data:text/html,run()" ping="https://far.example">x</a>"""


@pytest.mark.parametrize("remote_images", [False, True])
async def test_safe_html_has_nothing_active_and_loads_nothing(remote_images):
    safe = await reader.safe_html(FROM + html(HOSTILE), remote_images=remote_images)
    assert not any(word in safe for word in ("far", "run()", "fixed"))
    tags = {node.tag for node in LexborHTMLParser(safe).css("body *")}
    assert tags == {"img", "table", "tbody", "tr", "td", "p", "a"}


async def test_safe_html_keeps_looks_and_links_and_remote_images_when_asked():
    raw = FROM + html(
        '<a href="https://example.com" target=_top style="color:rgb(1, 2, 3);font-family:\'Open Sans\'">x</a>'
        '<img src="https://example.com/a.png">'
    )
    page = LexborHTMLParser(await reader.safe_html(raw, remote_images=False))
    assert page.css_first("a").attributes == {
        "href": "https://example.com",
        "style": 'color:rgb(1, 2, 3);font-family:"open sans"',
        "target": "_blank",
        "rel": "noopener noreferrer",
    }
    assert page.css_first("img").attributes == {}
    assert 'src="https://example.com/a.png"' in await reader.safe_html(raw, remote_images=True)


async def test_only_raster_images_are_embedded():
    images = (
        attached("image/png", "a", PNG, "Content-ID: <a@x>"),
        attached("image/png", "b", b"<svg/>", "Content-ID: <b>"),
    )
    related = multipart("related", html('<img src="cid:a%40x"><img src="cid:b"><img src="cid:c">'), *images)
    safe = await reader.safe_html(FROM + multipart("alternative", plain("x"), related), remote_images=False)
    assert safe == '<img src="data:image/png;base64,iVBORw0KGgo="><img><img>'


async def test_citing_an_image_many_times_does_not_blow_up_the_page():
    image = attached("image/png", "a", PNG.ljust(MAX_EMBEDDED_BYTES // 40), "Content-ID: <a>")
    safe = await reader.safe_html(
        FROM + multipart("related", html('<img src="cid:a">' * 400), image), remote_images=False
    )
    assert safe.count("data:") == 40


async def test_plain_mail_has_no_html():
    assert await reader.safe_html(FROM + plain("Hello"), remote_images=False) is None


def pdf(pages=1, password=None):
    def names(**entries):
        values = {key: NameObject(f"/{v}") if isinstance(v, str) else v for key, v in entries.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, file = PdfWriter(), BytesIO()
    for _ in range(pages):
        page, drawing = writer.add_blank_page(200, 200), ContentStream(None, writer)
        page[NameObject("/Resources")] = names(Font=names(F=names(Subtype="Type1", BaseFont="Helvetica")))
        drawing.set_data(b"BT /F 12 Tf (Pay 5) Tj ET")
        page.replace_contents(drawing)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


async def text_of(content_type, name, content):
    return await reader.attachment_text(FROM + multipart("mixed", attached(content_type, name, content)), "1")


@pytest.mark.parametrize(
    ("content_type", "name", "content", "text"),
    [
        ("text/plain; charset=iso-8859-1", "a", b"caf\xe9", "café"),
        ("application/vnd.ms-excel", "a.CSV", b"\xef\xbb\xbfa,b\r\n1,2", "a,b\n1,2"),
        ("text/html", "a", b"<p>Shown<p hidden>secret", f"Shown\n\n{HIDDEN_MARK}"),
        ("application/octet-stream", "bill.pdf", pdf(), "Pay 5"),
        ("image/png", "a.png", PNG, None),
    ],
    ids=["plain", "csv", "html", "pdf", "image"],
)
async def test_attachments_give_their_words(content_type, name, content, text):
    assert await text_of(content_type, name, content) == text


async def test_an_unknown_attachment_is_none():
    assert await reader.attachment(FROM + plain("Hello"), "1") is None
    assert await reader.attachment_text(FROM + plain("Hello"), "../1") is None


@pytest.mark.parametrize(("times", "mark"), [(1, ""), (10, CUT_MARK)])
async def test_long_attachments_are_cut_and_say_so(times, mark):
    assert await text_of("text/plain", "a", b"x" * MAX_TEXT_CHARS * times) == "x" * MAX_TEXT_CHARS + mark
    assert (
        await text_of("application/pdf", "a", pdf(MAX_PDF_PAGES * times))
        == "\n\n".join(["Pay 5"] * MAX_PDF_PAGES) + mark
    )


async def test_a_locked_or_broken_pdf_is_refused():
    with pytest.raises(UnreadableMail, match="password"):
        await text_of("application/pdf", "a", pdf(password="secret"))
    with pytest.raises(UnreadableMail, match="malformed"):
        await text_of("application/pdf", "a", b"%PDF-1.4 and no more")
