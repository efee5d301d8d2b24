"""Text for people. Strangers write much of it, so nothing in it may steer the terminal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

# Control characters other than tab and line feed, the ones that reorder text, and lone surrogates.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _STEERING.sub("\ufffd", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    return _aligned([[heading.upper() for heading in headings], *cells]) if cells else "There are none."


def facts(values: Mapping[str, object]) -> str:
    """Those that are None are left out."""
    return _aligned([[name, _cell(value)] for name, value in values.items() if value is not None])


def quoted(text: str) -> str:
    """Marked on every line, so that it cannot pass for our own output."""
    return "\n".join(f"| {line}".rstrip() for line in text.strip().splitlines())


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M}"
        case tuple():
            return ", ".join(map(_cell, value)) or "-"
    return harmless(" ".join(str(value or "").split())) or "-"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    from rich.cells import cell_len  # many scripts take two columns for a letter

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
