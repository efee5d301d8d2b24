from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Generator
from contextlib import asynccontextmanager, suppress
from itertools import accumulate
from typing import Any, Generic, TypeVar
from uuid import UUID

import psycopg

from mailward.adapters.postgres.database import Connection, Database, statement
from mailward.adapters.postgres.events import notifications
from mailward.adapters.postgres.records import (
    Parameters,
    column,
    from_rows,
    insertion,
    json_parameter,
    selection,
)
from mailward.adapters.tables import key_name, key_of
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.shared.jobs import Job
from mailward.ports.store import OneOf, Order

R = TypeVar("R")

JOB_QUEUE = "mailward"


class _Read(Generic[R]):
    """One column of the next statement."""

    def __init__(self, reader: "PostgresReader", convert: Callable[[Any], R]) -> None:
        self._reader = reader
        self._convert = convert
        self.sent = False
        self.value: Any = None

    def __await__(self) -> Generator[Any, None, R]:
        if not self.sent:
            yield from self._reader.send_reads().__await__()
        return self._convert(self.value)


class PostgresReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reads: list[tuple[str, _Read[Any]]] = []
        self._bind = Parameters()

    def get(self, kind: type[R], key: object, /) -> Awaitable[R | None]:
        return self.first(kind, None, **{key_name(kind): key})

    def first(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[R | None]:
        return self._ask(_ROWS, kind, order, where, lambda rows: from_rows(kind, rows)[0] if rows else None)

    def find(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[list[R]]:
        return self._ask(_ROWS, kind, order, where, lambda rows: from_rows(kind, rows))

    def count(self, kind: type, /, **where: object) -> Awaitable[int]:
        return self._ask("SELECT count(*) {}", kind, None, where, lambda number: number or 0)

    def total(self, kind: type, field: str, /, **where: object) -> Awaitable[int]:
        return self._ask(f"SELECT sum({column(kind, field)}) {{}}", kind, None, where, lambda n: int(n or 0))

    def ids(self, kind: type, field: str, /, **where: object) -> Awaitable[list[UUID]]:
        shape = f"SELECT array_agg(DISTINCT {column(kind, field)}) {{}}"
        return self._ask(shape, kind, None, where, lambda ids: ids or [])

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        await self._send_writes()
        cursor = await self._connection.execute(
            "SELECT raw FROM raw_mails WHERE mail_id = $1", [mail_id], binary=True
        )
        row = await cursor.fetchone()
        return row[0] if row else None

    def _ask(
        self,
        shape: str,
        kind: type,
        order: Order | None,
        where: dict[str, object],
        convert: Callable[[Any], R],
    ) -> _Read[R]:
        read = _Read(self, convert)
        # Nothing can match an empty choice, so the database need not be asked.
        read.sent = any(isinstance(wanted, OneOf) and not wanted.values for wanted in where.values())
        if not read.sent:
            self._reads.append((shape.format(selection(kind, order, where, self._bind)), read))
        return read

    async def send_reads(self) -> None:
        await self._send_writes()
        reads, bind, self._reads, self._bind = self._reads, self._bind, [], Parameters()
        query = "SELECT " + ", ".join(f"({text})" for text, _ in reads)
        cursor = await self._connection.execute(query, bind.values)
        for (_, read), value in zip(reads, await cursor.fetchone() or (), strict=True):
            read.sent, read.value = True, value

    async def _send_writes(self) -> None:
        """A reader has none."""


_ROWS = "SELECT json_agg(r) FROM (SELECT * {}) r"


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
        locking = _ROWS.format("{} ORDER BY id FOR NO KEY UPDATE")
        return await self._ask(locking, Owner, None, {"id": OneOf(ids)}, lambda rows: from_rows(Owner, rows))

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

    async def delete(self, kind: type, /, **where: object) -> int:
        await self._send_writes()
        bind = Parameters()
        cursor = await self._connection.execute(f"DELETE {selection(kind, None, where, bind)}", bind.values)
        return cursor.rowcount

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
