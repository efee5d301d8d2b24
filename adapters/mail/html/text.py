"""HTML as the plain text that a person would see, with its links, and with quotes behind "> "."""
# ruff: noqa: SIM905

import re
from collections.abc import Callable, Mapping

from attrs import frozen
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from mailward.adapters.mail.html import marks
from mailward.adapters.mail.html.css import Styles
from mailward.adapters.mail.html.style import Look, is_removed, look_of
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK, PALE_MARK
from mailward.domain.mail.quoting import is_forward_marker, new_text
from mailward.domain.shared.text import quote_prefix, storable

MAX_HTML_NESTING = 2_000
_DEEPEST_QUOTE = 10
_LONGEST_LINK = 2_000

_UNSEEN = frozenset(
    """
    head title style script template iframe noframes noembed object svg datalist rp audio video canvas
    select
    """.split()
)
_PARAGRAPHS = frozenset("p h1 h2 h3 h4 h5 h6 pre".split())
_BLOCKS = _PARAGRAPHS | frozenset(
    """
    div blockquote table tr caption ul ol li dl dt dd hr center address section article header footer main
    nav aside figure figcaption form fieldset details summary option
    """.split()
)
_STRUCK = ("s", "strike", "del")
_OFF_THE_LINE = {"sup": "^", "super": "^", "sub": "_"}
_STYLED_BY_DEFAULT = frozenset(("blockquote", "pre", "dialog", "sup", "sub", *_STRUCK))
_OWN_MARKS = re.compile(rf"{re.escape(HIDDEN_MARK)}|\[Picture: attachment [\d.]+\]")
_WORD = re.compile(r"\w")
_CONTAINER_TAG = re.compile(r"(?i)<(/?)(?:div|blockquote|table|ul|ol|dl|section|center)(?=[\s>/])")
# Clients that mark the earlier mail by a name instead of a blockquote.
_QUOTE_NAMES = re.compile(r"yahoo_quoted|protonmail_quote|zmail_extra|tutanota_quote|moz-cite-text")
_LINK = re.compile(r"(?i)(?:https?://|mailto:|tel:)\S+")
_SPACE = re.compile(r"[ \t\n\r\f]+")
# Newsletters pad their previews with these.
_PADDING = re.compile("[\u200b\u034f\ufeff\xad]|\u200c(?=[ \xa0])")


@frozen
class _Context:
    look: Look
    legible: bool = True
    quote_depth: int = 0
    keeps_lines: bool = False
    struck: bool = False
    off_the_line: str = ""


@frozen
class Rendering:
    text: str
    # The words that were left out, as a plain part might repeat them.
    hidden: str
    # It has marks for something that a plain part cannot say, or says wrongly.
    marked: bool


class _Page:
    def __init__(
        self, picture_id: Callable[[str], str | None], hidden_mark: str, *, shows_pale: bool
    ) -> None:
        self.picture_id = picture_id
        self.shows_pale = shows_pale
        self.bullets: dict[int, str] = {}
        self.hidden: list[str] = []
        self.marked = False
        self.has_pale = False
        self._hidden_mark = hidden_mark
        self.lines: list[str] = []
        self.words: list[str] = []
        self.writes = 0
        self.latest = ""
        self._depth = 0
        self._lead = ""
        self._gap = False

    def write(self, text: str, depth: int) -> None:
        if not self.words:
            self._depth = depth
            if not text.strip(" "):
                return
        elif text.startswith(" ") and self.words[-1].endswith(" "):
            text = text[1:]
        if text:
            self.words.append(text)
            if not text.isspace():
                self.writes += 1
                self.latest = text

    def mark(self, text: str, depth: int) -> None:
        self.marked = self.marked or bool(text)
        self.write(text, depth)

    def leave_out(self, text: str, depth: int) -> None:
        if _WORD.search(text := _PADDING.sub("", text)):
            self.hidden.append(text)
            if self._hidden_mark and self.latest.strip() != self._hidden_mark:
                self.mark(f" {self._hidden_mark} ", depth)
                self.writes -= 1  # a link around it stays hidden too

    def text(self) -> str:
        self.end_line()
        return storable("\n".join(self.lines))

    def lead_with(self, bullet: str) -> None:
        self._lead = bullet

    def end_line(self, *, gap: bool = False) -> None:
        if self.words:
            line = "".join(self.words).strip(" ").replace("\xa0", " ").rstrip()
            self.words.clear()
            if line:
                if self._gap and self.lines:
                    above = self.lines[-1]
                    self.lines.append(">" * min(self._depth, len(above) - len(above.lstrip(">"))))
                self.lines.append(quote_prefix(self._depth) + self._lead + line)
                self._lead = ""
            self._gap = not line
        self._gap = self._gap or gap

    def break_line(self) -> None:
        self.end_line(gap=not self.words)


