"""Pictures that stand in a mail's HTML, and the names by which it cites them."""

import re
from collections.abc import Iterator
from hashlib import sha256
from html import unescape
from urllib.parse import unquote

from mailward.adapters.mail.reading.mime import Part

_DATA = r"data:(image/[\w.+-]{1,20})(?:;[\w=.-]{1,100}){0,5}?;base64,"
_PASTED = re.compile(rf"""(?i)src\s*+=\s*+(?:"\s*+{_DATA}([^"]*+)|'\s*+{_DATA}([^']*+)|{_DATA}([^\s>]*+))""")


def pasted(part: Part) -> Iterator[tuple[str, str]]:
    """The type and the base64 of each picture that is written into the HTML itself."""
    if b"base64," in part.content():
        for found in _PASTED.finditer(part.text()):
            kind, data = (each for each in found.groups() if each is not None)
            yield kind.lower(), unquote(unescape(data))


def content_name(part: Part) -> str:
    return f"cid:{part.node.content_id}" if part.node.content_id else ""


def pasted_name(data: str) -> str:
    return "data:" + sha256("".join(data.split()).encode()).hexdigest()


def cited_name(source: str) -> str:
    """An image's `src`, as its attachment knows it."""
    scheme, _, rest = unquote(source.strip()).partition(":")
    return pasted_name(rest.partition(",")[2]) if scheme.lower() == "data" else f"{scheme.lower()}:{rest}"
