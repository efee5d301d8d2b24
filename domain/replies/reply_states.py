"""The life of a reply: its states, the moves between them, and what each means for its mail.

Only this module changes a reply's state.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from attrs import evolve

from mailward.domain.errors import Risk
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.mail_states import IllegalTransition, set_answered, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Trouble
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.shared.text import one_line

if TYPE_CHECKING:
    from mailward.domain.replies.reply import Reply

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


class ReplyAction(StrEnum):
    APPROVE = "approve"
    REDRAFT = "redraft"
    REJECT = "reject"
    RETRY = "retry"
    LEAVE = "leave"


_LET_GO = {ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT, ReplyState.SENDING}
_OUTCOMES = {
    ReplyState.SENT,
    ReplyState.NOT_DELIVERED,
    ReplyState.TRANSIENT_ERROR,
    ReplyState.PERMANENT_ERROR,
}
_NOT_LET_GO = {ReplyState.PENDING_APPROVAL, ReplyState.REJECTED, ReplyState.PERMANENT_ERROR}

# A reply may also stay in its state.
TRANSITIONS: Mapping[ReplyState, set[ReplyState]] = {
    ReplyState.PENDING_APPROVAL: {*_LET_GO, ReplyState.REJECTED},
    ReplyState.LIMITED: {*_LET_GO, *_NOT_LET_GO},
    ReplyState.INSUFFICIENT_CREDIT: {*_LET_GO, *_NOT_LET_GO},
    ReplyState.SENDING: _OUTCOMES,
    ReplyState.TRANSIENT_ERROR: {*_OUTCOMES, ReplyState.SENDING, ReplyState.REJECTED},
    ReplyState.NOT_DELIVERED: {ReplyState.SENDING, ReplyState.SENT, ReplyState.PERMANENT_ERROR},
    # A bounce can follow a send, and proof of an attempt can come after the owner has let it rest.
    ReplyState.SENT: {ReplyState.PERMANENT_ERROR},
    ReplyState.REJECTED: {ReplyState.SENT, ReplyState.PERMANENT_ERROR},
    ReplyState.PERMANENT_ERROR: set(),
}
STUCK = (ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT, ReplyState.TRANSIENT_ERROR)


def actions_for(reply: Reply, *, paused: bool) -> tuple[ReplyAction, ...]:
    """What its owner can do with it now. Nothing leaves a paused inbox."""
    is_draft = reply.state is ReplyState.PENDING_APPROVAL
    allowed = {
        ReplyAction.APPROVE: is_draft and not paused,
        ReplyAction.RETRY: reply.state in (*STUCK, ReplyState.NOT_DELIVERED) and not paused,
        ReplyAction.REDRAFT: is_draft,
        ReplyAction.REJECT: reply.state in UNSENT,
        ReplyAction.LEAVE: reply.state is ReplyState.TRANSIENT_ERROR and reply.outcome_unknown,
    }
    return tuple(action for action, is_allowed in allowed.items() if is_allowed)


def risk_of_sending(reply: Reply) -> Risk | None:
    """What its owner should confirm before it is approved or tried again."""
    if reply.state is ReplyState.TRANSIENT_ERROR and reply.outcome_unknown:
        return Risk.DUPLICATE
    return Risk.STALE if reply.state is ReplyState.PENDING_APPROVAL and reply.stale else None


def reject(reply: Reply) -> Reply:
    return _move(reply, ReplyState.REJECTED, due_at=None, detail=None)


def limit(reply: Reply, until: datetime, detail: str) -> Reply:
    return _move(reply, ReplyState.LIMITED, due_at=until, detail=detail)


def lack_credit(reply: Reply, detail: str) -> Reply:
    return _move(reply, ReplyState.INSUFFICIENT_CREDIT, due_at=None, detail=detail)


def reschedule(reply: Reply, due_at: datetime | None) -> Reply:
    return evolve(reply, due_at=due_at)


def start_attempt(reply: Reply, transport: str, now: datetime, abandoned_at: datetime) -> Reply:
    return _move(
        reply,
        ReplyState.SENDING,
        attempts=reply.attempts + 1,
        transport=transport,
        first_attempt_at=reply.first_attempt_at or now,
        due_at=abandoned_at,
        detail=None,
    )


def under_policy(reply: Reply, policy: ReplyPolicy) -> Reply:
    """Once the owner asks to review everything, that includes what a limit or the balance held up."""
    if policy is ReplyPolicy.REVIEW and reply.state in UNSENT and reply.hold is None:
        return _move(reply, ReplyState.PENDING_APPROVAL, hold=Hold.REVIEW, due_at=None, detail=None)
    return reply


def after_attempt(
    reply: Reply, result: SendResult, now: datetime, *, delivers: bool, deduplicates: bool
) -> Reply:
    reply = evolve(reply, due_at=None, detail=one_line(result.detail, MAX_DETAIL_LENGTH) or None)
    if result.outcome is Outcome.ACCEPTED:
        if not delivers:
            return _move(reply, ReplyState.NOT_DELIVERED)
        return _move(reply, ReplyState.SENT, sent_at=now, outcome_unknown=False, detail=None)
    # A later refusal does not prove that an earlier, unanswered attempt sent nothing.
    unknown = reply.outcome_unknown or result.outcome is Outcome.UNKNOWN
    backoff = _BACKOFF_SECONDS[min(reply.attempts, len(_BACKOFF_SECONDS)) - 1]
    due = now + timedelta(seconds=min(max(backoff, result.retry_after_seconds or 0), _BACKOFF_SECONDS[-1]))
    worth_retrying = result.outcome is not Outcome.PERMANENT and in_retry_window(reply, due)
    if not (unknown or worth_retrying):
        return _move(reply, ReplyState.PERMANENT_ERROR)
    retries = worth_retrying and (deduplicates or not unknown)
    return _move(reply, ReplyState.TRANSIENT_ERROR, outcome_unknown=unknown, due_at=due if retries else None)


def is_in_doubt(reply: Reply) -> bool:
    """Whether proof that an attempt got through would still be news."""
    return reply.outcome_unknown or reply.state in (ReplyState.SENDING, ReplyState.TRANSIENT_ERROR)


def after_report(reply: Reply, trouble: Trouble, detail: str, now: datetime) -> Reply:
    """Reports repeat and overtake each other, and any order of them ends in the same state."""
    if _SEVERITY.index(trouble) > _SEVERITY.index(reply.trouble):
        reply = evolve(reply, trouble=trouble, detail=detail or None)
    if trouble is Trouble.HARD_BOUNCE:
        return _move(reply, ReplyState.PERMANENT_ERROR, due_at=None, outcome_unknown=False)
    if reply.outcome_unknown or reply.state is ReplyState.SENDING:  # only mail that left is reported on
        return _move(reply, ReplyState.SENT, sent_at=now, due_at=None, outcome_unknown=False)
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


def follow_replies(mail: InboundEmail, replies: Sequence[Reply], escalation: str | None) -> InboundEmail:
    """The mail with the reason that its replies give it. What needs the owner shows first."""
    mail = set_answered(mail, any(reply.state is ReplyState.SENT for reply in replies))
    for reply in replies:
        if _reason(reply) in (Reason.PENDING_APPROVAL, Reason.DELIVERY_UNKNOWN):
            return set_state(mail, _reason(reply), reply.detail)
    if escalation is not None:
        return set_state(mail, Reason.ESCALATED, escalation)
    if mail.answered or not replies:
        return set_state(mail, None if mail.answered else Reason.AGENT_DECLINED)
    # One that may still go out says more than a later one that never will.
    newest = max(replies, key=lambda reply: (reply.state in UNSETTLED, reply.created_at, reply.id))
    return set_state(mail, _reason(newest), newest.detail)


def _move(reply: Reply, state: ReplyState, **changes: Any) -> Reply:
    if state is not reply.state and state not in TRANSITIONS[reply.state]:
        raise IllegalTransition(f"A reply cannot go from {reply.state} to {state}.")
    return evolve(reply, state=state, **changes)
