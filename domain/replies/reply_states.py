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
from mailward.domain.inboxes.inbound import Answerer, InboundEmail
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.mail_states import IllegalTransition, set_answered, set_state, worst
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


_SEVERITY = (None, Trouble.SOFT_BOUNCE, Trouble.UNDELIVERED, Trouble.HARD_BOUNCE, Trouble.COMPLAINT)


class ReplyState(StrEnum):
    PENDING_APPROVAL = "pending_approval"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"  # it never left, and a later reply answers its mail
    LIMITED = "limited"
    INSUFFICIENT_CREDIT = "insufficient_credit"
    SENDING = "sending"
    SENT = "sent"
    NOT_DELIVERED = "not_delivered"  # written to the local Maildir
    TRANSIENT_ERROR = "transient_error"
    PERMANENT_ERROR = "permanent_error"
    UNRESOLVED = "unresolved"  # its outcome is unknown, and the owner has left it at that


# Not charged, and waiting for leave to go.
UNSENT = (ReplyState.PENDING_APPROVAL, ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT)


# Those that could still go out.
UNSETTLED = (*UNSENT, ReplyState.SENDING, ReplyState.TRANSIENT_ERROR)
# Those that nobody got, and that go no further by themselves.
DROPPED = (ReplyState.REJECTED, ReplyState.SUPERSEDED, ReplyState.PERMANENT_ERROR)


class Hold(StrEnum):
    REVIEW = "review"
    REPLY_TO = "reply_to"
    UNAUTHENTICATED = "unauthenticated_sender"
    AGENT_KEY = "agent_wide_key"
    PRIVATE_NOTES = "private_notes"
    IMPORTED_HISTORY = "imported_history"
    REDRAFT = "redraft"
    OVERTAKEN = "overtaken"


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

# A reply may also stay in its state.
TRANSITIONS: Mapping[ReplyState, set[ReplyState]] = {
    ReplyState.PENDING_APPROVAL: {*_LET_GO, ReplyState.REJECTED, ReplyState.SUPERSEDED},
    ReplyState.LIMITED: {*_LET_GO, *DROPPED, ReplyState.PENDING_APPROVAL},
    ReplyState.INSUFFICIENT_CREDIT: {*_LET_GO, *DROPPED, ReplyState.PENDING_APPROVAL},
    ReplyState.SENDING: _OUTCOMES,
    ReplyState.TRANSIENT_ERROR: {*_OUTCOMES, *DROPPED, ReplyState.SENDING, ReplyState.UNRESOLVED},
    ReplyState.NOT_DELIVERED: {ReplyState.SENDING, ReplyState.PERMANENT_ERROR},
    ReplyState.PERMANENT_ERROR: _LET_GO,
    # A bounce can follow a send, and proof of an attempt can come after the owner has left it.
    ReplyState.SENT: {ReplyState.PERMANENT_ERROR},
    ReplyState.UNRESOLVED: {*_OUTCOMES, ReplyState.SENDING},
    ReplyState.REJECTED: set(),
    ReplyState.SUPERSEDED: {ReplyState.PENDING_APPROVAL},
}
STUCK = (ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT, ReplyState.TRANSIENT_ERROR)
_ENDED_UNSENT = (ReplyState.NOT_DELIVERED, ReplyState.PERMANENT_ERROR)


def actions_for(reply: Reply, *, blocked: bool) -> tuple[ReplyAction, ...]:
    """What its owner can do with it now. It is `blocked` by a paused inbox or a suppressed recipient."""
    may_leave = not (blocked or reply.replaced or reply.restored or reply.withdrawn or reply.written_by)
    allowed = {
        ReplyAction.APPROVE: may_leave and reply.state is ReplyState.PENDING_APPROVAL,
        ReplyAction.RETRY: may_leave and reply.state in (*STUCK, *_ENDED_UNSENT, ReplyState.UNRESOLVED),
        ReplyAction.REDRAFT: can_withdraw(reply) and not (reply.restored or reply.hands_over),
        ReplyAction.REJECT: can_withdraw(reply),
        ReplyAction.LEAVE: reply.state is ReplyState.TRANSIENT_ERROR and reply.outcome_unknown,
    }
    return tuple(action for action, is_allowed in allowed.items() if is_allowed)


