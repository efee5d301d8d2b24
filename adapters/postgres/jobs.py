"""Runs the jobs in procrastinate's queue. The store enqueues them, in the transaction that calls for them.

The queue is driven through its SQL functions. Its own worker stops, and aborts its jobs, when it loses a
connection.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from uuid import UUID

import psycopg
from attrs import frozen

from mailward.adapters.postgres.database import RECONNECT_SECONDS, Connection, Database, cause_of, statement
from mailward.adapters.postgres.unsent import JOB_QUEUE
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
_CHANNEL = f"procrastinate_queue_v1#{JOB_QUEUE}"


class PostgresJobs:
    def __init__(self, database: Database, concurrency: int) -> None:
        self._database = database
        self._concurrency = concurrency

    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        worker = _Worker(self._database, handlers, self._concurrency)
        listening = asyncio.create_task(self._database.listen(_CHANNEL, lambda _: worker.look_again()))
        working = asyncio.create_task(worker.work())
        try:
            await asyncio.shield(working)
        finally:
            listening.cancel()
            try:
                await worker.drain()
                await asyncio.wait([working], timeout=_LEAVE_SECONDS)
            finally:
                working.cancel()
                await asyncio.wait([listening, working])

    async def oldest_wait_seconds(self) -> float:
        async with self._database.connection() as connection:
            row = await (await connection.execute(statement("oldest_wait"))).fetchone()
        return float(row[0] or 0) if row else 0.0


@frozen
class _Taken:
    id: int
    kind: str
    arguments: Mapping[str, str]
    failures: int


class _Worker:
    """Its jobs outlive its connection: the outcome of each is kept until the queue has been told."""

    def __init__(self, database: Database, handlers: Mapping[JobKind, JobHandler], concurrency: int) -> None:
        self._database = database
        self._handlers = handlers
        self._concurrency = concurrency
        self._id: int | None = None
        self._jobs: dict[asyncio.Task[bool], _Taken] = {}
        self._news = asyncio.Event()
        self._draining = self._drained = False

    def look_again(self) -> None:
        self._news.set()

    async def work(self) -> None:
        """Until it has drained. Its connection is its own, so a busy pool cannot hold up its heartbeat."""
        reported = False
        while True:
            try:
                async with await self._database.connect() as connection:
                    await self._register(connection)
                    reported = False
                    return await self._work_on(connection)
            except psycopg.Error as error:
                if not reported:
                    log.warning("the job worker lost the database: %s", cause_of(error))
                reported = True
            await asyncio.sleep(RECONNECT_SECONDS)

    async def drain(self) -> None:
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
        self.look_again()

    def _running(self) -> list[asyncio.Task[bool]]:
        return [task for task in self._jobs if not task.done()]

    async def _register(self, connection: Connection) -> None:
        """Under a new id each time, which frees any job that was taken but whose answer never came."""
        held = [job.id for job in self._jobs.values()]
        rows = await (await connection.execute(statement("register_worker"), [held])).fetchall()
        former, self._id = self._id, rows[0][0]
        await connection.execute(statement("unregister_worker"), [former])
        # From here on, a lost change only runs a job again, so none need wait for the disk.
        await connection.execute("SET synchronous_commit = off")

    async def _work_on(self, connection: Connection) -> None:
        next_heartbeat = monotonic()
        while not self._drained:
            # Cleared before the look, so that what is announced during it leads to another.
            self._news.clear()
            await self._start_jobs(connection)
            await self._report_outcomes(connection)
            if monotonic() >= next_heartbeat:
                await connection.execute(statement("heartbeat"), [self._id, _STALLED_SECONDS])
                await connection.execute(statement("release_jobs"))
                next_heartbeat = monotonic() + _HEARTBEAT_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
        await self._report_outcomes(connection)
        await connection.execute(statement("unregister_worker"), [self._id])
        await connection.execute(statement("release_jobs"))

    async def _start_jobs(self, connection: Connection) -> None:
        room = self._concurrency - len(self._running())
        if self._draining or not room:
            return
        rows = await (await connection.execute(statement("take_jobs"), [self._id, room])).fetchall()
        if self._draining:
            return  # they go back when we leave
        for row in rows:
            job = _Taken(*row)
            task = asyncio.create_task(self._succeeds(job))
            task.add_done_callback(lambda _: self.look_again())
            self._jobs[task] = job

    async def _succeeds(self, job: _Taken) -> bool:
        try:
            handler = self._handlers[JobKind(job.kind)]
            await handler(UUID(job.arguments["owner_id"]), UUID(job.arguments["subject_id"]))
        except TryLater:
            return False
        except Exception:
            log.exception("a %s job failed, and will be tried again", job.kind)
            return False
        return True

    async def _report_outcomes(self, connection: Connection) -> None:
        """No job is ever given up, since its mail would then wait for good."""
        ended = {task: job for task, job in self._jobs.items() if task.done()}
        finished = []
        for task, job in ended.items():
            if not task.cancelled() and task.result():
                finished.append(job.id)
            else:
                seconds = 0 if self._draining else min(2**job.failures, _LONGEST_RETRY_SECONDS)
                await connection.execute(statement("retry_job"), [job.id, self._id, seconds])
        if finished:
            await connection.execute(statement("finish_jobs"), [finished])
        for task in ended:
            del self._jobs[task]
