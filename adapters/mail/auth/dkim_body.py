"""The DKIM body hash (RFC 6376 3.4.3 and 3.4.4), a slice at a time.

dkimpy's own holds the interpreter for seconds on a large body, and is quadratic in a run of spaces.
"""

import asyncio
import hashlib
from collections.abc import Iterator

SLICE_BYTES = 128 * 1024


async def body_hash(raw: bytes, start: int, *, relaxed: bool) -> tuple[bytes, int]:
    """The SHA-256 and the length of the canonical body."""
    digest, length = hashlib.sha256(), 0
    for piece in canonical_body(raw, start, relaxed=relaxed):
        digest.update(piece)
        length += len(piece)
        if len(raw) > SLICE_BYTES:
            await asyncio.sleep(0)
    return digest.digest(), length


def canonical_body(raw: bytes, start: int, *, relaxed: bool, step: int = SLICE_BYTES) -> Iterator[bytes]:
    """Yields after each slice of work. A bare LF counts as CRLF, since stored mail often has them."""
    # Line ends and a space count only if something follows them, so they are held back.
    held_lines, held_space, empty = 0, b"", True
    while start < len(raw):
        end = start + step
        if raw.startswith(b"\r\n", end - 1):
            end += 1  # a line end stays in one slice
        text = held_space + raw[start:end].replace(b"\r\n", b"\n")
        start = end
        if relaxed:
            text = text.replace(b"\t", b" ")
            while b"  " in text:
                text = text.replace(b"  ", b" ")
            held_space = b" " if text.endswith(b" ") else b""
            text = text.replace(b" \n", b"\n").removesuffix(b" ")
        if content := text.rstrip(b"\n"):
            for done in range(0, held_lines, step):
                yield b"\r\n" * min(step, held_lines - done)
            held_lines, empty = 0, False
        held_lines += len(text) - len(content)
        yield content.replace(b"\n", b"\r\n")
    if not (empty and relaxed):
        yield b"\r\n"
