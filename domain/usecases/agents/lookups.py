"""An owner's HTTP look-ups. We, never the model, say whom a look-up is about."""

import re
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import AgentCaller, OwnerCaller
from mailward.domain.agents.callbacks import MAX_ANSWER_BYTES, ToolLookup, WebhookType, webhook
from mailward.domain.agents.catalog import LookUp, LookupAnswer, LookupResult, text_page
from mailward.domain.agents.events import Subject, settings_event
from mailward.domain.agents.lookup_tools import MAX_LOOKUP_TOOLS, LookupTool
from mailward.domain.errors import Code, Refusal, conflict, invalid
from mailward.domain.usecases.accounts.agents import checked_url
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, found, inbox_of, new_signing_secret
from mailward.ports.callbacks import Callbacks

_NAME = re.compile("[a-z][a-z0-9_]{0,39}")


@frozen
class Lookups:
    core: Core
    callbacks: Callbacks

    async def call(self, caller: AgentCaller, name: str, request: LookUp) -> LookupResult:
        async with self.core.store.read() as reader:
            scope = await scope_of(reader, caller, self.core.clock.now())
            if scope.run is None:
                # With a key, the model would choose the customer by choosing a mail.
                raise Refusal(Code.FORBIDDEN, "A look-up needs a claim of this mail, or a wakeup's token.")
            known = reader.find(LookupTool, inbox_id=scope.inbox.id)
            mail = await scope.in_hand(reader, request.inbound_id)
            tool = found(next((each for each in await known if each.name == name), None), "action")
            # A forged mail in a real thread must not pass for authenticated because its neighbours are.
            started_by = await scope.readable(reader, scope.run.inbound_id or mail.id)
        if not (mail.authenticated and started_by.authenticated):
            raise Refusal(Code.FORBIDDEN, "Look-ups are refused for mail whose sender is not authenticated.")
        data = ToolLookup(tool.name, mail.sender, request.query, mail.id)
        payload = webhook(WebhookType.LOOKUP, self.core.clock.now(), data)
        result = await self.callbacks.post(tool.url, tool.secret, str(self.core.clock.new_id()), payload)
        if not result.ok:
            raise conflict(f"The look-up failed. {result.summary}")
        text, rest = text_page(result.text, 0, MAX_ANSWER_BYTES)
        return LookupResult(LookupAnswer(text), result.truncated or rest is not None)

    async def create(
        self, caller: OwnerCaller, agent_id: UUID, name: str, description: str, url: str
    ) -> LookupTool:
        name = re.sub(r"[\s-]+", "_", name.strip().lower())
        if not _NAME.fullmatch(name):
            raise invalid("name", "must be up to 40 letters, digits and underscores, starting with a letter")
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            others = await work.tx.find(LookupTool, inbox_id=inbox.id)
            if any(other.name == name for other in others):
                raise conflict("This inbox already has a tool with that name.")
            if len(others) >= MAX_LOOKUP_TOOLS:
                raise conflict(f"An inbox can have at most {MAX_LOOKUP_TOOLS} tools.")
            tool = LookupTool(
                id=work.new_id(),
                inbox_id=inbox.id,
                created_at=work.now,
                name=name,
                description=description.strip(),
                url=checked_url(self.callbacks, url, "url"),
                secret=new_signing_secret(),
            )
            work.tx.add(tool)
            work.tx.emit(settings_event(caller.owner_id, Subject.TOOLS))
            work.audit(caller, "tool.created", tool.id, name)
            return tool

    async def all(self, owner_id: UUID, agent_id: UUID) -> list[LookupTool]:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            return sorted(await reader.find(LookupTool, inbox_id=inbox.id), key=lambda tool: tool.name)

    async def delete(self, caller: OwnerCaller, agent_id: UUID, tool_id: UUID) -> None:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            tool = found(await work.tx.first(LookupTool, id=tool_id, inbox_id=inbox.id), "tool")
            await work.tx.delete(LookupTool, id=tool.id)
            work.tx.emit(settings_event(caller.owner_id, Subject.TOOLS))
            work.audit(caller, "tool.deleted", tool.id, tool.name)
