"""Splitting text into words, the same way for what is indexed and for what is asked."""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from attrs import frozen

from mailward.domain.shared.text import one_line

MAX_QUERY_LENGTH = 256
# A tsvector holds 1 MB and 16,383 positions.
INDEXED_CHARACTERS = 100_000
_INDEXED_WORDS = 15_000
_LONGEST_WORD = 40
_NAME_LENGTH = 200
_SNIPPET_LENGTH = 160
_SNIPPET_LEAD = 40

_ASCII_BREAKS = str.maketrans(dict.fromkeys(string.punctuation + "".join(map(chr, (*range(32), 127))), " "))
_BEYOND_ASCII = re.compile("[^\x00-\x7f]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Scripts that put no spaces between words, and Korean, which attaches its particles.
_UNSPACED = "\u0e00-\u0eff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
# Up to the first unspaced script. A class of all letters would take milliseconds to compile for each query.
_SPACED_LETTER = r"(?=\w)[0-9a-z\xaa-\u0dff]"
_TYPED_TERMS = re.compile(r'"([^"]*)"|([^\s"]+)')


@frozen
class Phrase:
    words: tuple[str, ...]
    # A lone character of an unspaced script is the start of a pair.
    is_prefix: bool = False


@frozen
class Query:
    phrases: tuple[Phrase, ...]
    sender_part: str


@frozen
class Highlight:
    """In code points."""

    start: int
    end: int


def words(text: str) -> list[str]:
    """Unspaced scripts become overlapping pairs, so that a word is found anywhere in a run."""
    text = text[:INDEXED_CHARACTERS]
    if text.isascii():
        plain = text.lower().translate(_ASCII_BREAKS).split()[:_INDEXED_WORDS]
        return (
            plain if max(map(len, plain), default=0) <= _LONGEST_WORD else [w[:_LONGEST_WORD] for w in plain]
        )
    found: list[str] = []
    for unspaced, word in _RUNS.findall(_folded(text)[:INDEXED_CHARACTERS]):
        found += (
            [unspaced[at : at + 2] for at in range(len(unspaced))] if unspaced else [word[:_LONGEST_WORD]]
        )
        if len(found) >= _INDEXED_WORDS:
            break
    return found[:_INDEXED_WORDS]


def parse_query(typed: str) -> Query:
    """Every term must match. A term with punctuation, such as A-1234, or in quotes is a phrase."""
    terms = tuple(term for quoted, bare in _TYPED_TERMS.findall(typed) if (term := (quoted or bare).strip()))
    phrases = []
    for term in terms:
        spaced = words(_IS_UNSPACED.sub(" ", _folded(term)))
        runs = [run for run, _ in _RUNS.findall(_folded(term)) if run]
        phrases += [Phrase(tuple(words(run)[:-1] or run), is_prefix=len(run) == 1) for run in runs]
        phrases += [Phrase((word,)) for word in spaced] if runs else [Phrase(tuple(spaced))]
    sender_part = " ".join(terms).lower() or typed.strip()
    return Query(tuple(each for each in phrases if each.words), sender_part)


def snippet(text: str, query: Query) -> str | None:
    """The text around the first match, if there is one."""
    if (match := next(_matches(text, query), None)) is None:
        return None
    start = max(0, match.start() - _SNIPPET_LEAD)
    if start and (space := text.find(" ", start, match.start())) != -1:
        start = space
    return ("…" if start else "") + one_line(text[start : start + _SNIPPET_LENGTH * 4], _SNIPPET_LENGTH)


def highlights(text: str, query: Query) -> tuple[Highlight, ...]:
    return tuple(Highlight(*match.span()) for match in _matches(text, query))


def _matches(text: str, query: Query) -> Iterator[re.Match[str]]:
    """A plain search for where the pattern could start is many times quicker than the pattern itself."""
    folded = _lightly_folded(text)
    starts = [at for phrase in query.phrases if (at := folded.find(phrase.words[0])) >= 0]
    return _pattern(query).finditer(folded, min(starts, default=len(folded)))


@lru_cache(maxsize=32)
def _pattern(query: Query) -> re.Pattern[str]:
    """What the index would match, in lightly folded text."""
    phrases = sorted((phrase.words for phrase in query.phrases), key=len, reverse=True)
    runs = [
        each[0] + "".join(pair[1:] for pair in each[1:]) for each in phrases if _IS_UNSPACED.match(each[0])
    ]
    spaced = "|".join(
        r"[\W_]++".join(word + r"[^\W_]*+" * (len(word) == _LONGEST_WORD) for word in each)
        for each in phrases
        if not _IS_UNSPACED.match(each[0])
    )
    whole_words = [f"(?<!{_SPACED_LETTER})(?:{spaced})(?!{_SPACED_LETTER})"] if spaced else []
    return re.compile("|".join(runs + whole_words) or "(?!)")


def _lightly_folded(text: str) -> str:
    """One character for each, so that positions in it are positions in the text."""
    if text.isascii():
        return text.lower()
    return _BEYOND_ASCII.sub(lambda run: "".join(map(_folded_character, run[0])), text).lower()


@lru_cache(maxsize=20_000)
def _folded_character(character: str) -> str:
    folded = _folded(character)
    return folded if len(folded) == 1 else character


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def sender_text(name: str, address: str) -> str:
    """What a query's `sender_part` is looked for in."""
    return f"{name[:_NAME_LENGTH]} {address}".strip().lower()
