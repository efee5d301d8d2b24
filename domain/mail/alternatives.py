"""Whether a mail's plain part says what its HTML says, which is what the sender saw."""

import re
from enum import Enum, auto

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"[.!?]\s")
_COMPARED_CHARS = 20_000
_COMPARED_WORDS = 100
_PLACEHOLDER_LENGTHS = range(20, 400)
_FEWEST_MISSING_CHARS = 3
_ABOUT_THE_FORMAT = re.compile(
    r"(?i)html|browser|navigateur|navegador|(?:mail|message) (?:client|reader|viewer|program|software)"
    r"|\b(?:view|read)\b.{0,30}\b(?:online|web)"
)


class PlainPart(Enum):
    FAITHFUL = auto()
    # It has nothing of the sender's that the HTML lacks.
    PLACEHOLDER = auto()
    DIFFERENT = auto()


def judge_plain(plain: str, html_words: str) -> PlainPart:
    first_words = html_words.split(None, _COMPARED_WORDS)[:_COMPARED_WORDS]
    if first_words == plain.split(None, _COMPARED_WORDS)[:_COMPARED_WORDS]:
        return PlainPart.FAITHFUL
    plain, html_words = plain[:_COMPARED_CHARS].casefold(), html_words[:_COMPARED_CHARS].casefold()
    total, missing = _missing(html_words, plain)
    if missing * 2 <= total or missing < _FEWEST_MISSING_CHARS:
        return PlainPart.FAITHFUL
    opening = _SENTENCE_END.split(plain, 1)[0]
    if len(plain.strip()) in _PLACEHOLDER_LENGTHS and _ABOUT_THE_FORMAT.search(opening):
        return PlainPart.PLACEHOLDER
    return PlainPart.DIFFERENT if _missing(plain, html_words)[1] else PlainPart.PLACEHOLDER


def _missing(text: str, other: str) -> tuple[int, int]:
    """In characters. Spaces are ignored, since the two may wrap a script without any differently."""
    words = list(dict.fromkeys(_WORD.findall(text[: _COMPARED_WORDS * 20])))[:_COMPARED_WORDS]
    joined = "".join(other.split())
    return sum(map(len, words)), sum(len(word) for word in words if word not in joined)
