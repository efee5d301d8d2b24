"""Reads and writes on one connection, in as few round trips as they allow."""

from collections import defaultdict
from collections.abc import Awaitable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

from psycopg.pq import TransactionStatus

from mailward.adapters.filters import arranged, selected
from mailward.adapters.postgres.database import statement
from mailward.adapters.postgres.records import Parameters, all_from_json, selection
from mailward.adapters.postgres.seen import MOST_RECORDS, Seen
from mailward.adapters.postgres.sessions import Session, Statement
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
# Without the second, each statement would be planned six times on each connection.
_BEGIN = (
    Statement("BEGIN ISOLATION LEVEL READ COMMITTED"),
    Statement("SET LOCAL plan_cache_mode = force_generic_plan"),
)
_FEW, _FEW_FOR_MANY = Order((), 10), Order((), 80)


class PostgresReader(StagedReads):
    def __init__(self, connection: Session) -> None:
        super().__init__()
        self._connection = connection

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        (rows,) = await self._run(Statement("SELECT raw FROM raw_mails WHERE mail_id = $1", [mail_id]))
        return rows[0][0] if rows else None

    async def _settle(self, reads: Sequence[Read]) -> None:
        """Each read is one column of a single statement, so that all see the same moment."""
        bind = Parameters()
        query = "SELECT " + ", ".join([f"({_query(read, bind)})" for read in reads])
        ((row,),) = await self._run(Statement(query, bind.values))
        for read, value in zip(reads, row, strict=True):
            read.settle(_answer(read, _stored(read, value), []))

    async def _run(self, *statements: Statement) -> list[list[Any]]:
        return await self._connection.run(*statements)


def _query(read: Read, bind: Parameters, without: Collection[object] = (), end: str = "") -> str:
    rest = selection(read.kind, read.order, read.conditions, bind, without)
    return _QUERIES[read.shape].format(rest=rest + end, field=read.field)


def _stored(read: Read, value: Any) -> Any:
    if read.shape not in _WITH_ROWS:
        return value
    return all_from_json(read.kind, value) if value else []


def _answer(read: Read, stored: Any, unsent: list[object]) -> object:
    """From what the database gave, and the unsent records that the read finds besides."""
    if read.shape in _WITH_ROWS:
        return read.answer_from(arranged(stored + unsent, read.order) if unsent else stored)
    if read.shape is Shape.IDS:
        return sorted({*(stored or ()), *read.answer_from(unsent)}) if unsent else stored or []
    return int(stored or 0) + read.answer_from(unsent)


class PostgresTransaction(PostgresReader):
    """A read leaves the records with unsent changes out of its query, and looks through those itself."""

    def __init__(self, connection: Session) -> None:
        super().__init__(connection)
        self._unsent = Unsent()
        # These go in front of the next statements that are run.
        self._queued = list(_BEGIN)
        self._has_begun = False
        self._seen: defaultdict[type, Seen] = defaultdict(Seen)
        self._locking: Read | None = None
        self._locked: set[UUID] = set()
        self.holds_names = False
        # The values that are wanted ahead, by kind and field.
        self._ahead: defaultdict[tuple[type, str], set[object]] = defaultdict(set)
        self._at_mark: Unsent | None = None
        self._has_savepoint = False

    def lock_owners(self, ids: Collection[UUID]) -> Awaitable[list[Owner]]:
        if self._locked.issuperset(ids):
            return self.find(Owner, id=OneOf(ids))
        if self._unsent.records:
            self._catch_up()
        self._seen.clear()
        # Reads asked for earlier run before the wait. Later ones see what it let in.
        self._locking = self._ask(Shape.ALL, Owner, {"id": OneOf(ids)})
        return self._locking

    def read_ahead(self, *wanted: Where[Any]) -> None:
        for each in wanted:
            ((name, value),) = each.conditions.items()
            self._ahead[each.kind, name].add(value)

    async def lock_names(self, names: Collection[str]) -> None:
        await self._run(Statement(statement("lock_names"), [list(names)]))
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
        self._catch_up()
        bind = Parameters()
        gone = f"DELETE {selection(kind, None, conditions, bind)} RETURNING 1"
        query = f"WITH gone AS ({gone}) SELECT count(*) FROM gone"
        (((count,),),) = await self._run(Statement(query, bind.values))
        return int(count)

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
            await self._run(Statement("ROLLBACK TO mark"))
        self._require_intact()
        self._unsent = self._at_mark
        self._seen.clear()

    async def commit(self) -> None:
        self._require_intact()
        await self._run(*self._unsent.statements(), Statement("COMMIT"))

    @property
    def is_intact(self) -> bool:
        return not self._has_begun or self._connection.pgconn.transaction_status == TransactionStatus.INTRANS

    def _require_intact(self) -> None:
        """After a statement has failed, COMMIT would roll back without a word."""
        if not self.is_intact:
            raise TryLater("The transaction was interrupted.")

    async def _run(self, *statements: Statement) -> list[list[Any]]:
        queued, self._queued, self._has_begun = self._queued, [], True
        return (await self._connection.run(*queued, *statements))[len(queued) :]

    async def _settle(self, reads: Sequence[Read]) -> None:
        """Each read is a statement of its own, since groups of turns ask for them in endless combinations."""
        if any(self._needs_writes(read.kind) for read in reads):
            self._catch_up()
        asked = []
        for read in reads:
            if (found := self._known(read)) is None:
                asked.append(read)
            else:
                read.settle(read.answer_from(found))
        if not asked:
            return
        asked += (read for read in self._take_ahead() if self._known(read) is None)
        for read, ((value,),) in zip(asked, await self._run(*map(self._statement, asked)), strict=True):
            stored, unsent = _stored(read, value), self._unsent_of(read.kind)
            read.settle(
                _answer(
                    read, stored, selected(unsent.values(), read.conditions, read.order) if unsent else []
                )
            )
            if read is self._locking:
                self._seen.clear()
                self._locked.update(owner.id for owner in stored)
            if read.shape in _WITH_ROWS and not TABLES[read.kind].is_bulky:
                self._seen[read.kind].learn(read, stored)

    def _take_ahead(self) -> Iterator[Read]:
        while self._ahead:
            (kind, name), values = self._ahead.popitem()
            if not self._needs_writes(kind):
                yield Read(
                    self,
                    Shape.ALL,
                    kind,
                    {name: OneOf(values)},
                    _FEW if len(values) == 1 else _FEW_FOR_MANY,
                    "",
                )

    def _statement(self, read: Read) -> Statement:
        bind = Parameters()
        lock = " ORDER BY id FOR NO KEY UPDATE" if read is self._locking else ""
        return Statement(_query(read, bind, self._unsent_of(read.kind), lock), bind.values)

    def _known(self, read: Read) -> list[Any] | None:
        if read is self._locking:
            return None
        return self._seen[read.kind].found_by(read, self._unsent_of(read.kind))

    def _unsent_of(self, kind: type) -> Mapping[object, object]:
        return self._unsent.records.get(kind, {})

    def _needs_writes(self, kind: type) -> bool:
        return TABLES[kind].counted_from in self._unsent.records or len(self._unsent_of(kind)) > MOST_RECORDS

    def _catch_up(self) -> None:
        """Before a step that the database must work out from the writes so far."""
        if self._at_mark is not None and not self._has_savepoint:
            self._queued.append(Statement("SAVEPOINT mark"))
            self._has_savepoint = True
        self._queued += self._unsent.statements()
        self._unsent = Unsent()
        self._seen.clear()
