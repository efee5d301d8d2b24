"""What HTML says without words, in words: list numbers, ticks, raised text and emoji."""

import re
from collections.abc import Iterator
from itertools import count
from string import ascii_lowercase

from selectolax.lexbor import LexborNode

# These mean the same on the line as above it.
_RAISED_BY_HABIT = re.compile(r"(?i)st|nd|rd|th|e|er|re|ère|ème|[oa]|tm|\W*")
_EMOJI = re.compile("(?:[#*0-9]\ufe0f?\u20e3|[\u200d\u203c-\u2bff\ufe0f\U0001f000-\U0001faff]){1,16}")
_NUMBER = re.compile(r"-?[0-9]{1,9}")
_ROMAN = (("", "x", "xx", "xxx"), ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"))
_TYPED_INTO = ("text", "number", "email", "tel", "date", "url")


def bullets(numbered: LexborNode) -> Iterator[tuple[int, str]]:
    """Of each item of a numbered list, by the id of its element."""
    items = [child for child in numbered.iter() if child.tag == "li"]
    step = -1 if "reversed" in numbered.attributes else 1
    numbers = count(_number(numbered, "start", len(items) if step < 0 else 1), step)
    for item in items:
        number = _number(item, "value", next(numbers))
        numbers = count(number + step, step)
        yield item.mem_id, f"{_numeral(number, numbered.attributes.get('type') or '1')}. "


def _number(node: LexborNode, name: str, otherwise: int) -> int:
    given = _NUMBER.match((node.attributes.get(name) or "").strip())
    return int(given[0]) if given else otherwise


def _numeral(number: int, kind: str) -> str:
    numeral = str(number)
    if kind in ("a", "A") and 0 < number <= len(ascii_lowercase):
        numeral = ascii_lowercase[number - 1]
    elif kind in ("i", "I") and 0 < number < 40:
        numeral = _ROMAN[0][number // 10] + _ROMAN[1][number % 10]
    return numeral.upper() if kind.isupper() else numeral


def off_the_line(text: str, sign: str) -> str:
    """Ten to the power of two must not become 102."""
    words = text.strip()
    if not words or (sign == "^" and _RAISED_BY_HABIT.fullmatch(words)):
        return text
    return text.replace(words, sign + (words if words.isalnum() else f"({words})"))


def struck_out(text: str) -> str:
    words = text.strip()
    return text.replace(words, f"[struck out: {words}]") if words else text


def emoji(image: LexborNode) -> str:
    """Other alt text is not seen, so it is a place to hide words."""
    alt = (image.attributes.get("alt") or "").strip()
    return alt if _EMOJI.fullmatch(alt) else ""


def entered(field: LexborNode) -> str:
    attributes = field.attributes
    kind = (attributes.get("type") or "text").lower()
    if kind in ("checkbox", "radio"):
        return "[x] " if "checked" in attributes else "[ ] "
    value = " ".join((attributes.get("value") or "").split())
    return f"[{value}]" if value and kind in _TYPED_INTO else ""
