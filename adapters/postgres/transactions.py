"""Reads and writes on one connection, in as few round trips as they allow."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

from psycopg.pq import TransactionStatus

from mailward.adapters.filters import arranged, selected
from mailward.adapters.postgres.database import Connection, statement
from mailward.adapters.postgres.records import Parameters, from_rows, selection
from mailward.adapters.postgres.seen import MOST_RECORDS, Seen
from mailward.adapters.postgres.unsent import Unsent
from mailward.adapters.staged_reads import Read, Shape, StagedReads, narrowed
from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.errors import TryLater
from mailward.domain.shared.jobs import Job
from mailward.ports.store import OneOf, Order, Records, Where

R = TypeVar("R")

_ROWS = "SELECT json_agg(r) FROM (SELECT * {rest}) r"
_QUERIES = {
    Shape.FIRST: _ROWS,
    Shape.ALL: _ROWS,
    Shape.COUNT: "SELECT count(*) {rest}",
    Shape.TOTAL: 'SELECT sum("{field}") {rest}',
    Shape.IDS: 'SELECT array_agg(DISTINCT "{field}") {rest}',
}
_WITH_ROWS = (Shape.FIRST, Shape.ALL)
_FEW, _FEW_FOR_MANY = Order((), 10), Order((), 80)


class PostgresReader(StagedReads):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        cursor = await self._connection.execute(
            "SELECT raw FROM raw_mails WHERE mail_id = $1", [mail_id], binary=True
        )
        row = await cursor.fetchone()
        return row[0] if row else None

    async def _settle(self, reads: Sequence[Read]) -> None:
        for read, stored in zip(reads, await self._fetch(reads), strict=True):
            read.settle(_answer(read, stored, []))

    async def _fetch(self, reads: Sequence[Read]) -> list[Any]:
        """Each read is one column of a single statement."""
        bind = Parameters()
        query = "SELECT " + ", ".join([f"({self._query(read, bind)})" for read in reads])
        cursor = await self._connection.execute(query, bind.values)
        return [
            from_rows(read.kind, value) if read.shape in _WITH_ROWS else value
            for read, value in zip(reads, await cursor.fetchone() or (), strict=True)
        ]

    def _query(self, read: Read, bind: Parameters, without: Collection[object] = (), end: str = "") -> str:
        rest = selection(read.kind, read.order, read.conditions, bind, without)
        return _QUERIES[read.shape].format(rest=rest + end, field=read.field)


def _answer(read: Read, stored: Any, unsent: list[object]) -> object:
    """From what the database gave, and the unsent records that the read finds besides."""
    if read.shape in _WITH_ROWS:
        return read.answer_from(arranged(stored + unsent, read.order) if unsent else stored)
    if read.shape is Shape.IDS:
        return sorted({*(stored or ()), *read.answer_from(unsent)}) if unsent else stored or []
    return int(stored or 0) + read.answer_from(unsent)


class PostgresTransaction(PostgresReader):
    """A read leaves the records with unsent changes out of its query, and looks through those itself."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._unsent = Unsent()
        self._seen: defaultdict[type, Seen] = defaultdict(Seen)
        self._locking: Read | None = None
        self._locked: set[UUID] = set()
        self.holds_names = False
        self.after_lock: Sequence[Where[Any]] = ()
        self._at_mark: Unsent | None = None
        self._has_savepoint = False

    async def lock_owners(self, ids: Collection[UUID]) -> list[Owner]:
        if self._locked.issuperset(ids):
            return await self.find(Owner, id=OneOf(ids))
        await self._send_writes()
        # Reads asked for earlier ride along, and see the time before the wait. Later ones see what it let in.
        self._locking = locking = self._ask(Shape.ALL, Owner, {"id": OneOf(ids)})
        owners: list[Owner] = await locking
        self._seen.clear()
        self._seen[Owner].learn(locking, owners)
        self._locked.update(owner.id for owner in owners)
        self.read_ahead(*self.after_lock)
        return owners

    def read_ahead(self, *wanted: Where[Any]) -> None:
        values: dict[tuple[type, str], set[object]] = {}
        for each in wanted:
            ((name, value),) = each.conditions.items()
            values.setdefault((each.kind, name), set()).add(value)
        # In a fixed order and with few limits, so that the statement has few shapes.
        for kind, name in sorted(values, key=lambda pair: (pair[0].__name__, pair[1])):
            choice = values[kind, name]
            self._ask(Shape.ALL, kind, {name: OneOf(choice)}, _FEW if len(choice) == 1 else _FEW_FOR_MANY)

    async def lock_names(self, names: Collection[str]) -> None:
        await self._connection.execute(statement("lock_names"), [list(names)])
        self.holds_names = True
        self._seen.clear()

    def add(self, *records: object) -> None:
        for record in records:
            self._unsent.add(record)

    def save(self, *records: object) -> None:
        for record in records:
            self._unsent.save(record)

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None:
        self._unsent.raw[mail_id] = raw

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        return self._unsent.raw.get(mail_id) or await super().raw_mail(mail_id)

    async def delete(self, records: Records[R], /, **more: object) -> int:
        kind, conditions = narrowed(records, more)
        await self._catch_up()
        bind = Parameters()
        query = f"DELETE {selection(kind, None, conditions, bind)}"
        return (await self._connection.execute(query, bind.values)).rowcount

    def enqueue(self, job: Job) -> None:
        self._unsent.jobs[job] = None

    def emit(self, event: Event) -> None:
        self._unsent.events.append(event)

    def mark(self) -> None:
        """The point that `undo` goes back to."""
        self._at_mark, self._has_savepoint, self._outstanding = self._unsent.copy(), False, []

    async def undo(self) -> None:
        assert self._at_mark is not None
        if self._has_savepoint:
            await self._connection.execute("ROLLBACK TO mark", prepare=False)
        self._require_intact()
        self._unsent = self._at_mark
        self._seen.clear()

    async def commit(self) -> None:
        self._require_intact()
        await self._send_writes()
        await self._connection.commit()

    def _require_intact(self) -> None:
        """After a cancelled statement, COMMIT would roll back without a word."""
        if self._connection.pgconn.transaction_status != TransactionStatus.INTRANS:
            raise TryLater("The transaction was interrupted.")

    async def _settle(self, reads: Sequence[Read]) -> None:
        if any(self._needs_writes(read.kind) for read in reads):
            await self._catch_up()
        asked = []
        for read in reads:
            if read is self._locking or (found := self._known(read)) is None:
                asked.append(read)
            else:
                read.settle(read.answer_from(found))
        for read, stored in zip(asked, await self._fetch(asked) if asked else (), strict=True):
            unsent = self._unsent_of(read.kind)
            read.settle(_answer(read, stored, selected(unsent.values(), read.conditions, read.order)))
            if read.shape in _WITH_ROWS and not TABLES[read.kind].is_bulky:
                self._seen[read.kind].learn(read, stored)

    def _known(self, read: Read) -> list[Any] | None:
        return self._seen[read.kind].found_by(read, self._unsent_of(read.kind))

    def _unsent_of(self, kind: type) -> Mapping[object, object]:
        return self._unsent.records.get(kind, {})

    def _needs_writes(self, kind: type) -> bool:
        return TABLES[kind].counted_from in self._unsent.records or len(self._unsent_of(kind)) > MOST_RECORDS

    def _query(self, read: Read, bind: Parameters, without: Collection[object] = (), end: str = "") -> str:
        if read is self._locking:
            return super()._query(read, bind, end=" ORDER BY id FOR NO KEY UPDATE")
        return super()._query(read, bind, without=self._unsent_of(read.kind))

    async def _catch_up(self) -> None:
        """Before a step that the database must work out from the writes so far."""
        if self._at_mark is not None and not self._has_savepoint:
            await self._connection.execute("SAVEPOINT mark", prepare=False)
            self._has_savepoint = True
        await self._send_writes()
        self._seen.clear()

    async def _send_writes(self) -> None:
        unsent, self._unsent = self._unsent, Unsent()
        if unsent:
            bind = Parameters()
            await self._connection.execute(unsent.query(bind), bind.values)
