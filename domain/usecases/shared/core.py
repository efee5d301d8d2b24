"""What every use case starts from: a transaction under one owner's lock."""

import secrets
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Collection
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any, TypeVar
from uuid import UUID

from attrs import define, frozen

from mailward.domain.accounts.identities import AuditEntry, Owner, OwnerCaller
from mailward.domain.agents.conversations import Message, Surface
from mailward.domain.agents.events import EventType, inbox_event, message_event, run_event
from mailward.domain.agents.run import Run
from mailward.domain.errors import not_found
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import BACKLOGS
from mailward.domain.money import ledger
from mailward.domain.shared.jobs import Job, JobKind
from mailward.domain.shared.limits import Limits, Setting, with_overrides
from mailward.ports.clock import Clock
from mailward.ports.store import Not, OneOf, Owned, Store, StoreReader, Transaction, Where

R = TypeVar("R")
Mine = TypeVar("Mine", bound=Owned)

_CLOCK_SKEW = timedelta(minutes=5)


@frozen
class Core:
    store: Store
    clock: Clock
    domain: str
    defaults: Limits
    # What a run of the hosted agent reserves for a short mail.
    usual_reservation: int = 0

    @asynccontextmanager
    async def locked(self, owner_id: UUID, *ahead: Where[Any]) -> AsyncIterator["Work"]:
        async with self.store.transaction(owner_id, ahead) as tx:
            yield found((await self.lock(tx, [owner_id])).get(owner_id), "owner")

    def lock(self, tx: Transaction, owner_ids: Collection[UUID]) -> Awaitable[dict[UUID, "Work"]]:
        """Reads that are asked for before it is awaited share its round trip, and are made after the wait."""
        return self._works(tx, tx.lock_owners(owner_ids))

    async def _works(self, tx: Transaction, owners: Awaitable[list[Owner]]) -> dict[UUID, "Work"]:
        # Both are read after the wait, so that an owner's records commit in the order of their times.
        limits, now = await self.limits(tx), self.clock.now()
        return {owner.id: Work(self, tx, owner, now, limits) for owner in await owners}

    async def limits(self, reader: StoreReader) -> Limits:
        return with_overrides(self.defaults, await reader.find(Setting))


@define
class Work:
    core: Core
    tx: Transaction
    owner: Owner
    now: datetime
    limits: Limits

    def new_id(self) -> UUID:
        return self.core.clock.new_id()

    async def owned(self, kind: type[Mine], record_id: UUID, what: str) -> Mine:
        return found(await self.tx.first(kind, id=record_id, owner_id=self.owner.id), what)

    async def inbox(self, agent_id: UUID) -> Inbox:
        return await inbox_of(self.tx, self.owner.id, agent_id)

    def post(self, entry: ledger.Entry) -> None:
        self.owner = ledger.posted(self.owner, entry)
        self.tx.add(entry)
        self.tx.save(self.owner)

    def debit(self, key: UUID, kind: ledger.EntryKind, price: int) -> None:
        if price:
            self.post(ledger.debit(self.owner, key, kind, price, self.now))

    def email_of(self, caller: OwnerCaller) -> str | None:
        """The address of the person who acts. An operator at work in another account has none here."""
        if caller.member:
            return caller.member.email
        return self.owner.email if caller.owner_id == self.owner.id else None

    def audit(self, caller: OwnerCaller, action: str, subject_id: UUID | None, detail: str = "") -> None:
        entry = AuditEntry(
            self.new_id(),
            self.owner.id,
            self.now,
            caller.actor,
            action,
            subject_id,
            detail,
            self.email_of(caller),
        )
        self.tx.add(entry)

    def enqueue(
        self, kind: JobKind, subject_id: UUID, not_before: datetime | None = None, priority: int = 0
    ) -> None:
        self.tx.enqueue(Job(kind, self.owner.id, subject_id, not_before, priority))

    def is_due(self, kind: JobKind, subject_id: UUID, due_at: datetime) -> bool:
        """Jobs fire by the database's clock. If that runs ahead of ours, the job comes round again."""
        if self.now < due_at < self.now + _CLOCK_SKEW:
            self.enqueue(kind, subject_id, due_at + (due_at - self.now))
        return due_at <= self.now

    async def recheck_soon(self) -> None:
        """After a change that may have ended a wait. The job finds out which mail can move."""
        waiting = self.tx.first(InboundEmail, owner_id=self.owner.id, reason=OneOf(BACKLOGS))
        if await self.tx.count(Tally, owner_id=self.owner.id, needs_owner=Not(0)) or await waiting:
            self.enqueue(JobKind.RECHECK, self.owner.id, priority=1)

    def announce(self, kind: EventType, inbox_id: UUID, thread_key: UUID | None = None) -> None:
        self.tx.emit(inbox_event(kind, self.owner.id, inbox_id, thread_key))

    def announce_counts(self, inbox_id: UUID) -> None:
        self.announce(EventType.MAILBOX_CHANGED, inbox_id)
        self.announce(EventType.UNREAD_COUNT, inbox_id)

    def save_mail(self, mail: InboundEmail) -> None:
        self.tx.save(mail)
        self.announce(EventType.MAILBOX_CHANGED, mail.inbox_id, mail.thread_key)

    def save_run(self, run: Run) -> Run:
        self.tx.save(run)
        self.tx.emit(run_event(run))
        return run

    def save_message(self, message: Message, surface: Surface) -> None:
        self.tx.save(message)
        self.tx.emit(message_event(message, surface))


def found(record: R | None, what: str) -> R:
    """Somebody else's record and a missing one get the same answer."""
    if record is None:
        raise not_found(what)
    return record


async def inbox_of(reader: StoreReader, owner_id: UUID, agent_id: UUID) -> Inbox:
    return found(await reader.first(Inbox, agent_id=agent_id, owner_id=owner_id), "inbox")


def new_signing_secret() -> str:
    return "whsec_" + b64encode(secrets.token_bytes(32)).decode()
