"""A reply as we keep it, and how one is made. `reply_states` has its life."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import without_tag
from mailward.domain.inboxes.inbound import InboundEmail, digest
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.mail import Mailbox, OutlookThread, Trouble
from mailward.domain.mail.conventions import continued
from mailward.domain.outgoing import OutgoingMail
from mailward.domain.replies.formatting import Body
from mailward.domain.replies.reply_states import UNSETTLED, Hold, ReplyState
from mailward.domain.shared.windows import DAY

MAX_REPLY_LENGTH = 20_000
MAX_REPLIES_PER_MAIL = 50
MAX_REDRAFT_NOTE_LENGTH = 2_000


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
    run_id: UUID | None = None
    # How often it has been charged. Only a refund leads to a second time.
    charges: int = 0
    # While it is being sent: whether the attempt has come so far that the mail may have left.
    handed_over: bool = False
    # While it is limited: whether it stands in the inbox's hourly queue, and not only behind its recipient.
    in_hourly_queue: bool = False
    # A later reply has taken its place.
    replaced: bool = False
    # It was open in a restored backup, and stays still until its owner says to go on.
    restored: bool = False
    # As the mail that it answers had it.
    outlook_thread: OutlookThread | None = None
    # Its text as formatted and signed when it was written, where that differs. It never changes.
    body: Body | None = None
    # The addresses of the people who decided on it.
    approved_by: str | None = None
    rejected_by: str | None = None
    # It is the note that came with an escalation.
    hands_over: bool = False
    # The address of a person who sent it from their own mail program. We only recorded it.
    written_by: str | None = None
    # A person took its thread over, resolved it or answered in it, so it goes no further.
    withdrawn: bool = False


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


def debit_key(reply: Reply) -> UUID:
    """Of its latest charge."""
    return reply.id if reply.charges <= 1 else digest(reply.id.hex, str(reply.charges))


def recipient_key(owner_id: UUID, address: str) -> UUID:
    return digest(owner_id.hex, without_tag(address))


def suppression_id(owner_id: UUID, address: str) -> UUID:
    return digest("suppression", owner_id.hex, address)


def replayed(replies: Sequence[Reply], wanted: UUID, now: datetime) -> Reply | None:
    """A reply that could still go out is the same reply however old it is."""
    for reply in sorted(replies, key=lambda each: each.id, reverse=True):
        moments = (reply.created_at, reply.first_attempt_at, reply.sent_at)
        recent = any(moment and moment > now - DAY for moment in moments)
        if reply.fingerprint == wanted and (recent or reply.state in UNSETTLED):
            return reply
    return None


@frozen
class HoldFacts:
    authenticated: bool
    # Its writer held a credential for this thread alone.
    confined: bool
    private_notes: bool
    imported_history: bool = False
    redraft: bool = False
    # Whoever asked may not be at the address that the reply goes to.
    may_miss_writer: bool = False


def hold_for(policy: ReplyPolicy, facts: HoldFacts) -> Hold | None:
    guarded = policy is ReplyPolicy.GUARDED
    applies = {
        Hold.REPLY_TO: policy is not ReplyPolicy.AUTO and facts.may_miss_writer,
        Hold.REVIEW: policy is ReplyPolicy.REVIEW,
        Hold.UNAUTHENTICATED: guarded and not facts.authenticated,
        Hold.AGENT_KEY: guarded and not facts.confined,
        Hold.PRIVATE_NOTES: guarded and facts.private_notes,
        Hold.IMPORTED_HISTORY: guarded and facts.imported_history,
        Hold.REDRAFT: facts.redraft,
    }
    return next((hold for hold, is_held in applies.items() if is_held), None)


def may_be_shown(reply: Reply, policy: ReplyPolicy) -> bool:
    """A run could repeat a draft that the owner has not let go, so it sees one only if it will wait too."""
    if reply.state is ReplyState.SUPERSEDED:
        return False
    withheld = reply.state in (ReplyState.PENDING_APPROVAL, ReplyState.REJECTED) and not reply.attempts
    return not withheld or policy is ReplyPolicy.REVIEW or reply.hold is Hold.PRIVATE_NOTES


def own_id(token: str, domain: str) -> str:
    return f"<mailward.{token}@{domain}>"


def is_own_id(header_id: str | None, domain: str) -> bool:
    return header_id is not None and header_id.startswith("<mailward.") and header_id.endswith(f"@{domain}>")


def references_for(earlier: Sequence[str], parent: str | None, ours: str) -> tuple[str, ...]:
    """The root, the nearest ancestors, our own id, and the parent last, as RFC 5322 3.6.4 has it."""
    return tuple(dict.fromkeys((*earlier[:1], *earlier[-10:], ours, *([parent] if parent else []))))


def body_of(reply: Reply) -> Body:
    return reply.body or Body(reply.text)


def as_outgoing(reply: Reply) -> OutgoingMail:
    return OutgoingMail(
        idempotency_key=str(reply.id),
        sender=Mailbox(reply.sender, reply.sender_name),
        recipient=reply.recipient,
        subject=reply.subject,
        text=body_of(reply).text,
        html=body_of(reply).html,
        date=reply.first_attempt_at or reply.created_at,
        header_id=reply.header_id,
        in_reply_to=reply.in_reply_to,
        references=reply.reference_ids,
        outlook_thread=continued(reply.outlook_thread, reply.created_at, reply.id.int),
    )
