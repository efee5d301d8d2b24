from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import accumulate
from typing import Any, TypeVar
from uuid import UUID

import psycopg

from mailward.adapters.postgres.database import Connection, Database, statement
from mailward.adapters.postgres.events import notifications
from mailward.adapters.postgres.records import (
    Parameters,
    from_rows,
    insertion,
    json_parameter,
    selection,
)
from mailward.adapters.staged_reads import Read, Shape, StagedReads, narrowed
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.shared.jobs import Job
from mailward.ports.store import OneOf, Records, key_of

R = TypeVar("R")

JOB_QUEUE = "mailward"


_ROWS = "SELECT json_agg(r) FROM (SELECT * {rest}) r"
_QUERIES = {
    Shape.FIRST: _ROWS,
    Shape.ALL: _ROWS,
    Shape.COUNT: "SELECT count(*) {rest}",
    Shape.TOTAL: 'SELECT sum("{field}") {rest}',
    Shape.IDS: 'SELECT array_agg(DISTINCT "{field}") {rest}',
}


class PostgresReader(StagedReads):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._locking: Read | None = None

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        await self._send_writes()
        cursor = await self._connection.execute(
            "SELECT raw FROM raw_mails WHERE mail_id = $1", [mail_id], binary=True
        )
        row = await cursor.fetchone()
        return row[0] if row else None

    async def _answers(self, reads: Sequence[Read]) -> Sequence[object]:
        """Each read is one column of a single statement."""
        await self._send_writes()
        bind = Parameters()
        query = "SELECT " + ", ".join(f"({self._query(read, bind)})" for read in reads)
        cursor = await self._connection.execute(query, bind.values)
        return [
            _answer(read, value) for read, value in zip(reads, await cursor.fetchone() or (), strict=True)
        ]

    def _query(self, read: Read, bind: Parameters) -> str:
        rest = selection(read.kind, read.order, read.conditions, bind)
        lock = " ORDER BY id FOR NO KEY UPDATE" if read is self._locking else ""
        return _QUERIES[read.shape].format(rest=rest + lock, field=read.field)

    async def _send_writes(self) -> None:
        """A reader has none."""


def _answer(read: Read, value: Any) -> object:
    match read.shape:
        case Shape.FIRST:
            return from_rows(read.kind, value)[0] if value else None
        case Shape.ALL:
            return from_rows(read.kind, value)
        case Shape.IDS:
            return value or []
    return int(value or 0)


class PostgresTransaction(PostgresReader):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # By kind, and by whether they may replace a stored record.
        self._records: dict[tuple[type, bool], dict[object, object]] = {}
        self._raw: dict[UUID, bytes] = {}
        self._jobs: dict[Job, None] = {}
        self._events: list[Event] = []

    async def lock_owners(self, ids: Collection[UUID]) -> list[Owner]:
        # Reads asked for earlier ride along, and see the time before the wait. Later ones see what it let in.
        self._locking = self._ask(Shape.ALL, Owner, {"id": OneOf(ids)})
        owners: list[Owner] = await self._locking
        return owners

    async def lock_names(self, names: Collection[str]) -> None:
        await self._connection.execute(statement("lock_names"), [list(names)])

    def add(self, *records: object) -> None:
        for record in records:
            added = self._records.setdefault((type(record), False), {})
            if added.setdefault(key_of(record), record) is not record:
                raise ValueError(f"{type(record).__name__} was added twice")

    def save(self, *records: object) -> None:
        for record in records:
            # One statement cannot write a row twice, so a later version takes the place of an earlier one.
            key = key_of(record)
            is_new = key in self._records.get((type(record), False), ())
            self._records.setdefault((type(record), not is_new), {})[key] = record

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None:
        self._raw[mail_id] = raw

    async def delete(self, records: Records[R], /, **more: object) -> int:
        kind, conditions = narrowed(records, more)
        await self._send_writes()
        bind = Parameters()
        query = f"DELETE {selection(kind, None, conditions, bind)}"
        return (await self._connection.execute(query, bind.values)).rowcount

    def enqueue(self, job: Job) -> None:
        self._jobs[job] = None

    def emit(self, event: Event) -> None:
        self._events.append(event)

    async def commit(self) -> None:
        await self._send_writes()
        await self._connection.commit()

    async def _send_writes(self) -> None:
        """As one statement. Foreign keys are checked at its end, so the order does not matter."""
        bind = Parameters()
        inserts = [
            insertion(kind, bind(json_parameter(list(records.values()))), replacing=replacing)
            for (kind, replacing), records in sorted(self._records.items(), key=_in_fixed_order)
        ]
        if self._raw:
            inserts.append(_raw_insertion(self._raw, bind))
        calls = []
        if self._jobs:
            calls.append(
                statement("enqueue").format(jobs=bind(json_parameter([_job_row(j) for j in self._jobs])))
            )
        if self._events:
            calls.append(notifications(self._events, bind))
        self._records, self._raw, self._jobs, self._events = {}, {}, {}, []
        if inserts or calls:
            steps = ", ".join(f"step{at} AS ({text})" for at, text in enumerate(inserts))
            query = f"{'WITH ' if steps else ''}{steps} SELECT {', '.join(f'({call})' for call in calls)}"
            await self._connection.execute(query, bind.values)


def _in_fixed_order(item: tuple[tuple[type, bool], object]) -> tuple[str, bool]:
    (kind, replacing), _ = item
    return kind.__name__, replacing


def _raw_insertion(mails: dict[UUID, bytes], bind: Parameters) -> str:
    starts = accumulate(map(len, mails.values()), initial=0)
    places = [{"id": key, "start": next(starts), "length": len(raw)} for key, raw in mails.items()]
    return statement("add_raw_mails").format(
        bytes=bind(b"".join(mails.values())), places=bind(json_parameter(places))
    )


def _job_row(job: Job) -> dict[str, object]:
    return {
        "queue_name": JOB_QUEUE,
        "task_name": job.kind,
        "priority": job.priority,
        "args": {"owner_id": job.owner_id, "subject_id": job.subject_id},
        "scheduled_at": job.not_before,
    }


class PostgresStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @asynccontextmanager
    async def read(self) -> AsyncIterator[PostgresReader]:
        async with self._database.connection() as connection:
            yield PostgresReader(connection)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[PostgresTransaction]:
        async with self._database.connection() as connection:
            try:
                await connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
                transaction = PostgresTransaction(connection)
                yield transaction
                await transaction.commit()
            except BaseException:
                with suppress(psycopg.Error):
                    await connection.rollback()
                raise
