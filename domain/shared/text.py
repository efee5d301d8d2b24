"""Making strings safe to store and to show."""

import math
import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which PostgreSQL and UTF-8 refuse."""
    if text.isascii():
        return text.replace("\x00", "")
    return _UNSTORABLE.sub("", text)


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tidy(text: str) -> str:
    """The same for text that differs only in line ends and in space at the end of lines."""
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def quote_prefix(depth: int) -> str:
    return ">" * depth + " " if depth else ""


def quantity(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def time_span(seconds: int) -> str:
    """Rounded up. A wait reads the same in every time zone, which a time of day does not."""
    if seconds < 120:
        return quantity(seconds, "second")
    minutes = math.ceil(seconds / 60)
    return quantity(minutes, "minute") if minutes < 120 else quantity(math.ceil(minutes / 60), "hour")


def sentence(words: str) -> str:
    """With a full stop, so that other sentences can follow words that came from elsewhere."""
    words = words.strip()
    return words if words.rstrip("\"'”)").endswith((".", "!", "?", "…")) or not words else f"{words}."
