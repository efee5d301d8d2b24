"""Whether a mail's plain part says what its HTML says, which is what the sender and the owner see."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice

HIDDEN_MARK = "[Hidden text is left out.]"
PALE_MARK = "[Written in the colour of its background:]"
PLAIN_ONLY_MARK = "[Only the plain-text copy of this mail says this, and the formatted one does not:]"
HTML_ONLY_MARK = "[The formatted copy of this mail also says:]"

_WORD = re.compile(r"[^\W_]+")
# Clients write these into a plain part for links and pictures.
_STAND_IN = re.compile(
    r"(?:https?://|mailto:|tel:)[^\s<>]{1,2000}|\[(?:cid|image):[^\[\]]{0,200}\]|^[> \t]*+\d{1,3}[.)] ",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"[.!?]\s")
_MOST_SEARCHES = 200
_OPENING_WORDS = 100
_CLOSING_WORDS = 5
_PLACEHOLDER_LENGTHS = range(20, 400)
_FEWEST_MISSING_CHARS = 3
# Fewer are a picture's name or the like, and too few to say something else.
_FEWEST_ADDED_WORDS = 3
_ABOUT_THE_FORMAT = re.compile(
    r"(?i)html|browser|navigateur|navegador|(?:mail|message) (?:client|reader|viewer|program|software)"
    r"|\b(?:view|read)\b.{0,30}\b(?:online|web)"
)


class PlainPart(Enum):
    FAITHFUL = auto()
    # It lacks a few words from the middle of the HTML.
    INCOMPLETE = auto()
    # It has nothing of the sender's that the HTML lacks.
    PLACEHOLDER = auto()
    DIFFERENT = auto()


def judge_plain(plain: str, html_words: str) -> PlainPart:
    # Most mail ends here, replies included: a plain part marks its quotes with ">".
    if plain.strip() == html_words.strip() or _unquoted(plain) == _unquoted(html_words):
        return PlainPart.FAITHFUL
    ours, theirs = _words(plain.casefold()), _words(html_words.casefold())
    missing, added = _lacking(theirs, ours), _lacking(ours, theirs)
    opening = set(theirs[:_OPENING_WORDS])
    unlike = _size(opening & missing) * 2 > _size(opening) and _size(missing) >= _FEWEST_MISSING_CHARS
    if unlike and _is_notice(plain):
        return PlainPart.PLACEHOLDER
    if theirs and len(added) >= _FEWEST_ADDED_WORDS:
        return PlainPart.DIFFERENT
    short, full = "".join(ours), "".join(theirs)
    cut_short = len(short) < len(full) and (
        full.startswith(short) or not missing.isdisjoint(theirs[-_CLOSING_WORDS:])
    )
    if unlike or cut_short:
        return PlainPart.DIFFERENT if added else PlainPart.PLACEHOLDER
    return PlainPart.INCOMPLETE if _size(missing) >= _FEWEST_MISSING_CHARS else PlainPart.FAITHFUL


def lines_only_in(text: str, other: str, mark: str) -> str:
    """The lines that have words which the other text lacks, under a mark."""
    added = _lacking(_words(text), _words(other))
    lines = [line for line in text.split("\n") if not added.isdisjoint(_words(line))]
    return "\n".join((mark, *lines)) if lines else ""


def _unquoted(text: str) -> bytes:
    """Without spaces too, as in `_lacking`."""
    return text.encode(errors="replace").translate(None, b"> \t\n")


def _is_notice(plain: str) -> bool:
    first_sentence = _SENTENCE_END.split(plain, 1)[0]
    return len(plain.strip()) in _PLACEHOLDER_LENGTHS and _ABOUT_THE_FORMAT.search(first_sentence) is not None


def _size(words: set[str]) -> int:
    return sum(map(len, words))


def _words(text: str) -> list[str]:
    return _WORD.findall(_STAND_IN.sub(" ", text))


def _lacking(words: Iterable[str], other: list[str]) -> set[str]:
    """Spaces are ignored, since the two may wrap a script without any differently."""
    known, joined = set(other), "".join(other)
    unknown = dict.fromkeys(word for word in words if word not in known)
    return unknown.keys() - {word for word in islice(unknown, _MOST_SEARCHES) if word in joined}
