"""The life of a mail: its states, the moves between them, and who has to act next.

A stored mail has a status and a reason. Together they put it in one state, and only this module changes them.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from enum import StrEnum
from functools import cache

from attrs import evolve

from mailward.domain.addresses.allowlist import can_be_allowed
from mailward.domain.inboxes.inbound import NEVER_NEWS, InboundEmail, Status
from mailward.domain.inboxes.reasons import Reason


class MailState(StrEnum):
    NEW = "new"
    HELD = "held"
    UNREADABLE = "unreadable"
    DISCARDED = "discarded"
    QUEUED = "queued"
    DELAYED = "delayed"
    RUNNING = "running"
    WITH_AGENT = "with_agent"
    IN_WORKFLOW = "in_workflow"
    STOPPED = "stopped"
    ESCALATED = "escalated"
    REPLYING = "replying"
    CLOSED = "closed"


class Condition(StrEnum):
    GOES_ON = "goes_on"
    NEEDS_PERSON = "needs_person"
    CLOSED = "closed"


class MailAction(StrEnum):
    RELEASE = "release"
    ALLOW_SENDER = "allow_sender"
    DISCARD = "discard"
    RESTORE = "restore"
    RETRY = "retry"
    STOP = "stop"
    HAND_BACK = "hand_back"
    DISMISS = "dismiss"
    TAKE_OVER = "take_over"
    RESOLVE = "resolve"


WORKFLOW_SKIPPED = (Reason.WORKFLOW_INACTIVE, Reason.WORKFLOW_MISSING, Reason.WORKFLOW_RATE_LIMITED)
# The run ended with no reply, through nobody's choice.
RUN_FAILED = (
    Reason.RUN_LIMIT,
    Reason.AGENT_SILENT,
    Reason.NO_NEW_DRAFT,
    Reason.MODEL_FAILURE,
    Reason.WEBHOOK_FAILURE,
    Reason.INTERRUPTED,
    Reason.SUPPRESSED,
)
# The run ended with no reply, and another might write one.
CAN_RUN_AGAIN = (*RUN_FAILED, Reason.AGENT_DECLINED, Reason.CANCELLED, Reason.REPLY_REJECTED)
CAN_RETRY = (
    *CAN_RUN_AGAIN,
    Reason.MESSAGE_UNANSWERED,
    *WORKFLOW_SKIPPED,
    Reason.WORKFLOW_FAILED,
    Reason.WORKFLOW_UNMATCHED,
    Reason.RESTORED,
    Reason.ENCRYPTED,
    Reason.DISMISSED,
    Reason.RESOLVED,
    Reason.WEBHOOK_DOWN,
)
# The thread is a person's, until they answer, resolve it or hand it back.
WITH_PERSON = (Reason.ESCALATED, Reason.TAKEN_OVER)

# The reasons of dispatched mail, by state.
_REASONS: Mapping[MailState, tuple[Reason | None, ...]] = {
    MailState.QUEUED: (Reason.QUEUED,),
    MailState.DELAYED: (
        Reason.BUDGET,
        Reason.SENDER_CAP,
        Reason.PAUSED,
        Reason.MODEL_DOWN,
        Reason.WEBHOOK_DOWN,
    ),
    MailState.RUNNING: (Reason.RUNNING,),
    MailState.WITH_AGENT: (Reason.AWAITING_AGENT,),
    MailState.IN_WORKFLOW: (Reason.WORKFLOW_RUNNING,),
    MailState.STOPPED: (
        *RUN_FAILED,
        Reason.MESSAGE_UNANSWERED,
        *WORKFLOW_SKIPPED,
        Reason.WORKFLOW_FAILED,
        Reason.WORKFLOW_UNMATCHED,
        Reason.RESTORED,
        Reason.ENCRYPTED,
    ),
    MailState.ESCALATED: WITH_PERSON,
    MailState.REPLYING: (
        Reason.PENDING_APPROVAL,
        Reason.REPLY_LIMIT,
        Reason.REPLY_OVERTAKEN,
        Reason.INSUFFICIENT_CREDIT,
        Reason.SENDING,
        Reason.DELIVERY_DELAYED,
        Reason.DELIVERY_UNKNOWN,
        Reason.DELIVERY_FAILED,
        Reason.NOT_DELIVERED,
    ),
    MailState.CLOSED: (
        None,
        Reason.AUTOMATIC,
        Reason.AGENT_DECLINED,
        Reason.CANCELLED,
        Reason.DISMISSED,
        Reason.ANSWERED_BY_PERSON,
        Reason.RESOLVED,
        Reason.DELIVERY_UNRESOLVED,
        Reason.IMPORTED,
        Reason.REPLY_REJECTED,
        Reason.WORKFLOW_FINISHED,
    ),
}
_STATES = {reason: state for state, reasons in _REASONS.items() for reason in reasons}

_HANDED_OVER = {MailState.QUEUED, MailState.WITH_AGENT, MailState.ESCALATED, MailState.CLOSED}
_ROUTED = {*_HANDED_OVER, MailState.IN_WORKFLOW, MailState.STOPPED}
# An agent can reply to any dispatched mail, or escalate it, at any time.
_ACTED_ON = {MailState.REPLYING, MailState.ESCALATED, MailState.CLOSED}

# A mail may also stay in its state under another reason.
TRANSITIONS: Mapping[MailState, set[MailState]] = {
    MailState.NEW: {MailState.HELD, MailState.UNREADABLE, MailState.DISCARDED, *_ROUTED},
    MailState.HELD: {MailState.DISCARDED, *_ROUTED},
    MailState.UNREADABLE: {MailState.DISCARDED},
    MailState.DISCARDED: {MailState.HELD, MailState.UNREADABLE},
    MailState.QUEUED: {
        MailState.RUNNING,
        MailState.DELAYED,
        MailState.WITH_AGENT,
        MailState.STOPPED,
        *_ACTED_ON,
    },
    MailState.DELAYED: {
        MailState.QUEUED,
        MailState.WITH_AGENT,
        MailState.RUNNING,
        MailState.STOPPED,
        *_ACTED_ON,
    },
    MailState.RUNNING: {
        MailState.QUEUED,
        MailState.WITH_AGENT,
        MailState.DELAYED,
        MailState.STOPPED,
        *_ACTED_ON,
    },
    MailState.WITH_AGENT: {
        MailState.QUEUED,
        MailState.RUNNING,
        MailState.DELAYED,
        MailState.STOPPED,
        *_ACTED_ON,
    },
    MailState.IN_WORKFLOW: {MailState.STOPPED, *_HANDED_OVER, *_ACTED_ON},
    MailState.STOPPED: {*_ROUTED, *_ACTED_ON},
    MailState.ESCALATED: {*_HANDED_OVER, *_ACTED_ON},
    MailState.REPLYING: {MailState.STOPPED, *_HANDED_OVER, *_ACTED_ON},
    MailState.CLOSED: {*_ROUTED, *_ACTED_ON},
}

# A run is on its way, or under way.
AWAITS_RUN = (Reason.QUEUED, Reason.RUNNING, *filter(None, _REASONS[MailState.DELAYED]))
AWAITS_START = tuple(reason for reason in AWAITS_RUN if reason is not Reason.RUNNING)
# A reply to it is written, and waits before its first attempt.
AWAITS_LEAVE = (
    Reason.PENDING_APPROVAL,
    Reason.REPLY_LIMIT,
    Reason.REPLY_OVERTAKEN,
    Reason.INSUFFICIENT_CREDIT,
)
# Held although it passed every sender check.
TRUSTED_BUT_HELD = (Reason.PAUSED, Reason.INSUFFICIENT_CREDIT, Reason.RESTORED)
# To release one of these records it as a person's answer.
UNPROVED_ANSWERS = (Reason.UNVERIFIED_ANSWER, Reason.SURPLUS_ANSWER)
# What a polling agent should still pick up.
OPEN_TO_AGENT = (
    Reason.QUEUED,
    Reason.RUNNING,
    Reason.AWAITING_AGENT,
    Reason.BUDGET,
    Reason.SENDER_CAP,
    Reason.MODEL_DOWN,
    Reason.WEBHOOK_DOWN,
    Reason.AGENT_SILENT,
    Reason.MODEL_FAILURE,
    Reason.WEBHOOK_FAILURE,
    Reason.INTERRUPTED,
)
# Nothing more happens until somebody decides. The worst comes first.
NEEDS_PERSON = (
    Reason.DELIVERY_FAILED,
    Reason.DELIVERY_UNKNOWN,
    *RUN_FAILED,
    Reason.MESSAGE_UNANSWERED,
    Reason.WORKFLOW_FAILED,
    Reason.WORKFLOW_UNMATCHED,
    *WORKFLOW_SKIPPED,
    Reason.RESTORED,
    Reason.ENCRYPTED,
    Reason.NOT_DELIVERED,
    *WITH_PERSON,
    Reason.UNVERIFIED_ANSWER,
    Reason.UNMATCHED_ANSWER,
    Reason.REPLY_OVERTAKEN,
    Reason.PENDING_APPROVAL,
)
# What stops many mails at once, until its cause goes. Each is one condition of the inbox.
BACKLOGS = (
    Reason.MODEL_DOWN,
    Reason.WEBHOOK_DOWN,
    Reason.DELIVERY_DELAYED,
    Reason.BUDGET,
    Reason.INSUFFICIENT_CREDIT,
    Reason.REPLY_LIMIT,
    Reason.SENDER_CAP,
    Reason.PAUSED,
)
_UNDER_WAY = (Reason.AWAITING_AGENT, Reason.QUEUED, Reason.WORKFLOW_RUNNING, Reason.RUNNING, Reason.SENDING)
# Every reason of a mail that is not closed, worst first.
OPEN = (*NEEDS_PERSON, *BACKLOGS, *_UNDER_WAY)
_RANKS: Mapping[Reason | None, int] = {reason: at for at, reason in enumerate(OPEN)}
_NOT_YET_ROUTED = (MailState.NEW, MailState.HELD, MailState.IN_WORKFLOW)
_WAITS = frozenset((*NEEDS_PERSON, *BACKLOGS))
# Nobody has answered it, or decided that it needs no answer from here.
UNANSWERED = (
    *OPEN,
    Reason.AGENT_DECLINED,
    Reason.CANCELLED,
    Reason.REPLY_REJECTED,
    Reason.DELIVERY_UNRESOLVED,
    Reason.WORKFLOW_FINISHED,
)
# These end with no event of their own, so a worker keeps looking.
POLLED = (Reason.BUDGET, Reason.MODEL_DOWN)
# No reply waits for a decision of its own, so the owner may simply close the mail.
_DISMISSIBLE = (*_REASONS[MailState.STOPPED], Reason.DELIVERY_FAILED, Reason.NOT_DELIVERED)


class IllegalTransition(Exception):
    """A fault in our own code, which ends its transaction."""


def state_of(mail: InboundEmail) -> MailState:
    match mail.status:
        case Status.QUARANTINED:
            return MailState.HELD if mail.reason else MailState.NEW
        case Status.FAILED:
            return MailState.UNREADABLE
        case Status.DISCARDED:
            return MailState.DISCARDED
    return _STATES[mail.reason]


def condition_of(mail: InboundEmail) -> Condition:
    """Whether a mail goes on by itself, needs a person, or is closed, as is mail from a refused sender."""
    if mail.status is Status.DISCARDED or mail.reason not in _RANKS:
        return Condition.CLOSED
    return Condition.NEEDS_PERSON if mail.reason in NEEDS_PERSON else Condition.GOES_ON


def worst(reasons: Collection[Reason | None]) -> Reason | None:
    """Of the open ones."""
    return min((reason for reason in reasons if reason in _RANKS), key=_RANKS.__getitem__, default=None)


def actions_for(mail: InboundEmail, *, paused: bool) -> tuple[MailAction, ...]:
    """What its owner can do with it now. A paused inbox starts no work."""
    allowable = mail.status is not Status.DISPATCHED and can_be_allowed(mail.sender)
    return _actions(state_of(mail), mail.status, mail.reason, paused, allowable)


@cache
def _actions(
    state: MailState, status: Status, reason: Reason | None, paused: bool, allowable: bool
) -> tuple[MailAction, ...]:
    is_discarded = state is MailState.DISCARDED
    was_held = is_discarded and reason is not Reason.UNREADABLE
    releasable = (state is MailState.HELD or was_held) and not paused
    allowed = {
        MailAction.RELEASE: releasable,
        MailAction.ALLOW_SENDER: releasable and allowable,
        MailAction.DISCARD: state in (MailState.HELD, MailState.UNREADABLE),
        MailAction.RESTORE: is_discarded,
        MailAction.RETRY: not is_discarded and reason in CAN_RETRY and not paused,
        MailAction.STOP: state is MailState.RUNNING,
        MailAction.HAND_BACK: state is MailState.ESCALATED,
        MailAction.DISMISS: status is Status.DISPATCHED and reason in _DISMISSIBLE,
    }
    return tuple(action for action, is_allowed in allowed.items() if is_allowed)


def hold(mail: InboundEmail, reason: Reason, detail: str | None = None) -> InboundEmail:
    status = Status.FAILED if reason is Reason.UNREADABLE else Status.QUARANTINED
    return _checked(mail, evolve(mail, status=status, reason=reason, reason_detail=detail))


def discard(mail: InboundEmail, now: datetime) -> InboundEmail:
    return _checked(mail, evolve(mail, status=Status.DISCARDED, discarded_at=now))


def restore(mail: InboundEmail) -> InboundEmail:
    """Discarded mail has kept the reason that it was held for."""
    assert mail.reason is not None
    return evolve(hold(mail, mail.reason, mail.reason_detail), discarded_at=None)


def dispatch(mail: InboundEmail, reason: Reason) -> InboundEmail:
    return _checked(mail, evolve(mail, status=Status.DISPATCHED, reason=reason, reason_detail=None))


def set_state(
    mail: InboundEmail, reason: Reason | None, detail: str | None = None, due_at: datetime | None = None
) -> InboundEmail:
    """Moves dispatched mail to the state that the reason belongs to."""
    if mail.status is not Status.DISPATCHED:
        raise IllegalTransition(f"A mail that is {mail.status} cannot become {reason}.")
    return _checked(mail, evolve(mail, reason=reason, reason_detail=detail, due_at=due_at))


def set_answered(mail: InboundEmail, answered: bool) -> InboundEmail:
    return evolve(mail, answered=answered)


def _checked(before: InboundEmail, after: InboundEmail) -> InboundEmail:
    old, new = state_of(before), state_of(after)
    if new is not old and new not in TRANSITIONS[old]:
        raise IllegalTransition(f"A mail cannot go from {old} to {new}.")
    return _with_its_waits(before, after)


def _with_its_waits(before: InboundEmail, after: InboundEmail) -> InboundEmail:
    """Keeps what the alerts and the report need, in the write that the move makes anyway."""
    needs_person = condition_of(after) is Condition.NEEDS_PERSON
    if needs_person != (condition_of(before) is Condition.NEEDS_PERSON):
        after = evolve(after, unnoticed=needs_person, noticed_at=None)
    if (
        after.reason is Reason.TAKEN_OVER
        and state_of(before) not in _NOT_YET_ROUTED
        and after.reason is not before.reason
    ):
        after = evolve(after, unnoticed=False, noticed_at=NEVER_NEWS)  # whoever took it over knows
    if after.reason and after.reason in _WAITS and after.reason not in after.waited_for:
        after = evolve(after, waited_for=(*after.waited_for, after.reason))
    return after


def is_let_in(reason_held: Reason | None) -> bool:
    """Now, or by itself once a pause or the like is over."""
    return reason_held is None or reason_held in TRUSTED_BUT_HELD
