"""Running coroutines beside other work, until that ends."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from mailward.domain.errors import TryLater

log = logging.getLogger(__name__)


@asynccontextmanager
async def in_background(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    task = asyncio.current_task()
    while not (task and task.cancelling()):
        try:
            await chore()
        except TryLater:
            pass
        except Exception:
            log.exception("a background chore failed")
        if not (task and task.cancelling()):
            await asyncio.sleep(seconds)
