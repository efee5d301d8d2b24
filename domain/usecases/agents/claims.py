"""A claim is a run that a polling agent asks for: one thread, for a while, under a thread credential."""

from collections.abc import AsyncIterator, Callable
from datetime import datetime, timedelta
from typing import Protocol
from uuid import UUID

from attrs import define, evolve, field, frozen

from mailward.domain.accounts.identities import Agent, AgentCaller, Credential, CredentialKind, Runtime
from mailward.domain.agents.catalog import Claimed, ClaimThread
from mailward.domain.agents.conversations import Message, ThreadSession
from mailward.domain.agents.run import ACTING, LIVE, Run, RunState, may_act, winding_down
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.accounts.credentials import issue, only_for_pollers
from mailward.domain.usecases.agents.long_polls import LongPolls
from mailward.domain.usecases.runs.progress import end_run
from mailward.domain.usecases.runs.subjects import subjects_of
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import Not, OneOf, StoreReader, after, ordered_by, where

_LOOKED_AT_ONCE = 20


@frozen
class Claimant:
    caller: AgentCaller
    lease: timedelta


class Starter(Protocol):
    async def claim(self, conversation_id: UUID, claimant: Claimant) -> Claimed | None:
        """None if the thread has no run to give now."""


@define
class Claims:
    core: Core
    polls: LongPolls
    starter: Starter
    # The threads that this process is handing out, so that its callers do not all ask for the same one.
    _starting: set[UUID] = field(factory=set, init=False)

    async def claim(
        self, caller: AgentCaller, request: ClaimThread, connected: Callable[[], bool]
    ) -> Claimed:
        if caller.key_id is None:
            raise Refusal(Code.FORBIDDEN, "Claim with an agent's key, not with the token of a run.")
        if caller.fixed_token and (held := await self._settle_or_repeat(caller)):
            return held
        claimant = Claimant(caller, timedelta(seconds=request.lease_seconds))
        with self.polls.looks(caller.owner_id, request.wait_seconds) as looks:
            async for _ in looks:
                # A thread that went to a caller who has left would wait out the whole lease.
                if not connected():
                    break
                if claimed := await self._take_oldest(claimant):
                    return claimed
        return Claimed()

    async def again(self, caller: AgentCaller, run_id: UUID) -> Claimed:
        """For a repeated call. Only a token's hash is kept, so it gets another."""
        async with self.core.locked(caller.owner_id) as work:
            run = await work.tx.first(Run, id=run_id, claimed_by=caller.key_id)
            return _with_token(work, run) if run and may_act(run, work.now) else Claimed()

    async def inside(self, caller: AgentCaller, mail_id: UUID | None) -> AgentCaller:
        """A caller with a fixed token acts in its key's claim. A wider key does so for that thread alone."""
        if not caller.fixed_token or caller.key_id is None:
            return caller
        async with self.core.store.read() as reader:
            if (run := await _held_by(reader, caller, self.core.clock.now())) is None:
                return caller
            if not caller.claims_only and (run.delivered or await _is_elsewhere(reader, mail_id, run)):
                return caller
        return evolve(caller, run_id=run.id)

    async def _settle_or_repeat(self, caller: AgentCaller) -> Claimed | None:
        """A model that held two threads at once could be talked into telling one sender of the other."""
        async with self.core.locked(caller.owner_id) as work:
            if (run := await _held_by(work.tx, caller, work.now)) is None:
                return None
            if not run.delivered and await subjects_of(work, run):
                return _with_token(work, run)
            await end_run(work, run, RunState.COMPLETED)
            return None

    async def _take_oldest(self, claimant: Claimant) -> Claimed | None:
        async for thread_key in self._waiting_threads(claimant.caller):
            if thread_key in self._starting:
                continue
            self._starting.add(thread_key)
            try:
                if claimed := await self.starter.claim(thread_key, claimant):
                    return claimed
            finally:
                self._starting.remove(thread_key)
        return None

    async def _waiting_threads(self, caller: AgentCaller) -> AsyncIterator[UUID]:
        """Read without the owner's lock, so that idle pollers hold nothing up."""
        async with self.core.store.read() as reader:
            agent = reader.get(Agent, caller.agent_id)
            told = reader.ids(
                Message, "conversation_id", owner_id=caller.owner_id, reason=Reason.AWAITING_AGENT
            )
            live = reader.ids(
                Run, "conversation_id", owner_id=caller.owner_id, agent_id=caller.agent_id, state=OneOf(LIVE)
            )
            inbox = found(await reader.first(Inbox, agent_id=caller.agent_id), "inbox")
            if found(await agent, "agent").runtime is not Runtime.MCP:
                raise only_for_pollers()
            busy, coached = set(await live), []
            if told_in := await told:
                coached = await reader.ids(
                    ThreadSession, "thread_key", thread_key=OneOf(told_in), inbox_id=inbox.id
                )
        if inbox.paused:
            return
        seen: set[UUID] = set()
        async for thread_key in self._in_line(inbox, coached):
            if thread_key in seen:
                continue
            seen.add(thread_key)
            if thread_key in busy:
                await self._hasten(caller.owner_id, thread_key)
            else:
                yield thread_key

    async def _in_line(self, inbox: Inbox, coached: list[UUID]) -> AsyncIterator[UUID]:
        """The owner is waiting, so threads with a message of theirs go first."""
        for thread_key in coached:
            yield thread_key
        waiting = where(InboundEmail, inbox_id=inbox.id, reason=Reason.AWAITING_AGENT, dispatch_seq=Not(None))
        order = ordered_by(InboundEmail, "dispatch_seq", limit=_LOOKED_AT_ONCE)
        while True:
            async with self.core.store.read() as reader:
                mails = await reader.find(waiting, order)
            for mail in mails:
                yield mail.thread_key
            if len(mails) < order.limit:
                return
            order = evolve(order, after=(mails[-1].dispatch_seq,))

    async def _hasten(self, owner_id: UUID, thread_key: UUID) -> None:
        """A claim whose mail was answered with a key, and not with its token, would last its whole lease."""
        open_claim = where(Run, conversation_id=thread_key, state=OneOf(ACTING), delivered=False)
        async with self.core.store.read() as reader:
            working = reader.count(InboundEmail, thread_key=thread_key, reason=Reason.RUNNING)
            if not await reader.count(open_claim, message_id=None) or await working:
                return
        async with self.core.locked(owner_id) as work:
            if (run := await work.tx.first(open_claim)) and not await subjects_of(work, run):
                work.tx.save(winding_down(run, work.now))


