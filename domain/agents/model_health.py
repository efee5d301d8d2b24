"""Whether the model is worth calling. All processes share one record of it.

A model that is down ends no runs and starts none, while one run at a time probes it. A failure that one
mail may have caused must not keep other mail from the model, or a stranger could stop the desk.
"""

from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.agents.model import TURNED_DOWN, FailureKind, ModelFailure

HEALTH_KEY = "model"
FAILURES_TO_PAUSE = 3
_SHORTEST_GAP = timedelta(seconds=1)
_LONGEST_GAP = timedelta(minutes=1)
# What a filter or a fault that depends on the prompt also answers.
_AMBIGUOUS_STATUSES = (400, 403, 500)
_NO_CLEAR_ANSWER = (FailureKind.TIMEOUT, FailureKind.MALFORMED, FailureKind.INCOMPLETE)
# After an outage, this many more runs may be under way each second, so that a rate limit is met gently.
_RUNS_ADDED_A_SECOND = 2


class Pause(StrEnum):
    DOWN = "down"
    SETUP = "setup"
    OVERRUN = "overrun"


@frozen
class ModelHealth:
    key: str = HEALTH_KEY
    # In a row, with the run that had the first of them.
    failures: int = 0
    first_run_id: UUID | None = None
    # Every one of them may have been caused by its own mail.
    doubtful: bool = False
    detail: str = ""
    pause: Pause | None = None
    paused_at: datetime | None = None
    next_probe_at: datetime | None = None
    # While it is doubtful, when a mail that has not failed yet may have a try.
    next_new_run_at: datetime | None = None
    # The last success that followed a failure, and the last one that ended a pause.
    succeeded_at: datetime | None = None
    resumed_at: datetime | None = None


def is_about_the_mail(failure: ModelFailure) -> bool:
    return failure.kind in TURNED_DOWN and not failure.about_setup


def may_be_about_the_mail(failure: ModelFailure) -> bool:
    if failure.certain and failure.about_setup:
        return False
    return failure.kind in _NO_CLEAR_ANSWER or failure.status in _AMBIGUOUS_STATUSES or failure.after_output


def after_failure(health: ModelHealth, failure: ModelFailure, run_id: UUID, now: datetime) -> ModelHealth:
    if failure.kind is FailureKind.OVERRUN:
        return after_overrun(health, failure.detail, now)
    if health.pause is Pause.OVERRUN:
        return health
    if is_about_the_mail(failure):  # it proves nothing, so the next probe need not wait
        return evolve(health, next_probe_at=now) if health.pause else health
    health = evolve(
        health,
        failures=health.failures + 1,
        first_run_id=health.first_run_id or run_id,
        doubtful=may_be_about_the_mail(failure) and (health.doubtful or not health.failures),
        detail=failure.detail,
    )
    enough = health.failures >= (1 if failure.about_setup and not health.doubtful else FAILURES_TO_PAUSE)
    if not (health.pause or (enough and not (health.doubtful and run_id == health.first_run_id))):
        return health
    since = health.paused_at or now
    asked = timedelta(seconds=min(failure.retry_after_seconds or 0, _LONGEST_GAP.total_seconds()))
    return evolve(
        health,
        pause=Pause.SETUP if failure.about_setup else Pause.DOWN,
        paused_at=since,
        next_probe_at=now + min(max((now - since) / 2, asked, _SHORTEST_GAP), _LONGEST_GAP),
    )


def after_overrun(health: ModelHealth, detail: str, now: datetime) -> ModelHealth:
    """No reservation bounds what such a server costs, so it is not probed."""
    return evolve(
        health, pause=Pause.OVERRUN, paused_at=health.paused_at or now, next_probe_at=None, detail=detail
    )


def after_success(health: ModelHealth, called_at: datetime, now: datetime) -> ModelHealth:
    """A slow call from before the pause says nothing of the model now."""
    too_early = health.paused_at is not None and called_at < health.paused_at
    if not health.failures or health.pause is Pause.OVERRUN or too_early:
        return health
    return ModelHealth(succeeded_at=now, resumed_at=now if health.pause else health.resumed_at)


def lifted(health: ModelHealth, now: datetime) -> ModelHealth:
    return ModelHealth(succeeded_at=health.succeeded_at, resumed_at=now) if health.pause else health


def is_probe_due(health: ModelHealth, now: datetime) -> bool:
    return health.next_probe_at is not None and health.next_probe_at <= now


def is_new_run_due(health: ModelHealth, now: datetime, *, runs_waiting: bool) -> bool:
    """Whether a new run may be the probe. It costs a reservation, where a waiting run reuses its own."""
    if health.pause is Pause.OVERRUN:
        return False
    if runs_waiting:
        return health.doubtful and (health.next_new_run_at or now) <= now
    return is_probe_due(health, now)


def probing(health: ModelHealth, now: datetime, *, with_new_run: bool) -> ModelHealth:
    """Claims the probe. Its outcome sets the next time, and this one stands if its worker dies."""
    if with_new_run:
        gap = max((now - (health.paused_at or now)) / 2, 2 * _SHORTEST_GAP)
        health = evolve(health, next_new_run_at=now + gap)
    return evolve(health, next_probe_at=now + _LONGEST_GAP)


def runs_allowed(health: ModelHealth, now: datetime) -> int | None:
    """How many runs an owner's backlog may have under way, or None once the last pause is long past."""
    if health.resumed_at is None or now - health.resumed_at > _LONGEST_GAP:
        return None
    return _RUNS_ADDED_A_SECOND * (1 + int((now - health.resumed_at).total_seconds()))
