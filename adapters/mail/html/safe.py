"""A mail's HTML with nothing active in it and nothing that loads from elsewhere."""
# ruff: noqa: SIM905

import re
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from urllib.parse import unquote

import nh3
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from mailward.adapters.mail.html.css import Style, Styles, declarations
from mailward.adapters.mail.html.style import Look, attribute_colour, background_colour, look_of, readable_ink
from mailward.adapters.mail.html.text import check_nesting
from mailward.adapters.mail.reading import body
from mailward.adapters.mail.reading.mime import Part

# One image can be cited any number of times.
MAX_EMBEDDED_BYTES = 20 * 1024**2

_TAGS = set(
    """
    a abbr address article aside b bdi bdo big blockquote br caption center cite code col colgroup dd del
    div dl dt em figcaption figure font footer h1 h2 h3 h4 h5 h6 header hr i img ins kbd li main mark ol p
    pre q rp rt ruby s samp section small span strike strong sub sup table tbody td tfoot th thead tr tt u
    ul wbr
    """.split()
)
_DROPPED_WITH_CONTENT = set(
    "script style title template iframe object svg math textarea select noembed noframes".split()
)
_ATTRIBUTES = {
    "*": {"style", "dir", "lang", "title", "align", "valign", "width", "height", "bgcolor", "hidden"},
    "a": {"href"},
    "img": {"src", "alt", "border"},
    "font": {"color", "face", "size"},
    "table": {"border", "cellpadding", "cellspacing"},
    "td": {"colspan", "rowspan", "nowrap"},
    "th": {"colspan", "rowspan", "nowrap"},
    "ol": {"start", "type"},
}
_PROPERTY = re.compile(
    r"(?:background|border|font|list-style|margin|overflow|padding|text|word)(?:-[a-z-]+)?"
    r"|(?:max-|min-)?(?:width|height)|color|display|visibility|opacity|float|clear|direction|line-height"
    r"|letter-spacing|vertical-align|white-space|table-layout|box-sizing"
)
_STYLED = re.compile(rf"^--|^(?:{_PROPERTY.pattern})$")
_OF_THE_WINDOW = re.compile(r"^(?:max-|min-)?height$|^overflow(?:-[xy])?$")
# No function but those of colours, so no url(), image-set() or whatever comes next.
_VALUE = re.compile(r"""(?>(?:(?:rgb|hsl)a?\([\d\s.,%/]*\)|[\w\s#%.,/+-]|"[\w\s.-]*"|'[\w\s.-]*')+)""")
_LINK = re.compile(r"(?i)https?://|mailto:|tel:")
_REMOTE = re.compile(r"(?i)https?://")
_RASTER_URI = re.compile(r"(?i)data:image/(?:png|jpe?g|gif|webp|bmp);base64,[\w+/=\s]*")
_RASTER = re.compile(
    rb"(?s)(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)|(?P<bmp>BM)"
)


def _with_wrapped(root: Part) -> list[Part]:
    parts = root.own_parts()
    return parts + [inner for part in parts if part.wrapped for inner in part.wrapped.own_parts()]


class _Filter:
    def __init__(self, root: Part, remote_images: bool) -> None:
        self._images = {part.node.content_id: part for part in _with_wrapped(root) if part.node.content_id}
        self._remote_images = remote_images
        self._room = MAX_EMBEDDED_BYTES

    def __call__(self, tag: str, attribute: str, value: str) -> str | None:
        if attribute == "style":
            return _written(_safe_style({name: said for name, said, _ in declarations(value)})) or None
        if attribute == "href":
            return value.strip() if _LINK.match(value.strip()) else None
        return self._source(value.strip()) if attribute == "src" else value

    def _source(self, url: str) -> str | None:
        if url[:4].lower() == "cid:":
            return self._embedded(self._images.get(unquote(url[4:])))
        return url if _RASTER_URI.fullmatch(url) or (self._remote_images and _REMOTE.match(url)) else None

    def _embedded(self, image: Part | None) -> str | None:
        content = image.content() if image else b""
        raster = _RASTER.match(content)
        if raster is None or len(content) > self._room:
            return None
        self._room -= len(content)
        return f"data:image/{raster.lastgroup};base64,{b64encode(content).decode()}"


def sanitized(parts: list[Part], root: Part, *, remote_images: bool) -> str:
    cleaner = nh3.Cleaner(
        tags=_TAGS,
        clean_content_tags=_DROPPED_WITH_CONTENT,
        attributes=_ATTRIBUTES,
        attribute_filter=_Filter(root, remote_images),
        url_schemes={"http", "https", "mailto", "tel", "cid", "data"},
        url_relative="deny",
        link_rel="noopener noreferrer",
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return "".join(cleaner.clean(_as_html(part)) for part in parts)


def _as_html(part: Part) -> str:
    if part.type != body.HTML:
        return f'<pre style="white-space:pre-wrap">{escape(body.text_of([part]))}</pre>'
    check_nesting(part.text())
    document = LexborHTMLParser(part.text(), options=LexborDocumentOptions.WO_EVENTS)
    _write_styles(document)
    # The sanitizer drops these two tags, and with them the background that light text needs.
    html = (document.body and document.body.inner_html) or ""
    for node in (document.body, document.root):
        kept = {name: node.attributes.get(name) for name in ("style", "dir")} if node else {}
        if written := "".join(f' {name}="{escape(value)}"' for name, value in kept.items() if value):
            html = f"<div{written}>{html}</div>"
    return html


def _write_styles(document: LexborHTMLParser) -> None:
    """Style sheets are dropped, so each element gets what they say of it as its own style.

    Pictures behind text are dropped too. Text that this or its sender leaves unreadable gets another colour.
    """
    styles = Styles(document, _STYLED)
    waiting = [(document.root, Look())] if document.root else []
    while waiting:
        node, outer = waiting.pop()
        tag, attributes = node.tag or "", node.attributes
        style = _colours_of(tag, attributes) | _safe_style(
            styles.of(node.mem_id, attributes.get("style"), with_strings=True)
        )
        if tag in ("html", "body"):  # these speak of the window, and would clip a box
            style = {name: value for name, value in style.items() if not _OF_THE_WINDOW.search(name)}
        if tag == "table":  # in a page with no doctype, it would take the page's colour
            style.setdefault("color", "inherit")
        colours = {name: value for name, value in attributes.items() if name in ("color", "href")}
        look = look_of(style, colours, tag, outer)
        if (ink := readable_ink(look)) and node.text(deep=False).strip():
            style["color"] = ink
            look = look_of(style, colours, tag, outer)
        if style or "style" in attributes:
            node.attrs["style"] = _written(style)
        waiting += reversed([(child, look) for child in node.iter() if child.is_element_node])


def _colours_of(tag: str, attributes: Mapping[str, str | None]) -> dict[str, str]:
    ink = attributes.get("text") if tag == "body" else None
    named = {"background-color": attribute_colour(attributes.get("bgcolor")), "color": attribute_colour(ink)}
    return _safe_style(named)


def _written(style: Style) -> str:
    return ";".join(f"{name}:{value}" for name, value in style.items())


def _safe_style(style: Style) -> dict[str, str]:
    safe = {}
    for name, value in style.items():
        if name in ("background", "background-image") and not _VALUE.fullmatch(value):
            name, value = "background-color", background_colour(value) or ""
        if _PROPERTY.fullmatch(name) and _VALUE.fullmatch(value):
            # Outlook quotes the generic name, which makes it the name of a font that nobody has.
            safe[name] = value.replace('"sans-serif"', "sans-serif")
    return safe
