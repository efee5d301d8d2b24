"""Mail on its way in: as it was handed to us, as it reads, and who provably sent it."""

from datetime import datetime
from enum import StrEnum

from attrs import field, frozen

MAX_MAIL_BYTES = 40 * 1024 * 1024


@frozen
class Client:
    """The machine that handed the mail over, where it is known for certain."""

    ip: str
    helo: str


@frozen
class SourceVerdict:
    """What a proved source vouches for outside the message. Alignment is still ours to check."""

    spf_domain: str | None = None
    dkim_domains: tuple[str, ...] = ()
    dmarc_pass: bool = False


@frozen
class Delivery:
    source: str
    raw: bytes = field(repr=False)
    recipients: tuple[str, ...]
    # "" is the null sender of a bounce; None means that the source did not say (RFC 3834).
    return_path: str | None = None
    client: Client | None = None
    provider_id: str | None = None
    verdict: SourceVerdict | None = None
    # Set when this mail provably came through a receiver that the operator trusts: its authserv-id.
    trusted_receiver: str | None = None
    # For a source that keeps its mail and may read it again after a restore: when the mail got there.
    arrived_at: datetime | None = None
    # Why `raw` holds only the headers, where the source could not hand over the rest.
    left_behind: str | None = None
    # Our own Received header. It goes on top of what is stored, and plays no part in reading the mail.
    trace: bytes = field(default=b"", eq=False, repr=False)


@frozen
class Mailbox:
    address: str
    name: str = ""


@frozen
class Attachment:
    id: str
    name: str
    content_type: str
    size: int
    content_id: str | None = None
    # A picture that the HTML shows in its place, such as a signature's logo.
    inline: bool = False


class Automatic(StrEnum):
    BOUNCE = "bounce"
    AUTO_REPLY = "auto_reply"
    FEEDBACK_REPORT = "feedback_report"
    LIST = "list"


class Trouble(StrEnum):
    HARD_BOUNCE = "hard_bounce"
    SOFT_BOUNCE = "soft_bounce"
    # It will never arrive, for a cause that says nothing against the address.
    UNDELIVERED = "undelivered"
    COMPLAINT = "complaint"


@frozen
class DeliveryReport:
    """News about a mail we may have sent, from a provider's event or a report mail."""

    trouble: Trouble
    # Message ids (with angle brackets) and provider ids that may name the mail.
    quoted_ids: tuple[str, ...]
    detail: str = ""
    # Whom it could not reach, or who complained, where the report says.
    recipients: tuple[str, ...] = ()


class Proof(StrEnum):
    DKIM = "dkim"
    SPF = "spf"
    PROVIDER = "provider"
    TRUSTED_RECEIVER = "trusted_receiver"
    ARC = "arc"


@frozen
class Forwarding:
    """Whom a mail names besides its From address, as a group's or a contact form's mail does."""

    # From, or the original sender where a group has put itself there.
    author: Mailbox
    group: str | None = None
    # Without the author and the group.
    reply_to: tuple[Mailbox, ...] = ()
    # What kind of automatic mail it is, leaving aside the marks that each kind of forwarder adds.
    automatic_in_group: Automatic | None = None
    automatic_in_form: Automatic | None = None
    # The sender checks fill these in.
    group_proved: bool = False
    author_proof: Proof | None = None
    # The named forwarder that it was taken from, once its correspondent is the writer.
    via: str | None = None


@frozen
class OutlookThread:
    """Thread-Index in base64, and Thread-Topic. Either may be empty."""

    index: str
    topic: str


@frozen
class ParsedMail:
    """Every string is free of NUL and lone surrogates. Message ids keep their angle brackets."""

    # All From addresses. Only a mail with exactly one can be authenticated.
    authors: tuple[Mailbox, ...]
    subject: str
    text: str = field(repr=False)
    # Of what the author wrote, so that a copy through other hops matches.
    content_digest: bytes
    # Of all but the trace headers. Mail stored under schema 0001 has its delivery key from this one.
    first_schema_digest: bytes = b""
    header_id: str | None = None
    # References and then In-Reply-To: oldest first, each once.
    references: tuple[str, ...] = ()
    to: tuple[Mailbox, ...] = ()
    cc: tuple[Mailbox, ...] = ()
    reply_to: tuple[Mailbox, ...] = ()
    on_behalf: Mailbox | None = None  # the Sender header
    sent_at: datetime | None = None
    has_html: bool = False
    attachments: tuple[Attachment, ...] = ()
    automatic: Automatic | None = None
    report: DeliveryReport | None = None
    forwarding: Forwarding | None = None
    encrypted: bool = False
    outlook_thread: OutlookThread | None = None


class UnreadableMail(Exception):
    """The bytes are not a mail we can read, or pass a limit. The message names the cause."""


@frozen
class Authentication:
    """`proof` is set only for a pass aligned with the From domain; the rest is for the owner to read."""

    proof: Proof | None = None
    spf: str = "none"
    dkim: str = "none"
    dmarc: str = "none"
