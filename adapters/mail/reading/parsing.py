"""The reader's jobs, as plain functions of a raw mail that can run here or in a child process."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from mailward.adapters.mail.reading import body, headers, wrappers
from mailward.adapters.mail.reading.decoding import decoded
from mailward.adapters.mail.reading.files import File, Unpacker, attached_files
from mailward.adapters.mail.reading.invitations import is_bare_response
from mailward.adapters.mail.reading.mime import NotLight, Part, clean_text, root_part
from mailward.adapters.mail.reading.reports import delivery_report
from mailward.domain.mail import Mailbox, ParsedMail, UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK
from mailward.domain.mail.automatic import MailFacts, automatic_kind
from mailward.domain.mail.conventions import outlook_thread
from mailward.domain.mail.forwarding import read_forwarding
from mailward.domain.mail.quoting import with_forward_marked

# Several long books. More would hold up other requests each time that the mail is stored or shown.
MAX_TEXT_CHARS = 5_000_000
TEXT_CUT = "\n[The text is cut here. The original mail has all of it.]"
ENCRYPTED_NOTE = "[This mail is encrypted, so what the sender wrote cannot be read here.]"
_OPENING_CHARS = 1_500
_LIGHT_BYTES = 160 * 1024
_LIGHT_FLOWED_BYTES = 16 * 1024
_LIGHT_HEADER_BYTES = 16 * 1024

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _job(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Whatever a parser raises becomes UnreadableMail, without its message, which may quote the mail."""

    @wraps(function)
    def guarded(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **named)
        except (UnreadableMail, NotLight):
            raise
        except MemoryError:
            raise UnreadableMail("Reading it takes more memory than is allowed.") from None
        except Exception as error:
            raise UnreadableMail(f"It is malformed ({type(error).__name__}).") from error

    return guarded


def _is_light(part: Part) -> bool:
    """Flowed text is joined line by line."""
    return part.type != body.HTML and (
        (part.node.encoded_size or 0) <= _LIGHT_FLOWED_BYTES or "format" not in part.parameters
    )


