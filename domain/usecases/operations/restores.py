"""After a restore, whatever was open in the backup may have been dealt with since. A person decides on it."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.conversations import Message
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.mail_states import AWAITS_RUN, OPEN, WITH_PERSON, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import UNSETTLED
from mailward.domain.shared.memos import RESTORE_PENDING, RESTORED_AT, Memo
from mailward.domain.usecases.replies.reply_records import save_reply
from mailward.domain.usecases.runs.progress import end_run
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.workflows.workflow import StepResult, WorkflowRun, WorkflowState
from mailward.ports.store import Not, OneOf, where

# These wait for a person already, and only a person's own choice can send anything for them.
_STAYS = (
    *WITH_PERSON,
    Reason.UNVERIFIED_ANSWER,
    Reason.UNMATCHED_ANSWER,
    Reason.NOT_DELIVERED,
    Reason.DELIVERY_UNKNOWN,
    Reason.RESTORED,
)
_STOPPED = OneOf([reason for reason in OPEN if reason not in _STAYS])
_RESTORED = where(InboundEmail, reason=Reason.RESTORED, status=Not(Status.DISCARDED))
_CUT_SHORT = "A backup was restored while it was under way."


async def hold_open_work(core: Core) -> None:
    """Does nothing unless a restore has just happened. It is safe to repeat, also after a crash."""
    async with core.store.read() as reader:
        if await reader.get(Memo, RESTORE_PENDING) is None:
            return
        owner_ids = await reader.ids(Owner, "id")
    async with core.store.transaction() as tx:
        works = await core.lock(tx, owner_ids)
        # Another process may have got here first, and its owners may have said to go on since.
        if await tx.delete(Memo, key=RESTORE_PENDING):
            tx.save(Memo(RESTORED_AT, core.clock.now().isoformat()))
            for work in works.values():
                await _hold(work)


async def count_restored(core: Core) -> int:
    async with core.store.read() as reader:
        return await reader.count(_RESTORED)


async def inboxes_with_restored(core: Core) -> list[UUID]:
    async with core.store.read() as reader:
        return await reader.ids(_RESTORED, "inbox_id")


async def _hold(work: Work) -> None:
    tx, mine = work.tx, work.owner.id
    for mail in await tx.find(InboundEmail, owner_id=mine, reason=_STOPPED, status=Not(Status.DISCARDED)):
        held = mail.status is Status.QUARANTINED
        tx.save(mail_states.hold(mail, Reason.RESTORED) if held else set_state(mail, Reason.RESTORED))
    for reply in await tx.find(Reply, owner_id=mine, state=OneOf(UNSETTLED)):
        await save_reply(work, reply_states.after_restore(reply))
    for message in await tx.find(Message, owner_id=mine, reason=OneOf(AWAITS_RUN)):
        tx.save(evolve(message, reason=Reason.INTERRUPTED, detail=_CUT_SHORT))
    for flow in await tx.find(WorkflowRun, owner_id=mine, state=WorkflowState.RUNNING):
        results = (*flow.results, StepResult(work.now, _CUT_SHORT))
        tx.save(evolve(flow, state=WorkflowState.FAILED, results=results, attempts=0, due_at=None))
    for run in await tx.find(Run, owner_id=mine, state=OneOf(LIVE)):
        await end_run(work, run, RunState.LOST, Reason.INTERRUPTED, _CUT_SHORT)
