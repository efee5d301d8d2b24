"""A mail's text without the quotes of what its thread holds. Anything typed into a quote stays."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from mailward.domain.mail.quoting import MAX_EXAMINED_CHARS, new_text, without_introduction

QUOTE_CUT = "[quoted text that this thread already holds is left out]"

_KEY_CHARS = 8
_MOST_PLACES = 20
_EARLIER_CHARS = 40_000
# Anything shorter could be an answer that happens to repeat a line, such as "Yes".
_SHORTEST_REPEAT = 16
# Mail programs change these when they quote.
_LAYOUT = str.maketrans("", "", ">*_\u200b\ufeff")


def without_repeats(text: str, earlier: Iterable[str]) -> str:
    """Each cut is marked. `earlier` is what was written before it in the thread."""
    if not (judged := _judged(text[:MAX_EXAMINED_CHARS], earlier)):
        return text.strip()
    kept: list[str] = []
    for line, is_blank, is_cut in judged:
        if kept[-1:] != [QUOTE_CUT] or not (is_cut or is_blank):
            kept.append(QUOTE_CUT if is_cut else line)
    return ("\n".join(kept) + text[MAX_EXAMINED_CHARS:]).strip()


def before_history(text: str, earlier: Iterable[str]) -> str | None:
    """The start of a text whose end only quotes `earlier`, or None if it has no such end."""
    judged = _judged(text, earlier) if len(text) <= MAX_EXAMINED_CHARS else []
    history = list(takewhile(lambda line: line.is_blank or line.is_cut, reversed(judged)))
    if not any(line.is_cut for line in history):
        return None
    return without_introduction("\n".join(line.text for line in judged[: -len(history)])) or None


class _Line(NamedTuple):
    text: str
    is_blank: bool
    is_cut: bool


def _judged(text: str, earlier: Iterable[str]) -> list[_Line]:
    """Empty for a text that quotes nothing."""
    if (own := new_text(text)) == text.strip():
        return []
    lines, own_lines = text.split("\n"), set(map(str.strip, own.split("\n")))
    keys = [
        None if line.strip() and line.strip() in own_lines else key
        for line, key in zip(lines, _squashed_lines(text), strict=True)
    ]
    cut = [False] * len(lines)
    for start, end in _Thread(earlier).runs(keys):
        if sum(len(key or "") for key in keys[start:end]) >= _SHORTEST_REPEAT or lines[start][:1] == ">":
            # What comes right below it in the quote is probably the answer to its last line.
            end -= end < len(lines) and bool(keys[end])
            cut[start:end] = [True] * (end - start)
    return [_Line(line, key == "", is_cut) for line, key, is_cut in zip(lines, keys, cut, strict=True)]


def _squashed_lines(text: str) -> list[str]:
    return ["".join(line.split()) for line in text.translate(_LAYOUT).split("\n")]


class _Thread:
    """Its text as one string with no spaces, since a quote is wrapped anew."""

    def __init__(self, texts: Iterable[str]) -> None:
        lines = [key for text in texts for key in _squashed_lines(text[:_EARLIER_CHARS]) if key]
        self._text = "".join(lines)
        self._line_starts: dict[str, list[int]] = {}
        place = 0
        for line in lines:
            places = self._line_starts.setdefault(line[:_KEY_CHARS], [])
            if len(places) < _MOST_PLACES:
                places.append(place)
            place += len(line)

    def runs(self, keys: list[str | None]) -> Iterator[tuple[int, int]]:
        """The spans of lines that follow the thread's text from the start of one of its lines."""
        start = 0
        while start < len(keys):
            places = self._line_starts.get((keys[start] or "")[:_KEY_CHARS], ())
            end = max((self._run_end(keys, start, place) for place in places), default=start)
            if end > start:
                yield start, end
            start = max(end, start + 1)

    def _run_end(self, keys: list[str | None], start: int, place: int) -> int:
        end = start
        for at in range(start, len(keys)):
            if (key := keys[at]) is None or not self._text.startswith(key, place):
                break
            place += len(key)
            end = at + 1 if key else end
        return end
