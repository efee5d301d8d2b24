"""The life of a reply, from draft to a final state."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.addresses.spelling import without_tag
from mailward.domain.inboxes.inbound import InboundEmail, digest
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.mail import Mailbox, Trouble
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult
from mailward.domain.shared.reasons import Reason
from mailward.domain.shared.text import one_line
from mailward.domain.shared.windows import DAY

MAX_REPLY_LENGTH = 20_000
MAX_UNSENT_PER_MAIL = 10
MAX_DETAIL_LENGTH = 500
# Short of the 24 hours for which a provider remembers an idempotency key.
RETRY_WINDOW = timedelta(hours=23)
_BACKOFF_SECONDS = (5, 20, 60, 300, 900, 3_600, 10_800)
_SEVERITY = (None, Trouble.SOFT_BOUNCE, Trouble.HARD_BOUNCE, Trouble.COMPLAINT)


class ReplyState(StrEnum):
    PENDING_APPROVAL = "pending_approval"
    REJECTED = "rejected"
    LIMITED = "limited"
    INSUFFICIENT_CREDIT = "insufficient_credit"
    SENDING = "sending"
    SENT = "sent"
    NOT_DELIVERED = "not_delivered"  # written to the local Maildir
    TRANSIENT_ERROR = "transient_error"
    PERMANENT_ERROR = "permanent_error"


# Not yet charged, and not yet counted against a limit.
UNSENT = (ReplyState.PENDING_APPROVAL, ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT)
# Those that could still go out.
UNSETTLED = (*UNSENT, ReplyState.SENDING, ReplyState.TRANSIENT_ERROR)


class Hold(StrEnum):
    REVIEW = "review"
    UNAUTHENTICATED = "unauthenticated_sender"
    AGENT_KEY = "agent_wide_key"
    PRIVATE_NOTES = "private_notes"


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


def under_policy(reply: Reply, policy: ReplyPolicy) -> Reply:
    """Once the owner asks to review everything, that includes what a limit or the balance held up."""
    if policy is ReplyPolicy.REVIEW and reply.state in UNSENT and reply.hold is None:
        return evolve(reply, state=ReplyState.PENDING_APPROVAL, hold=Hold.REVIEW, due_at=None, detail=None)
    return reply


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


def after_attempt(
    reply: Reply, result: SendResult, now: datetime, *, delivers: bool, deduplicates: bool
) -> Reply:
    reply = evolve(reply, due_at=None, detail=one_line(result.detail, MAX_DETAIL_LENGTH) or None)
    if result.outcome is Outcome.ACCEPTED:
        if not delivers:
            return evolve(reply, state=ReplyState.NOT_DELIVERED)
        return evolve(reply, state=ReplyState.SENT, sent_at=now, outcome_unknown=False, detail=None)
    # A later refusal does not prove that an earlier, unanswered attempt sent nothing.
    unknown = reply.outcome_unknown or result.outcome is Outcome.UNKNOWN
    backoff = _BACKOFF_SECONDS[min(reply.attempts, len(_BACKOFF_SECONDS)) - 1]
    due = now + timedelta(seconds=min(max(backoff, result.retry_after_seconds or 0), _BACKOFF_SECONDS[-1]))
    worth_retrying = result.outcome is not Outcome.PERMANENT and in_retry_window(reply, due)
    if not (unknown or worth_retrying):
        return evolve(reply, state=ReplyState.PERMANENT_ERROR)
    retries = worth_retrying and (deduplicates or not unknown)
    return evolve(
        reply, state=ReplyState.TRANSIENT_ERROR, outcome_unknown=unknown, due_at=due if retries else None
    )


def is_in_doubt(reply: Reply) -> bool:
    """Whether proof that an attempt got through would still be news."""
    return reply.outcome_unknown or reply.state in (ReplyState.SENDING, ReplyState.TRANSIENT_ERROR)


def after_report(reply: Reply, trouble: Trouble, detail: str, now: datetime) -> Reply:
    """Reports repeat and overtake each other, and any order of them ends in the same state."""
    if _SEVERITY.index(trouble) > _SEVERITY.index(reply.trouble):
        reply = evolve(reply, trouble=trouble, detail=detail or None)
    if trouble is Trouble.HARD_BOUNCE:
        return evolve(reply, state=ReplyState.PERMANENT_ERROR, due_at=None, outcome_unknown=False)
    if reply.outcome_unknown or reply.state is ReplyState.SENDING:  # only mail that left is reported on
        return evolve(reply, state=ReplyState.SENT, sent_at=now, due_at=None, outcome_unknown=False)
    return reply


def in_retry_window(reply: Reply, moment: datetime) -> bool:
    return reply.first_attempt_at is None or moment < reply.first_attempt_at + RETRY_WINDOW


def safe_to_repeat(reply: Reply, transport: str, deduplicates: bool, now: datetime) -> bool:
    if not reply.outcome_unknown:
        return True
    return deduplicates and reply.transport == transport and in_retry_window(reply, now)


_REASONS = {
    ReplyState.PENDING_APPROVAL: Reason.PENDING_APPROVAL,
    ReplyState.REJECTED: Reason.REPLY_REJECTED,
    ReplyState.LIMITED: Reason.REPLY_LIMIT,
    ReplyState.INSUFFICIENT_CREDIT: Reason.INSUFFICIENT_CREDIT,
    ReplyState.SENDING: Reason.SENDING,
    ReplyState.NOT_DELIVERED: Reason.NOT_DELIVERED,
    ReplyState.TRANSIENT_ERROR: Reason.DELIVERY_DELAYED,
    ReplyState.PERMANENT_ERROR: Reason.DELIVERY_FAILED,
}


def _reason(reply: Reply) -> Reason | None:
    undecided = reply.state is ReplyState.TRANSIENT_ERROR and reply.due_at is None
    return Reason.DELIVERY_UNKNOWN if undecided else _REASONS.get(reply.state)


def in_light_of(mail: InboundEmail, replies: Sequence[Reply], escalation: str | None) -> InboundEmail:
    """The mail with the reason that its replies give it. What needs the owner shows first."""
    mail = evolve(mail, answered=any(reply.state is ReplyState.SENT for reply in replies))
    for reply in replies:
        if _reason(reply) in (Reason.PENDING_APPROVAL, Reason.DELIVERY_UNKNOWN):
            return mail.because(_reason(reply), reply.detail)
    if escalation is not None:
        return mail.because(Reason.ESCALATED, escalation)
    if mail.answered or not replies:
        return mail.because(None if mail.answered else Reason.AGENT_DECLINED)
    # One that may still go out says more than a later one that never will.
    newest = max(replies, key=lambda reply: (reply.state in UNSETTLED, reply.created_at, reply.id))
    return mail.because(_reason(newest), newest.detail)
