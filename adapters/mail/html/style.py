"""Enough of CSS to tell whether a person would see an element's text."""
# ruff: noqa: SIM905

import colorsys
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from attrs import frozen
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

Style = Mapping[str, str]
# Red, green and blue, or a name whose shade we do not know.
_Colour = tuple[float, float, float] | str

_SMALLEST_FONT = 3
_FAINTEST = 0.1
_LEAST_CONTRAST = 20  # in the channel that differs most, out of 255
_OFF_SCREEN = 500
_FAR_AWAY = 3_000

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,5})\s?|(.))")
_RULE_TOKEN = re.compile(r"([^{}]*+)([{}]|\Z)")
# Rules for other screens than a desktop's light one.
_OTHER_MEDIA = re.compile(
    r"max-(?:device-)?width\s*:\s*\d{1,3}(?!\d)|^@media\s+(?:only\s+)?print\s*$|dark|keyframes"
)
_TELLING = re.compile(
    r"display|visib|opacity|font|color|background|height|width|left|top|right|indent|clip|transform|margin"
)
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 8}
_COLOUR = re.compile(r"#[0-9a-f]{3,8}\b|(?:rgb|hsl)a?\([^()]*\)|[a-z]+")
_COLLAPSED = re.compile(
    r"scale[xy]?\(\s*0*\.?0+\d?\s*[,)]|rect\((?:\s*[01](?:px)?\s*,?){4}\)"
    r"|inset\(\s*(?:[5-9]\d|100)%|circle\(\s*0(?:px|%)?[ )]"
)
_NAMED = dict(
    pair.split(":")
    for pair in """
    white:fff black:000 red:f00 lime:0f0 blue:00f yellow:ff0 aqua:0ff cyan:0ff fuchsia:f0f magenta:f0f
    gray:808080 grey:808080 silver:c0c0c0 maroon:800000 green:008000 navy:000080 olive:808000 purple:800080
    teal:008080 orange:ffa500 snow:fffafa ivory:fffff0 ghostwhite:f8f8ff whitesmoke:f5f5f5
    floralwhite:fffaf0 azure:f0ffff mintcream:f5fffa aliceblue:f0f8ff seashell:fff5ee honeydew:f0fff0
    windowtext:000 window:fff transparent:0000
    """.split()
)
_SHORTHANDS = {"background": "background-color", "font": "font-size"}
_NO_COLOUR = frozenset({"", "none", "inherit", "initial", "unset"})


@frozen
class Look:
    """What an element hands down to its children, which may undo it. A colour of None is unknown."""

    font_size: float = 16
    visible: bool = True
    ink: _Colour | None = (0, 0, 0)
    clear_ink: bool = False
    paper: _Colour | None = (255, 255, 255)

    @property
    def legible(self) -> bool:
        if not self.visible or self.clear_ink or self.font_size < _SMALLEST_FONT:
            return False
        if not isinstance(self.ink, tuple) or not isinstance(self.paper, tuple):
            return self.ink is None or self.ink != self.paper
        return (
            max(abs(ink - paper) for ink, paper in zip(self.ink, self.paper, strict=True)) >= _LEAST_CONTRAST
        )


@lru_cache(maxsize=256)
def declarations(css: str) -> tuple[tuple[str, str, bool], ...]:
    """Each property, its value and whether it is important."""
    plain = _ESCAPE.sub(
        lambda escape: escape[2] or chr(int(escape[1], 16)), _COMMENT.sub("", css).lower()
    ).lower()
    found = []
    for declaration in plain.split(";"):
        name, _, rest = declaration.partition(":")
        value, important, _ = rest.partition("!")
        if value.strip():
            found.append((name.strip(), value.strip(), bool(important)))
    return tuple(found)


class Styles:
    def __init__(self, document: LexborHTMLParser) -> None:
        self._by_element: dict[int, list[str]] = {}
        rules = [rule for sheet in document.css("style") for rule in _rules(sheet.text())]
        for selector, css in sorted(rules, key=lambda rule: _specificity(rule[0])):
            try:
                elements = document.css(selector)
            except SelectolaxError:
                continue
            for element in elements:
                self._by_element.setdefault(element.mem_id, []).append(css)

    def of(self, element_id: int, inline: str | None) -> Style:
        ordinary: dict[str, str] = {}
        important: dict[str, str] = {}
        for css in (*self._by_element.get(element_id, ()), inline or ""):
            for name, value, is_important in declarations(css):
                layer = important if is_important else ordinary
                layer.pop(_SHORTHANDS.get(name, ""), None)
                layer[name] = value
        return ordinary | important


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    # The heading of each open block, and whether it applies.
    blocks: list[tuple[str, bool]] = []
    for text, brace in _RULE_TOKEN.findall(_COMMENT.sub("", sheet)):
        if brace == "{":
            heading = text.rpartition(";")[2].strip()
            other = heading.startswith("@") and _OTHER_MEDIA.search(heading.lower())
            blocks.append((heading, not other and (not blocks or blocks[-1][1])))
        elif blocks:
            heading, applies = blocks.pop()
            if applies and not heading.startswith("@") and ("\\" in text or _TELLING.search(text.lower())):
                selectors = [heading] if "(" in heading else heading.split(",")
                yield from ((selector.strip(), text) for selector in selectors if selector.strip())


