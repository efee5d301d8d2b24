"""An agent's Markdown as the two parts of a mail, which hold the same words.

The HTML is written here, tag by tag. It loads nothing, and the text of each link is its own address.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from textwrap import indent

from attrs import field, frozen
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

_UNFORMATTED = {"root", "paragraph", "inline", "text", "softbreak"}
_MOST_NODES = 10_000
_WORD = re.compile(r"[^\W_]+")
_WORD_BEFORE = re.compile(r"[A-Za-z0-9/=]")
_WORD_AFTER = re.compile(r"[./(]?[A-Za-z0-9]")
# No login before the host, and no letters in it that could pass for others.
_ADDRESS = re.compile(
    r"https?://[A-Za-z0-9.-]+(:[0-9]+)?([/?#][!#-;=?-~\xc0-\u024f]*)?|mailto:[!#-;=@-~]+|tel:[0-9+().-]+"
)
_BARE_ADDRESS = re.compile(r"(https?://[^\s<>\"\u3000-\u303f\uff00-\uffef]+)")
_CELL = "border:1px solid #ccc;padding:4px 8px;text-align:start"
_STYLES = {
    "blockquote": "margin:1em 0;padding:0 1em;border-inline-start:3px solid #ccc",
    "pre": "white-space:pre-wrap",
    "table": "border-collapse:collapse",
    "td": _CELL,
    "th": _CELL,
}


@frozen
class Body:
    """What a reply's recipient gets."""

    text: str = field(repr=False)
    html: str | None = field(default=None, repr=False)


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _backslash(state: StateInline, silent: bool) -> bool:
    """It escapes only a mark of Markdown, so that paths keep theirs."""
    if state.src[state.pos] != "\\" or state.src[state.pos + 1 : state.pos + 2] in {*"*_`[]#"}:
        return False
    if not silent:
        state.pending += "\\"
    state.pos += 1
    return True


# Mail uses indents, underlines, footnotes and angle brackets for themselves, so those rules are off.
_PARSER = _Parser("commonmark", {"html": False}).enable("table")
_PARSER.disable(["code", "lheading", "reference", "autolink", "entity", "text_join"])
_PARSER.inline.ruler.before("escape", "backslash", _backslash)


def body_for(markdown: str, signature: str) -> Body:
    """Text with no formatting and no signature needs no HTML part."""
    body = _formatted(markdown) or Body(markdown)
    if not signature or body.text.endswith(f"\n{signature}"):
        return body
    html = (body.html or _as_written(markdown)) + _tag("div", _lines(signature), style="color:#666")
    return Body(f"{body.text}\n\n-- \n{signature}", html)


def _formatted(markdown: str) -> Body | None:
    lines = markdown.split("\n")
    if len(lines) * max(line.count("|") for line in lines) > _MOST_NODES:  # the parser pads a table's rows
        return None
    tokens = _PARSER.parse(markdown)
    spans = list(_inside(tokens))
    if len(tokens) + len(spans) > _MOST_NODES or any(span.level > 10 for span in spans):
        return None
    for token in tokens:
        _unmark_words(token.children or ())
    root = Node(tokens)
    if all(node.type in _UNFORMATTED for node in root.walk()):
        return None
    body = _blocks(root.children, "\n\n")
    # The parser drops what is nested too deeply, and a table's surplus cells. Then nothing is formatted.
    unshown = [
        *(token.info.strip().partition(" ")[0] for token in tokens),
        *(str(value) for span in spans for value in span.attrs.values()),
    ]
    kept = set(_WORD.findall(" ".join([body.text, *unshown])))
    return body if body.text.strip() and kept.issuperset(_WORD.findall(markdown)) else None


