from datetime import datetime, timedelta
from typing import TypeVar

from mailward.domain.shared.windows import next_opening
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Dated, Where, after, newest

Use = TypeVar("Use", bound=Dated)


async def opening(work: Work, uses: Where[Use], limit: int, window: timedelta) -> datetime | None:
    """When one more of these records will fit under the limit, or None if it fits now."""
    if await work.tx.count(uses, created_at=after(work.now - window)) < limit:
        return None
    recent = await work.tx.find(uses, newest(limit))
    return next_opening((use.created_at for use in recent), limit, window, work.now)
