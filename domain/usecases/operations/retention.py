"""Deleting mail by age. By default that is only what the owner has discarded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from uuid import UUID

from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import TRUSTED_BUT_HELD
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.limits import Limits
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.mailbox.deletion import remove_threads
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.paging import locked_batches
from mailward.ports.store import Between, OneOf, StoreReader, Where, by_key, until, where

_UNTRUSTED = OneOf([reason for reason in Reason if reason not in TRUSTED_BUT_HELD])


async def delete_old_mail(core: Core) -> None:
    async with core.store.read() as reader:
        limits, inboxes = await core.limits(reader), await reader.find(Inbox)
    now = core.clock.now()
    for inbox in inboxes:
        with suppress(Refusal):  # it may be gone by now
            for held in _expired_held(limits, now):
                await locked_batches(
                    core, inbox.owner_id, held.also(inbox_id=inbox.id), partial(_delete_held, inbox)
                )
            if limits.retention_days:
                cutoff = now - limits.retention_days * DAY
                old = where(InboundEmail, inbox_id=inbox.id, created_at=until(cutoff))
                await locked_batches(core, inbox.owner_id, old, partial(_delete_idle_threads, inbox, cutoff))


async def count_old_mail(reader: StoreReader, limits: Limits, now: datetime) -> int:
    """How many mails, of all owners, these limits would delete now."""
    asked = [reader.ids(held, "id") for held in _expired_held(limits, now)]
    going = {mail_id for ids in asked for mail_id in await ids}
    if limits.retention_days:
        cutoff = now - limits.retention_days * DAY
        old = await reader.ids(InboundEmail, "thread_key", created_at=until(cutoff))
        idle = await _without_mail_since(reader, set(old), cutoff)
        going.update(await reader.ids(InboundEmail, "id", thread_key=OneOf(idle)))
    return len(going)


def _expired_held(limits: Limits, now: datetime) -> Iterator[Where[InboundEmail]]:
    if limits.discarded_days:
        cutoff = until(now - limits.discarded_days * DAY)
        yield where(InboundEmail, status=Status.DISCARDED, discarded_at=cutoff)
    if limits.quarantine_days:
        held, cutoff = OneOf((Status.QUARANTINED, Status.FAILED)), until(now - limits.quarantine_days * DAY)
        yield where(InboundEmail, status=held, reason=_UNTRUSTED, created_at=cutoff)


async def _delete_held(inbox: Inbox, work: Work, mails: Sequence[InboundEmail]) -> None:
    await work.tx.delete(InboundEmail, id=OneOf(by_key(mails)))
    await remove_threads(
        work, inbox, await _without_mail_since(work.tx, {mail.thread_key for mail in mails}, None)
    )


async def _delete_idle_threads(
    inbox: Inbox, cutoff: datetime, work: Work, mails: Sequence[InboundEmail]
) -> None:
    if idle := await _without_mail_since(work.tx, {mail.thread_key for mail in mails}, cutoff):
        await remove_threads(work, inbox, idle)


async def _without_mail_since(
    reader: StoreReader, thread_keys: set[UUID], moment: datetime | None
) -> set[UUID]:
    alive = await reader.ids(
        InboundEmail, "thread_key", thread_key=OneOf(thread_keys), created_at=Between(moment)
    )
    return thread_keys - set(alive)
