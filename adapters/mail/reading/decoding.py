"""Which charset bytes are in, and the encoded words of headers (RFC 2047)."""

import binascii
import codecs
import re
from contextlib import suppress

import webencodings

# Mail uses these, and the web's table of charsets lacks or bans them.
_MAIL_CHARSETS = re.compile(
    r"(?:cp|ibm|ms)\d{3}|utf-?(?:7|32)|unicode-1-1-utf-7|iso-2022-(?:kr|jp-2)|hz-gb-2312|latin-1"
)
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext", "shift_jis": "cp932"}
# These are also what a program writes when it does not know.
_DEFAULT_LABELS = frozenset({"", "utf-8", "utf8", "us-ascii", "ascii", "ansi_x3.4-1968"})
_GUESSES = """
    utf-16 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 iso8859-2 koi8-r koi8-u cp932 euc-jp
    gb18030 big5 cp949
    """.split()  # noqa: SIM905
_WESTERN = "mailward.western"
_JIS = ("iso2022_jp", "euc_jp")
_JAPANESE = "mailward.japanese"
_LEAST_CONFIDENCE = 0.1
_SAMPLE_BYTES = 16 * 1024
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_META = re.compile(
    rb"""(?i)<(?:meta[^<>]{1,200}?charset|\?xml[^<>]{1,40}?encoding)\s*=["'\s]*([\w-]{1,40})"""
)
_WORD_SHAPE = r"=\?({0}[\w.:-]{{1,40}})(?:\*[\w-]{{1,20}})?\?({0}[bBqQ])\?({0}[^?]*)\?="
ENCODED_WORD = _WORD_SHAPE.format("?:")  # captures nothing, for use inside other patterns
_ENCODED_WORD = re.compile(_WORD_SHAPE.format(""))
_NOT_BASE64 = bytes(
    set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")
)


def decoded(content: bytes, label: str = "", *, html: bool = False) -> str:
    if label.lower() in _DEFAULT_LABELS and b"\x1b" not in content:
        with suppress(UnicodeDecodeError):
            return content.decode().removeprefix("\ufeff")
    charset = _charset(content, label.lower(), html)
    return _text(content, charset).removeprefix("\ufeff")


def _text(content: bytes | bytearray, codec: str | None) -> str:
    if codec is None:
        return content.decode("utf-8", _WESTERN)
    return content.decode(codec, _JAPANESE if codec.lower().replace("-", "_").startswith(_JIS) else "replace")


def _charset(content: bytes, label: str, html: bool) -> str | None:
    """None for unlabelled Western text, in which pieces of UTF-8 and of Windows-1252 may be mixed."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and "32" not in label:
        return "utf-16"
    declared = None if label in _DEFAULT_LABELS else _codec(label)
    if declared not in (None, "cp1252"):
        return declared
    if content.isascii():
        return "iso2022_jp_ext" if b"\x1b$B" in content else "ascii"
    high = _HIGH_BYTE.search(content)
    sample = content[max(high.start() - 200, 0) if high else 0 :][:_SAMPLE_BYTES]
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample, len(sample) < _SAMPLE_BYTES)
    damaged, beyond_ascii = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    # Other charsets are hardly ever valid UTF-8 by chance, while UTF-8 is often mislabelled or cut short.
    if not damaged or (not declared and damaged * 2 <= beyond_ascii):
        return "utf-8"
    meta = _META.search(content, 0, _SAMPLE_BYTES) if html else None
    named = meta[1].decode().lower() if meta else ""
    return declared or (None if named in _DEFAULT_LABELS else _codec(named)) or _guess(sample)


def _codec(label: str) -> str | None:
    try:
        if _MAIL_CHARSETS.fullmatch(label):
            return codecs.lookup(label).name
    except LookupError:
        return None
    known = webencodings.lookup(label)
    name = (
        str(known.codec_info.name) if known and known.name not in ("replacement", "x-user-defined") else None
    )
    return _SUPERSETS.get(name or "", name)


def _guess(sample: bytes) -> str | None:
    import chardet

    found = chardet.detect(sample, include_encodings=_GUESSES, prefer_superset=True)
    sure = found["confidence"] >= _LEAST_CONFIDENCE and found["encoding"] != "Windows-1252"
    return found["encoding"] if sure else None


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


def _as_windows_japanese(error: UnicodeError) -> tuple[str, int]:
    """Windows fills rows that JIS X 0208 leaves empty, with ① and the like. Only its own codec has them."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    first = 0xA1 if error.encoding == "euc_jp" else 0x21
    if len(pair) == 2 and all(0 <= byte - first < 94 for byte in pair):
        lead, trail = divmod((pair[0] - first) * 94 + pair[1] - first, 188)
        shifted = bytes((lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)))
        return shifted.decode("cp932", "replace")[0], error.start + 2
    return "\ufffd", error.end


codecs.register_error(_WESTERN, _as_western)
codecs.register_error(_JAPANESE, _as_windows_japanese)


def lenient_base64(encoded: bytes) -> bytes:
    """What can be read of base64 that is unpadded, cut short, or padded line by line."""
    pieces = encoded.translate(None, _NOT_BASE64).split(b"=")
    # One character left over holds less than a byte.
    readable = (piece[:-1] if len(piece) % 4 == 1 else piece for piece in pieces)
    return b"".join(binascii.a2b_base64(piece + b"==") for piece in readable)


def _word_text(content: bytearray, label: str) -> str:
    """A word is too short to guess its charset from, and a header can hold thousands."""
    return _text(content, None if label in _DEFAULT_LABELS else _codec(label))


def decoded_words(value: str) -> str:
    """Clients split a character over two words and leave out spaces; the parser loses those."""
    if "=?" not in value:
        return value
    pieces: list[str] = []
    pending, pending_charset, end = bytearray(), "", 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[end : word.start()]
        if between.strip() or word[1].lower() != pending_charset:
            pieces += _word_text(pending, pending_charset), between if between.strip() else ""
            pending.clear()
        payload = word[3].encode()
        pending += lenient_base64(payload) if word[2] in "bB" else binascii.a2b_qp(payload, header=True)
        pending_charset, end = word[1].lower(), word.end()
    return "".join((*pieces, _word_text(pending, pending_charset), value[end:]))
