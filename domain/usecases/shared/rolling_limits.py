from datetime import datetime, timedelta
from typing import Any

from mailward.domain.shared.windows import next_opening
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import after, newest


async def opening(
    work: Work, uses: type[Any], limit: int, window: timedelta, **where: object
) -> datetime | None:
    """When one more of these records will fit under the limit, or None if it fits now."""
    if await work.tx.count(uses, created_at=after(work.now - window), **where) < limit:
        return None
    recent = await work.tx.find(uses, newest(limit), **where)
    return next_opening((use.created_at for use in recent), limit, window, work.now)
