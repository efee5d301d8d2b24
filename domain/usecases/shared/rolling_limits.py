from datetime import datetime, timedelta
from typing import Any

from attrs import frozen

from mailward.domain.shared.windows import next_opening
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Where, after, newest


@frozen
class RollingLimit:
    # Records with a `created_at`.
    uses: Where[Any]
    most: int
    window: timedelta


async def openings(work: Work, *limits: RollingLimit) -> list[datetime | None]:
    """For each, when one more record will fit under it, or None if one fits now."""
    counts = [work.tx.count(each.uses, created_at=after(work.now - each.window)) for each in limits]
    return [
        None if await used < limit.most else await _opening(work, limit)
        for limit, used in zip(limits, counts, strict=True)
    ]


async def _opening(work: Work, limit: RollingLimit) -> datetime | None:
    recent = await work.tx.find(limit.uses, newest(limit.most))
    return next_opening((use.created_at for use in recent), limit.most, limit.window, work.now)
