"""Bytes to text by their declared charset, in bodies and in encoded words (RFC 2047)."""

import binascii
import re

from fast_mail_parser import parse_email

# UTF-8 contains ASCII, and is what mail that declares nothing is written in today.
_UTF8 = frozenset({"", "utf-8", "utf8", "us-ascii", "ascii", "ansi_x3.4-1968"})
# Mail uses these, and the parser's table of the web's charsets lacks them.
_CODECS = {
    **{f"{maker}{page}": f"cp{page}" for maker in ("cp", "ibm") for page in (437, 850, 852)},
    **{f"{maker}{page}": f"cp{page}" for maker in ("cp", "ms") for page in (874, 932, 936, 949, 950)},
    **{name: name for name in ("iso-2022-kr", "iso-2022-jp-2", "hz-gb-2312", "utf-32", "latin-1")},
    "unicode-1-1-utf-7": "utf-7",
}
_LABEL = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_WORD_SHAPE = r"=\?({0}[\w.:-]{{1,40}})(?:\*[\w-]{{1,20}})?\?({0}[bBqQ])\?({0}[^?]*)\?="
ENCODED_WORD = _WORD_SHAPE.format("?:")  # captures nothing, for use inside other patterns
_ENCODED_WORD = re.compile(_WORD_SHAPE.format(""))
_IDLE_SHIFT = re.compile(rb"\x1b\([BJ](?=\x1b)")
_NOT_BASE64 = bytes(
    set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")
)


def decoded(content: bytes, charset: str) -> str:
    charset = charset.lower()
    if charset in _UTF8 or not _LABEL.fullmatch(charset):
        return content.decode("utf-8", "replace").removeprefix("\ufeff")
    if charset in _CODECS:
        return content.decode(_CODECS[charset], "replace")
    if charset == "iso-2022-jp":
        # Joined pieces shift out and straight back in, which the web's decoder calls an error.
        content = _IDLE_SHIFT.sub(b"", content)
    wrapped = b"Content-Type: text/plain; charset=%b\r\n\r\n%b" % (charset.encode(), content)
    return "".join(parse_email(wrapped, mode="lazy").text_plain)


def lenient_base64(encoded: bytes) -> bytes:
    """What can be read of base64 that is unpadded, cut short, or padded line by line."""
    pieces = encoded.translate(None, _NOT_BASE64).split(b"=")
    # One character left over holds less than a byte.
    readable = (piece[:-1] if len(piece) % 4 == 1 else piece for piece in pieces)
    return b"".join(binascii.a2b_base64(piece + b"==") for piece in readable)


def decoded_words(value: str) -> str:
    """Clients split a character over two words and leave out spaces; the parser loses those."""
    if "=?" not in value:
        return value
    pieces: list[str] = []
    pending, pending_charset, end = bytearray(), "", 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[end : word.start()]
        if between.strip() or word[1].lower() != pending_charset:
            pieces += decoded(bytes(pending), pending_charset), between if between.strip() else ""
            pending.clear()
        payload = word[3].encode()
        pending += lenient_base64(payload) if word[2] in "bB" else binascii.a2b_qp(payload, header=True)
        pending_charset, end = word[1].lower(), word.end()
    return "".join((*pieces, decoded(bytes(pending), pending_charset), value[end:]))
