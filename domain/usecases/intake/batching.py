"""Lets calls that wait at the same time share one transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from attrs import frozen

from mailward.domain.errors import TryLater

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 200
_MOST_BYTES = 4 * 1024 * 1024
_MOST_BATCHES = 4


@frozen
class _Waiting(Generic[Item, Result]):
    item: Item
    lane: Hashable
    size: int
    result: asyncio.Future[Result]


class Batcher(Generic[Item, Result]):
    """Nothing waits for a batch to fill: a batch is whatever arrived while the one before it ran.

    A lane is in one batch at a time, so one that is stuck behind a lock leaves the others free.
    """

    def __init__(self, process: Callable[[Sequence[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._process = process
        self._waiting: list[_Waiting[Item, Result]] = []
        self._running: dict[asyncio.Task[None], set[Hashable]] = {}

    def submit(self, item: Item, lane: Hashable, size: int) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        waiting: _Waiting[Item, Result] = _Waiting(item, lane, size, loop.create_future())
        self._waiting.append(waiting)
        if not any(lane in lanes for lanes in self._running.values()):
            loop.call_soon(self._start)
        return waiting.result

    def _start(self) -> None:
        while len(self._running) < _MOST_BATCHES and (batch := self._take()):
            task = asyncio.create_task(self._run(batch))
            self._running[task] = {each.lane for each in batch}
            task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._start()

    def _take(self) -> list[_Waiting[Item, Result]]:
        busy = set().union(*self._running.values())
        batch: list[_Waiting[Item, Result]] = []
        rest, size = [], 0
        for each in self._waiting:
            if each.lane in busy or len(batch) == _MOST_ITEMS or (batch and size + each.size > _MOST_BYTES):
                rest.append(each)
            else:
                batch.append(each)
                size += each.size
        self._waiting = rest
        return batch

    async def _run(self, batch: Sequence[_Waiting[Item, Result]]) -> None:
        try:
            results = await self._process([each.item for each in batch])
        except Exception as error:
            # One bad item must not fail the others, so each gets a try of its own.
            if len(batch) > 1 and not isinstance(error, TryLater):
                for each in batch:
                    await self._run([each])
                return
            for each in batch:
                if not each.result.done():
                    each.result.set_exception(error)
            return
        for each, result in zip(batch, results, strict=True):
            if not each.result.done():
                each.result.set_result(result)