def can_withdraw(reply: Reply) -> bool:
    """Whether it has certainly not left, and still might."""
    return reply.state in UNSENT or (reply.state is ReplyState.TRANSIENT_ERROR and not reply.outcome_unknown)


def counts_as_answer(reply: Reply) -> bool:
    """Whether it has left, may have, or is on its way."""
    return reply.state not in (*UNSENT, *DROPPED)


def is_owed_refund(reply: Reply) -> bool:
    return reply.state in DROPPED and reply.charges > 0 and not reply.refunded


def risk_of_sending(reply: Reply) -> Risk | None:
    """What its owner should confirm before it is approved or tried again."""
    if reply.outcome_unknown and reply.state is not ReplyState.SENDING:
        return Risk.DUPLICATE
    needs_leave = reply.state in (ReplyState.PENDING_APPROVAL, ReplyState.PERMANENT_ERROR)
    return Risk.STALE if needs_leave and reply.stale else None


def reject(reply: Reply) -> Reply:
    state = ReplyState.UNRESOLVED if reply.outcome_unknown else ReplyState.REJECTED
    return _move(reply, state, due_at=None, detail=None, restored=False)


def can_be_stopped(reply: Reply) -> bool:
    """Whether it might still leave, by itself or at somebody's word."""
    return reply.state in (*UNSETTLED, *_ENDED_UNSENT) and not (reply.replaced or reply.withdrawn)


def withdraw(reply: Reply) -> Reply:
    """An attempt that was handed over cannot be recalled. It gets its outcome, and is the last one."""
    reply = evolve(reply, withdrawn=True)
    if reply.state is ReplyState.SENDING and not reply.handed_over:
        reply = _move(reply, ReplyState.TRANSIENT_ERROR)
    return reject(reply) if reply.state in (*UNSENT, ReplyState.TRANSIENT_ERROR) else reply


def replace(reply: Reply) -> Reply:
    """A later reply answers its mail, so this one must never leave. A failure keeps its state as a record."""
    if can_withdraw(reply):
        return _move(reply, ReplyState.SUPERSEDED, due_at=None, detail=None, replaced=True, restored=False)
    return evolve(reply, replaced=True) if reply.state in _ENDED_UNSENT else reply


def offer_again(withheld: Reply) -> Reply:
    """No later reply came after all. The newer mail may have changed the question, so a person decides."""
    hold = withheld.hold or Hold.OVERTAKEN
    return _move(withheld, ReplyState.PENDING_APPROVAL, hold=hold, stale=True, replaced=False, detail=None)


def overtake(reply: Reply) -> Reply:
    """Newer mail has arrived, so an unsent reply no longer goes by itself."""
    return evolve(reply, stale=True, due_at=None, detail=None, in_hourly_queue=False)


def limit(reply: Reply, until: datetime, detail: str, *, in_hourly_queue: bool) -> Reply:
    limited = _move(reply, ReplyState.LIMITED, due_at=until, detail=detail, in_hourly_queue=in_hourly_queue)
    return overtake(limited) if reply.stale else limited


def lack_credit(reply: Reply, detail: str) -> Reply:
    return _move(reply, ReplyState.INSUFFICIENT_CREDIT, due_at=None, detail=detail)


def reschedule(reply: Reply, due_at: datetime | None) -> Reply:
    return evolve(reply, due_at=due_at)


def afresh(reply: Reply) -> Reply:
    """For the owner's retry. One that had ended gets a new retry window, and forgets its bounce."""
    return evolve(reply, first_attempt_at=None, trouble=None) if reply.state in _ENDED_UNSENT else reply


def line_up(reply: Reply, now: datetime) -> Reply:
    """It has passed the limits and the debit, and a job will make its attempt."""
    return _move(reply, ReplyState.SENDING, handed_over=False, due_at=now, detail=None)


