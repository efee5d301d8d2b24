"""A mail's tree of parts, within limits, with the damage that real mail shows mended."""

import re
from collections.abc import Iterator
from functools import cached_property

from fast_mail_parser import (
    DecodeError,
    HeaderParseError,
    MimeStructureError,
    PyLazyMimePart,
    parse_email_tree,
)

from mailward.adapters.mail import headers
from mailward.adapters.mail.charsets import decoded, lenient_base64
from mailward.domain.mail import UnreadableMail
from mailward.domain.text import storable

MAX_PARTS = 1_000
MAX_NESTING = 50
_MOST_MENDED_BOUNDARIES = 5

_TOO_DEEP = f"The parts are nested more than {MAX_NESTING} deep."
_PARAMETER = re.compile(r"""[;\s]([\w-]++)\s*+=\s*+(?:"([^"]*+)"|([^\s;]*+))""")
_BASE64_FIELD = re.compile(rb"(?im)^(content-transfer-encoding:\s*+)(?=base64)")
_MESSAGE_FIELD = re.compile(rb"(?im)^(content-type:\s*+message/)rfc822")


class Part:
    def __init__(self, tree: "Tree", node: PyLazyMimePart, path: tuple[int, ...]) -> None:
        tree.size += 1
        if tree.size > MAX_PARTS:
            raise UnreadableMail(f"The mail has more than {MAX_PARTS} parts.")
        if len(path) > MAX_NESTING:
            raise UnreadableMail(_TOO_DEEP)
        self._tree = tree
        self.node = node
        self.path = path
        # RFC 2045 5.2: a type that makes no sense means plain text.
        kind = node.content_type
        self.type = kind.split(None, 1)[0] if "/" in kind else "text/plain"
        self.children = [Part(tree, child, (*path, at)) for at, child in enumerate(node.children)]

    @property
    def headers(self) -> headers.Headers:
        return headers.by_lower_name(self.node.headers)

    @property
    def parameters(self) -> dict[str, str]:
        found = _PARAMETER.findall(headers.first(self.headers, "content-type"))
        return {name.lower(): quoted or bare for name, quoted, bare in found}

    @property
    def is_attached(self) -> bool:
        return (self.node.disposition or "").lower() == "attachment"

    def own_parts(self) -> Iterator["Part"]:
        """This part and those below it, without looking inside attached messages."""
        yield self
        if not self.node.is_message:
            for child in self.children:
                yield from child.own_parts()

    def size(self) -> int:
        """Worked out without decoding, so base64 may be off by its padding or an unusual line length."""
        size = self.node.encoded_size or 0
        if headers.first(self.headers, "content-transfer-encoding").strip().lower() != "base64":
            return size
        line_end = self._tree.line_end
        return (size - line_end * (size // (76 + line_end))) // 4 * 3

    def content(self) -> bytes:
        try:
            return self.node.content or b""
        except DecodeError:
            node = self._tree.undecoded
            for at in self.path:
                if at >= len(node.children):
                    return b""
                node = node.children[at]
            return lenient_base64(node.content or b"")

    def text(self) -> str:
        return clean_text(decoded(self.content(), self.parameters.get("charset", "").strip("'\" ")))


class Tree:
    def __init__(self, message: bytes) -> None:
        self.line_end = 2 if message.endswith(b"\r", 0, max(message.find(b"\n"), 0)) else 1
        for _ in range(_MOST_MENDED_BOUNDARIES):
            self.size = 0
            self._message, node = _parsed(message)
            self.root = Part(self, node, ())
            boundary = _shadowed_boundary(self.root, ())
            if boundary is None:
                break
            message = self._message.replace(boundary, b"=%d_%b" % (len(message), boundary[::-1]))

    @cached_property
    def undecoded(self) -> PyLazyMimePart:
        """The same tree with base64 left as it is, because the parser refuses any that is damaged."""
        return parse_email_tree(_BASE64_FIELD.sub(rb"\1x-", self._message), mode="lazy")


def clean_text(text: str) -> str:
    return storable(text).replace("\r\n", "\n").replace("\r", "\n")


def _parsed(message: bytes) -> tuple[bytes, PyLazyMimePart]:
    try:
        try:
            return message, parse_email_tree(message, mode="lazy")
        except (HeaderParseError, DecodeError):
            # A damaged attached message must not take the mail around it along.
            message = _MESSAGE_FIELD.sub(rb"\1x-rfc822", message)
            return message, parse_email_tree(message, mode="lazy")
    except MimeStructureError as error:
        raise UnreadableMail(_TOO_DEEP) from error


def _shadowed_boundary(part: Part, above: tuple[Part, ...]) -> bytes | None:
    """The parser takes a boundary that begins with an outer one for the outer one, leaving its part empty."""
    if not part.children:
        boundary = part.parameters.get("boundary", "") if part.type.startswith("multipart/") else ""
        outer = [ancestor.parameters.get("boundary") for ancestor in above] if boundary else []
        return (
            boundary.encode() if any(o and o != boundary and boundary.startswith(o) for o in outer) else None
        )
    for child in part.children:
        if found := _shadowed_boundary(child, (*above, part)):
            return found
    return None
