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
    debit_key,
    recipient_key,
    suppression_id,
)
from mailward.domain.replies.reply_states import (
    UNSETTLED,
    ReplyState,
    after_attempt,
    is_in_doubt,
    safe_to_repeat,
    under_policy,
)
from mailward.domain.shared.channels import ChannelKind
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.text import time_span
from mailward.domain.usecases.replies.reply_limits import Wait, wait_for_limits
from mailward.domain.usecases.replies.reply_records import remember_ids, save_reply
from mailward.domain.usecases.shared import ahead
from mailward.domain.usecases.shared.channel_health import note_attempt
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.outages import retry_on_outage
from mailward.ports.store import OneOf, place_in_time, where
from mailward.ports.transport import SEND_TIMEOUT_SECONDS, StagedTransport, Transport

_ABANDONED_AFTER = timedelta(seconds=SEND_TIMEOUT_SECONDS + 10)
_WHILE_PAUSED = timedelta(minutes=1)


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

    async def advance(
        self, work: Work, reply: Reply, *, keep_if_limited: bool = True, by_job: bool = False
    ) -> SendPlan:
        """Starts an attempt, or leaves it to a job. The first must pass the limits, and then the debit."""
        if not reply.charges and (wait := await wait_for_limits(work, reply, queued=keep_if_limited)):
            return await _limited(work, reply, wait, keep=keep_if_limited)
        earlier = await _first_ahead(work, reply)
        if not reply.charges or reply.refunded:
            try:
                reply = _charged(work, reply)
            except Refusal as refusal:
                short = reply_states.lack_credit(reply, refusal.message)
                return SendPlan(await save_reply(work, short), _about(short, refusal))
        if earlier:
            return SendPlan(await _follow(work, reply, earlier))
        if by_job:
            return SendPlan(await save_reply(work, reply_states.line_up(reply, work.now)))
        sending = reply_states.start_attempt(
            reply, self.transport.name, work.now, work.now + _ABANDONED_AFTER
        )
        staged = isinstance(self.transport, StagedTransport)
        return SendPlan(await save_reply(work, evolve(sending, handed_over=not staged)), send=True)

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

    async def move_on(self, work: Work, reply: Reply, *, by_job: bool) -> SendPlan | None:
        """Takes a waiting reply as far as it can go without a person."""
        inbox = found(await work.tx.get(Inbox, reply.inbox_id), "inbox")
        if not self.may_repeat(reply, work.now):
            await save_reply(work, reply_states.reschedule(reply, None))
        elif (held := under_policy(reply, inbox.reply_policy)) != reply:
            await save_reply(work, held)
        elif await is_suppressed(work, reply.recipient):
            await save_reply(work, self._given_up(reply, work.now))
        elif inbox.paused:
            await save_reply(work, reply_states.reschedule(reply, work.now + _WHILE_PAUSED))
        else:
            return await self.advance(work, reply, by_job=by_job)
        return None

    async def _when_due(self, work: Work, reply: Reply) -> SendPlan | None:
        if reply.due_at is None or not work.is_due(JobKind.SEND, reply.id, reply.due_at):
            return None
        if reply.state is ReplyState.SENDING:
            never_left = not reply.handed_over
            reply = reply_states.after_silence(reply, work.now, deduplicates=self.transport.deduplicates)
            if not never_left:
                await save_reply(work, reply)
                return None
        return await self.move_on(work, reply, by_job=False)

    async def _send(self, reply: Reply) -> Reply:
        if isinstance(self.transport, StagedTransport):
            result = await self.transport.send_staged(as_outgoing(reply), lambda: self._hand_over(reply))
        else:
            result = await self.transport.send(as_outgoing(reply))
        # If the result is lost, the outcome counts as unknown, so it is worth waiting for the database.
        try:
            recorded = await retry_on_outage(lambda: self._record(reply, result))
        except TryLater:
            return reply
        if result.outcome is not Outcome.PERMANENT:  # which is about the one mail
            problem = None if result.outcome is Outcome.ACCEPTED else result.detail or "It took no mail."
            await note_attempt(self.core, ChannelKind.TRANSPORT, self.transport.name, problem)
        return recorded

    async def _hand_over(self, attempt: Reply) -> bool:
        """Commits that the mail may be leaving. False if a job has taken this attempt for dead."""
        try:
            async with self.core.locked(
                attempt.owner_id, where(Reply, inbound_id=attempt.inbound_id)
            ) as work:
                current = where(Reply, id=attempt.id, state=ReplyState.SENDING, attempts=attempt.attempts)
                if reply := await work.tx.first(current):
                    work.tx.save(evolve(reply, handed_over=True))
                return reply is not None
        except Refusal:
            return False

    async def _record(self, attempt: Reply, result: SendResult) -> Reply:
        wanted = (*ahead.thread(attempt.thread_key), where(Reply, inbound_id=attempt.inbound_id))
        async with self.core.locked(attempt.owner_id, *wanted) as work:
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


def suppressed() -> Refusal:
    return conflict("The recipient is on the suppression list, after a bounce or a complaint.")


async def _first_ahead(work: Work, reply: Reply) -> Reply | None:
    unsettled = await work.tx.find(Reply, thread_key=reply.thread_key, state=OneOf(UNSETTLED))
    earlier = [each for each in unsettled if reply_states.is_ahead_of(each, reply)]
    return min(earlier, key=place_in_time, default=None)


async def _follow(work: Work, reply: Reply, earlier: Reply) -> Reply:
    """The earlier reply is tried in this one's place, since the relay may be back."""
    looks_again = reply.state is ReplyState.TRANSIENT_ERROR and reply.due_at and reply.due_at <= work.now
    hurries = earlier.state is ReplyState.TRANSIENT_ERROR and not looks_again
    first = reply_states.reschedule(earlier, work.now) if hurries else earlier
    waiting = await save_reply(work, reply_states.wait_behind(reply, first, work.now))
    if hurries:
        await save_reply(work, first)
    return waiting


def _charged(work: Work, reply: Reply) -> Reply:
    charged = evolve(reply, charges=reply.charges + 1, refunded=False)
    work.debit(debit_key(charged), EntryKind.REPLY, work.limits.reply_price)
    if not reply.charges:
        key = recipient_key(reply.owner_id, reply.recipient)
        work.tx.add(ReplySlot(reply.id, reply.owner_id, reply.inbox_id, key, work.now))
        remember_ids(work, reply, [reply.header_id, reply.thread_id])
    return charged


async def _limited(work: Work, reply: Reply, wait: Wait, *, keep: bool) -> SendPlan:
    seconds = math.ceil((wait.until - work.now).total_seconds())
    details = {"retry_at": wait.until.isoformat(), "retry_after_seconds": seconds}
    if not keep:
        return SendPlan(reply, conflict(f"{wait.rule} Try again in {time_span(seconds)}.", details))
    kept = reply_states.limit(reply, wait.until, wait.rule, in_hourly_queue=wait.in_hourly_queue)
    refusal = conflict(f"{wait.rule} The reply is kept, and its turn is in {time_span(seconds)}.", details)
    return SendPlan(await save_reply(work, kept), _about(kept, refusal))


def _about(reply: Reply, refusal: Refusal) -> Refusal:
    details = {**refusal.details, "reply_id": str(reply.id), "state": reply.state.value}
    return Refusal(refusal.code, refusal.message, details)


def kept_its_reply(refusal: Refusal) -> bool:
    """Whether the refused reply is stored, and can go later without the agent."""
    return "reply_id" in refusal.details