# Replies written this close together have no order worth a wait, unless the first is delayed.
_SAME_MOMENT = timedelta(seconds=2)


def is_ahead_of(other: Reply, reply: Reply) -> bool:
    """Whether it was written earlier in their thread, and is on its way without a person."""
    under_way = other.state in (ReplyState.SENDING, ReplyState.TRANSIENT_ERROR) and other.due_at is not None
    is_leaving = other.state is ReplyState.SENDING and other.attempts == 1
    if is_leaving and reply.created_at - other.created_at < _SAME_MOMENT:
        return False
    return under_way and (other.created_at, other.id) < (reply.created_at, reply.id)


def wait_behind(reply: Reply, ahead: Reply, now: datetime) -> Reply:
    """It is charged, and looks again just after the earlier reply's next attempt. That uses up no try."""
    next_attempt = max(next_attempt_at(ahead) or now, now)
    # The earlier one may be withdrawn or sent by hand meanwhile.
    waiting = line_up(reply, min(next_attempt + timedelta(seconds=1), now + timedelta(minutes=1)))
    if ahead.state is ReplyState.SENDING and ahead.attempts <= 1:  # nothing has failed
        return waiting
    return _move(waiting, ReplyState.TRANSIENT_ERROR, detail="It follows an earlier reply, which is delayed.")


def start_attempt(reply: Reply, transport: str, now: datetime, abandoned_at: datetime) -> Reply:
    return evolve(
        line_up(reply, now),
        attempts=reply.attempts + 1,
        transport=transport,
        first_attempt_at=reply.first_attempt_at or now,
        due_at=abandoned_at,
    )


def after_silence(reply: Reply, now: datetime, *, deduplicates: bool) -> Reply:
    """Its sender has died, or has not begun. Only an attempt that was handed over can have sent anything."""
    if not reply.handed_over:
        return _move(reply, ReplyState.TRANSIENT_ERROR, due_at=now)
    died = SendResult(Outcome.UNKNOWN, "The process that was sending it stopped.")
    return after_attempt(reply, died, now, delivers=True, deduplicates=deduplicates)


def after_restore(reply: Reply) -> Reply:
    """Whatever the backup says of it, it may have left since."""
    if reply.state is ReplyState.SENDING:
        detail = "It was being sent when the backup was made."
        return _move(reply, ReplyState.TRANSIENT_ERROR, outcome_unknown=True, due_at=None, detail=detail)
    return evolve(reply, due_at=None, restored=not reply.outcome_unknown)


def still_owed(reply: Reply, now: datetime) -> Reply:
    """The owner has said that a restored reply is still owed."""
    by_itself = reply.state in STUCK and not (reply.stale and reply.state in UNSENT)
    return evolve(reply, restored=False, first_attempt_at=None, due_at=now if by_itself else None)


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
    backoff = _BACKOFF_SECONDS[min(max(reply.attempts, 1), len(_BACKOFF_SECONDS)) - 1]
    due = now + timedelta(seconds=min(max(backoff, result.retry_after_seconds or 0), _BACKOFF_SECONDS[-1]))
    worth_retrying = result.outcome is not Outcome.PERMANENT and in_retry_window(reply, due)
    if not (unknown or worth_retrying):
        return _move(reply, ReplyState.PERMANENT_ERROR)
    retries = worth_retrying and (deduplicates or not unknown)
    reply = _move(reply, ReplyState.TRANSIENT_ERROR, outcome_unknown=unknown, due_at=due if retries else None)
    return withdraw(reply) if reply.withdrawn else reply


def is_in_doubt(reply: Reply) -> bool:
    """Whether proof that an attempt got through would still be news."""
    return reply.outcome_unknown or reply.state in (ReplyState.SENDING, ReplyState.TRANSIENT_ERROR)


