"""The title, words and links of text files, web pages and sitemaps. This runs in a limited child process."""

import gzip
import re
from io import BytesIO
from xml.etree import ElementTree

from selectolax.lexbor import LexborHTMLParser, LexborNode

from mailward.adapters.knowledge.links import link_to
from mailward.adapters.knowledge.question_tables import questions_and_answers
from mailward.adapters.mail.html.text import check_nesting, html_text
from mailward.adapters.mail.reading.decoding import decoded
from mailward.domain.knowledge.articles import Content
from mailward.domain.knowledge.sites import WebPage
from mailward.domain.mail import UnreadableMail

_MOST_SITEMAP_BYTES = 50 * 1024**2
_MOST_LINKS = 50_000
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+) *\n(\w[\w-]* *[:=].*?)\n\1 *(\n|\Z)", re.DOTALL)
_TITLE_FIELD = re.compile(r"""^title *[:=] *["']?(.+?)["']? *$""", re.MULTILINE | re.IGNORECASE)
_TOP_HEADING = re.compile(r"\A(?:#[ \t]+(.+?)[ #]*|(.+)\n=+ *)(?:\n|\Z)")
_UNDERLINED = re.compile(r"(?<=\n\n)([^\W_].*)\n(?:={3,}|-{3,}) *$", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FURNITURE = """nav, script, style, template, noscript, svg, select, dialog, [role=navigation], [role=banner],
    [role=contentinfo], [role=search], [role=dialog], .breadcrumb, .breadcrumbs, .cookie-banner, .skip-link,
    .headerlink"""
_AROUND_THE_CONTENT = """header, footer, aside, div.header, div.footer, div.sidebar, div.menu, div.nav,
    .navbar, div#header, div#footer, div#sidebar, div#menu, div#nav"""
# An answer that is folded away until its question is clicked is still part of the page.
_FOLDED = (
    "[role=tabpanel], [role=region], dd, [class*=accordion], [class*=collaps], [class*=answer], [class*=faq]"
)


def _text(data: bytes, charset: str | None = None, *, html: bool = False) -> str:
    if "\x00" in (text := decoded(data, charset or "", html=html)):
        raise UnreadableMail("It is not text. Save it as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def table(data: bytes, _: str) -> list[Content]:
    return questions_and_answers(_text(data))


def plain(data: bytes, name: str) -> list[Content]:
    return [Content(name, _text(data))]


def markdown(data: bytes, name: str) -> list[Content]:
    """Front matter and comments are left out, since a reader of the page never sees them."""
    text, title = _text(data).strip(), None
    if front := _FRONT_MATTER.match(text):
        field = _TITLE_FIELD.search(front[2])
        text, title = text[front.end() :], field[1] if field else None
    return [_titled(_UNDERLINED.sub(r"## \1", _COMMENT.sub("", text).strip()), title, name)]


def _titled(text: str, title: str | None, otherwise: str) -> Content:
    top = _TOP_HEADING.match(text)
    if top and title in (None, top[1] or top[2]) and text[top.end() :].strip():
        return Content(top[1] or top[2], text[top.end() :].strip())
    return Content(title or otherwise, text)


def html(data: bytes, name: str) -> list[Content]:
    return [_content(_parsed(data, None), name)]


def web_page(data: bytes, url: str, charset: str | None) -> WebPage:
    document = _parsed(data, charset)
    base = document.css_first("base[href]")
    start = (base and link_to(base.attributes["href"] or "", url)) or url
    wishes = " ".join(
        each.attributes.get("content") or "" for each in document.css("meta[name=robots i]")
    ).lower()
    anchors = [] if "nofollow" in wishes else document.css("a[href]")[:_MOST_LINKS]
    links = [link_to(each.attributes["href"] or "", start) for each in anchors]
    content = _content(document, url)
    wanted = content.text.strip() and "noindex" not in wishes
    return WebPage(content if wanted else None, tuple(filter(None, links)))


def sitemap(data: bytes, url: str) -> WebPage:
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(_MOST_SITEMAP_BYTES)
        root = ElementTree.fromstring(data.strip())
    except (ElementTree.ParseError, OSError, EOFError) as error:
        raise UnreadableMail(f"It is not a sitemap: {error}.") from error
    links = [link_to(each.text or "", url) for each in root.findall("*/{*}loc")[:_MOST_LINKS]]
    return WebPage(None, tuple(filter(None, links)), is_sitemap=True)


def _parsed(data: bytes, charset: str | None) -> LexborHTMLParser:
    text = _text(data, charset, html=True)
    check_nesting(text)
    return LexborHTMLParser(text)


def _content(document: LexborHTMLParser, name: str) -> Content:
    title = _words(document.css_first("title"))
    _remove(document, _FURNITURE)
    articles = document.css("article")
    main = document.css_first("main, [role=main]") or (articles[0] if len(articles) == 1 else None)
    if main is None:
        _remove(document, _AROUND_THE_CONTENT)
    if (root := main or document.body) is None:
        return Content(name, "")
    for folded in root.css(_FOLDED):
        for attribute in {"hidden", "style"} & folded.attributes.keys():
            del folded.attrs[attribute]
    top = _words(root.css_first("h1"))
    for heading in root.css("h1, h2, h3, h4, h5, h6, summary, dt"):
        texts = (each for each in heading.traverse(include_text=True) if each.is_text_node and _words(each))
        if (first := next(texts, None)) and not _words(first).startswith("#"):
            first.insert_before("# " if heading.tag == "h1" else "## ")
    return _titled(html_text(root.html or "").replace("\xa0", " ").strip(), top or None, title or name)


def _remove(document: LexborHTMLParser, selector: str) -> None:
    """A header that holds the page's own heading stays."""
    for node in reversed(document.css(selector)):
        if node.css_first("h1") is None or node.tag in ("nav", "template"):
            node.decompose(recursive=False)


def _words(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""
