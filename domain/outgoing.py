"""Mail on its way out, and the four things that can become of an attempt to send it."""

from datetime import datetime
from enum import StrEnum

from attrs import field, frozen

from mailward.domain.mail import Mailbox, OutlookThread

# RFC 3834; the second one keeps Exchange from answering. Its value "All" would stop bounces too.
AUTOMATIC_REPLY_HEADERS = {
    "Auto-Submitted": "auto-replied",
    "X-Auto-Response-Suppress": "DR, RN, NRN, OOF, AutoReply",
}


@frozen
class OutgoingMail:
    """The same on every attempt. One recipient by construction: there is no field for another."""

    idempotency_key: str
    sender: Mailbox
    recipient: str
    subject: str
    text: str = field(repr=False)
    date: datetime
    header_id: str
    in_reply_to: str | None
    # Includes an id of ours, which survives a provider that replaces Message-ID.
    references: tuple[str, ...]
    outlook_thread: OutlookThread | None = None
    # The same words as `text`, which is complete by itself. A transport may leave it out.
    html: str | None = field(default=None, repr=False)
    # False for an alert, which answers nothing.
    is_reply: bool = True


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    TRANSIENT = "transient"  # certainly not sent, and worth another try
    PERMANENT = "permanent"
    UNKNOWN = "unknown"  # the request left and no clear answer came


@frozen
class SendResult:
    outcome: Outcome
    detail: str = ""
    # What the provider's later events call this mail.
    provider_id: str | None = None
    # The Message-ID that the recipient may see in place of ours.
    delivered_ids: tuple[str, ...] = ()
    retry_after_seconds: float | None = None
