"""Header fields byte for byte, as signatures and trace headers need them."""

import re

from attrs import frozen

MAX_HEAD_BYTES = 512 * 1024
MAX_FIELDS = 5_000
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_START = re.compile(rb"\n(?![ \t])")
_NAME = re.compile(rb"[!-9;-~]+(?=:)")

# The name as written, and all that follows the colon with the final CRLF.
Field = tuple[bytes, bytes]


@frozen
class RawHeaders:
    # By lower-case name, topmost first.
    fields: dict[bytes, list[Field]]
    body_start: int
    # False if a line is no field. Another reader may see a field there that we do not.
    well_formed: bool
    # The lower-case name of each field, from the top.
    names: list[bytes]


def read_headers(raw: bytes, wanted: bytes) -> RawHeaders | None:
    """None, cheaply, if the lower-case name `wanted` is nowhere in them, or they pass a limit."""
    if raw.startswith((b"\r\n", b"\n")):
        return None
    if blank := _BLANK_LINE.search(raw, 0, MAX_HEAD_BYTES):
        head, body_start = raw[: blank.start()].removesuffix(b"\r"), blank.end()
    elif len(raw) <= MAX_HEAD_BYTES:
        head, body_start = raw.rstrip(b"\r\n"), len(raw)
    else:
        return None
    if wanted not in head.lower():
        return None
    head = head.replace(b"\r\n", b"\n")
    lines = _FIELD_START.split(head, MAX_FIELDS)
    if len(lines) > MAX_FIELDS:
        return None
    if head.startswith(b"From ") and not head[4:].lstrip().startswith(b":"):  # an mbox separator
        del lines[0]
    fields: dict[bytes, list[Field]] = {}
    names = []
    well_formed = b"\r" not in head
    for line in lines:
        if name := _NAME.match(line):
            value = line[name.end() + 1 :].replace(b"\n", b"\r\n") + b"\r\n"
            names.append(name[0].lower())
            fields.setdefault(names[-1], []).append((name[0], value))
        else:
            well_formed = False
    return RawHeaders(fields, body_start, well_formed, names)
