"""A mail's tree of parts, within limits."""

import re
from functools import cached_property
from itertools import islice

from fast_mail_parser import (
    DecodeError,
    HeaderParseError,
    MimeStructureError,
    PyLazyMimePart,
    parse_email,
    parse_email_tree,
)

from mailward.adapters.mail.reading import headers
from mailward.adapters.mail.reading.decoding import decoded, lenient_base64
from mailward.domain.mail import UnreadableMail
from mailward.domain.shared.text import storable

MAX_PARTS = 1_000
MAX_NESTING = 50
_MOST_BOUNDARIES = 100
# Within these, the parser's worst case is a few milliseconds and a shallow stack.
_LIGHT_DOUBLE_DASHES = 200
_LIGHT_WORD_MARKS = 24

_TOO_DEEP = f"The parts are nested more than {MAX_NESTING} deep."
_PARAMETER = re.compile(r"""[;\s]([\w-]++)\s*+=\s*+(?:"([^"]*+)"|([^\s;]*+))""")
_BASE64_FIELD = re.compile(rb"(?im)^(content-transfer-encoding:\s*+)(?=base64)")
_MESSAGE_FIELD = re.compile(rb"(?im)^(content-type:\s*+message/)rfc822")
_UNFOLDED_BOUNDARY = re.compile(rb"(ultipart/[\w-]++;[ \t]*+\r?\n)(?=boundary=)")
_BOUNDARY = re.compile(rb'(?:oundary|OUNDARY)=(?:"([^"\r\n]{1,200})"|([^\s";]{1,200}))')


class NotLight(Exception):
    """The mail may be fine, but reading it is only safe in a child process."""


class Part:
    __slots__ = (
        "_path",
        "_source",
        "_text",
        "children",
        "is_attached",
        "node",
        "stands_for",
        "type",
        "wrapped",
    )

    def __init__(self, source: "_Source", node: PyLazyMimePart, path: tuple[int, ...]) -> None:
        source.nodes[path] = node
        if len(source.nodes) > MAX_PARTS:
            raise UnreadableMail(f"The mail has more than {MAX_PARTS} parts.")
        if len(path) > MAX_NESTING:
            raise UnreadableMail(_TOO_DEEP)
        self._source = source
        self._path = path
        self._text: str | None = None
        self.node = node
        # The mail inside it, once it has been opened as a wrapper.
        self.wrapped: Part | None = None
        # The words to read in place of its own, where the mail's other form says most of those.
        self.stands_for: str | None = None
        self.is_attached = (node.disposition or "").lower() == "attachment"
        # RFC 2045 5.2: a type that makes no sense means plain text.
        kind = node.content_type
        self.type = kind.split(None, 1)[0] if "/" in kind else "text/plain"
        self.children = [Part(source, child, (*path, at)) for at, child in enumerate(node.children)]
        if not self.children and kind.startswith("multipart/"):
            source.has_empty_multipart = True

    @property
    def headers(self) -> headers.Headers:
        return headers.by_lower_name(self.node.headers)

    @property
    def parameters(self) -> dict[str, str]:
        return self._source.parameters(self._path)

    @property
    def depth(self) -> int:
        """How many wrappers lie around it."""
        return self._source.depth

    @property
    def charset(self) -> str:
        label = self.parameters.get("charset") or self._source.parameters(self._path[:-1]).get("charset", "")
        return label.strip("'\" ")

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
        if self._text is None:
            self._text = clean_text(decoded(self.content(), self.charset, html=self.type == "text/html"))
        return self._text


class _Source:
    def __init__(self, message: bytes, light: bool, depth: int) -> None:
        self.message = message
        self.depth = depth
        self.has_empty_multipart = False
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


def root_part(message: bytes, *, light: bool, depth: int = 0) -> Part:
    """With `light`, raises NotLight rather than take any risk."""
    source = _Source(message, light, depth)
    root = source.root()
    if not source.has_empty_multipart:
        return root
    if light:
        raise NotLight
    return _Source(_with_clear_boundaries(message), light, depth).root()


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


def _with_clear_boundaries(message: bytes) -> bytes:
    """The parser misses a boundary that is not folded, or that begins with an outer one."""
    message = _UNFOLDED_BOUNDARY.sub(rb"\1 ", message)
    found = islice(_BOUNDARY.finditer(message), _MOST_BOUNDARIES)
    names = list(dict.fromkeys(each[1] or each[2] for each in found))
    for at, outer in enumerate(names):
        if any(inner.startswith(outer) for inner in names[at + 1 :]):
            uses = rb'((?:\n--|oundary="?|OUNDARY="?)%b)(?=(?:--)?[ \t]*+(?:[\r\n";]|\Z))' % re.escape(outer)
            message = re.sub(uses, rb"\1.outer.", message)
    return message
