"""A posted form, split without decoding its text: a mail in it need not be UTF-8."""

from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from attrs import field, frozen
from python_multipart.multipart import MultipartParser, parse_options_header

from mailward.domain.errors import invalid
from mailward.domain.shared.text import storable

MAX_FIELDS = 2_000
_MAX_TEXT_BYTES = 64 * 1024
# Work on a slice of this size is short, so a thread that does it lets the event loop run.
_SLICE = 64 * 1024


@frozen
class Form:
    """Values are unescaped only when asked for, so an unproved request costs little."""

    _fields: Mapping[bytes, bytes] = field(repr=False)
    _escaped: bool

    @property
    def size(self) -> int:
        """How many different names it has."""
        return len(self._fields)

    def raw(self, name: str) -> bytes | None:
        value = self._fields.get(name.encode())
        return _unescape(value) if value and self._escaped else value

    def text(self, name: str) -> str | None:
        if len(self._fields.get(name.encode(), b"")) > _MAX_TEXT_BYTES:
            raise invalid(name, "is too long.")
        value = self.raw(name)
        return None if value is None else storable(value.decode(errors="replace"))


def parse_form(content_type: str, body: bytes) -> Form:
    """Of two fields with one name the first counts. Raises Refusal."""
    try:
        kind, parameters = parse_options_header(content_type)
        if kind.lower() == b"application/x-www-form-urlencoded":
            return Form(_split_pairs(body), escaped=True)
        if kind.lower() == b"multipart/form-data" and parameters.get(b"boundary"):
            return Form(_Parts().split(parameters[b"boundary"], body), escaped=False)
    except ValueError:
        raise invalid("body", "is not a well-formed form.") from None
    raise invalid("content-type", "is not that of a form.")


def _check_count(count: int) -> None:
    if count > MAX_FIELDS:
        raise invalid("body", f"has more than {MAX_FIELDS} fields.")


def _split_pairs(body: bytes) -> dict[bytes, bytes]:
    pairs = body.split(b"&", MAX_FIELDS)
    _check_count(len(pairs))
    return {name: value for name, _, value in (pair.partition(b"=") for pair in reversed(pairs))}


def _unescape(value: bytes) -> bytes:
    pieces, start = [], 0
    while start < len(value):
        end = start + _SLICE
        if (cut_escape := value.find(b"%", end - 2, end)) != -1:
            end = cut_escape
        pieces.append(unquote_to_bytes(value[start:end].replace(b"+", b" ")))
        start = end
    return b"".join(pieces)


class _Parts:
    def __init__(self) -> None:
        self._fields: dict[bytes, bytes] = {}
        self._count = 0
        self._complete = False
        self._name = b""
        self._header, self._value, self._data = bytearray(), bytearray(), bytearray()

    def split(self, boundary: bytes, body: bytes) -> dict[bytes, bytes]:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: self._data.extend(data[start:end]),
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
            max_header_count=4,
            max_header_size=1024,
        )
        for start in range(0, len(body), _SLICE):
            parser.write(body[start : start + _SLICE])
        if not self._complete:
            raise invalid("body", "ends before the form does.")
        return self._fields

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._name = parse_options_header(bytes(self._value))[1].get(b"name", b"")
        self._header.clear()
        self._value.clear()

    def _end_part(self) -> None:
        self._count += 1
        _check_count(self._count)
        self._fields.setdefault(self._name, bytes(self._data))
        self._name = b""
        self._data.clear()

    def _end(self) -> None:
        self._complete = True