async def hand_out(work: Work, run: Run, claimant: Claimant) -> Claimed:
    """Starts the run. A refusal rolls that back."""
    caller = claimant.caller
    key = work.tx.get(Credential, caller.key_id)
    if caller.fixed_token and await _held_by(work.tx, caller, work.now):
        raise conflict("This key has just claimed another thread. Deal with that one first.")
    if await key is None:
        raise Refusal(Code.UNAUTHORIZED, "The key was revoked.")
    run = evolve(
        run,
        state=RunState.RUNNING,
        deliveries=1,
        lease_until=work.now + claimant.lease,
        claimed_by=caller.key_id,
        key_acts=caller.fixed_token,
    )
    return _with_token(work, work.save_run(run))


def _with_token(work: Work, run: Run) -> Claimed:
    lifetime = (run.lease_until or work.now) - work.now
    issued = issue(work, CredentialKind.THREAD, agent_id=run.agent_id, run_id=run.id, lifetime=lifetime)
    return Claimed(
        run.inbound_id, issued.token, run.id, run.message_id, run.lease_until, run.system, run.context
    )


async def _held_by(reader: StoreReader, caller: AgentCaller, now: datetime) -> Run | None:
    acting = where(Run, owner_id=caller.owner_id, state=OneOf(ACTING), lease_until=after(now))
    return await reader.first(acting, claimed_by=caller.key_id, key_acts=True)


async def _is_elsewhere(reader: StoreReader, mail_id: UUID | None, run: Run) -> bool:
    return bool(mail_id and not await reader.count(InboundEmail, id=mail_id, thread_key=run.conversation_id))
