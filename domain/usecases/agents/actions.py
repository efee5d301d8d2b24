"""The one door through which every runtime and protocol calls an action."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, AgentCaller, Runtime
from mailward.domain.agents.catalog import (
    BY_NAME,
    LOOKUP_PREFIX,
    RUN_TOOLS,
    TOOLS,
    ActionCall,
    ClaimThread,
    Escalate,
    Escalated,
    GetInbound,
    ListInbound,
    LookUp,
    NoReply,
    ReplyReceipt,
    SearchKnowledge,
    WriteReply,
    lookup_tool,
    settles_mail,
)
from mailward.domain.agents.conversations import EventOrigin, Message, Surface
from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.agents.model import Tool
from mailward.domain.agents.run import Run, may_act, winding_down
from mailward.domain.errors import Refusal, TryLater, conflict, not_found
from mailward.domain.inboxes.inbound import digest
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.text import storable
from mailward.domain.shared.wire import from_wire, to_wire
from mailward.domain.usecases.agents.briefing import Briefing
from mailward.domain.usecases.agents.claims import Claims
from mailward.domain.usecases.agents.declining import decline
from mailward.domain.usecases.agents.discovery import Discovery
from mailward.domain.usecases.agents.lookups import Lookups
from mailward.domain.usecases.agents.rehearsed import note_down
from mailward.domain.usecases.replies.escalation import earlier_note, escalate
from mailward.domain.usecases.replies.sending import kept_its_reply
from mailward.domain.usecases.replies.writing import Writing
from mailward.domain.usecases.runs.scope import InboxPaused, OnlyRehearsing, acting_run
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.store import StoreReader, where

Arguments = (
    ListInbound | GetInbound | WriteReply | Escalate | NoReply | LookUp | SearchKnowledge | ClaimThread
)


@frozen
class Actions:
    core: Core
    discovery: Discovery
    writing: Writing
    lookups: Lookups
    briefing: Briefing
    claims: Claims

    async def call(
        self,
        caller: AgentCaller,
        name: str,
        data: object,
        *,
        key: str | None = None,
        hosted: bool = False,
        connected: Callable[[], bool] = lambda: True,
    ) -> dict[str, Any]:
        kind: type[Arguments]
        if name in BY_NAME:
            name, kind = BY_NAME[name].name, BY_NAME[name].arguments
        elif name.startswith(LOOKUP_PREFIX):
            name, kind = storable(name), LookUp
        else:
            raise not_found("action")
        call = None
        try:
            arguments: Arguments = from_wire(kind, data)
            if hosted and isinstance(arguments, ListInbound):
                arguments = evolve(arguments, wait_seconds=0)  # waiting would hold a worker and a reservation
            if not isinstance(arguments, ClaimThread) and (
                caller.claims_only or not isinstance(arguments, ListInbound)
            ):
                caller = await self.claims.inside(caller, getattr(arguments, "inbound_id", None))
            call = await self._register(caller, key, name, arguments) if key else None
            try:
                result = await self._perform(caller, name, arguments, call, connected)
            except OnlyRehearsing:
                if not isinstance(arguments, WriteReply | Escalate | NoReply):
                    raise
                result = await note_down(self.core, caller, arguments)
        except TryLater:
            raise
        except Refusal as refusal:
            await self._show(caller, name, call, refusal, settled=kept_its_reply(refusal))
            raise
        await self._show(caller, name, call, None, settled=settles_mail(name))
        wire: dict[str, Any] = to_wire(result)
        return wire

    async def tools(self, caller: AgentCaller) -> tuple[Tool, ...]:
        """A client lists them once, so a polling agent's key is shown the look-ups before it claims."""
        async with self.core.store.read() as reader:
            asked, agent = reader.first(Inbox, agent_id=caller.agent_id), reader.get(Agent, caller.agent_id)
            run, inbox = await acting_run(reader, caller, self.core.clock.now()), await asked
            if run:
                return await tools_for(reader, inbox, run)
            if inbox is None or found(await agent, "agent").runtime is not Runtime.MCP:
                return TOOLS
            return (*TOOLS, *(lookup_tool(each, needs_claim=True) for each in await _lookups(reader, inbox)))

    async def _perform(
        self,
        caller: AgentCaller,
        name: str,
        arguments: Arguments,
        call: ActionCall | None,
        connected: Callable[[], bool],
    ) -> object:
        done = call.listed_ids if call else None
        match arguments:
            case ListInbound():
                page = await self.discovery.list_inbound(caller, arguments, done)
                await self._remember(caller, call, *(item.id for item in page.items))
                return page
            case GetInbound():
                mail = await self.discovery.get_inbound(caller, arguments)
                if caller.run_id or not arguments.is_start:
                    return mail
                return evolve(mail, knowledge=await self.briefing.with_mail(caller, mail.id))
            case WriteReply(inbound_id, text, follow_up):
                return _receipt(await self.writing.write(caller, inbound_id, text, follow_up=follow_up))
            case Escalate(inbound_id, reason, note):
                if done is not None:
                    return _escalated(await earlier_note(self.core, caller, inbound_id, note))
                outcome = await escalate(self.writing, caller, inbound_id, reason, note)
                await self.briefing.escalated(caller, inbound_id)
                await self._remember(caller, call, inbound_id)
                return _escalated(outcome)
            case NoReply():
                declined = await decline(self.core, caller, arguments, repeated=done is not None)
                await self._remember(caller, call, arguments.inbound_id)
                return declined
            case ClaimThread():
                if done:
                    return await self.claims.again(caller, done[0])
                if run_id := (claimed := await self.claims.claim(caller, arguments, connected)).run_id:
                    await self._remember(caller, call, run_id)
                return claimed
            case SearchKnowledge(query):
                return await self.briefing.search(caller, query)
            case LookUp():
                return await self.lookups.call(caller, name.removeprefix(LOOKUP_PREFIX), arguments)

    async def _remember(self, caller: AgentCaller, call: ActionCall | None, *ids: UUID) -> None:
        if call and call.listed_ids is None:
            async with self.core.locked(caller.owner_id) as work:
                work.tx.save(evolve(call, listed_ids=ids))

    async def _register(self, caller: AgentCaller, key: str, name: str, arguments: Arguments) -> ActionCall:
        call_id = digest(caller.agent_id.hex, str(caller.run_id), key)
        async with self.core.locked(caller.owner_id) as work:
            call = ActionCall(call_id, caller.agent_id, work.now, digest(name, repr(arguments)))
            if (earlier := await work.tx.get(ActionCall, call_id)) is None:
                work.tx.add(call)
            elif earlier.arguments_digest != call.arguments_digest:
                raise conflict("This idempotency key was used with other arguments.")
            return earlier or call

    async def _show(
        self,
        caller: AgentCaller,
        name: str,
        call: ActionCall | None,
        refusal: Refusal | None,
        *,
        settled: bool,
    ) -> None:
        """A card in the run's own conversation. A call with an agent's key belongs to none."""
        if caller.run_id is None:
            return
        async with self.core.locked(caller.owner_id, where(Run, id=caller.run_id)) as work:
            run = await work.tx.get(Run, caller.run_id)
            if run is None or not may_act(run, work.now):
                return
            card_id = call.id if call else work.new_id()  # a repeated call has one card
            card = Message(
                card_id, run.owner_id, run.conversation_id, work.now, EventOrigin.ACTION, name[:100]
            )
            if refusal:
                cause = Reason.PAUSED if isinstance(refusal, InboxPaused) else None
                card = evolve(card, detail=refusal.message, refused_for=cause)
            work.save_message(evolve(card, run_id=run.id), run.surface)
            if settled and run.deliveries and (run.message_id is None or run.claimed_by):
                work.tx.save(winding_down(run, work.now))


def _receipt(reply: Reply) -> ReplyReceipt:
    return ReplyReceipt(reply.id, reply.state, reply.hold, reply.outcome_unknown, reply.refunded)


def _escalated(note: Reply | Refusal | None) -> Escalated:
    if isinstance(note, Refusal):
        return Escalated(note_refused=note.message)
    return Escalated(note=_receipt(note) if note else None)


async def tools_for(reader: StoreReader, inbox: Inbox | None, run: Run) -> tuple[Tool, ...]:
    """The catalog, and in a mail thread the owner's look-ups."""
    if inbox is None or run.surface is Surface.CHAT:
        return RUN_TOOLS
    return (*RUN_TOOLS, *map(lookup_tool, await _lookups(reader, inbox)))


async def _lookups(reader: StoreReader, inbox: Inbox) -> list[LookupTool]:
    return sorted(await reader.find(LookupTool, inbox_id=inbox.id), key=lambda tool: tool.name)
