"""The jobs in procrastinate's queue. The store enqueues them, in the transaction that calls for them."""

import asyncio
from collections.abc import Mapping
from importlib import import_module

from mailward.adapters.postgres.database import Database, statement
from mailward.domain.shared.jobs import JobKind
from mailward.ports.jobs import JobHandler


class PostgresJobs:
    def __init__(self, database: Database, concurrency: int) -> None:
        self._database = database
        self._concurrency = concurrency

    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        # Loading it takes a tenth of a second, which neither a command nor the first mail should wait for.
        await asyncio.to_thread(import_module, "procrastinate")
        from mailward.adapters.postgres.job_worker import JobWorker

        await JobWorker(self._database, handlers, self._concurrency).run()

    async def oldest_wait_seconds(self) -> float:
        async with self._database.connection() as connection:
            rows = await connection.rows(statement("oldest_wait"))
        return float(rows[0][0] or 0) if rows else 0.0
