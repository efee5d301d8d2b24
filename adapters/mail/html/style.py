"""Whether a person would see an element's text."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

import tinycss2
from attrs import frozen
from tinycss2.color4 import parse_color

from mailward.adapters.mail.html.css import Style

_Colour = tuple[float, float, float]

_SMALLEST_FONT = 3
_FAINTEST = 0.1
_LEAST_CONTRAST = 20  # in the channel that differs most, out of 255
_READABLE_RATIO = 1.8
_MIDDLE_LUMINANCE = 0.23  # black and white stand out from it equally
_OFF_SCREEN = 500
_FAR_AWAY = 3_000

_LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})(?:e[+-]?\d{1,2})?)([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 8}
_COLLAPSED = re.compile(
    r"scale[xy]?\(\s*0*\.?0+\d?\s*[,)]|rect\((?:\s*[01](?:px)?\s*,?){4}\)"
    r"|inset\(\s*(?:[5-9]\d|100)%|circle\(\s*0(?:px|%)?[ )]"
)
_SYSTEM_COLOURS = {"window": "white", "windowtext": "black"}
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
    def drawn(self) -> bool:
        return self.visible and not self.clear_ink and self.font_size >= _SMALLEST_FONT

    @property
    def legible(self) -> bool:
        if not self.drawn:
            return False
        if self.ink is None or self.paper is None:
            return True
        return (
            max(abs(ink - paper) for ink, paper in zip(self.ink, self.paper, strict=True)) >= _LEAST_CONTRAST
        )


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

    ink, clear_ink = parent.ink, parent.clear_ink
    old_style = {"font": "color", "body": "text"}.get(tag)
    pen = style.get("-webkit-text-fill-color") or style.get("color")
    pen = pen or attribute_colour(attributes.get(old_style) if old_style else None)
    if pen not in _NO_COLOUR and pen != "currentcolor":
        ink, alpha = _colour(pen)
        clear_ink = alpha < _FAINTEST
    elif tag == "a" and not pen and "href" in attributes:
        ink, clear_ink = (0, 0, 238), False

    paper = parent.paper
    fill = style.get("background-color") or style.get("background")
    fill = fill or attribute_colour(attributes.get("bgcolor"))
    pictures = style.get("background", "") + style.get("background-image", "")
    if "url(" in pictures or "gradient(" in pictures or attributes.get("background"):
        paper = None
    elif "currentcolor" in fill:
        paper = ink
    elif fill not in _NO_COLOUR:
        colour, alpha = _colour(fill)
        paper = paper if alpha < _FAINTEST else colour if alpha == 1 else None

    visibility = style.get("visibility")
    visible = visibility == "visible" or (parent.visible and visibility not in ("hidden", "collapse"))
    return Look(size, visible, ink, clear_ink, paper)


def background_colour(shorthand: str) -> str | None:
    """The colour in a `background`, which may also name a picture. Of a gradient, its first."""
    for token in tinycss2.parse_component_value_list(shorthand):
        is_gradient = token.type == "function" and token.lower_name.endswith("gradient")
        for each in token.arguments if is_gradient else [token]:
            if parse_color(each) is not None:
                return str(each.serialize())
    return None


def readable_ink(look: Look) -> str | None:
    """Black or white, for text whose own colour is too close to what lies behind it."""
    if not look.drawn or look.ink is None or look.paper is None:
        return None
    ink, paper = _luminance(look.ink), _luminance(look.paper)
    if max(ink, paper) / min(ink, paper) >= _READABLE_RATIO:
        return None
    return "#000" if paper > _MIDDLE_LUMINANCE else "#fff"


def _luminance(colour: _Colour) -> float:
    """Close to WCAG's, with the 0.05 that its contrast ratio adds."""
    shares = zip((0.2126, 0.7152, 0.0722), colour, strict=True)
    return 0.05 + sum(share * math.pow(channel / 255, 2.2) for share, channel in shares)


def _is_size(word: str) -> bool:
    length = _LENGTH.match(word)
    return length is not None and (bool(length[2]) or float(length[1]) == 0)


def attribute_colour(value: str | None) -> str:
    value = (value or "").strip().lower()
    return f"#{value}" if re.fullmatch("[0-9a-f]{6}", value) else value


@lru_cache(maxsize=256)
def _colour(value: str) -> tuple[_Colour | None, float]:
    """The first colour in a value, and its opacity."""
    for token in tinycss2.parse_component_value_list(_SYSTEM_COLOURS.get(value, value)[:200]):
        colour = parse_color(token)
        if colour is None or isinstance(colour, str):
            continue
        if colour.space in ("lab", "lch", "oklab", "oklch"):
            # The library cannot convert these, so they count as the grey of the same lightness.
            channels = [(colour.coordinates[0] or 0) / (1 if colour.space.startswith("ok") else 100)] * 3
        else:
            channels = (colour.to("srgb") if colour.space in ("hsl", "hwb") else colour).coordinates
        red, green, blue = (255 * min(max(channel or 0, 0), 1) for channel in channels)
        return (red, green, blue), colour.alpha
    return None, 1