def check_nesting(html: str) -> None:
    """Before parsing, because HTML parsers take time quadratic in the depth."""
    depth = 0
    for tag in _CONTAINER_TAG.finditer(html):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > MAX_HTML_NESTING:
            raise UnreadableMail(f"The HTML is nested more than {MAX_HTML_NESTING} deep.")


def html_text(html: str) -> str:
    """For a page that is no mail, where nobody needs to know that something was hidden."""
    return _filled(_Page(lambda source: None, "", shows_pale=False), html).text()


def mail_text(html: str, picture_id: Callable[[str], str | None] = lambda source: None) -> Rendering:
    """`picture_id` gives the attachment that an image's `src` stands for."""
    page = _filled(_Page(picture_id, HIDDEN_MARK, shows_pale=False), html)
    text = page.text()
    if page.has_pale and _says_nothing(text):
        page = _filled(_Page(picture_id, HIDDEN_MARK, shows_pale=True), html)
        text = f"{PALE_MARK}\n{page.text()}"
    return Rendering(text, " ".join(page.hidden), page.marked or page.has_pale)


def without_marks(text: str) -> str:
    return _OWN_MARKS.sub("", text)


def _says_nothing(text: str) -> bool:
    """Of its own: a signature, a picture and the quoted history keep their colours."""
    return not _WORD.search(without_marks(new_text(text)))


def _filled(page: _Page, html: str) -> _Page:
    check_nesting(html)
    document = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    styles = Styles(document)
    # The elements that are open, each with its parent's context and the count of writes before it.
    above: list[tuple[LexborNode, str, _Context, int]] = []
    node, context = document.root, _Context(Look())
    while node is not None or above:
        if node is None:
            node, tag, outer, writes = above.pop()
            _close(page, node, tag, context, page.writes - writes)
            context = outer
        elif node.is_text_node:
            _take_text(page, node.text_content or "", context)
        elif node.is_element_node and (tag := node.tag or "") not in _UNSEEN:
            inner = _context_inside(node, tag, context, styles)
            if inner is not None:
                _open(page, node, tag, inner)
                above.append((node, tag, context, page.writes))
                node, context = node.first_child, inner
                continue
            page.leave_out(node.text(separator=" "), context.quote_depth)
        node = node.next
    return page


def _context_inside(node: LexborNode, tag: str, outer: _Context, styles: Styles) -> _Context | None:
    """None for an element that is not shown."""
    attributes = node.attributes
    style = styles.of(node.mem_id, attributes.get("style"))
    if not attributes and not style and tag not in _STYLED_BY_DEFAULT:
        return outer
    if "hidden" in attributes or (tag == "dialog" and "open" not in attributes) or is_removed(style):
        return None
    look = look_of(style, attributes, tag, outer.look)
    depth = outer.quote_depth
    if _is_quote(node, tag, attributes, style):
        depth = min(depth + 1, _DEEPEST_QUOTE)
    inherited = "pre" if tag == "pre" or outer.keeps_lines else ""
    keeps_lines = style.get("white-space", inherited).startswith("pre")
    lines = style.get("text-decoration", "") + style.get("text-decoration-line", "")
    struck = outer.struck or tag in _STRUCK or "line-through" in lines
    sign = _OFF_THE_LINE.get(style.get("vertical-align", tag), outer.off_the_line)
    return _Context(look, look.legible, depth, keeps_lines, struck, sign)


