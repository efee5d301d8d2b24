"""Who is told, and when their next alert is due."""

from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from uuid import UUID
from zoneinfo import ZoneInfo

from attrs import evolve, frozen

from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.shared.text import one_line, storable
from mailward.domain.shared.windows import DAY

# A burst of mail makes one alert, and what somebody deals with at once makes none.
GATHERING = timedelta(seconds=15)
GAP = timedelta(minutes=15)
# A kind of backlog is new, and skips the gap, if no alert has named it for this long.
NEW_AGAIN = timedelta(hours=1)
DAILY_AT = time(8)
_RETRY_SECONDS = (15, 30, 60, 120, 300, 900)
_MAX_PROBLEM_LENGTH = 300


class Frequency(StrEnum):
    AT_ONCE = "at_once"
    DAILY = "daily"
    NEVER = "never"


@frozen
class ToldCause:
    cause: str
    at: datetime


@frozen
class Recipient:
    """A person, under their own id, or one of the operator's channels, which has no owner."""

    id: UUID
    owner_id: UUID | None
    member_id: UUID | None = None
    frequency: Frequency = Frequency.AT_ONCE
    # When to look whether there is anything to tell.
    due_at: datetime | None = None
    tried_at: datetime | None = None
    # When the last alert that got through was written. What was noticed later is news.
    told_at: datetime | None = None
    # These two are about the attempts since then.
    failures: int = 0
    problem: str | None = None
    # The kinds of backlog that the latest alerts named.
    told_causes: tuple[ToldCause, ...] = ()


def new_causes(recipient: Recipient, causes: Collection[str], now: datetime) -> set[str]:
    return {*causes} - {each.cause for each in recipient.told_causes if each.at > now - NEW_AGAIN}


def hurried(recipient: Recipient, causes: Collection[str], now: datetime) -> Recipient:
    """These backlogs have formed or grown. A retry keeps its time."""
    waits_for_gap = recipient.frequency is Frequency.AT_ONCE and not recipient.failures
    if recipient.due_at and waits_for_gap and new_causes(recipient, causes, now):
        return evolve(recipient, due_at=min(recipient.due_at, now + GATHERING))
    return recipient


def put_off(recipient: Recipient, causes: Collection[str], now: datetime) -> Recipient | None:
    """If it was hurried for a backlog that has gone, or was told meanwhile, the gap holds after all."""
    if recipient.frequency is not Frequency.AT_ONCE or recipient.failures or not recipient.told_at:
        return None
    if now >= recipient.told_at + GAP or new_causes(recipient, causes, now):
        return None
    return evolve(recipient, due_at=recipient.told_at + GAP)


def expecting(recipient: Recipient, now: datetime, zone: str) -> Recipient:
    """There is news. A time that is set already stays, since it holds the gap or a retry."""
    if recipient.due_at or recipient.frequency is Frequency.NEVER:
        return recipient
    if recipient.frequency is Frequency.DAILY:
        return evolve(recipient, due_at=_next_morning(now, zone))
    earliest = recipient.told_at + GAP if recipient.told_at else now
    return evolve(recipient, due_at=max(now + GATHERING, earliest))


def afresh(recipient: Recipient, frequency: Frequency, now: datetime, zone: str) -> Recipient:
    """After a change of choice or address, which is also how a person asks for another try."""
    cleared = evolve(recipient, frequency=frequency, due_at=None, failures=0, problem=None)
    return expecting(cleared, now, zone)


def attempting(recipient: Recipient, now: datetime, causes: Collection[str] = ()) -> Recipient:
    """Committed before the alert leaves. If no result follows, it may have left, so the gap holds."""
    earlier = (each for each in recipient.told_causes if each.cause not in causes)
    told = (*earlier, *(ToldCause(each, now) for each in sorted(causes)))
    return evolve(recipient, tried_at=now, due_at=now + GAP, told_causes=told)


def after_attempt(recipient: Recipient, result: SendResult, now: datetime, zone: str) -> Recipient:
    if result.outcome is Outcome.ACCEPTED:
        told = afresh(evolve(recipient, told_at=recipient.tried_at), recipient.frequency, now, zone)
        due_at, tried_at = recipient.due_at, recipient.tried_at
        hurried_meanwhile = due_at and tried_at and due_at < tried_at + GAP
        return evolve(told, due_at=due_at) if hurried_meanwhile else told
    backoff = timedelta(seconds=_RETRY_SECONDS[min(recipient.failures, len(_RETRY_SECONDS) - 1)])
    wait = {Outcome.UNKNOWN: GAP, Outcome.PERMANENT: DAY}.get(result.outcome, backoff)
    return evolve(
        recipient,
        due_at=None if recipient.frequency is Frequency.NEVER else now + wait,
        failures=recipient.failures + 1,
        problem=one_line(storable(result.detail), _MAX_PROBLEM_LENGTH) or "The alert was not taken.",
    )


def _next_morning(now: datetime, zone: str) -> datetime:
    local = now.astimezone(ZoneInfo(zone))
    day = local.date() if local.time() < DAILY_AT else local.date() + DAY
    return datetime.combine(day, DAILY_AT, local.tzinfo).astimezone(UTC)