def _specificity(selector: str) -> tuple[int, int, int]:
    return selector.count("#"), sum(map(selector.count, ".[:")), len(selector.split())


def _pixels(value: str | None, font_size: float = 16) -> float | None:
    length = _LENGTH.match(value.removeprefix("calc(")) if value else None
    if length is None:
        return None
    unit = {"em": font_size, "%": font_size / 100, "ex": font_size / 2}.get(length[2])
    return float(length[1]) * (_PIXELS.get(length[2], 1) if unit is None else unit)


def _fraction(value: str) -> float:
    number = _LENGTH.match(value.removeprefix("calc("))
    return 1 if number is None else float(number[1]) / (100 if number[2] == "%" else 1)


def is_removed(style: Style) -> bool:
    """Whether nothing inside the element can be seen, whatever its children say."""
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return True
    if _fraction(style.get("opacity", "")) < _FAINTEST:
        return True
    if any(_COLLAPSED.search(style[name]) for name in ("transform", "clip", "clip-path") if name in style):
        return True
    if any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y")):
        sizes = (_pixels(style.get(name), 1_000) for name in ("height", "max-height", "width", "max-width"))
        if any(size is not None and size <= 1 for size in sizes):
            return True
    shifts = [style.get(name) for name in ("text-indent", "margin-left", "margin-top")]
    shifts += style.get("margin", "").split()
    if "translate" in style.get("transform", ""):
        shifts += style["transform"].partition("(")[2].replace(",", " ").split()
    if style.get("position") in ("absolute", "fixed", "relative"):
        shifts += [style.get(name) for name in ("left", "top", "right", "bottom")]
    return any(not -_OFF_SCREEN < (_pixels(shift) or 0) < _FAR_AWAY for shift in shifts if shift)


def look_of(style: Style, attributes: Mapping[str, str | None], tag: str, parent: Look) -> Look:
    shorthand = next((word for word in style.get("font", "").split() if _is_size(word)), None)
    size = _pixels(style.get("font-size") or shorthand, parent.font_size)
    if size is None:
        named = style.get("font-size", "").endswith(("small", "medium", "large", "initial"))
        size = 16 if named or (tag == "font" and "size" in attributes) else parent.font_size

    paper = parent.paper
    fill = (
        style.get("background-color")
        or style.get("background")
        or _attribute_colour(attributes.get("bgcolor"))
    )
    pictures = style.get("background", "") + style.get("background-image", "")
    if "url(" in pictures or "gradient(" in pictures or attributes.get("background"):
        paper = None
    elif fill not in _NO_COLOUR:
        colour, alpha = _colour(fill)
        paper = paper if alpha < _FAINTEST else colour if alpha == 1 else None

    ink, clear_ink = parent.ink, parent.clear_ink
    old_style = {"font": "color", "body": "text"}.get(tag)
    pen = style.get("-webkit-text-fill-color") or style.get("color")
    pen = pen or _attribute_colour(attributes.get(old_style) if old_style else None)
    if pen not in _NO_COLOUR:
        ink, alpha = _colour(pen)
        clear_ink = alpha < _FAINTEST
    elif tag == "a" and not pen and "href" in attributes:
        ink, clear_ink = (0, 0, 238), False

    visibility = style.get("visibility")
    visible = visibility == "visible" or (parent.visible and visibility not in ("hidden", "collapse"))
    return Look(size, visible, ink, clear_ink, paper)


def _is_size(word: str) -> bool:
    length = _LENGTH.match(word)
    return length is not None and (bool(length[2]) or float(length[1]) == 0)


def _attribute_colour(value: str | None) -> str:
    value = (value or "").strip().lower()
    return f"#{value}" if re.fullmatch("[0-9a-f]{6}", value) else value


def _colour(value: str) -> tuple[_Colour | None, float]:
    """The first colour in a value, and its opacity."""
    for word in _COLOUR.findall(value[:200]):
        digits = word[1:] if word[0] == "#" else _NAMED.get(word, "")
        if len(digits) in (3, 4):
            digits = "".join(digit * 2 for digit in digits)
        if len(digits) in (6, 8):
            red, green, blue, alpha = bytes.fromhex(digits.ljust(8, "f"))
            return (red, green, blue), alpha / 255
        numbers = _LENGTH.findall(word) if "(" in word else []
        if len(numbers) >= 3:
            opacity = min(_fraction("".join(numbers[3])), 1) if len(numbers) > 3 else 1
            a, b, c = (float(n) * (2.55 if unit == "%" and word[0] == "r" else 1) for n, unit in numbers[:3])
            if word[0] == "h":
                a, b, c = (255 * channel for channel in colorsys.hls_to_rgb(a / 360, c / 100, b / 100))
            return (min(a, 255), min(b, 255), min(c, 255)), opacity
    return (value if value.isalpha() else None), 1
