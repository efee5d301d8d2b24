"""The store in dictionaries. A transaction works on a copy, which replaces the original at commit."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from uuid import UUID

from attrs import define, field

from mailward.adapters.filters import selected
from mailward.adapters.memory.events import MemoryEvents
from mailward.adapters.memory.jobs import MemoryJobs
from mailward.adapters.staged_reads import Read, StagedReads, narrowed
from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import POLLED, Condition, condition_of
from mailward.domain.inboxes.quarantine import Quota, quota_of
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.jobs import Job
from mailward.ports.store import OneOf, Order, Records, Where, key_of

R = TypeVar("R")


@define
class Tables:
    tables: dict[type, dict[object, Any]] = field(factory=lambda: {kind: {} for kind in TABLES})
    raw: dict[UUID, bytes] = field(factory=dict)
    last_dispatch: dict[UUID, int] = field(factory=dict)

    def copy(self) -> "Tables":
        tables = {kind: dict(records) for kind, records in self.tables.items()}
        return Tables(tables, dict(self.raw), dict(self.last_dispatch))

    def select(self, kind: type[R], order: Order | None, where: Mapping[str, object]) -> list[R]:
        records: Iterable[Any] = (
            map(self._tally, self.tables[Inbox].values()) if kind is Tally else self.tables[kind].values()
        )
        return selected(records, where, order)

    def _tally(self, inbox: Inbox) -> Tally:
        mails = self.select(InboundEmail, None, {"inbox_id": inbox.id})
        dispatched = [mail for mail in mails if mail.status is Status.DISPATCHED]
        held = [mail for mail in mails if mail.status in (Status.QUARANTINED, Status.FAILED)]
        unproved = [mail.size for mail in held if quota_of(mail) is Quota.UNPROVED]
        trusted = [mail.size for mail in held if quota_of(mail) is Quota.TRUSTED]
        return Tally(
            inbox.id,
            inbox.owner_id,
            dispatched=len(dispatched),
            unread=sum(mail.read_at is None for mail in dispatched),
            queued=sum(mail.reason is Reason.QUEUED for mail in mails),
            needs_owner=sum(condition_of(mail) is Condition.NEEDS_PERSON for mail in mails),
            answered=sum(mail.answered for mail in mails),
            held=len(held),
            held_bytes=sum(mail.size for mail in held),
            last_dispatch=self.last_dispatch.get(inbox.id, 0),
            polled=sum(mail.reason in POLLED for mail in mails),
            unproved=len(unproved),
            unproved_bytes=sum(unproved),
            trusted=len(trusted),
            trusted_bytes=sum(trusted),
        )


class MemoryReader(StagedReads):
    def __init__(self, current: Callable[[], Tables]) -> None:
        super().__init__()
        self._current = current

    async def raw_mail(self, mail_id: UUID) -> bytes | None:
        stored = self._current()
        return stored.raw.get(mail_id) if mail_id in stored.tables[InboundEmail] else None

    async def _settle(self, reads: Sequence[Read]) -> None:
        stored = self._current()
        for read in reads:
            read.settle(read.answer_from(stored.select(read.kind, read.order, read.conditions)))


class MemoryTransaction(MemoryReader):
    def __init__(self, draft: Tables) -> None:
        super().__init__(self.checked)
        self.jobs: list[Job] = []
        self.events: list[Event] = []
        self._draft = draft
        self._unchecked: dict[tuple[type, object], object] = {}

    def checked(self) -> Tables:
        """The tables, once the latest writes have passed the constraints that PostgreSQL would apply."""
        written, self._unchecked = self._unchecked, {}
        for (kind, _), record in written.items():
            for name, parent in TABLES[kind].belongs_to.items():
                key = getattr(record, name)
                if key is not None and key not in self._draft.tables[parent]:
                    raise ValueError(f"{kind.__name__}.{name} violates a foreign key")
            for unique in TABLES[kind].unique:
                alike = {name: getattr(record, name) for name in unique.fields}
                if len(self._draft.select(kind, None, {**alike, **unique.among})) > 1:
                    raise ValueError(f"{kind.__name__} with this {', '.join(unique.fields)} already exists")
        return self._draft

    def lock_owners(self, ids: Collection[UUID]) -> Awaitable[list[Owner]]:
        return self.find(Owner, id=OneOf(ids))

    async def lock_names(self, names: Collection[str]) -> None:
        """Transactions here already run one at a time."""

    def read_ahead(self, *wanted: Where[Any]) -> None:
        """There is no round trip to save."""

    def add(self, *records: object) -> None:
        for record in records:
            if key_of(record) in self._draft.tables[type(record)]:
                raise ValueError(f"{type(record).__name__} already exists")
            self.save(record)

    def save(self, *records: object) -> None:
        for record in records:
            kind, key = type(record), key_of(record)
            self._draft.tables[kind][key] = self._unchecked[kind, key] = record
            if isinstance(record, InboundEmail):
                last = self._draft.last_dispatch.get(record.inbox_id, 0)
                self._draft.last_dispatch[record.inbox_id] = max(last, record.dispatch_seq or 0)

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None:
        self._draft.raw[mail_id] = raw

    async def delete(self, records: Records[R], /, **more: object) -> int:
        return self._delete(*narrowed(records, more))

    def _delete(self, kind: type, conditions: Mapping[str, object]) -> int:
        stored = self.checked().tables[kind]
        keys = set(map(key_of, selected(stored.values(), conditions)))
        for key in keys:
            del stored[key]
        for child, table in TABLES.items():
            for name, parent in table.belongs_to.items():
                if keys and parent is kind:
                    self._delete(child, {name: OneOf(keys)})
        return len(keys)

    def enqueue(self, job: Job) -> None:
        if job not in self.jobs:
            self.jobs.append(job)

    def emit(self, event: Event) -> None:
        if event not in self.events:
            self.events.append(event)


class MemoryStore:
    def __init__(self, jobs: MemoryJobs, events: MemoryEvents) -> None:
        self.committed = Tables()
        self._jobs = jobs
        self._events = events
        self._one_at_a_time = asyncio.Lock()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[MemoryReader]:
        yield MemoryReader(lambda: self.committed)

    @asynccontextmanager
    async def transaction(
        self, for_owner: UUID | None = None, ahead: Sequence[Where[Any]] = ()
    ) -> AsyncIterator[MemoryTransaction]:
        async with self._one_at_a_time:
            transaction = MemoryTransaction(self.committed.copy())
            yield transaction
            self.committed = transaction.checked()
        self._jobs.waiting += transaction.jobs
        for event in transaction.events:
            self._events.tell(event)
