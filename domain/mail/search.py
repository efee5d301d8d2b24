"""What a search asks and what it finds. Text is split the same way for both."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from attrs import frozen

from mailward.domain.shared.text import one_line

MAX_QUERY_LENGTH = 256
# A tsvector holds 1 MB and 16,383 positions.
INDEXED_CHARACTERS = 100_000
# Of a mail's attachment names and replies together.
ADDED_CHARACTERS = 40_000
_INDEXED_WORDS = 15_000
_LONGEST_WORD = 40
_NAME_LENGTH = 200
_SNIPPET_LENGTH = 160
# Short enough for the match to show in a narrow list.
_SNIPPET_LEAD = 20

_ASCII_WORDS = bytes(ord(each.lower() if each.isalnum() else " ") for each in map(chr, range(128))) * 2
_ASCII_SHAPES = bytes(ord(" " if each == ord(" ") else "x") for each in range(256))
_BEYOND_ASCII = re.compile("[^\x00-\x7f]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Scripts that put no spaces between words, and Korean, which attaches its particles.
_UNSPACED = "\u0e00-\u0eff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
# Up to the first unspaced script. A class of all letters would take milliseconds to compile for each query.
_SPACED_LETTER = r"(?=\w)[0-9a-z\xaa-\u0dff]"
_TYPED_TERMS = re.compile(r'(from:\s*)?(?:"([^"]*)"(\*?)|([^\s"]+))')
# Phones and word processors put these in place of straight quotes.
_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"') | dict.fromkeys("\u2018\u2019\u02bc", "'"))


@frozen
class Phrase:
    words: tuple[str, ...]
    # Its last word may go on. So may a lone character of an unspaced script, which is the start of a pair.
    is_prefix: bool = False


@frozen
class Term:
    """It is met by a sender that holds `sender_part`, or by text with all its phrases, if it has any."""

    phrases: tuple[Phrase, ...]
    sender_part: str


@frozen(cache_hash=True)
class Query:
    """Every term must be met."""

    terms: tuple[Term, ...]

    @property
    def phrases(self) -> tuple[Phrase, ...]:
        return tuple(phrase for term in self.terms for phrase in term.phrases)


@frozen
class Highlight:
    """In code points."""

    start: int
    end: int


def words(text: str) -> list[str]:
    """Unspaced scripts become overlapping pairs, so that a word is found anywhere in a run."""
    text = text[:INDEXED_CHARACTERS]
    if text.isascii():
        return [word[:_LONGEST_WORD] for word in _ascii_words(text).decode().split()[:_INDEXED_WORDS]]
    found: list[str] = []
    for unspaced, word in _RUNS.findall(_folded(text)[:INDEXED_CHARACTERS]):
        found += (
            [unspaced[at : at + 2] for at in range(len(unspaced))] if unspaced else [word[:_LONGEST_WORD]]
        )
        if len(found) >= _INDEXED_WORDS:
            break
    return found[:_INDEXED_WORDS]


def spaced_words(text: str) -> str:
    """Its `words` with spaces between them. Most mail needs no splitting for that."""
    if text.isascii() and len(text) <= _INDEXED_WORDS * 2:
        plain = _ascii_words(text)
        if b"x" * (_LONGEST_WORD + 1) not in plain.translate(_ASCII_SHAPES):
            return plain.decode()
    return " ".join(words(text))


def _ascii_words(text: str) -> bytes:
    return text.encode().translate(_ASCII_WORDS)


def body_words(text: str, added: str, earlier: str) -> str:
    """What a mail is found by besides its subject. A line that it quotes from `earlier` is found there."""
    if earlier:
        held = {line.strip("> \t\r") for line in earlier.split("\n")}
        lines = text.split("\n")
        text = "\n".join([line for line in lines if line[:1] != ">" or line.strip("> \t\r") not in held])
    return f"{spaced_words(text)} {spaced_words(added)}"


def sender_text(name: str, address: str) -> str:
    """What a term's `sender_part` is looked for in."""
    return " ".join(_folded(f"{name[:_NAME_LENGTH]} {address}".translate(_QUOTES)).split())


def parse_query(typed: str) -> Query:
    """A term with punctuation, such as A-1234, or in quotes is a phrase. A star makes it a prefix."""
    folded = " ".join(_folded(typed.translate(_QUOTES)).split())
    found = _TYPED_TERMS.findall(folded) or [("", "", "", folded)]
    terms = []
    for only_sender, quoted, star, bare in found:
        text = (quoted or bare.rstrip("*") or bare).strip()
        if text and bare != "from:":
            is_prefix = bool(star) or bare.endswith("*")
            terms.append(Term(() if only_sender else _phrases(text, is_prefix), text))
    return Query(tuple(dict.fromkeys(terms)))


def _phrases(term: str, is_prefix: bool) -> tuple[Phrase, ...]:
    spaced = words(_IS_UNSPACED.sub(" ", term))
    runs = [run for run, _ in _RUNS.findall(term) if run]
    if not runs:
        return (Phrase(tuple(spaced), is_prefix),) if spaced else ()
    return (
        *(Phrase(tuple(words(run)[:-1] or run), is_prefix=len(run) == 1) for run in runs),
        *(Phrase((word,), is_prefix and term.endswith(word)) for word in spaced),
    )


def is_met(query: Query, sender: str, texts: Iterable[str]) -> bool:
    """Without an index. `sender` is a `sender_text`, and each of `texts` is `spaced_words`."""
    said = "".join(f" {' '.join(text.split())} \n" for text in texts)

    def has(phrase: Phrase) -> bool:
        return f" {' '.join(phrase.words)}{'' if phrase.is_prefix else ' '}" in said

    return all(
        term.sender_part in sender or (term.phrases and all(map(has, term.phrases))) for term in query.terms
    )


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
    phrases = sorted(query.phrases, key=lambda phrase: len(phrase.words), reverse=True)
    unspaced = [each.words for each in phrases if _IS_UNSPACED.match(each.words[0])]
    runs = [each[0] + "".join(pair[1:] for pair in each[1:]) for each in unspaced]
    rest = f"(?:{_SPACED_LETTER})*+"
    spaced = "|".join(
        r"[\W_]++".join(word + rest * (len(word) == _LONGEST_WORD) for word in each.words)
        + rest * each.is_prefix
        for each in phrases
        if each.words not in unspaced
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
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
