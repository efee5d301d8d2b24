import asyncio
from contextlib import asynccontextmanager, suppress

from mailward.adapters.providers.registry import make_sources


@asynccontextmanager
async def running(url, sink):
    [source] = make_sources([url])
    task = asyncio.create_task(source.run(sink))
    try:
        yield source
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
