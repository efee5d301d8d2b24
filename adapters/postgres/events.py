"""Events between processes, on LISTEN and NOTIFY."""

import asyncio
import logging
from collections.abc import Sequence

from msgspec import DecodeError

from mailward.adapters.listeners import Listeners
from mailward.adapters.postgres.database import Database
from mailward.adapters.postgres.records import from_json, json_parameter
from mailward.adapters.postgres.sessions import Statement
from mailward.domain.agents.events import Event, EventType

log = logging.getLogger(__name__)

_CHANNEL = "mailward_events"


def notifications(events: Sequence[Event]) -> Statement:
    return Statement(
        f"SELECT count(pg_notify('{_CHANNEL}', event::text)) FROM json_array_elements($1) AS event",
        [json_parameter(events)],
    )


class PostgresEvents(Listeners):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self.listening = asyncio.Event()

    async def publish(self, event: Event) -> None:
        async with self._database.connection() as connection:
            await connection.run(notifications([event]))

    async def listen(self) -> None:
        """Until cancelled."""
        await self._database.listen(_CHANNEL, self._hear)

    def _hear(self, payload: str | None) -> None:
        if payload is None:
            self.listening.set()
            self.tell(Event(None, EventType.RESYNC, {}))
            return
        try:
            event = from_json(Event, payload)
        except DecodeError:
            log.warning("an event could not be read, and was passed over")
        else:
            self.tell(event)