class _Message:
    def __init__(self, raw: bytes, *, light: bool = False) -> None:
        self.raw = headers.without_preamble(raw)
        if not self.raw:
            raise UnreadableMail("The mail is empty.")
        self.head = headers.head_of(self.raw)
        if light and (len(self.head) > _LIGHT_HEADER_BYTES or not headers.is_utf8(self.head)):
            raise NotLight
        self.fields = headers.read_headers(self.head)
        self.root = root_part(self._under(headers.for_parser(self.head, self.fields)), light=light)
        self.files = attached_files(self.root)
        if light and any(file.is_container or file.type == body.CALENDAR for file in self.files):
            raise NotLight
        self.unpacker = Unpacker()
        self.body = body.body_parts(self.root, light=light)
        if light and not all(map(_is_light, self.body)):
            raise NotLight

    def _under(self, head: bytes) -> bytes:
        return self.raw if head == self.head else head + self.raw[len(self.head) :]

    def text(self, pictures: body.Pictures) -> str:
        if self.root.type.startswith("multipart/") and not self.root.children:
            # Its boundary never appears, so all that it has is text.
            return clean_text(decoded(self.raw[len(self.head) :], "")).strip()
        return body.text_of(self.body, pictures)

    def attached(self, attachment_id: str) -> File | None:
        return next(
            (file for name, file in self.unpacker.numbered(self.files) if name == attachment_id), None
        )

    def _readable_fields(self) -> headers.Headers:
        head = headers.as_utf8(self.head, self.body[0].charset if self.body else "")
        return self.fields if head is self.head else headers.read_headers(head)

    def parsed(self, return_path: str | None) -> ParsedMail:
        fields, root = self.fields if self.head.isascii() else self._readable_fields(), self.root
        authors = headers.authors(fields)
        subject = headers.readable(headers.first(fields, "subject"), headers.MAX_SUBJECT_CHARS)
        files = list(self.unpacker.numbered(self.files)) if self.files else []
        text = self.text(
            {file.cited_as: name for name, file in files[::-1] if file.cited_as} if files else {}
        )
        if encrypted := wrappers.is_encrypted(root, text):
            text = f"{ENCRYPTED_NOTE}\n\n{text}".strip()
        topic = headers.first(fields, "thread-topic")
        part_types = frozenset([part.type for part in root.own_parts()])
        report_type = root.parameters.get("report-type", "") if root.type == "multipart/report" else ""
        facts = MailFacts(
            headers=fields,
            return_path=return_path,
            author=authors[0] if authors else Mailbox(""),
            subject=subject,
            content_type=root.type,
            report_type=report_type.lower(),
            part_types=part_types,
            opening=text[:_OPENING_CHARS].replace(HIDDEN_MARK, ""),
            answers_invitation=any(
                part.type == body.CALENDAR and is_bare_response(part.text()) for part in self.body
            ),
        )
        automatic = automatic_kind(facts)
        return ParsedMail(
            authors=authors,
            subject=subject,
            text=with_forward_marked(_bounded(text), subject),
            content_digest=headers.content_digest(self.raw, self.head, self.fields),
            first_schema_digest=headers.first_schema_digest(self.raw, self.head),
            header_id=headers.own_id(fields),
            references=headers.references(fields),
            to=headers.mailboxes(fields, "to"),
            cc=headers.mailboxes(fields, "cc"),
            reply_to=headers.mailboxes(fields, "reply-to"),
            on_behalf=next(iter(headers.mailboxes(fields, "sender")), None),
            sent_at=headers.sent_at(fields),
            has_html=(body.HTML in part_types or bool(self.files)) and bool(self.html_parts()),
            attachments=tuple([file.described(file_id, text) for file_id, file in files]),
            automatic=automatic,
            report=delivery_report(automatic, fields, root, text),
            forwarding=read_forwarding(facts, partial(headers.mailboxes, fields)),
            encrypted=encrypted,
            outlook_thread=outlook_thread(
                headers.first(fields, "thread-index"),
                topic and headers.readable(topic, headers.MAX_SUBJECT_CHARS),
                subject,
            ),
        )

    def html_parts(self) -> list[Part]:
        parts = body.body_parts(self.root, body.HTML)
        return parts if any(part.type == body.HTML for part in parts) else []


@_job
def parse(raw: bytes, return_path: str | None) -> ParsedMail:
    return _Message(raw).parsed(return_path)


@_job
def parse_if_light(raw: bytes, return_path: str | None) -> ParsedMail | None:
    """None for a mail that needs a child process."""
    try:
        return _Message(raw, light=True).parsed(return_path) if len(raw) <= _LIGHT_BYTES else None
    except NotLight:
        return None


@_job
def attachment(raw: bytes, attachment_id: str) -> bytes | None:
    file = _Message(raw).attached(attachment_id)
    return None if file is None else file.content()


@_job
def attachment_text(raw: bytes, attachment_id: str) -> str | None:
    from mailward.adapters.mail.reading.documents import document_text

    message = _Message(raw)
    file = message.attached(attachment_id)
    return None if file is None else document_text(file, attachment_id, message.unpacker)


@_job
def pictured_pages(raw: bytes, attachment_id: str) -> tuple[int, ...]:
    from mailward.adapters.mail import pictures

    return pictures.pictured_pages(attachment(raw, attachment_id) or b"")


@_job
def pictures(raw: bytes, attachment_id: str, pages: Sequence[int]) -> tuple[bytes, ...]:
    from mailward.adapters.mail.pictures import drawn

    return drawn(attachment(raw, attachment_id) or b"", pages)


@_job
def safe_html(raw: bytes, remote_images: bool) -> str | None:
    from mailward.adapters.mail.html.safe import sanitized

    message = _Message(raw)
    parts = message.html_parts()
    return sanitized(parts, message.root, remote_images=remote_images) if parts else None


def _bounded(text: str) -> str:
    return text if len(text) <= MAX_TEXT_CHARS else text[:MAX_TEXT_CHARS] + TEXT_CUT
