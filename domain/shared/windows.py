"""Limits of the form "at most so many in any stretch of this length"."""

from collections.abc import Iterable
from datetime import datetime, timedelta

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)


def next_opening(uses: Iterable[datetime], limit: int, window: timedelta, now: datetime) -> datetime | None:
    """When one more use will fit, or None if it fits now. The newest `limit` uses are enough."""
    if limit == 0:
        return now + window
    recent = sorted((use for use in uses if use > now - window), reverse=True)
    return recent[limit - 1] + window if len(recent) >= limit else None
