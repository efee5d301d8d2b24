"""Cutting an article into passages, and a mail into the sentences that are looked up."""

import re
import unicodedata
from collections.abc import Iterator

from attrs import frozen

from mailward.domain.shared.text import one_line

# Stored vectors follow the cuts, so a change to them needs a new number here.
CUTS_VERSION = 1
# About what the embedding model reads at once.
PASSAGE_LENGTH = 1_000
MAX_SENTENCES = 40
SENTENCE_LENGTH = 400

_SHORTEST_SECTION = 80
_HEADING = re.compile(r"^#{1,6}[ \t]+(\S.*)$", re.MULTILINE)
_BREAKS = ("\n\n", ". ", "? ", "。", "\n", " ")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
# A long line that ends in mid-sentence was wrapped by the sender's mail program.
_WRAPPED = re.compile(r"(?<=[^\n]{50}[^\n.?!:])\n(?![\n*•-])")
_SUBJECT_PREFIXES = re.compile(r"^(\s*(re|fwd?|aw|wg|sv)\s*:)+", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")


@frozen
class Span:
    """A passage's place in its article's text."""

    start: int
    end: int
    # Of the section that it is in. Empty before the first.
    heading: str


def spans(text: str) -> list[Span]:
    """Each section starts a passage, and a long one is cut where it hurts least."""
    found: list[Span] = []
    start, heading = 0, ""
    for match in _HEADING.finditer(text):
        # A heading with next to nothing below it stays with what follows.
        if match.start() - start >= _SHORTEST_SECTION or text[start : match.start()].rstrip().endswith("."):
            found += (Span(*cut, heading) for cut in _cuts(text, start, match.start(), PASSAGE_LENGTH))
            start = match.start()
        heading = one_line(match[1].rstrip("# "), 200)
    return found + [Span(*cut, heading) for cut in _cuts(text, start, len(text), PASSAGE_LENGTH)]


def _cuts(text: str, start: int, end: int, most: int) -> Iterator[tuple[int, int]]:
    while start < end:
        stop = end
        if end - start > most:
            # The last two pieces share what is left, so that neither is a scrap.
            limit = start + min(most, (end - start) * 2 // 3)
            places = ((text.rfind(mark, (start + limit) // 2, limit), len(mark)) for mark in _BREAKS)
            stop = next((at + length for at, length in places if at >= 0), limit)
        if text[start:stop].strip():
            yield start, stop
        start = stop


def sentences(text: str, subject: str = "") -> list[str]:
    """Without repeats. Of a long text, the start and the questions."""
    read = "\n".join(line.strip() for line in text[: MAX_SENTENCES * SENTENCE_LENGTH].splitlines())
    parts = [
        *_SENTENCE_END.split(_WRAPPED.sub(" ", read)),
        _SUBJECT_PREFIXES.sub("", subject[:SENTENCE_LENGTH]),
    ]
    pieces = (part[start:end] for part in parts for start, end in _cuts(part, 0, len(part), SENTENCE_LENGTH))
    cleaned = (" ".join(unicodedata.normalize("NFKC", piece).split()) for piece in pieces)
    found = list(dict.fromkeys(piece for piece in cleaned if _LETTER.search(piece)))
    kept = set(sorted(found, key=lambda each: each != found[-1] and not each.endswith("?"))[:MAX_SENTENCES])
    return [each for each in found if each in kept]
