"""A reply as we keep it, and how one is made. `reply_states` has its life."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import without_tag
from mailward.domain.inboxes.inbound import InboundEmail, digest
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.mail import Mailbox, Trouble
from mailward.domain.outgoing import OutgoingMail
from mailward.domain.replies.reply_states import UNSETTLED, Hold, ReplyState
from mailward.domain.shared.text import one_line
from mailward.domain.shared.windows import DAY

MAX_REPLY_LENGTH = 20_000
MAX_UNSENT_PER_MAIL = 10


@frozen
class Reply:
    id: UUID
    owner_id: UUID
    inbox_id: UUID
    thread_key: UUID
    inbound_id: UUID
    fingerprint: UUID
    created_at: datetime
    state: ReplyState
    sender: str
    sender_name: str
    recipient: str
    subject: str
    text: str = field(repr=False)
    header_id: str
    # An unguessable id of ours among its References, which survives a replaced Message-ID.
    thread_id: str
    in_reply_to: str | None
    reference_ids: tuple[str, ...]
    hold: Hold | None = None
    stale: bool = False
    attempts: int = 0
    transport: str | None = None
    first_attempt_at: datetime | None = None
    # When a job should next look at it: to retry, or to notice that its sender died.
    due_at: datetime | None = None
    sent_at: datetime | None = None
    outcome_unknown: bool = False
    refunded: bool = False
    trouble: Trouble | None = None
    detail: str | None = None


@frozen
class ReplySlot:
    """One use of the reply limits. It names nobody, and outlives its inbox."""

    id: UUID
    owner_id: UUID
    inbox_id: UUID
    recipient_key: UUID
    created_at: datetime


@frozen
class SentId:
    """A name by which a bounce or a provider's event may refer to a reply."""

    value: str
    reply_id: UUID
    owner_id: UUID


@frozen
class Suppression:
    id: UUID
    owner_id: UUID
    address: str
    trouble: Trouble
    detail: str
    created_at: datetime


def fingerprint(mail: InboundEmail, text: str) -> UUID:
    return digest(mail.inbox_id.hex, mail.id.hex, " ".join(unicodedata.normalize("NFC", text).split()))


def recipient_key(owner_id: UUID, address: str) -> UUID:
    return digest(owner_id.hex, without_tag(address))


def suppression_id(owner_id: UUID, address: str) -> UUID:
    return digest("suppression", owner_id.hex, address)


def replayed(replies: Sequence[Reply], wanted: UUID, now: datetime) -> Reply | None:
    """A reply that could still go out is the same reply however old it is."""
    for reply in replies:
        moments = (reply.created_at, reply.first_attempt_at, reply.sent_at)
        recent = any(moment and moment > now - DAY for moment in moments)
        if reply.fingerprint == wanted and (recent or reply.state in UNSETTLED):
            return reply
    return None


def hold_for(policy: ReplyPolicy, *, authenticated: bool, confined: bool, private_notes: bool) -> Hold | None:
    if policy is ReplyPolicy.AUTO:
        return None
    if policy is ReplyPolicy.REVIEW:
        return Hold.REVIEW
    if not authenticated:
        return Hold.UNAUTHENTICATED
    if not confined:
        return Hold.AGENT_KEY
    return Hold.PRIVATE_NOTES if private_notes else None


def may_be_shown(reply: Reply, policy: ReplyPolicy) -> bool:
    """A run could repeat a draft that the owner has not let go, so it sees one only if it will wait too."""
    withheld = reply.state in (ReplyState.PENDING_APPROVAL, ReplyState.REJECTED) and not reply.attempts
    return not withheld or policy is ReplyPolicy.REVIEW or reply.hold is Hold.PRIVATE_NOTES


def reply_subject(subject: str) -> str:
    line = one_line(subject, 500)
    return line if line.lower().startswith("re:") else f"Re: {line}".strip()


def own_id(token: str, domain: str) -> str:
    return f"<mailward.{token}@{domain}>"


def is_own_id(header_id: str | None, domain: str) -> bool:
    return header_id is not None and header_id.startswith("<mailward.") and header_id.endswith(f"@{domain}>")


def references_for(earlier: Sequence[str], parent: str | None, ours: str) -> tuple[str, ...]:
    """The root, the nearest ancestors, our own id, and the parent last, as RFC 5322 3.6.4 has it."""
    return tuple(dict.fromkeys((*earlier[:1], *earlier[-10:], ours, *([parent] if parent else []))))


def as_outgoing(reply: Reply) -> OutgoingMail:
    return OutgoingMail(
        idempotency_key=str(reply.id),
        sender=Mailbox(reply.sender, reply.sender_name),
        recipient=reply.recipient,
        subject=reply.subject,
        text=reply.text,
        date=reply.first_attempt_at or reply.created_at,
        header_id=reply.header_id,
        in_reply_to=reply.in_reply_to,
        references=reply.reference_ids,
    )
