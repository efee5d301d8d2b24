"""The job worker on PostgreSQL, while its connections and its peers come and go."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psycopg
import pytest

from mailward.adapters.postgres import job_worker, jobs
from mailward.adapters.postgres.database import Database
from mailward.adapters.postgres.store import PostgresStore
from mailward.domain.errors import TryLater
from mailward.domain.shared.jobs import Job, JobKind
from mailward.entrypoints.background import in_background
from tests.support.polling import until
from tests.support.postgres import sql

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


class Queue:
    """Its jobs run until they are let go."""

    def __init__(self, database):
        self.database = database
        self.started, self.finished, self.errors = [], [], []
        self.gates = defaultdict(asyncio.Event)

    async def add(self, kind=JobKind.WAKE, **details):
        job = Job(kind, uuid4(), uuid4(), **details)
        async with PostgresStore(self.database).transaction() as tx:
            tx.enqueue(job)
        return job.subject_id

    def add_as_taken_by(self, worker_id):
        subject_id = uuid4()
        self.sql(
            """INSERT INTO procrastinate_jobs (queue_name, task_name, status, worker_id, args)
            VALUES ('mailward', 'wake', 'doing', %s, json_build_object('owner_id', %s, 'subject_id', %s))""",
            *(worker_id, uuid4(), subject_id),
        )
        return subject_id

    async def handle(self, _, subject_id):
        self.started.append(subject_id)
        if self.errors:
            raise self.errors.pop(0)
        await self.gates[subject_id].wait()
        self.finished.append(subject_id)

    def run(self, concurrency=4):
        return jobs.PostgresJobs(self.database, concurrency).run(dict.fromkeys(JobKind, self.handle))

    @asynccontextmanager
    async def working(self, concurrency=4):
        async with in_background(self.run(concurrency)):
            await until(lambda: self.workers and self.sql(f"SELECT 1 {OTHERS} AND query LIKE 'LISTEN%'"))
            try:
                yield
            finally:
                for subject_id in self.started:
                    self.gates[subject_id].set()

    def sql(self, statement, *values):
        return sql(self.database.url, statement, *values)

    def drop_connections(self):
        self.sql(f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")

    @property
    def workers(self):
        return [worker_id for (worker_id,) in self.sql("SELECT id FROM procrastinate_workers")]

    @property
    def states(self):
        return [state for (state,) in self.sql("SELECT status::text FROM procrastinate_jobs ORDER BY id")]


@pytest.fixture
async def queue(database_url):
    sql(database_url, "DELETE FROM procrastinate_workers")
    database = Database(database_url)
    await database.open()
    yield Queue(database)
    await database.close()


async def test_due_jobs_start_by_priority_and_no_more_at_once_than_allowed(queue):
    await queue.add(not_before=datetime.now(UTC) + timedelta(hours=1))
    low, first, second = await queue.add(priority=-1), await queue.add(), await queue.add()
    async with queue.working(concurrency=2):
        await until(lambda: len(queue.started) == 2)
        assert (queue.started, queue.states) == ([first, second], ["todo", "todo", "doing", "doing"])

        queue.gates[second].set()
        await until(lambda: low in queue.started)
    assert queue.states == ["todo"]


async def test_a_send_does_not_wait_for_runs_that_hold_every_place(queue):
    first, _ = await queue.add(), await queue.add()
    async with queue.working(concurrency=1):
        await until(lambda: queue.started)
        send = await queue.add(JobKind.SEND)
        await until(lambda: send in queue.started)
        assert queue.started == [first, send]
        for subject_id in queue.started:
            queue.gates[subject_id].set()
        await until(lambda: len(queue.started) == 3)


async def test_a_running_job_outlives_the_connection_and_is_not_run_again(queue):
    job = await queue.add()
    async with queue.working():
        await until(lambda: queue.started)
        queue.drop_connections()

        later = await queue.add()
        await until(lambda: later in queue.started)
        assert queue.sql("SELECT DISTINCT worker_id, attempts FROM procrastinate_jobs") == [
            (*queue.workers, 0)
        ]
    assert (queue.started, queue.finished, queue.states) == ([job, later], [job, later], [])


async def test_a_job_that_ends_while_the_connection_is_lost_is_reported_afterwards(queue):
    job = await queue.add()
    async with queue.working():
        await until(lambda: queue.started)
        queue.drop_connections()
        queue.gates[job].set()
        await until(lambda: queue.states == [])
    assert queue.started == [job]


async def test_a_job_that_was_taken_as_the_connection_broke_is_run(queue):
    async with queue.working():
        job = queue.add_as_taken_by(*queue.workers)
        queue.drop_connections()
        await until(lambda: queue.started == [job], seconds=10)


async def test_the_job_of_a_silent_worker_is_run_and_that_of_a_live_one_is_left(queue):
    ((dead,), (live,)) = queue.sql(
        """INSERT INTO procrastinate_workers (last_heartbeat)
        VALUES (now() - interval '16 seconds'), (now()) RETURNING id"""
    )
    queue.add_as_taken_by(live)
    job = queue.add_as_taken_by(dead)
    async with queue.working():
        await until(lambda: queue.started)
    assert (queue.started, queue.states) == ([job], ["doing"])


async def test_a_worker_that_was_taken_for_dead_goes_on(queue):
    async with queue.working():
        queue.sql("DELETE FROM procrastinate_workers")
        job = await queue.add()
        await until(lambda: queue.started == [job])


async def test_a_job_announced_while_the_worker_is_busy_with_the_queue_needs_no_poll(queue, monkeypatch):
    monkeypatch.setattr(job_worker, "_POLL_SECONDS", 600)
    async with queue.working():
        first = await queue.add()
        await until(lambda: queue.started)
        with psycopg.connect(queue.database.url) as blocker:
            blocker.execute("SELECT 1 FROM procrastinate_jobs FOR UPDATE")
            queue.gates[first].set()
            await until(lambda: queue.sql(f"SELECT 1 {OTHERS} AND wait_event_type = 'Lock'"))
            second = await queue.add()
            await asyncio.sleep(0.1)  # for the announcement to arrive
        await until(lambda: second in queue.started)


@pytest.mark.parametrize("error", [TryLater("Not now."), RuntimeError()])
async def test_a_job_that_fails_is_tried_again(queue, error):
    queue.errors.append(error)
    job = await queue.add()
    queue.gates[job].set()
    async with queue.working():
        await until(lambda: queue.states == [])
    assert (queue.started, queue.finished) == ([job, job], [job])


async def test_a_job_that_keeps_failing_waits_ten_minutes_and_is_never_given_up(queue):
    queue.errors.append(RuntimeError())
    await queue.add()
    queue.sql("UPDATE procrastinate_jobs SET attempts = 5000")
    async with queue.working():
        await until(lambda: queue.started and queue.states == ["todo"])
    assert queue.sql(
        "SELECT round(extract(epoch FROM scheduled_at - now()) / 60) FROM procrastinate_jobs"
    ) == [(10,)]


async def test_a_stop_lets_jobs_finish_starts_none_and_puts_back_one_that_takes_too_long(queue, monkeypatch):
    monkeypatch.setattr(job_worker, "DRAIN_SECONDS", 1)
    quick, endless, _ = await queue.add(), await queue.add(), await queue.add()
    running = asyncio.create_task(queue.run(concurrency=2))
    await until(lambda: len(queue.started) == 2)

    running.cancel()
    await asyncio.sleep(0)
    queue.gates[quick].set()
    await asyncio.wait([running])

    assert running.cancelled()
    assert (queue.started, queue.finished) == ([quick, endless], [quick])
    assert (queue.states, queue.workers) == (["todo", "todo"], [])


async def test_the_oldest_wait_counts_from_when_a_job_became_due(queue):
    runner = jobs.PostgresJobs(queue.database, 1)
    await queue.add(not_before=datetime.now(UTC) + timedelta(hours=1))
    assert await runner.oldest_wait_seconds() == 0

    await queue.add(not_before=datetime.now(UTC) - timedelta(hours=1))
    queue.sql("UPDATE procrastinate_events SET at = now() - interval '2 hours' WHERE type = 'deferred'")
    assert round(await runner.oldest_wait_seconds() / 3_600) == 1


async def test_a_value_past_a_limit_of_postgresql_is_not_taken_for_an_outage(queue):
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        async with queue.database.connection() as connection:
            await connection.rows("SELECT array_fill(0, ARRAY[1, 1, 1, 1, 1, 1, 1])")
