"""A loop on procrastinate's JobManager, which goes on through a lost connection.

The library's own worker takes no job after such a loss until all of its running jobs have ended, and it does
not repeat a report that was lost.
"""

import asyncio
import logging
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import monotonic
from uuid import UUID

import psycopg
from procrastinate import PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, get_channel_for_queues

from mailward.adapters.postgres.database import (
    RECONNECT_SECONDS,
    Database,
    cause_of,
    configure,
    new_pool,
)
from mailward.adapters.postgres.sessions import Session
from mailward.adapters.postgres.unsent import URGENT_QUEUE
from mailward.domain.errors import TryLater
from mailward.domain.shared.jobs import JobKind
from mailward.ports.jobs import JobHandler

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20
_LEAVE_SECONDS = 2
_HEARTBEAT_SECONDS = 3
_STALLED_SECONDS = 15
# For jobs that were put off or put back, which nothing announces.
_POLL_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 600
# Beyond the usual places, for urgent jobs alone.
_SPARE_PLACES = 4


class JobWorker:
    """Its jobs outlive its connection: the outcome of each is kept until the queue has been told."""

    def __init__(self, database: Database, handlers: Mapping[JobKind, JobHandler], concurrency: int) -> None:
        self._database = database
        self._handlers = handlers
        self._concurrency = concurrency
        self._queue = JobManager(PsycopgConnector())
        self._id: int | None = None
        self._jobs: dict[asyncio.Task[bool], Job] = {}
        self._news = asyncio.Event()
        self._draining = self._drained = False
        self._next_urgent_look = 0.0

    async def run(self) -> None:
        (channel,) = get_channel_for_queues()
        listening = asyncio.create_task(self._database.listen(channel, lambda _: self._news.set()))
        working = asyncio.create_task(self._work())
        try:
            await asyncio.shield(working)
        finally:
            listening.cancel()
            try:
                await self._drain()
                await asyncio.wait([working], timeout=_LEAVE_SECONDS)
            finally:
                working.cancel()
                await asyncio.wait([listening, working])

    async def _work(self) -> None:
        """Until it has drained. Its connection is its own, so a busy pool cannot hold up its heartbeat."""
        async with new_pool(self._database.url, 1, _configure) as pool:
            await self._queue.connector.open_async(pool)
            reported = False
            while True:
                try:
                    self._id = self._id or await self._queue.register_worker()
                    await self._beat(self._id)
                    reported = False
                    return await self._work_as(self._id)
                except ConnectorException as error:
                    if isinstance(error.__cause__, psycopg.errors.ForeignKeyViolation):
                        self._id = None  # another worker took this one for dead
                    elif not reported:
                        log.warning(
                            "the job worker lost the database: %s", cause_of(error.__cause__ or error)
                        )
                        reported = True
                await asyncio.sleep(RECONNECT_SECONDS)

    async def _work_as(self, worker_id: int) -> None:
        next_beat = monotonic() + _HEARTBEAT_SECONDS
        while not self._drained:
            # Cleared before the look, so that what is announced during it leads to another.
            self._news.clear()
            await self._start_jobs(worker_id)
            await self._report_outcomes()
            if monotonic() >= next_beat:
                await self._beat(worker_id)
                next_beat = monotonic() + _HEARTBEAT_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
        await self._report_outcomes()
        await self._queue.unregister_worker(worker_id)
        await self._beat(worker_id)

    async def _beat(self, worker_id: int) -> None:
        """Also puts back the jobs of dead workers, and any that this one took without hearing of it."""
        await self._queue.update_heartbeat(worker_id)
        await self._queue.prune_stalled_workers(_STALLED_SECONDS)
        stalled = await self._queue.get_stalled_jobs(seconds_since_heartbeat=_STALLED_SECONDS)
        ours = await self._queue.list_jobs_async(status=Status.DOING.value, worker_id=worker_id)
        held = {job.id for job in self._jobs.values()}
        for job in (*stalled, *ours):
            if job.id not in held:
                await _unless_gone(self._queue.retry_job(job))

    async def _start_jobs(self, worker_id: int) -> None:
        if not await self._fill(self._concurrency, None, worker_id) or monotonic() < self._next_urgent_look:
            return
        # This look passes over the whole backlog, so one that finds too few is not soon repeated.
        if not await self._fill(self._concurrency + _SPARE_PLACES, [URGENT_QUEUE], worker_id):
            self._next_urgent_look = monotonic() + _POLL_SECONDS

    async def _fill(self, places: int, queues: list[str] | None, worker_id: int) -> bool:
        """Whether there were jobs enough for all of them."""
        for _ in range(places - len(self._running())):
            if self._draining or (job := await self._queue.fetch_job(queues, worker_id)) is None:
                return False
            if not self._draining:  # or else it goes back when we leave
                task = asyncio.create_task(self._succeeds(job))
                task.add_done_callback(lambda _: self._news.set())
                self._jobs[task] = job
        return True

    async def _succeeds(self, job: Job) -> bool:
        try:
            owner_id, subject_id = (UUID(str(job.task_kwargs[name])) for name in ("owner_id", "subject_id"))
            await self._handlers[JobKind(job.task_name)](owner_id, subject_id)
        except TryLater:
            return False
        except Exception:
            log.exception("a %s job failed, and will be tried again", job.task_name)
            return False
        return True

    async def _report_outcomes(self) -> None:
        """No job is ever given up, since its mail would then wait for good."""
        for task in [task for task in self._jobs if task.done()]:
            job = self._jobs[task]
            if not task.cancelled() and task.result():
                await _unless_gone(self._queue.finish_job(job, Status.SUCCEEDED, delete_job=True))
            else:
                seconds = 0 if self._draining else min(2**job.attempts, _LONGEST_RETRY_SECONDS)
                await _unless_gone(self._queue.retry_job(job, datetime.now(UTC) + timedelta(seconds=seconds)))
            del self._jobs[task]

    async def _drain(self) -> None:
        self._draining = True
        try:
            if running := self._running():
                await asyncio.wait(running, timeout=DRAIN_SECONDS)
        finally:
            for task in self._running():
                task.cancel()
        if running := self._running():
            log.warning("jobs that had not finished were stopped: %d", len(running))
            await asyncio.wait(running, timeout=_LEAVE_SECONDS)
        self._drained = True
        self._news.set()

    def _running(self) -> list[asyncio.Task[bool]]:
        return [task for task in self._jobs if not task.done()]


async def _configure(connection: Session) -> None:
    await configure(connection)
    connection.prepare_threshold = 1
    # A lost change only runs a job again, so none need wait for the disk.
    await connection.execute("SET synchronous_commit = off")


async def _unless_gone(report: Awaitable[None]) -> None:
    """An earlier report may have got through unanswered, or another worker may have run the job too."""
    try:
        await report
    except ConnectorException as error:
        if not isinstance(error.__cause__, psycopg.errors.RaiseException):
            raise
