"""Lexemes that name a mail's inbox and time, so that the word index can be asked about one span of one inbox.

A period of each level is 16 periods of the level below. Words hold no punctuation, so none looks like these.
"""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from uuid import UUID

_EPOCH = datetime.min.replace(tzinfo=UTC)
_TICK = timedelta(milliseconds=64)
_BITS = 4
# The longest period is nearly nine years.
_LEVELS = 9


def periods_of(inbox_id: UUID, moment: datetime) -> str:
    """As a tsvector."""
    return _periods(_name(inbox_id), _tick(moment))


def periods_covering(inbox_id: UUID, start: datetime, end: datetime) -> str:
    """As a tsquery: the fewest that hold both moments and all between them."""
    inbox, tick, stop, found = _name(inbox_id), _tick(start), _tick(end) + 1, []
    while tick < stop:
        level = 0
        while level + 1 < _LEVELS and tick % (size := 1 << _BITS * (level + 1)) == 0 and tick + size <= stop:
            level += 1
        found.append(_period(inbox, level, tick))
        tick += 1 << _BITS * level
    return "|".join(found)


@lru_cache(maxsize=64)
def _periods(inbox: str, tick: int) -> str:
    return " ".join(_period(inbox, level, tick) for level in range(_LEVELS))


def _period(inbox: str, level: int, tick: int) -> str:
    return f"#{inbox}{level}{tick >> _BITS * level:x}"


def _name(inbox_id: UUID) -> str:
    """Inboxes that share one only slow each other down."""
    return inbox_id.hex[-6:]


def _tick(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK
