"""The store in dictionaries. A transaction works on a copy, which replaces the original at commit."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Generator, Mapping
from contextlib import asynccontextmanager
from operator import attrgetter
from typing import Any, Generic, TypeVar
from uuid import UUID

from attrs import define, field

from mailward.adapters.memory.events import MemoryEvents
from mailward.adapters.memory.jobs import MemoryJobs
from mailward.adapters.tables import TABLES, key_name, key_of
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.shared.jobs import Job
from mailward.domain.shared.reasons import NEEDS_OWNER, Reason
from mailward.ports.store import Between, Containing, Not, OneOf, Order

R = TypeVar("R")


def satisfies(record: object, where: Mapping[str, object]) -> bool:
    return all(_fits(getattr(record, name), wanted) for name, wanted in where.items())


def _fits(value: Any, wanted: object) -> bool:
    match wanted:
        case OneOf(values):
            return value in values
        case Not(other):
            return value is not None and value != other
        case Containing(text):
            return text.lower() in value.lower()
        case Between(start, end):
            return value is not None and (start is None or value >= start) and (end is None or value < end)
    return bool(value == wanted)


@define
class _Later(Generic[R]):
    """Unlike a coroutine, it may be awaited twice or never."""

    compute: Callable[[], R]

    def __await__(self) -> Generator[None, None, R]:
        yield from ()
        return self.compute()


@define
class MemoryReader:
    tables: dict[type, dict[object, Any]] = field(factory=lambda: {kind: {} for kind in TABLES})
    raw: dict[UUID, bytes] = field(factory=dict)
    last_dispatch: dict[UUID, int] = field(factory=dict)

    def get(self, kind: type[R], key: object, /) -> Awaitable[R | None]:
        return self.first(kind, None, **{key_name(kind): key})

    def first(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[R | None]:
        return _Later(lambda: next(iter(self.select(kind, order, where)), None))

    def find(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[list[R]]:
        return _Later(lambda: self.select(kind, order, where))

    def count(self, kind: type, /, **where: object) -> Awaitable[int]:
        return _Later(lambda: len(self.select(kind, None, where)))

    def total(self, kind: type[Any], field: str, /, **where: object) -> Awaitable[int]:
        return _Later(lambda: sum(getattr(each, field) or 0 for each in self.select(kind, None, where)))

    def ids(self, kind: type[Any], field: str, /, **where: object) -> Awaitable[list[UUID]]:
        return _Later(lambda: sorted({getattr(each, field) for each in self.select(kind, None, where)}))

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        return self.raw.get(mail_id) if mail_id in self.tables[InboundEmail] else None

    def select(self, kind: type[R], order: Order | None, where: Mapping[str, object]) -> list[R]:
        records = (
            map(self._tally, self.tables[Inbox].values()) if kind is Tally else self.tables[kind].values()
        )
        found: list[Any] = [record for record in records if satisfies(record, where)]
        if order is None:
            return found

        def position(record: object) -> tuple[Any, ...]:
            return tuple(attrgetter(name)(record) for name in order.by)

        if (after := order.after) is not None:
            found = [r for r in found if (position(r) < after if order.descending else position(r) > after)]
        return sorted(found, key=position, reverse=order.descending)[: order.limit]

    def _tally(self, inbox: Inbox) -> Tally:
        mails = self.select(InboundEmail, None, {"inbox_id": inbox.id})
        dispatched = [mail for mail in mails if mail.status is Status.DISPATCHED]
        held = [mail for mail in mails if mail.status in (Status.QUARANTINED, Status.FAILED)]
        return Tally(
            inbox.id,
            inbox.owner_id,
            dispatched=len(dispatched),
            unread=sum(mail.read_at is None for mail in dispatched),
            queued=sum(mail.reason is Reason.QUEUED for mail in mails),
            needs_owner=sum(mail.reason in NEEDS_OWNER for mail in mails),
            answered=sum(mail.answered for mail in mails),
            held=len(held),
            held_bytes=sum(mail.size for mail in held),
            last_dispatch=self.last_dispatch.get(inbox.id, 0),
        )


@define
class MemoryTransaction(MemoryReader):
    jobs: list[Job] = field(factory=list)
    events: list[Event] = field(factory=list)

    async def lock_owners(self, ids: Collection[UUID]) -> list[Owner]:
        return await self.find(Owner, id=OneOf(ids))

    async def lock_names(self, names: Collection[str]) -> None:
        """Transactions here already run one at a time."""

    def add(self, *records: object) -> None:
        for record in records:
            if key_of(record) in self.tables[type(record)]:
                raise ValueError(f"{type(record).__name__} already exists")
            self.save(record)

    def save(self, *records: object) -> None:
        for record in records:
            self.tables[type(record)][key_of(record)] = record
            if isinstance(record, InboundEmail):
                last = self.last_dispatch.get(record.inbox_id, 0)
                self.last_dispatch[record.inbox_id] = max(last, record.dispatch_seq or 0)

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None:
        self.raw[mail_id] = raw

    async def delete(self, kind: type[Any], /, **where: object) -> int:
        keys = {key for key, record in self.tables[kind].items() if satisfies(record, where)}
        for key in keys:
            del self.tables[kind][key]
        for child, table in TABLES.items():
            for name, parent in table.belongs_to.items():
                if keys and parent is kind:
                    await self.delete(child, **{name: OneOf(keys)})
        return len(keys)

    def enqueue(self, job: Job) -> None:
        if job not in self.jobs:
            self.jobs.append(job)

    def emit(self, event: Event) -> None:
        if event not in self.events:
            self.events.append(event)


class MemoryStore:
    def __init__(self, jobs: MemoryJobs, events: MemoryEvents) -> None:
        self.committed = MemoryReader()
        self._jobs = jobs
        self._events = events
        self._one_at_a_time = asyncio.Lock()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[MemoryReader]:
        yield self.committed

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[MemoryTransaction]:
        async with self._one_at_a_time:
            before = self.committed
            tables = {kind: dict(records) for kind, records in before.tables.items()}
            draft = MemoryTransaction(tables, dict(before.raw), dict(before.last_dispatch))
            yield draft
            self.committed = MemoryReader(draft.tables, draft.raw, draft.last_dispatch)
        self._jobs.waiting += draft.jobs
        for event in draft.events:
            self._events.tell(event)