def after_report(reply: Reply, trouble: Trouble, detail: str, now: datetime) -> Reply:
    """Reports repeat and overtake each other, and any order of them ends in the same state."""
    if _SEVERITY.index(trouble) > _SEVERITY.index(reply.trouble):
        reply = evolve(reply, trouble=trouble, detail=detail or None)
    if trouble in (Trouble.HARD_BOUNCE, Trouble.UNDELIVERED) and reply.state not in DROPPED:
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
    ReplyState.UNRESOLVED: Reason.DELIVERY_UNRESOLVED,
}


def reason_given_by(reply: Reply) -> Reason | None:
    """What a mail shows while this reply is all that it has."""
    if reply.restored:
        return Reason.RESTORED
    if reply.state is ReplyState.TRANSIENT_ERROR and reply.due_at is None:
        return Reason.DELIVERY_UNKNOWN
    if reply.state in (ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT) and reply.stale:
        return Reason.REPLY_OVERTAKEN
    return _REASONS.get(reply.state)


def answers_to(mail: InboundEmail, replies: Sequence[Reply]) -> list[Reply]:
    return [each for each in replies if mail.id == each.inbound_id or mail.answered_with == each.id]


def follow_replies(
    mail: InboundEmail, replies: Sequence[Reply], escalation: str | None, *, taken_over: bool = False
) -> InboundEmail:
    """The mail in the state that its replies give it. The worst open one shows, even beside a sent one."""
    mail = with_answers(mail, replies)
    in_order = sorted(replies, key=lambda reply: (reply.created_at, reply.id))
    standing = [reply for reply in in_order if not (reply.replaced or reply.withdrawn)]
    current = {reason_given_by(reply): reply for reply in standing}
    reason = worst(current)
    if reason is None:
        if mail.answered_by is Answerer.PERSON:
            return set_state(mail, Reason.ANSWERED_BY_PERSON)
        is_settled = any(counts_as_answer(reply) and not reply.hands_over for reply in standing)
        if mail.reason is Reason.RESOLVED and not is_settled:
            return mail
        if taken_over and not is_settled:
            return set_state(mail, Reason.TAKEN_OVER)
    # A reply's own decision comes first, since the thread shows its escalation anyway.
    is_escalated = escalation is not None and not taken_over
    if is_escalated and reason not in (Reason.PENDING_APPROVAL, Reason.DELIVERY_UNKNOWN):
        return set_state(mail, Reason.ESCALATED, escalation)
    if reason:
        reply = current[reason]
        return set_state(mail, reason, reply.detail, next_attempt_at(reply))
    if mail.answered or not current:
        return set_state(mail, None if mail.answered else Reason.AGENT_DECLINED)
    return set_state(
        mail, Reason.DELIVERY_UNRESOLVED if Reason.DELIVERY_UNRESOLVED in current else Reason.REPLY_REJECTED
    )


def with_answers(mail: InboundEmail, replies: Sequence[Reply]) -> InboundEmail:
    """Says whether it is answered, and when and by whom it first was."""
    mail = set_answered(mail, any(reply.state is ReplyState.SENT for reply in replies))
    answers = [
        # A mail may have been fetched only after a person had answered it.
        (max(reply.sent_at, mail.created_at), _answerer(reply))
        for reply in replies
        if reply.state is ReplyState.SENT and reply.sent_at and not reply.hands_over
    ]
    at, by = min(answers) if answers else (None, None)
    return mail if at == mail.answered_at else evolve(mail, answered_at=at, answered_by=by)


def _answerer(reply: Reply) -> Answerer:
    if reply.written_by:
        return Answerer.PERSON
    return Answerer.APPROVAL if reply.hold else Answerer.AGENT


def next_attempt_at(reply: Reply) -> datetime | None:
    return None if reply.state is ReplyState.SENDING else reply.due_at


def _move(reply: Reply, state: ReplyState, **changes: Any) -> Reply:
    if state is not reply.state and state not in TRANSITIONS[reply.state]:
        raise IllegalTransition(f"A reply cannot go from {reply.state} to {state}.")
    return evolve(reply, state=state, **changes)
