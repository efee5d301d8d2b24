"""Runs jobs on procrastinate. The store enqueues them, inside the transaction that calls for them."""

import asyncio
import logging
from collections.abc import Mapping
from uuid import UUID

import procrastinate
from procrastinate.exceptions import ProcrastinateException

from mailward.adapters.postgres.database import (
    CONNECTION_OPTIONS,
    Connection,
    Database,
    cause_of,
    configure,
    statement,
)
from mailward.adapters.postgres.store import JOB_QUEUE
from mailward.domain.jobs import JobKind
from mailward.ports.jobs import JobHandler

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20
_HEARTBEAT_SECONDS = 3
_STALLED_SECONDS = 15
_POLL_SECONDS = 0.5
_RETRY = procrastinate.RetryStrategy(max_attempts=20, wait=1, linear_wait=10)


class PostgresJobs:
    def __init__(self, database: Database, concurrency: int) -> None:
        self._database = database
        self._concurrency = concurrency

    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        # The worker ends when it loses the database, so it is started again for as long as we run.
        while not _being_cancelled():
            try:
                await self._work(handlers)
            except ProcrastinateException as error:
                log.warning("the job worker stopped: %s", cause_of(error.__cause__ or error))
            await asyncio.sleep(_POLL_SECONDS)

    async def oldest_wait_seconds(self) -> float:
        async with self._database.connection() as connection:
            row = await (await connection.execute(statement("oldest_wait"))).fetchone()
        return float(row[0] or 0) if row else 0.0

    async def _work(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        connector = procrastinate.PsycopgConnector(
            conninfo=self._database.url,
            kwargs=CONNECTION_OPTIONS,
            configure=_configure,
            min_size=1,
            max_size=3,
            timeout=5,
            reconnect_timeout=1,
        )
        app = procrastinate.App(connector=connector)
        for kind, handler in handlers.items():
            _register(app, kind, handler)
        async with app.open_async():
            rescuing = asyncio.create_task(_rescue_stalled(app))
            try:
                await app.run_worker_async(
                    concurrency=self._concurrency,
                    delete_jobs="successful",
                    install_signal_handlers=False,
                    fetch_job_polling_interval=_POLL_SECONDS,
                    update_heartbeat_interval=_HEARTBEAT_SECONDS,
                    stalled_worker_timeout=_STALLED_SECONDS,
                    shutdown_graceful_timeout=DRAIN_SECONDS,
                )
            finally:
                rescuing.cancel()


async def _configure(connection: Connection) -> None:
    await configure(connection)
    # A lost change of a job's status only runs the job again, so it need not wait for the disk.
    await connection.execute("SET synchronous_commit = off")


def _being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _register(app: procrastinate.App, kind: JobKind, handler: JobHandler) -> None:
    @app.task(name=kind.value, queue=JOB_QUEUE, retry=_RETRY)
    async def handle(owner_id: str, subject_id: str) -> None:
        await handler(UUID(owner_id), UUID(subject_id))


async def _rescue_stalled(app: procrastinate.App) -> None:
    """Puts back the jobs of workers that died."""
    while True:
        try:
            for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=_STALLED_SECONDS):
                await app.job_manager.retry_job(job)
        except ProcrastinateException as error:
            log.info("stalled jobs wait for the next round: %s", cause_of(error.__cause__ or error))
        await asyncio.sleep(_HEARTBEAT_SECONDS)
