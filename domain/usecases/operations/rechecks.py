"""When a cause goes, its mail moves: a raised limit, a resumed inbox, a top-up, a cleared suppression."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from uuid import UUID

from attrs import frozen

from mailward.domain.agents.conversations import Conversation
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import BACKLOGS
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import balance
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.jobs import Job, JobKind
from mailward.domain.usecases.intake.second_tries import admit_again, go_on
from mailward.domain.usecases.replies.sending import Sending, is_suppressed
from mailward.domain.usecases.runs.waiting import take_up
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.paging import locked_batches
from mailward.ports.store import Not, OneOf, by_key, where


@frozen
class Rechecks:
    core: Core
    sending: Sending

    async def recheck(self, owner_id: UUID, _: UUID) -> None:
        """Looks at everything of the owner's that waits for such a cause, oldest first."""
        async with self.core.store.read() as reader:
            inbox_ids = await reader.ids(Inbox, "id", owner_id=owner_id, paused=False)
        # Replies go first, so that a small top-up finishes answers before it starts new ones.
        for state in (ReplyState.LIMITED, ReplyState.INSUFFICIENT_CREDIT):
            waiting = where(Reply, owner_id=owner_id, state=state, stale=False, restored=False)
            await locked_batches(self.core, owner_id, waiting.also(inbox_id=OneOf(inbox_ids)), self._replies)
        for reason, move in _MOVES.items():
            mails = where(
                InboundEmail, inbox_id=OneOf(inbox_ids), reason=reason, status=Not(Status.DISCARDED)
            )
            await locked_batches(self.core, owner_id, mails, partial(_move_each, move))
        async with self.core.locked(owner_id) as work:
            await take_up(work)

    async def _replies(self, work: Work, replies: Sequence[Reply]) -> None:
        for reply in replies:
            if reply.state is ReplyState.LIMITED or balance(work.owner) >= work.limits.reply_price:
                await self.sending.move_on(work, reply, by_job=True)


async def recheck_everybody(core: Core) -> None:
    """After a change of the limits, which a restart under other settings is too."""
    async with core.store.read() as reader:
        needing = reader.ids(Tally, "owner_id", needs_owner=Not(0))
        owner_ids = {*await reader.ids(InboundEmail, "owner_id", reason=OneOf(BACKLOGS)), *await needing}
    async with core.store.transaction() as tx:
        for owner_id in sorted(owner_ids):
            tx.enqueue(Job(JobKind.RECHECK, owner_id, owner_id, priority=1))


Move = Callable[[Work, Inbox, InboundEmail], Awaitable[None]]


async def _move_each(move: Move, work: Work, mails: Sequence[InboundEmail]) -> None:
    inboxes = by_key(await work.tx.find(Inbox, id=OneOf({mail.inbox_id for mail in mails}), paused=False))
    for mail in mails:
        if mail.inbox_id in inboxes:
            await move(work, inboxes[mail.inbox_id], mail)


async def _if_held(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    if mail.status is Status.QUARANTINED:
        await admit_again(work, inbox, mail)


async def _wake(work: Work, _: Inbox, mail: InboundEmail) -> None:
    """The wakeup works the cap out again, and changes nothing if it still holds."""
    work.enqueue(JobKind.WAKE, mail.thread_key)


async def _if_run_limit_rose(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    limits, conversation = work.limits, await work.owned(Conversation, mail.thread_key, "thread")
    if 0 < conversation.awaited_budget <= min(limits.budget_run, limits.budget_day, limits.budget_month):
        await go_on(work, inbox, mail)


async def _if_no_longer_suppressed(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    if not await is_suppressed(work, mail.sender):
        await go_on(work, inbox, mail)


_MOVES: Mapping[Reason, Move] = {
    Reason.INSUFFICIENT_CREDIT: _if_held,
    Reason.PAUSED: _if_held,
    Reason.SENDER_CAP: _wake,
    Reason.WEBHOOK_DOWN: go_on,
    Reason.RUN_LIMIT: _if_run_limit_rose,
    Reason.SUPPRESSED: _if_no_longer_suppressed,
    Reason.WORKFLOW_RATE_LIMITED: go_on,
}
