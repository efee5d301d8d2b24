"""The declarations that apply to each element, from style sheets and style attributes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from tinycss2.color4 import parse_color

Style = Mapping[str, str]
# A property, its value and whether it is important.
Declaration = tuple[str, str, bool]

_DEEPEST = 20
_LONGEST_VALUE = 2_000
# Rules for other screens than a desktop's light one.
_OTHER_MEDIA = re.compile(r"max-(?:device-)?width\s*:\s*\d{1,3}(?!\d)|^\s*(?:only\s+)?print\s*$|dark")
_GROUPING_RULES = ("media", "supports", "layer", "container")
_TELLING = re.compile(
    r"^--|display|visib|opacity|font|color|background|height|width|left|top|right|bottom|indent|clip|transform"
    r"|margin|overflow|position|text-decoration|vertical-align"
)
_SHORTHANDS = {"background": "background-color", "font": "font-size"}
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,([^()]*+(?:\([^()]*+\))?\s*))?\)")
_ANY_PROPERTY = re.compile(r"inherit|initial|unset|revert(?:-layer)?|.*\b(?:var|calc|min|max|clamp)\(.*")
_NUMBER = r"[+-]?\d*\.?\d+(?:e[+-]?\d+)?"
# A browser ignores a value that it does not know, so that one must not undo an earlier one here.
_KNOWN_VALUES = {
    "display": re.compile(
        r"none|contents|(?:(?:-webkit-)?(?:inline-)?(?:block|flex|grid|table|box)|inline|flow(?:-root)?|ruby"
        r"|list-item|table-(?:row|cell|column|caption|(?:row|column|header|footer)-group)| )++"
    ),
    "visibility": re.compile("visible|hidden|collapse"),
    "opacity": re.compile(rf"{_NUMBER}%?"),
    "font-size": re.compile(
        rf"(?!-){_NUMBER}(?:px|pt|pc|in|cm|mm|r?em|ex|ch|v[wh]|%)?|(?:x+-)?(?:small|large)|medium|smaller|larger"
    ),
}


@lru_cache(maxsize=1_024)
def declarations(css: str) -> tuple[Declaration, ...]:
    return _declared(tinycss2.parse_blocks_contents(css, skip_comments=True, skip_whitespace=True))


def _declared(nodes: Iterable[Any]) -> tuple[Declaration, ...]:
    found = (
        (node.lower_name, tinycss2.serialize(node.value).strip().lower(), node.important)
        for node in nodes
        if node.type == "declaration"
    )
    return tuple(each for each in found if each[1] and _is_known(each[0], each[1]))


def _is_known(name: str, value: str) -> bool:
    if name in ("color", "background-color"):
        known = parse_color(value) is not None or value in ("window", "windowtext")
    else:
        known = name not in _KNOWN_VALUES or _KNOWN_VALUES[name].fullmatch(value) is not None
    return known or _ANY_PROPERTY.fullmatch(_STRING.sub("", value)) is not None


class Styles:
    def __init__(self, document: LexborHTMLParser, wanted: re.Pattern[str] = _TELLING) -> None:
        """Of style sheets, only the `wanted` properties are read."""
        self._by_element: dict[int, list[Declaration]] = {}
        # Elements are asked for in order, so a variable has the value that was last set above.
        self._variables: dict[str, str] = {}
        sheets = (sheet for sheet in document.css("style") if _applies(sheet.attributes.get("media") or ""))
        rules = [
            rule
            for sheet in sheets
            for rule in _rules(tinycss2.parse_stylesheet(sheet.text(), skip_comments=True), wanted, "", 0)
        ]
        for selector, declared in sorted(rules, key=lambda rule: _specificity(rule[0])):
            try:
                elements = document.css(selector)
            except SelectolaxError:
                continue
            for element in elements:
                self._by_element.setdefault(element.mem_id, []).extend(declared)

    def of(self, element_id: int, inline: str | None, *, with_strings: bool = False) -> Style:
        """The strongest comes last. Strings are emptied, since nothing in one can hide text."""
        ordinary: dict[str, str] = {}
        important: dict[str, str] = {}
        for name, value, is_important in (*self._by_element.get(element_id, ()), *declarations(inline or "")):
            layer = important if is_important else ordinary
            layer.pop(_SHORTHANDS.get(name, ""), None)
            layer.pop(name, None)
            layer[name] = _STRING.sub('""', value) if '"' in value and not with_strings else value
        style = {name: value for name, value in ordinary.items() if name not in important} | important
        for name in sorted(style, key=lambda name: not name.startswith("--")):
            if "var(" in style[name]:
                style[name] = _VARIABLE.sub(self._variable, style[name][:_LONGEST_VALUE]).strip()
            if name.startswith("--"):
                self._variables[name] = style[name][:_LONGEST_VALUE]
        return style

    def _variable(self, use: re.Match[str]) -> str:
        return self._variables.get(use[1], use[2] or "")


def _applies(media: str) -> bool:
    return any(not _OTHER_MEDIA.search(query) for query in media.lower().split(","))


def _rules(
    nodes: Iterable[Any], wanted: re.Pattern[str], parent: str, depth: int
) -> Iterator[tuple[str, tuple[Declaration, ...]]]:
    for rule in nodes:
        if rule.type not in ("at-rule", "qualified-rule") or rule.content is None or depth > _DEEPEST:
            continue
        if rule.type == "qualified-rule":
            selectors = [_within(parent, each) for each in _selectors(rule.prelude)]
        elif rule.lower_at_keyword in _GROUPING_RULES and _applies(tinycss2.serialize(rule.prelude)):
            selectors = [parent] if parent else []
        else:
            continue
        inside = tinycss2.parse_blocks_contents(rule.content, skip_comments=True, skip_whitespace=True)
        if telling := tuple(each for each in _declared(inside) if wanted.search(each[0])):
            yield from ((selector, telling) for selector in selectors)
        yield from _rules(inside, wanted, ",".join(selectors)[:_LONGEST_VALUE], depth + 1)


def _selectors(prelude: Iterable[Any]) -> list[str]:
    groups: list[list[Any]] = [[]]
    for token in prelude:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    # The serializer keeps some tokens apart with an empty comment.
    return list(filter(None, (tinycss2.serialize(group).replace("/**/", "").strip() for group in groups)))


def _within(parent: str, selector: str) -> str:
    if not parent:
        return selector
    return selector.replace("&", f":is({parent})") if "&" in selector else f":is({parent}) {selector}"


def _specificity(selector: str) -> tuple[int, int, int]:
    return selector.count("#"), sum(map(selector.count, ".[:")), len(selector.split())
