"""Mail as we keep it."""

from datetime import UTC, datetime
from enum import StrEnum
from hashlib import sha256
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import (
    Attachment,
    Authentication,
    Automatic,
    Delivery,
    Forwarding,
    Mailbox,
    OutlookThread,
    ParsedMail,
)
from mailward.domain.mail.quoting import new_text
from mailward.domain.shared.text import one_line

PREVIEW_LENGTH = 160
# As a `noticed_at`, it is before every alert.
NEVER_NEWS = datetime(1970, 1, 1, tzinfo=UTC)


class Status(StrEnum):
    DISPATCHED = "dispatched"
    QUARANTINED = "quarantined"
    DISCARDED = "discarded"
    FAILED = "failed"


class Answerer(StrEnum):
    AGENT = "agent"
    APPROVAL = "approval"  # the agent, once a person had let its draft go
    PERSON = "person"


@frozen
class InboundEmail:
    id: UUID
    owner_id: UUID
    inbox_id: UUID
    thread_key: UUID
    delivery_key: UUID
    created_at: datetime
    status: Status
    # Why it is held or, once dispatched, why it has no answer.
    reason: Reason | None
    # The one address that a reply can go to: From, or a forwarder's writer. Empty unless From names just one.
    sender: str
    # The first author as written, for people to read.
    sender_as_written: str
    sender_name: str
    # The inbox address or alias that it came to, and that a reply comes from.
    recipient: str
    subject: str
    preview: str
    header_id: str | None
    size: int
    attachment_count: int
    automatic: Automatic | None
    authenticated: bool
    reason_detail: str | None = None
    matched_pattern: str | None = None
    # Its place in the order of dispatch. Agents see only mail that has one.
    dispatch_seq: int | None = None
    # Its entry in the conversation that first took it, and the one in its thread's own.
    message_id: UUID | None = None
    runtime_message_id: UUID | None = None
    read_at: datetime | None = None
    answered: bool = False
    # When it is expected to go on, where it waits for a known time.
    due_at: datetime | None = None
    # A reply to a later mail in its thread, which answers this one too.
    answered_with: UUID | None = None
    imported: bool = False
    discarded_at: datetime | None = None
    forwarding: Forwarding | None = None
    encrypted: bool = False
    # While it needs a person: that the alerts have yet to see this, or else when they did.
    unnoticed: bool = False
    noticed_at: datetime | None = None
    # Every reason that has held it up, each once.
    waited_for: tuple[Reason, ...] = ()
    # Of its first answer. The note that comes with an escalation is none.
    answered_at: datetime | None = None
    answered_by: Answerer | None = None
    # Of mail that is held as a possible answer: the thread of its recipient's that it cites.
    cited_thread_key: UUID | None = None
    # A digest of the source's own id for it, where the source has one.
    provider_key: UUID | None = None


@frozen
class MailContent:
    """The rest of a mail, kept apart so that lists and state changes never carry it."""

    mail_id: UUID
    text: str = field(repr=False)
    source: str
    envelope_recipient: str
    authentication: Authentication
    authors: tuple[Mailbox, ...]
    to: tuple[Mailbox, ...]
    cc: tuple[Mailbox, ...]
    reply_to: tuple[Mailbox, ...]
    on_behalf: Mailbox | None
    reference_ids: tuple[str, ...]
    sent_at: datetime | None
    has_html: bool
    attachments: tuple[Attachment, ...]
    outlook_thread: OutlookThread | None = None
    # An earlier release read it, and might have missed something.
    outdated: bool = False


@frozen
class Arrival:
    """A delivery that has been read and checked, and is ready to be stored."""

    delivery: Delivery
    parsed: ParsedMail
    authentication: Authentication = Authentication()
    unreadable_because: str | None = None
    # What the parsed mail says of a forwarder, with the proofs filled in.
    forwarding: Forwarding | None = None


def unreadable(delivery: Delivery, cause: str) -> Arrival:
    whole = sha256(delivery.raw).digest()
    blank = ParsedMail(authors=(), subject="", text="", content_digest=whole, first_schema_digest=whole)
    return Arrival(delivery, blank, unreadable_because=cause)


def sole_author(parsed: ParsedMail) -> str | None:
    return normal_address(parsed.authors[0].address) if len(parsed.authors) == 1 else None


def digest(*parts: str) -> UUID:
    """A fixed-size key for values that we compare but need not read back."""
    return UUID(bytes=sha256("\x00".join(parts).encode()).digest()[:16])


def new_mail(
    arrival: Arrival,
    *,
    mail_id: UUID,
    owner_id: UUID,
    inbox_id: UUID,
    thread_key: UUID,
    key: UUID,
    recipient: str,
    now: datetime,
    provider_key: UUID | None = None,
) -> InboundEmail:
    """Held, until admission says otherwise."""
    parsed = arrival.parsed
    author = parsed.authors[0] if parsed.authors else Mailbox("")
    return InboundEmail(
        id=mail_id,
        owner_id=owner_id,
        inbox_id=inbox_id,
        thread_key=thread_key,
        delivery_key=key,
        created_at=now,
        status=Status.QUARANTINED,
        reason=None,
        sender=sole_author(parsed) or "",
        sender_as_written=author.address,
        sender_name=author.name,
        recipient=recipient,
        subject=parsed.subject,
        preview=_preview(parsed),
        header_id=parsed.header_id,
        size=len(arrival.delivery.raw),
        attachment_count=_attachment_count(parsed),
        automatic=parsed.automatic,
        authenticated=arrival.authentication.proof is not None,
        forwarding=arrival.forwarding,
        encrypted=parsed.encrypted,
        provider_key=provider_key,
    )


def read_again(
    mail: InboundEmail, content: MailContent, parsed: ParsedMail
) -> tuple[InboundEmail, MailContent]:
    """Only what is shown changes. Its sender, thread and state stay as they were decided."""
    shown = evolve(
        mail,
        subject=parsed.subject,
        preview=_preview(parsed),
        attachment_count=_attachment_count(parsed),
        encrypted=parsed.encrypted,
    )
    return shown, evolve(
        content,
        text=parsed.text,
        has_html=parsed.has_html,
        attachments=parsed.attachments,
        outlook_thread=parsed.outlook_thread,
    )


def _attachment_count(parsed: ParsedMail) -> int:
    return sum(not each.inline for each in parsed.attachments)


def _preview(parsed: ParsedMail) -> str:
    """Only the start of an answer is searched for quoted history, since this is the hot path."""
    start = parsed.text[: PREVIEW_LENGTH * 4]
    return one_line(new_text(start) if parsed.references else start, PREVIEW_LENGTH)


def content_of(arrival: Arrival, mail_id: UUID, envelope_recipient: str) -> MailContent:
    parsed = arrival.parsed
    return MailContent(
        mail_id=mail_id,
        text=parsed.text,
        source=arrival.delivery.source,
        envelope_recipient=envelope_recipient,
        authentication=arrival.authentication,
        authors=parsed.authors,
        to=parsed.to,
        cc=parsed.cc,
        reply_to=parsed.reply_to,
        on_behalf=parsed.on_behalf,
        reference_ids=parsed.references,
        sent_at=parsed.sent_at,
        has_html=parsed.has_html,
        attachments=parsed.attachments,
        outlook_thread=parsed.outlook_thread,
    )
