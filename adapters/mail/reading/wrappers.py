"""Formats that hold a whole mail: S/MIME, Outlook's winmail.dat and .msg, and saved .eml files."""

import mimetypes
import re
from collections.abc import Callable, Iterable
from email.message import EmailMessage
from email.policy import EmailPolicy

from mailward.adapters.mail.reading import headers
from mailward.adapters.mail.reading.decoding import decoded
from mailward.adapters.mail.reading.mime import Part, root_part
from mailward.domain.shared.text import one_line, storable

MAX_DEPTH = 3
UNKNOWN_TYPE = "application/octet-stream"
SIGNED, TNEF, MSG, SAVED = (
    "application/pkcs7-mime",
    "application/ms-tnef",
    "application/vnd.ms-outlook",
    "message/global",
)

_SYNONYMS = {"application/x-pkcs7-mime": SIGNED, "application/vnd.ms-tnef": TNEF, "message/x-rfc822": SAVED}
_ENDINGS = {".p7m": SIGNED, ".msg": MSG, ".eml": SAVED}
_SEALED_TYPES = ("multipart/encrypted", "application/x-microsoft-rpmsg-message")
_ARMOURED = re.compile(r"(?m)^-----BEGIN PGP MESSAGE-----")
_MIME_ENTITY = re.compile(rb"(?im)^content-type:")
# The identifiers of enveloped and of authenticated enveloped data (RFC 5652, RFC 5083).
_ENVELOPES = (bytes.fromhex("06092a864886f70d010703"), bytes.fromhex("060b2a864886f70d0109100117"))
_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine


def type_by_name(name: str) -> str:
    return _TYPES.types_map[True].get("." + name.rpartition(".")[2].lower(), UNKNOWN_TYPE)


def wrapper_kind(content_type: str, name: str) -> str | None:
    kind = _SYNONYMS.get(content_type, content_type)
    if kind in _OPENERS:
        return kind
    name = name.lower()
    return TNEF if name.endswith("winmail.dat") else _ENDINGS.get(name[-4:])


def kind_of(part: Part) -> str | None:
    return None if part.children else wrapper_kind(part.type, part.node.filename)


def opened(part: Part) -> Part | None:
    """The mail inside a part."""
    if part.node.is_message:
        return part.children[0]
    if part.wrapped is None and (kind := kind_of(part)):
        part.wrapped = unwrapped(kind, part.node.filename, part.content(), part.depth)
    return part.wrapped


def unwrapped(kind: str, name: str, content: bytes, depth: int) -> Part | None:
    if depth >= MAX_DEPTH:
        return None
    try:
        return root_part(_OPENERS[kind](name, content), light=False, depth=depth + 1)
    except Exception:
        # A wrapper that is damaged stays a plain attachment, and the mail around it is still read.
        return None


def is_encrypted(message: Part, text: str) -> bool:
    """A signature may lie around the encryption."""
    for part in message.own_parts():
        if part.type in ("text/plain", "text/html"):
            continue
        if part.type in _SEALED_TYPES or part.node.filename.lower().endswith(".rpmsg"):
            return True
        if kind_of(part) == SIGNED:
            inner = opened(part)
            if is_encrypted(inner, "") if inner else _is_envelope(part):
                return True
    return "-----BEGIN PGP MESSAGE" in text and _ARMOURED.search(text) is not None


def _is_envelope(part: Part) -> bool:
    labelled = "enveloped" in part.parameters.get("smime-type", "").lower()
    return labelled or any(mark in part.content()[:32] for mark in _ENVELOPES)


def _from_signed(name: str, content: bytes) -> bytes:
    """The signature is not checked, and proves nothing about the sender."""
    from asn1crypto.cms import ContentInfo

    outer = ContentInfo.load(content)
    if outer["content_type"].native == "compressed_data":
        return bytes(outer["content"].decompressed)
    payload = bytes(outer["content"]["encap_content_info"]["content"].native)
    inner_name = name[: -len(".p7m")]
    if "." in inner_name:  # a signed file, such as invoice.pdf.p7m
        return _as_mime({}, None, None, [(inner_name, payload)])
    return payload if _MIME_ENTITY.search(payload[:4096]) else _as_mime({}, payload, None, ())


def _from_tnef(name: str, content: bytes) -> bytes:
    import tnefparse  # type: ignore[import-untyped]

    found = tnefparse.TNEF(content, do_checksum=False)
    text = found.body
    if not text and not found.htmlbody and (rtf := found.rtfbody):
        import anydoc

        text = anydoc.to_markdown_bytes(rtf, "rtf")
    files = []
    for each in found.attachments:
        try:
            file_name = each.long_filename()
        except UnicodeDecodeError as error:  # the library takes a short name for UTF-8
            file_name = decoded(error.object, found.codepage or "")
        files.append((f"{file_name}.winmail.dat" if hasattr(each, "embed") else file_name, each.data))
    return _as_mime({}, text, found.htmlbody, files)


def _from_msg(name: str, content: bytes) -> bytes:
    from oxmsg import Message

    found = Message.load(content)
    files = [(each.file_name or "", each.file_bytes) for each in found.attachments if each.file_bytes]
    return _as_mime({"From": found.sender, "Subject": found.subject}, found.body, found.html_body, files)


def _as_mime(
    fields: dict[str, str | None],
    text: str | bytes | None,
    html: str | bytes | None,
    files: Iterable[tuple[str, bytes]],
) -> bytes:
    def words(body: str | bytes | None) -> str:
        return storable(decoded(body, html=body is html) if isinstance(body, bytes) else body or "")

    message = EmailMessage()
    for field, value in fields.items():
        message.set_raw(field, _header_line(value or ""))
    message.set_content(words(text), cte="base64")
    if html:
        message.add_alternative(words(html), "html", cte="base64")
    for name, content in files:
        shown = _header_line(name)
        kind = type_by_name(shown)
        main, _, sub = (UNKNOWN_TYPE if kind.startswith("message/") else kind).partition("/")
        message.add_attachment(content, maintype=main, subtype=sub, filename=shown)
    return message.as_bytes(policy=EmailPolicy(utf8=True, refold_source="none"))


def _header_line(value: str) -> str:
    return one_line(storable(value), headers.MAX_NAME_CHARS)


_OPENERS: dict[str, Callable[[str, bytes], bytes]] = {
    SIGNED: _from_signed,
    TNEF: _from_tnef,
    MSG: _from_msg,
    SAVED: lambda name, content: headers.without_preamble(content),
}
