"""The adapters that PostgreSQL stands behind. `in_memory.py` has their counterparts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from mailward.adapters.postgres.database import CONNECT_SECONDS, Database
from mailward.adapters.postgres.events import PostgresEvents
from mailward.adapters.postgres.jobs import PostgresJobs
from mailward.adapters.postgres.mail_index import PostgresMailIndex
from mailward.adapters.postgres.migrate import migrate
from mailward.adapters.postgres.report_facts import PostgresReportFacts
from mailward.adapters.postgres.store import PostgresStore
from mailward.domain.errors import TryLater
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.wiring.database import database_url


@asynccontextmanager
async def postgres_storage(settings: Settings) -> AsyncIterator[dict[str, object]]:
    """By their names in the container."""
    async with AsyncExitStack() as stack:
        url = stack.enter_context(database_url(settings))
        migrate(url)
        database = Database(url)
        await database.open()
        stack.push_async_callback(database.close)
        events = PostgresEvents(database)
        listening = asyncio.create_task(events.listen())
        stack.push_async_callback(asyncio.wait, [listening])
        stack.callback(listening.cancel)
        try:
            await asyncio.wait_for(events.listening.wait(), CONNECT_SECONDS)
        except TimeoutError:
            raise TryLater("The database went away during the start.") from None
        yield {
            "store": PostgresStore(database),
            "jobs": PostgresJobs(database, settings.worker_concurrency),
            "events": events,
            "report_facts": PostgresReportFacts(database),
            "mail_index": PostgresMailIndex(database),
        }
