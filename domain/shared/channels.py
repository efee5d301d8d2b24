"""How each source and the transport have fared lately."""

from datetime import datetime, timedelta
from enum import StrEnum

from attrs import evolve, frozen

from mailward.domain.shared.text import one_line, storable

FAILURES_IN_A_ROW = 3
# Longer than any gap between two tries of a reply. With nothing left to try, a failure is no longer news.
FORGOTTEN_AFTER = timedelta(hours=4)
# The times are no more exact than this, which spares a busy channel a write for each mail.
RESOLUTION = timedelta(seconds=30)
_RECENT = timedelta(days=1)
_MAX_PROBLEM_LENGTH = 400


class ChannelKind(StrEnum):
    SOURCE = "source"
    TRANSPORT = "transport"


@frozen
class Channel:
    kind: ChannelKind
    name: str
    last_success_at: datetime | None = None
    # These three are about the failures since the last success.
    failures: int = 0
    last_failure_at: datetime | None = None
    problem: str | None = None


def is_failing(channel: Channel, now: datetime) -> bool:
    return channel.failures >= FAILURES_IN_A_ROW and _within(FORGOTTEN_AFTER, channel.last_failure_at, now)


def after_success(channel: Channel, now: datetime) -> Channel:
    if not channel.failures and _within(RESOLUTION, channel.last_success_at, now):
        return channel
    return Channel(channel.kind, channel.name, now)


def after_failure(channel: Channel, problem: str, now: datetime, *, proved: bool = True) -> Channel:
    """Anybody can post to a webhook, so a request that is not `proved` counts only where none has been."""
    if not proved and _within(_RECENT, channel.last_success_at, now):
        return channel
    if is_failing(channel, now) and _within(RESOLUTION, channel.last_failure_at, now):
        return channel
    earlier = channel.failures if _within(FORGOTTEN_AFTER, channel.last_failure_at, now) else 0
    said = one_line(storable(problem), _MAX_PROBLEM_LENGTH)
    return evolve(channel, failures=earlier + 1, last_failure_at=now, problem=said)


def _within(span: timedelta, moment: datetime | None, now: datetime) -> bool:
    return moment is not None and now - moment < span
