"""The one door through which every runtime and protocol calls an action."""

from typing import Any
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts import AgentCaller
from mailward.domain.callbacks import LookupTool
from mailward.domain.catalog import (
    BY_NAME,
    LOOKUP_PREFIX,
    TOOLS,
    ActionCall,
    Escalate,
    GetInbound,
    ListInbound,
    LookUp,
    WriteReply,
    lookup_tool,
)
from mailward.domain.conversations import Message, Origin, Surface
from mailward.domain.errors import Refusal, TryLater, conflict, not_found
from mailward.domain.inbound import digest
from mailward.domain.inboxes import Inbox
from mailward.domain.model import Tool
from mailward.domain.replies import Hold, ReplyState
from mailward.domain.runs import WEBHOOK_GRACE, Run, may_act
from mailward.domain.text import storable
from mailward.domain.usecases.core import Core
from mailward.domain.usecases.discovery import Discovery, InboundList
from mailward.domain.usecases.escalation import escalate
from mailward.domain.usecases.lookups import Lookups
from mailward.domain.usecases.replies import Replies
from mailward.domain.wire import from_wire, to_wire
from mailward.ports.store import Reader

Arguments = ListInbound | GetInbound | WriteReply | Escalate | LookUp


@frozen
class ReplyReceipt:
    id: UUID
    state: ReplyState
    hold: Hold | None
    outcome_unknown: bool
    refunded: bool


@frozen
class Actions:
    core: Core
    discovery: Discovery
    replies: Replies
    lookups: Lookups

    async def call(
        self, caller: AgentCaller, name: str, data: object, *, key: str | None = None, hosted: bool = False
    ) -> dict[str, Any]:
        arguments: Arguments
        if name in BY_NAME:
            name, arguments = BY_NAME[name].name, from_wire(BY_NAME[name].arguments, data)
        elif name.startswith(LOOKUP_PREFIX):
            name, arguments = storable(name), from_wire(LookUp, data)
        else:
            raise not_found("action")
        if hosted and isinstance(arguments, ListInbound):
            arguments = evolve(arguments, wait_seconds=0)  # waiting would hold a worker and a reservation
        earlier = await self._claim(caller, key, name, arguments) if key else None
        try:
            result = await self._perform(caller, name, arguments, earlier, hosted)
        except TryLater:
            raise
        except Refusal as refusal:
            await self._show(caller, name, arguments, refusal)
            raise
        await self._show(caller, name, arguments, None)
        wire: dict[str, Any] = to_wire(result)
        return wire

    async def _perform(
        self, caller: AgentCaller, name: str, arguments: Arguments, earlier: ActionCall | None, hosted: bool
    ) -> object:
        match arguments:
            case ListInbound():
                return await self._list(caller, arguments, earlier)
            case GetInbound():
                return await self.discovery.get_inbound(caller, arguments)
            case WriteReply(inbound_id, text):
                reply = await self.replies.write(caller, inbound_id, text, keep_if_limited=hosted)
                return ReplyReceipt(reply.id, reply.state, reply.hold, reply.outcome_unknown, reply.refunded)
            case Escalate(inbound_id, reason):
                await escalate(self.core, caller, inbound_id, reason)
                return {"escalated": True}
            case LookUp():
                return await self.lookups.call(caller, name.removeprefix(LOOKUP_PREFIX), arguments)

    async def _list(
        self, caller: AgentCaller, request: ListInbound, earlier: ActionCall | None
    ) -> InboundList:
        page = await self.discovery.list_inbound(caller, request, earlier.listed_ids if earlier else None)
        if earlier and earlier.listed_ids is None:
            async with self.core.locked(caller.owner_id) as work:
                work.tx.save(evolve(earlier, listed_ids=tuple(item.id for item in page.items)))
        return page

    async def _claim(self, caller: AgentCaller, key: str, name: str, arguments: Arguments) -> ActionCall:
        call_id = digest(caller.agent_id.hex, str(caller.run_id), key)
        async with self.core.locked(caller.owner_id) as work:
            call = ActionCall(call_id, caller.agent_id, work.now, digest(name, repr(arguments)))
            if (earlier := await work.tx.get(ActionCall, call_id)) is None:
                work.tx.add(call)
            elif earlier.arguments_digest != call.arguments_digest:
                raise conflict("This idempotency key was used with other arguments.")
            return earlier or call

    async def _show(
        self, caller: AgentCaller, name: str, arguments: Arguments, refusal: Refusal | None
    ) -> None:
        """A card in the run's own conversation. A call with an agent's key belongs to none."""
        if caller.run_id is None:
            return
        async with self.core.locked(caller.owner_id) as work:
            run = await work.tx.get(Run, caller.run_id)
            if run is None or not may_act(run, work.now):
                return
            card = Message(
                work.new_id(), run.owner_id, run.conversation_id, work.now, Origin.ACTION, name[:100]
            )
            card = evolve(card, run_id=run.id, detail=refusal.message if refusal else None)
            work.save_message(card, run.surface)
            # A webhook agent that has dealt with its mail need not hold up the thread any longer.
            settled = refusal is None and isinstance(arguments, WriteReply | Escalate)
            if settled and run.deliveries and run.message_id is None:
                work.tx.save(evolve(run, delivered=True, lease_until=work.now + WEBHOOK_GRACE))


async def tools_for(reader: Reader, inbox: Inbox | None, run: Run) -> tuple[Tool, ...]:
    """The catalog, and in a mail thread the owner's look-ups."""
    if inbox is None or run.surface is Surface.CHAT:
        return TOOLS
    lookups = sorted(await reader.find(LookupTool, inbox_id=inbox.id), key=lambda tool: tool.name)
    return (*TOOLS, *map(lookup_tool, lookups))
