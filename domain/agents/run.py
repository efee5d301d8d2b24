"""One stretch of an agent's work in one conversation."""

from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.model import ModelFailure, Turn
from mailward.domain.agents.model_health import ModelHealth, is_about_the_mail, may_be_about_the_mail

LEASE = timedelta(seconds=20)
# How long an outside agent has for its work, and then for repeating a reply whose answer it missed.
WEBHOOK_LEASE = timedelta(minutes=5)
WEBHOOK_GRACE = timedelta(seconds=10)
MAX_MODEL_CALLS = 10
MAX_TOOL_CALLS_AT_ONCE = 8
MAX_RUNS_LOST = 3
# Replies in a row that are withheld because the sender wrote again.
MAX_WITHHELD = 2
# Failures of one run, each after the model has worked for another, that put the blame on its mail.
MAX_STRIKES = 4
_RETRY_SECONDS = (1, 4, 15, 60)
_LONGEST_RETRY_SECONDS = 120


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUSPENDED = "suspended"
    RESUMED = "resumed"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    LOST = "lost"


ACTING = (RunState.RUNNING, RunState.RESUMED)
LIVE = (RunState.QUEUED, RunState.SUSPENDED, *ACTING)


@frozen
class Run:
    id: UUID
    owner_id: UUID
    agent_id: UUID
    conversation_id: UUID
    surface: Surface
    created_at: datetime
    state: RunState
    # The selected mail, and the owner's message if that is what started the run.
    inbound_id: UUID | None
    message_id: UUID | None
    # What the agent is shown at the start.
    system: str = field(repr=False)
    context: str = field(repr=False)
    # Set when the run counts against the caps for a stranger.
    capped_sender: UUID | None = None
    capped_domain: UUID | None = None
    # What came after the context, kept only while the run is suspended.
    turns: tuple[Turn, ...] = field(default=(), repr=False)
    # For a webhook agent: how often we tried to wake it, and whether it has heard. A claim counts as one
    # try, and as delivered once its agent has dealt with it.
    deliveries: int = 0
    delivered: bool = False
    lease_until: datetime | None = None
    ended_at: datetime | None = None
    detail: str | None = None
    # It has seen its thread's mail up to this place in the order of dispatch, and handles what of it waits.
    seen_seq: int = 0
    # How many replies in a row were withheld, its own included if `withheld_own`.
    withheld: int = 0
    withheld_own: bool = False
    # It is suspended until the model works again.
    awaits_model: bool = False
    failed_at: datetime | None = None
    strikes: int = 0
    # The key that claimed it, and whether that key acts in it, for a client that cannot change its token.
    claimed_by: UUID | None = None
    key_acts: bool = False


def lease_lost(run: Run, now: datetime) -> bool:
    """A run that waits holds no lease, so no amount of age ends it."""
    return run.state in ACTING and run.lease_until is not None and run.lease_until <= now


def may_act(run: Run, now: datetime) -> bool:
    return run.state in ACTING and not lease_lost(run, now)


def winding_down(run: Run, now: datetime) -> Run:
    """An outside agent that has dealt with its mail need not hold up the thread any longer."""
    soon = now + WEBHOOK_GRACE
    return evolve(run, delivered=True, lease_until=min(run.lease_until or soon, soon))


def after_model_failure(run: Run, failure: ModelFailure, health: ModelHealth, now: datetime) -> Run:
    """`health` is from before this failure."""
    others_succeeded = bool(run.failed_at and health.succeeded_at and health.succeeded_at >= run.failed_at)
    strike = others_succeeded and may_be_about_the_mail(failure)
    return evolve(run, failed_at=now, strikes=run.strikes + strike)


def retry_delay(failure: ModelFailure, earlier_failures: int, strikes: int = 0) -> timedelta | None:
    """None when the call must not be repeated, which is always so after output."""
    if failure.after_output or is_about_the_mail(failure) or strikes >= MAX_STRIKES:
        return None
    backoff = _RETRY_SECONDS[min(earlier_failures, len(_RETRY_SECONDS) - 1)]
    return timedelta(seconds=min(max(backoff, failure.retry_after_seconds or 0), _LONGEST_RETRY_SECONDS))
