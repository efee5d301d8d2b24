"""What has to happen because time passed. Any number of processes may do it at once."""

from contextlib import suppress

from mailward.domain.accounts.identities import Credential, Owner
from mailward.domain.agents.catalog import ActionCall
from mailward.domain.agents.conversations import Message
from mailward.domain.agents.run import ACTING, Run
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.mail_states import POLLED
from mailward.domain.replies.answers import KEPT_FOR, PersonAnswer
from mailward.domain.replies.reply import ReplySlot
from mailward.domain.shared.memos import RESTORE_PENDING, Memo
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.operations import retention
from mailward.domain.usecases.operations.restores import hold_open_work
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.runs.waiting import take_up
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import Not, OneOf, until


async def recover(core: Core) -> None:
    """Ends the runs of dead workers, and takes up what waits for the budget or the model."""
    async with core.store.read() as reader:
        restoring = reader.get(Memo, RESTORE_PENDING)
        asked = (
            reader.ids(Run, "owner_id", state=OneOf(ACTING), lease_until=until(core.clock.now())),
            reader.ids(Run, "owner_id", awaits_model=True),
            reader.ids(Tally, "owner_id", polled=Not(0)),
            reader.ids(Message, "owner_id", reason=OneOf(POLLED)),
        )
        owner_ids = {owner_id for each in asked for owner_id in await each}
        restored = await restoring is not None
    if restored:  # into the database of a process that was running already
        await hold_open_work(core)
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
        await tx.delete(PersonAnswer, written_at=until(now - KEPT_FOR))
        # No reply limit looks back further, and a slot holds a digest of its recipient.
        owner_ids = OneOf(await tx.ids(Owner, "id"))
        await tx.delete(ReplySlot, owner_id=owner_ids, created_at=until(now - DAY))
    await retention.delete_old_mail(core)