def _is_quote(
    node: LexborNode, tag: str, attributes: Mapping[str, str | None], style: Mapping[str, str]
) -> bool:
    if tag == "blockquote":
        # Gmail indents the sender's own text with a blockquote that has no border.
        return not (style.get("border") == "none" and "border-left" not in style and "type" not in attributes)
    if tag != "div" or not _QUOTE_NAMES.search(attributes.get("class") or ""):
        return False
    opening = node.text(separator="\n", strip=True).lstrip().partition("\n")[0]
    return node.css_first("blockquote") is None and not is_forward_marker(opening)


def _take_text(page: _Page, text: str, context: _Context) -> None:
    pale = not context.legible and context.look.drawn
    page.has_pale = page.has_pale or (pale and _WORD.search(text) is not None)
    if not context.legible and not (pale and page.shows_pale):
        page.leave_out(text, context.quote_depth)
        return
    shown = marks.off_the_line(text, context.off_the_line) if context.off_the_line else text
    shown = marks.struck_out(shown) if context.struck else shown
    page.marked = page.marked or shown != text
    _write_text(page, shown, context)


def _write_text(page: _Page, text: str, context: _Context) -> None:
    if not text.isascii():
        text = _PADDING.sub("", text)
    if not context.keeps_lines:
        page.write(_SPACE.sub(" ", text), context.quote_depth)
        return
    for number, line in enumerate(text.replace("\r", "").split("\n")):
        if number:
            page.break_line()
        page.write(line.replace(" ", "\xa0"), context.quote_depth)


def _is_spaced(node: LexborNode, tag: str) -> bool:
    """Outlook makes a paragraph of every line."""
    return tag in _PARAGRAPHS and "Mso" not in (node.attributes.get("class") or "")


def _open(page: _Page, node: LexborNode, tag: str, context: _Context) -> None:
    if tag == "br":
        page.break_line()
    elif tag in _BLOCKS:
        page.end_line(gap=_is_spaced(node, tag))
        if tag == "ol":
            page.bullets.update(marks.bullets(node))
        elif tag == "li":
            page.lead_with(page.bullets.get(node.mem_id, "- "))
        elif tag == "hr":
            page.write("_" * 32, context.quote_depth)
    elif tag in ("td", "th") and "".join(page.words[-2:]).strip():
        page.write(" | ", context.quote_depth)
    elif tag == "input" and context.legible:
        page.mark(marks.entered(node), context.quote_depth)
    elif tag == "img" and context.look.visible:
        attachment = page.picture_id(node.attributes.get("src") or "")
        picture = f" [Picture: attachment {attachment}] " if attachment else ""
        page.mark(marks.emoji(node) or picture, context.quote_depth)


def _close(page: _Page, node: LexborNode, tag: str, context: _Context, writes: int) -> None:
    if tag in _BLOCKS:
        if page.words and page.words[-1].strip() == "|":
            page.words.pop()
        page.end_line(gap=_is_spaced(node, tag))
        if tag == "li":
            page.lead_with("")
    elif tag == "a" and writes:
        link = (node.attributes.get("href") or "").strip()
        shown = page.latest.strip().rstrip("/")
        same = link.rstrip("/") in [
            scheme + shown for scheme in ("", "http://", "https://", "mailto:", "tel:")
        ]
        if not same and len(link) <= _LONGEST_LINK and _LINK.fullmatch(link):
            page.write(f" <{link}>", context.quote_depth)
