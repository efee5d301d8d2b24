"""Waiting for an owner's mail to change, in any process."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from attrs import define, field

from mailward.domain.agents.events import Event, EventType
from mailward.ports.events import Events

# A message of the owner's, and the end of a run, can also give a claim something to take.
_NEWS = (EventType.MAILBOX_CHANGED, EventType.MESSAGE, EventType.RUN, EventType.CANCELLED, EventType.RESYNC)


@define
class LongPolls:
    events: Events
    _waiting: set[asyncio.Event] = field(factory=set, init=False)
    _closing: bool = field(default=False, init=False)

    def stop_waiting(self) -> None:
        """They answer now, so that they do not hold up a shutdown."""
        self._closing = True
        for news in self._waiting:
            news.set()

    @contextmanager
    def looks(self, owner_id: UUID, seconds: int) -> Iterator[AsyncIterator[None]]:
        """Gives the moments to look: at once, after each change, and when the time is up."""
        news = asyncio.Event()

        def notice(event: Event) -> None:
            if event.type in _NEWS:
                news.set()

        self._waiting.add(news)
        try:
            # Subscribed before the first look, so that nothing can arrive unseen in between.
            with self.events.subscribe(owner_id, notice):
                yield self._moments(news, seconds)
        finally:
            self._waiting.remove(news)

    async def _moments(self, news: asyncio.Event, seconds: int) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        yield
        while not self._closing and loop.time() < deadline:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), deadline - loop.time())
            news.clear()
            yield
