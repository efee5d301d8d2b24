"""Getting a reply out: limits, debit and attempt are committed first, then the transport is called."""

import asyncio
import math
from datetime import datetime, timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.errors import Refusal, TryLater, conflict
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.money.ledger import EntryKind
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import (
    Reply,
    ReplySlot,
    Suppression,
    as_outgoing,
    recipient_key,
    suppression_id,
)
from mailward.domain.replies.reply_states import (
    UNSENT,
    ReplyState,
    after_attempt,
    is_in_doubt,
    safe_to_repeat,
    under_policy,
)
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.windows import DAY, HOUR
from mailward.domain.usecases.replies.reply_records import remember_ids, save_reply
from mailward.domain.usecases.shared import rolling_limits
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.outages import retry_on_outage
from mailward.ports.store import where
from mailward.ports.transport import SEND_TIMEOUT_SECONDS, Transport

_ABANDONED_AFTER = timedelta(seconds=SEND_TIMEOUT_SECONDS + 10)
_WHILE_PAUSED = timedelta(minutes=1)
_OVERTAKEN = "Newer mail has arrived since, so this reply goes only if you send it."
_DIED = SendResult(Outcome.UNKNOWN, "The process that was sending it stopped.")


@frozen
class SendPlan:
    """What a transaction decided. The refusal is raised, or the mail sent, only after its commit."""

    reply: Reply
    refusal: Refusal | None = None
    send: bool = False


@frozen
class Sending:
    core: Core
    transport: Transport

    async def advance(self, work: Work, reply: Reply, *, keep_if_limited: bool) -> SendPlan:
        """Starts an attempt. A reply's first must pass the limits, and then the debit."""
        if reply.state in UNSENT:
            if opening := await _limit_reached(work, reply):
                return await _limited(work, reply, *opening, keep=keep_if_limited)
            try:
                work.debit(reply.id, EntryKind.REPLY, work.limits.reply_price)
            except Refusal as refusal:
                short = reply_states.lack_credit(reply, refusal.message)
                return SendPlan(await save_reply(work, short), _about(short, refusal))
            key = recipient_key(reply.owner_id, reply.recipient)
            work.tx.add(ReplySlot(reply.id, reply.owner_id, reply.inbox_id, key, work.now))
            remember_ids(work, reply, [reply.header_id, reply.thread_id])
        sending = reply_states.start_attempt(
            reply, self.transport.name, work.now, work.now + _ABANDONED_AFTER
        )
        return SendPlan(await save_reply(work, sending), send=True)

    async def carry_out(self, plan: SendPlan) -> Reply:
        if plan.refusal:
            raise plan.refusal
        # Once it has begun, a cancelled caller cannot recall it, and its result is still recorded.
        return await asyncio.shield(self._send(plan.reply)) if plan.send else plan.reply

    async def send_due(self, owner_id: UUID, reply_id: UUID) -> None:
        async with self.core.locked(owner_id) as work:
            plan = await self._when_due(work, await work.owned(Reply, reply_id, "reply"))
        if plan and plan.send:
            await self.carry_out(plan)

    def may_repeat(self, reply: Reply, now: datetime) -> bool:
        return safe_to_repeat(reply, self.transport.name, self.transport.deduplicates, now)

    async def _when_due(self, work: Work, reply: Reply) -> SendPlan | None:
        if reply.due_at is None or not work.is_due(JobKind.SEND, reply.id, reply.due_at):
            return None
        inbox = found(await work.tx.get(Inbox, reply.inbox_id), "inbox")
        if reply.state is ReplyState.SENDING:
            await save_reply(work, self._after(reply, _DIED, work.now))
        elif not self.may_repeat(reply, work.now):
            await save_reply(work, reply_states.reschedule(reply, None))
        elif (held := under_policy(reply, inbox.reply_policy)) != reply:
            await save_reply(work, held)
        elif reply.stale and reply.state in UNSENT:
            await save_reply(work, reply_states.reschedule(evolve(reply, detail=_OVERTAKEN), None))
        elif await is_suppressed(work, reply.recipient):
            await save_reply(work, self._given_up(reply, work.now))
        elif inbox.paused:
            await save_reply(work, reply_states.reschedule(reply, work.now + _WHILE_PAUSED))
        else:
            return await self.advance(work, reply, keep_if_limited=True)
        return None

    async def _send(self, reply: Reply) -> Reply:
        result = await self.transport.send(as_outgoing(reply))
        # If the result is lost, the outcome counts as unknown, so it is worth waiting for the database.
        try:
            return await retry_on_outage(lambda: self._record(reply, result))
        except TryLater:
            return reply

    async def _record(self, attempt: Reply, result: SendResult) -> Reply:
        async with self.core.locked(attempt.owner_id) as work:
            reply = await work.owned(Reply, attempt.id, "reply")
            remember_ids(work, reply, result.delivered_ids, result.provider_id)
            current = reply.state is ReplyState.SENDING and reply.attempts == attempt.attempts
            late_proof = result.outcome is Outcome.ACCEPTED and is_in_doubt(reply)
            if current or late_proof:
                return await save_reply(work, self._after(reply, result, work.now))
            return reply

    def _after(self, reply: Reply, result: SendResult, now: datetime) -> Reply:
        transport = self.transport
        return after_attempt(
            reply, result, now, delivers=transport.delivers, deduplicates=transport.deduplicates
        )

    def _given_up(self, reply: Reply, now: datetime) -> Reply:
        return self._after(reply, SendResult(Outcome.PERMANENT, "The recipient is suppressed."), now)


async def is_suppressed(work: Work, address: str) -> bool:
    return await work.tx.get(Suppression, suppression_id(work.owner.id, address)) is not None


async def _limit_reached(work: Work, reply: Reply) -> tuple[datetime, str] | None:
    """When the reply could go, and which limit is the later to open."""
    hourly, daily = work.limits.replies_per_inbox_hour, work.limits.replies_per_recipient_day
    key = recipient_key(reply.owner_id, reply.recipient)
    rules = (
        (hourly, HOUR, "from an inbox in an hour", where(ReplySlot, inbox_id=reply.inbox_id)),
        (daily, DAY, "to one recipient in 24 hours", where(ReplySlot, recipient_key=key)),
    )
    openings = [
        (opens_at, f"The limit is {limit} replies {words}.")
        for limit, span, words, slots in rules
        if (opens_at := await rolling_limits.opening(work, slots, limit, span))
    ]
    return max(openings, default=None)


async def _limited(work: Work, reply: Reply, opening: datetime, rule: str, *, keep: bool) -> SendPlan:
    seconds = math.ceil((opening - work.now).total_seconds())
    refusal = conflict(
        f"{rule} Try again at {opening:%Y-%m-%d %H:%M:%S} UTC.",
        {"retry_at": opening.isoformat(), "retry_after_seconds": seconds},
    )
    if not keep:
        return SendPlan(reply, refusal)
    kept = reply_states.limit(reply, opening, refusal.message)
    return SendPlan(await save_reply(work, kept), _about(kept, refusal))


def _about(reply: Reply, refusal: Refusal) -> Refusal:
    details = {**refusal.details, "reply_id": str(reply.id), "state": reply.state.value}
    return Refusal(refusal.code, refusal.message, details)


def kept_its_reply(refusal: Refusal) -> bool:
    """Whether the refused reply is stored, and can go later without the agent."""
    return "reply_id" in refusal.details
