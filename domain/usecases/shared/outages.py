"""For the steps after an outside effect, whose result would be lost along with a connection."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mailward.domain.errors import TryLater

R = TypeVar("R")

_PAUSES = (0.05, 0.25, *[1] * 7)


async def retry_on_outage(step: Callable[[], Awaitable[R]]) -> R:
    """The step must be harmless to repeat: a commit that was not answered may have happened."""
    for seconds in _PAUSES:
        try:
            return await step()
        except TryLater:
            await asyncio.sleep(seconds)
    return await step()
