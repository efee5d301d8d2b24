"""What an agent's credential reaches. It is worked out afresh for every action."""

from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.run import Run, may_act
from mailward.domain.errors import Code, Refusal, not_found
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.shared.core import found
from mailward.ports.store import Not, StoreReader, Where, where


@frozen
class Scope:
    inbox: Inbox
    run: Run | None

    @property
    def in_chat(self) -> bool:
        return self.run is not None and self.run.surface is Surface.CHAT

    @property
    def visible(self) -> Where[InboundEmail]:
        """The mail that it reaches. Any run that is not known to be a chat is confined to its thread."""
        mails = where(InboundEmail, inbox_id=self.inbox.id, status=Status.DISPATCHED, dispatch_seq=Not(None))
        return mails.also(thread_key=self.run.conversation_id) if self.run and not self.in_chat else mails

    async def readable(self, reader: StoreReader, mail_id: UUID) -> InboundEmail:
        return found(await reader.first(self.visible, id=mail_id), "mail")

    async def answerable(self, reader: StoreReader, mail_id: UUID) -> InboundEmail:
        if self.in_chat:
            raise not_found("mail")
        return await self.readable(reader, mail_id)


async def acting_run(reader: StoreReader, caller: AgentCaller, now: datetime) -> Run | None:
    if caller.run_id is None:
        return None
    run = await reader.first(Run, id=caller.run_id, owner_id=caller.owner_id, agent_id=caller.agent_id)
    if run is None or not may_act(run, now):
        raise Refusal(Code.UNAUTHORIZED, "The run that this credential belonged to has ended.")
    return run


async def scope_of(reader: StoreReader, caller: AgentCaller, now: datetime) -> Scope:
    asked = reader.first(Inbox, agent_id=caller.agent_id, owner_id=caller.owner_id)
    run, inbox = await acting_run(reader, caller, now), found(await asked, "inbox")
    require_active(inbox)
    return Scope(inbox, run)


class InboxPaused(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.CONFLICT, "The inbox is paused.")


def require_active(inbox: Inbox) -> None:
    if inbox.paused:
        raise InboxPaused