def _inside(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from token.children or ()
        yield from _inside(token.children or ())


def _unmark_words(spans: Sequence[Token]) -> None:
    """Marks that touch a word are part of it, as in 2*3*4, __init__.py and /_next_/."""
    opened: list[int] = []
    for at, span in enumerate(spans):
        if span.type in ("em_open", "strong_open"):
            opened.append(at)
        elif span.type in ("em_close", "strong_close"):
            start = opened.pop()
            before, after = spans[max(start - 1, 0) : start], spans[at + 1 : at + 2]
            if any(_WORD_BEFORE.match(each.content[-1:]) for each in before) or any(
                _WORD_AFTER.match(each.content) for each in after
            ):
                for mark in (spans[start], span):
                    mark.type, mark.nesting, mark.content = "text", 0, mark.markup


def _blocks(nodes: Iterable[Node], gap: str) -> Body:
    parts = [_block(node) for node in nodes]
    return Body(gap.join(part.text for part in parts), "".join(part.html or "" for part in parts))


def _block(node: Node) -> Body:
    match node.type:
        case "inline":
            return _spans(node.children)
        case "fence":
            code = node.content.rstrip("\n")
            return Body(code, _tag("pre", escape(code)))
        case "hr":
            return Body("---", "<hr>")
        case "list_item":
            return _item(node)
    tight = node.type.endswith("_list") or node.tag in ("table", "thead", "tbody")
    inner = _blocks(node.children, " | " if node.tag == "tr" else "\n" if tight else "\n\n")
    if node.hidden:  # a paragraph of a tight list
        return inner
    text = indent(inner.text, "> ", lambda _: True) if node.type == "blockquote" else inner.text
    return Body(text, _tag("h3" if node.type == "heading" else node.tag, inner.html or ""))


def _item(node: Node) -> Body:
    """It keeps the number that it was given."""
    inner, mark = _blocks(node.children, "\n"), f"{node.info}{node.markup} " if node.info else "- "
    number = f' value="{int(node.info)}"' if node.info else ""
    return Body(mark + indent(inner.text, " " * len(mark)).lstrip(" "), f"<li{number}>{inner.html}</li>")


def _spans(nodes: Iterable[Node]) -> Body:
    text, html, run = "", "", ""
    for piece in (*_pieces(nodes), Body("", "")):
        text += piece.text
        if piece.html is None:  # gathered, since an address may span several
            run += piece.text
        else:
            html, run = html + _lines(run) + piece.html, ""
    return Body(text, html)


def _pieces(nodes: Iterable[Node]) -> Iterator[Body]:
    for node in nodes:
        if node.type in ("em", "strong"):
            inner = _spans(node.children)
            yield Body(inner.text, f"<{node.tag}>{inner.html}</{node.tag}>")
        elif node.type in ("link", "image"):
            yield _link(_spans(node.children).text, str(node.attrs.get("href", node.attrs.get("src"))))
        elif node.type == "code_inline":
            yield Body(node.content, f"<code>{escape(node.content)}</code>")
        else:
            yield Body("\n" if node.type.endswith("break") else node.content)


def _link(label: str, target: str) -> Body:
    shown = re.sub("^(mailto|tel):", "", target)
    anchor = _anchor(target, shown)
    if label in ("", target, shown):
        return Body(shown, anchor)
    return Body(f"{label} ({shown})", f"{escape(label)} ({anchor})") if shown else Body(label)


def _anchor(target: str, shown: str) -> str:
    # Its own direction keeps the text around it from turning the address round.
    if _ADDRESS.fullmatch(target):
        return f'<a href="{escape(target)}" dir="ltr">{escape(shown)}</a>'
    return escape(shown)


def _lines(text: str) -> str:
    html = []
    for at, piece in enumerate(_BARE_ADDRESS.split(text)):
        address = piece.rstrip(".,;:!?'*]" + ")" * ("(" not in piece)) if at % 2 else ""
        html.append(_anchor(address, address) + escape(piece[len(address) :]))
    return "".join(html).replace("\n", "<br>")


def _as_written(text: str) -> str:
    return "".join(_tag("p", _lines(paragraph)) for paragraph in re.split("\n{2,}", text))


def _tag(name: str, html: str, style: str = "") -> str:
    style = style or _STYLES.get(name, "")
    direction = "" if name in ("thead", "tbody", "tr", "td", "th") else ' dir="auto"'
    return f"<{name}{direction}" + (f' style="{style}">' if style else ">") + f"{html}</{name}>"
