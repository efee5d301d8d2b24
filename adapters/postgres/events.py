"""Events between processes, on LISTEN and NOTIFY."""

import asyncio
import logging
from collections.abc import Sequence
from uuid import UUID

import orjson
import psycopg

from mailward.adapters.listeners import Listeners
from mailward.adapters.postgres.database import CONNECTION_OPTIONS, Database, cause_of
from mailward.adapters.postgres.records import Parameters, to_json
from mailward.domain.events import Event, EventType

log = logging.getLogger(__name__)

_CHANNEL = "mailward_events"
_RECONNECT_SECONDS = 0.5


def notifications(events: Sequence[Event], bind: Parameters) -> str:
    payloads = list(dict.fromkeys(to_json(event) for event in events))
    return f"SELECT count(pg_notify('{_CHANNEL}', payload)) FROM unnest({bind(payloads)}::text[]) AS payload"


class PostgresEvents(Listeners):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self.listening = asyncio.Event()

    async def publish(self, event: Event) -> None:
        bind = Parameters()
        async with self._database.connection() as connection:
            await connection.execute(notifications([event], bind), bind.values)

    async def listen(self) -> None:
        """Until cancelled."""
        while True:
            try:
                await self._listen_once()
            except psycopg.OperationalError as error:
                if self.listening.is_set():
                    log.warning("lost the event connection: %s", cause_of(error))
            self.listening.clear()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_once(self) -> None:
        connection = await psycopg.AsyncConnection.connect(
            self._database.url, autocommit=True, **CONNECTION_OPTIONS
        )
        async with connection:
            await connection.execute(f"LISTEN {_CHANNEL}")
            self.listening.set()
            self.tell(Event(None, EventType.RESYNC, {}))
            async for notice in connection.notifies():
                row = orjson.loads(notice.payload)
                owner_id = row["owner_id"] and UUID(row["owner_id"])
                self.tell(Event(owner_id, EventType(row["type"]), row["data"]))
