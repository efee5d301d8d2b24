"""HTML as the plain text that a person would see, with its links, and with quotes behind "> "."""
# ruff: noqa: SIM905

import re
from collections.abc import Mapping

from attrs import frozen
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from mailward.adapters.mail.html.css import Styles
from mailward.adapters.mail.html.style import Look, is_removed, look_of
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.quoting import is_forward_marker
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


class _Page:
    def __init__(self) -> None:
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
    check_nesting(html)
    document = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    styles, page = Styles(document), _Page()
    # The elements that are open, each with its parent's context and the count of writes before it.
    above: list[tuple[LexborNode, str, _Context, int]] = []
    node, context = document.root, _Context(Look())
    while node is not None or above:
        if node is None:
            node, tag, outer, writes = above.pop()
            _close(page, node, tag, context, page.writes - writes)
            context = outer
        elif node.is_text_node:
            if context.legible:
                _write_text(page, node.text_content or "", context)
        elif node.is_element_node and (tag := node.tag or "") not in _UNSEEN:
            inner = _context_inside(node, tag, context, styles)
            if inner is not None:
                _open(page, node, tag, inner)
                above.append((node, tag, context, page.writes))
                node, context = node.first_child, inner
                continue
        node = node.next
    page.end_line()
    return storable("\n".join(page.lines))


def _context_inside(node: LexborNode, tag: str, outer: _Context, styles: Styles) -> _Context | None:
    """None for an element that is not shown."""
    attributes = node.attributes
    style = styles.of(node.mem_id, attributes.get("style"))
    if not attributes and not style and tag not in ("blockquote", "pre", "dialog"):
        return outer
    if "hidden" in attributes or (tag == "dialog" and "open" not in attributes) or is_removed(style):
        return None
    look = look_of(style, attributes, tag, outer.look)
    depth = outer.quote_depth
    if _is_quote(node, tag, attributes, style):
        depth = min(depth + 1, _DEEPEST_QUOTE)
    inherited = "pre" if tag == "pre" or outer.keeps_lines else ""
    keeps_lines = style.get("white-space", inherited).startswith("pre")
    return _Context(look, look.legible, depth, keeps_lines)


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
        if tag == "li":
            page.lead_with("- ")
        elif tag == "hr":
            page.write("_" * 32, context.quote_depth)
    elif tag in ("td", "th") and "".join(page.words[-2:]).strip():
        page.write(" | ", context.quote_depth)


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
