"""A mail's tree of parts, within limits, with the damage that real mail shows mended."""

import re
from functools import cached_property

from fast_mail_parser import (
    DecodeError,
    HeaderParseError,
    MimeStructureError,
    PyLazyMimePart,
    parse_email,
    parse_email_tree,
)

from mailward.adapters.mail.reading import headers
from mailward.adapters.mail.reading.charsets import decoded, lenient_base64
from mailward.domain.mail import UnreadableMail
from mailward.domain.shared.text import storable

MAX_PARTS = 1_000
MAX_NESTING = 50
_MOST_MENDINGS = 5
# Within these, the parser's worst case is a few milliseconds and a shallow stack.
_LIGHT_DOUBLE_DASHES = 200
_LIGHT_WORD_MARKS = 24

_TOO_DEEP = f"The parts are nested more than {MAX_NESTING} deep."
_PARAMETER = re.compile(r"""[;\s]([\w-]++)\s*+=\s*+(?:"([^"]*+)"|([^\s;]*+))""")
_BASE64_FIELD = re.compile(rb"(?im)^(content-transfer-encoding:\s*+)(?=base64)")
_MESSAGE_FIELD = re.compile(rb"(?im)^(content-type:\s*+message/)rfc822")


_GLOBAL_MESSAGE_FIELD = re.compile(rb"(?im)^(content-type:\s*+message/)global(?!-)")
_UNFOLDED_BOUNDARY = re.compile(rb"(?i)(;[ \t]*+\r?\n)(?=boundary=)")


class NotLight(Exception):
    """The mail may be fine, but reading it is only safe in a child process."""


class Part:
    __slots__ = ("_path", "_source", "children", "is_attached", "node", "type")

    def __init__(self, source: "_Source", node: PyLazyMimePart, path: tuple[int, ...]) -> None:
        source.nodes[path] = node
        if len(source.nodes) > MAX_PARTS:
            raise UnreadableMail(f"The mail has more than {MAX_PARTS} parts.")
        if len(path) > MAX_NESTING:
            raise UnreadableMail(_TOO_DEEP)
        self._source = source
        self._path = path
        self.node = node
        self.is_attached = (node.disposition or "").lower() == "attachment"
        # RFC 2045 5.2: a type that makes no sense means plain text.
        kind = node.content_type
        self.type = kind.split(None, 1)[0] if "/" in kind else "text/plain"
        self.children = [Part(source, child, (*path, at)) for at, child in enumerate(node.children)]

    @property
    def headers(self) -> headers.Headers:
        return headers.by_lower_name(self.node.headers)

    @property
    def parameters(self) -> dict[str, str]:
        return self._source.parameters(self._path)

    def own_parts(self) -> list["Part"]:
        """This part and those below it, without looking inside attached messages."""
        parts = [self]
        if not self.node.is_message:
            for child in self.children:
                parts += child.own_parts() if child.children else (child,)
        return parts

    def size(self) -> int:
        """Worked out without decoding, so base64 may be off by its padding or an unusual line length."""
        size = self.node.encoded_size or 0
        if headers.first(self.headers, "content-transfer-encoding").strip().lower() != "base64":
            return size
        line_end = self._source.line_end
        return (size - line_end * (size // (76 + line_end))) // 4 * 3

    def content(self) -> bytes:
        try:
            return self.node.content or b""
        except DecodeError:
            node = self._source.undecoded
            for at in self._path:
                if at >= len(node.children):
                    return b""
                node = node.children[at]
            return lenient_base64(node.content or b"")

    def text(self) -> str:
        parent = self._path[:-1]
        charset = self.parameters.get("charset") or self._source.parameters(parent).get("charset", "")
        return clean_text(decoded(self.content(), charset.strip("'\" ")))


class _Source:
    def __init__(self, message: bytes, light: bool) -> None:
        self.message = message
        self.nodes: dict[tuple[int, ...], PyLazyMimePart] = {}
        self._parameters: dict[tuple[int, ...], dict[str, str]] = {}
        self._light = light

    def root(self) -> Part:
        try:
            node = self._parsed(self.message)
        except (HeaderParseError, DecodeError):
            # A damaged attached message must not take the mail around it along.
            self.message = _MESSAGE_FIELD.sub(rb"\1x-rfc822", self.message)
            node = self._parsed(self.message)
        return Part(self, node, ())

    def parameters(self, path: tuple[int, ...]) -> dict[str, str]:
        if path not in self._parameters:
            value = headers.first(headers.by_lower_name(self.nodes[path].headers), "content-type")
            self._parameters[path] = {name.lower(): a or b for name, a, b in _PARAMETER.findall(value)}
        return self._parameters[path]

    @property
    def line_end(self) -> int:
        return 2 if self.message.endswith(b"\r", 0, max(self.message.find(b"\n"), 0)) else 1

    @cached_property
    def undecoded(self) -> PyLazyMimePart:
        """The same tree with base64 left as it is, because the parser refuses any that is damaged."""
        return self._parsed(_BASE64_FIELD.sub(rb"\1x-", self.message))

    def _parsed(self, message: bytes) -> PyLazyMimePart:
        try:
            if self._light and not _is_light(message):
                raise NotLight
            return parse_email_tree(message, mode="lazy")
        except MimeStructureError as error:
            raise UnreadableMail(_TOO_DEEP) from error


def root_part(message: bytes, *, light: bool) -> Part:
    """With `light`, raises NotLight rather than take any risk."""
    for _ in range(_MOST_MENDINGS):
        source = _Source(message, light)
        root = source.root()
        mended = _mended(source.message, root, ())
        if mended is None or mended == message:
            break
        if light:
            raise NotLight
        message = mended
    return root


def clean_text(text: str) -> str:
    return storable(text).replace("\r\n", "\n").replace("\r", "\n")


def _is_light(message: bytes) -> bool:
    """The parser overflows the stack on deep nesting, and is quadratic in boundaries and in encoded words."""
    if message.count(b"--") > _LIGHT_DOUBLE_DASHES:
        return False
    words = message.count(b"=?") if b"?" in message else 0
    if words and words + message.count(b"?=") > _LIGHT_WORD_MARKS:
        return False
    # An attached message can hide all of those in base64. This reading does not open one.
    return all(
        part.mimetype != "message/rfc822" for part in parse_email(message, mode="metadata").attachments
    )


def _mended(message: bytes, part: Part, above: tuple[Part, ...]) -> bytes | None:
    """None unless the parser left a part unopened for a reason that we know."""
    for child in part.children:
        if mended := _mended(message, child, (*above, part)):
            return mended
    if part.type == "message/global":  # RFC 6532: the same as rfc822, with UTF-8 headers
        return _GLOBAL_MESSAGE_FIELD.sub(rb"\1rfc822", message)
    if part.children or not part.type.startswith("multipart/"):
        return None
    boundary = part.parameters.get("boundary")
    if not boundary:
        return _UNFOLDED_BOUNDARY.sub(rb"\1 ", message)
    # The parser takes a boundary that begins with an outer one for the outer one.
    outer = filter(None, (ancestor.parameters.get("boundary") for ancestor in above))
    if any(boundary != other and boundary.startswith(other) for other in outer):
        return message.replace(boundary.encode(), b"=%d=%b" % (len(message), boundary[::-1].encode()))
    return None
