from datetime import datetime, timedelta
from typing import Generic, TypeVar

from attrs import frozen

from mailward.domain.shared.windows import next_opening
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Dated, Where, after, newest

Use = TypeVar("Use", bound=Dated)


@frozen
class RollingLimit(Generic[Use]):
    uses: Where[Use]
    most: int
    window: timedelta


async def openings(work: Work, *limits: RollingLimit[Use]) -> list[datetime | None]:
    """For each, when one more record will fit under it, or None if one fits now."""
    counts = [work.tx.count(each.uses, created_at=after(work.now - each.window)) for each in limits]
    return [
        None if await used < limit.most else await _opening(work, limit)
        for limit, used in zip(limits, counts, strict=True)
    ]


async def _opening(work: Work, limit: RollingLimit[Use]) -> datetime | None:
    recent = await work.tx.find(limit.uses, newest(limit.most))
    return next_opening((use.created_at for use in recent), limit.most, limit.window, work.now)
