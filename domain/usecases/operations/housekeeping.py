"""What has to happen because time passed. Any number of processes may do it at once."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from mailward.domain.accounts.identities import Credential, Owner
from mailward.domain.agents.catalog import ActionCall
from mailward.domain.agents.conversations import Message
from mailward.domain.agents.run import ACTING, Run
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import TRUSTED_BUT_HELD
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import ReplySlot
from mailward.domain.shared.memos import Memo
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.mailbox.deletion import remove_threads
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.runs.waiting import take_up
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import Between, Not, OneOf, Where, oldest, place_in_time, until, where

# Small enough that the owner's lock is never held for long.
_AT_ONCE = 500


async def recover(core: Core) -> None:
    """Ends the runs of dead workers, and takes up what the budget refused once there is room."""
    async with core.store.read() as reader:
        asked = (
            reader.ids(Run, "owner_id", state=OneOf(ACTING), lease_until=until(core.clock.now())),
            reader.ids(InboundEmail, "owner_id", reason=Reason.BUDGET),
            reader.ids(Message, "owner_id", reason=Reason.BUDGET),
        )
        owner_ids = {owner_id for each in asked for owner_id in await each}
    for owner_id in owner_ids:
        with suppress(Refusal):  # the owner may be gone by now
            async with core.locked(owner_id) as work:
                await reconcile(work)
                await take_up(work)


async def expire(core: Core) -> None:
    now = core.clock.now()
    async with core.store.transaction() as tx:
        await tx.delete(Credential, expires_at=until(now))
        await tx.delete(Memo, expires_at=until(now))
        await tx.delete(ActionCall, created_at=until(now - DAY))
        # No reply limit looks back further, and a slot holds a digest of its recipient.
        owner_ids = OneOf(await tx.ids(Owner, "id"))
        await tx.delete(ReplySlot, owner_id=owner_ids, created_at=until(now - DAY))
        limits, inboxes = await core.limits(tx), await tx.find(Inbox)
    for inbox in inboxes:
        with suppress(Refusal):
            if limits.quarantine_days:
                await _expire_held(core, inbox, now - limits.quarantine_days * DAY)
            if limits.retention_days:
                await _expire_threads(core, inbox, now - limits.retention_days * DAY)


async def _expire_held(core: Core, inbox: Inbox, cutoff: datetime) -> None:
    async for mails in _older_than(
        core, where(InboundEmail, inbox_id=inbox.id, status=Not(Status.DISPATCHED)), cutoff
    ):
        stale = [m for m in mails if m.status is not Status.QUARANTINED or m.reason not in TRUSTED_BUT_HELD]
        if not stale:
            continue
        async with core.locked(inbox.owner_id) as work:
            # The owner may have released one since we looked.
            await work.tx.delete(InboundEmail, id=OneOf([m.id for m in stale]), status=Not(Status.DISPATCHED))
            emptied = await _without_mail_since(work, {mail.thread_key for mail in stale}, None)
            await remove_threads(work, inbox, emptied)


async def _expire_threads(core: Core, inbox: Inbox, cutoff: datetime) -> None:
    async for mails in _older_than(core, where(InboundEmail, inbox_id=inbox.id), cutoff):
        async with core.locked(inbox.owner_id) as work:
            if idle := await _without_mail_since(work, {mail.thread_key for mail in mails}, cutoff):
                await remove_threads(work, inbox, idle)


async def _older_than(
    core: Core, wanted: Where[InboundEmail], cutoff: datetime
) -> AsyncIterator[list[InboundEmail]]:
    position = None
    while True:
        async with core.store.read() as reader:
            order = oldest(_AT_ONCE, position)
            mails = await reader.find(wanted, order, created_at=until(cutoff))
        if not mails:
            return
        yield mails
        position = place_in_time(mails[-1])


async def _without_mail_since(work: Work, thread_keys: set[UUID], moment: datetime | None) -> set[UUID]:
    alive = await work.tx.ids(
        InboundEmail, "thread_key", thread_key=OneOf(thread_keys), created_at=Between(moment)
    )
    return thread_keys - set(alive)
