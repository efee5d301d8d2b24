"""What an agent's credential reaches. It is worked out afresh for every action."""

from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.run import Run, may_act
from mailward.domain.errors import Code, Refusal, conflict, not_found
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.shared.core import found
from mailward.ports.store import Not, StoreReader, Where, until, where


class OnlyRehearsing(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.FORBIDDEN, "A rehearsal changes nothing.")


@frozen
class Scope:
    inbox: Inbox
    run: Run | None
    # In a rehearsal on stored mail, that mail.
    rehearsed: InboundEmail | None = None
    # Its writer holds this run's own token. A model that acts with a key remembers its other claims.
    confined: bool = False

    @property
    def in_rehearsal(self) -> bool:
        return self.run is not None and self.run.surface is Surface.REHEARSAL

    @property
    def in_chat(self) -> bool:
        return self.run is not None and self.run.surface is Surface.CHAT

    @property
    def visible(self) -> Where[InboundEmail]:
        """The mail that it reaches. Any run that is not known to be a chat is confined to its thread."""
        if self.rehearsed:
            return thread_until(self.rehearsed)
        mails = where(InboundEmail, inbox_id=self.inbox.id, status=Status.DISPATCHED, dispatch_seq=Not(None))
        return mails.also(thread_key=self.run.conversation_id) if self.run and not self.in_chat else mails

    async def readable(self, reader: StoreReader, mail_id: UUID) -> InboundEmail:
        if self.in_rehearsal and self.run and mail_id == self.run.id:
            raise conflict(
                "This mail is a sample. All of it is shown above, and it has no records to look up."
            )
        return found(await reader.first(self.visible, id=mail_id), "mail")

    async def in_hand(self, reader: StoreReader, mail_id: UUID) -> InboundEmail:
        """A mail that it handles, which a chat never does."""
        if self.in_chat:
            raise not_found("mail")
        return await self.readable(reader, mail_id)

    async def answerable(self, reader: StoreReader, mail_id: UUID) -> InboundEmail:
        if self.in_rehearsal:
            raise OnlyRehearsing
        return await self.in_hand(reader, mail_id)


def thread_until(mail: InboundEmail) -> Where[InboundEmail]:
    """Its thread as it stood when it came, with any imported history."""
    in_thread = where(InboundEmail, inbox_id=mail.inbox_id, thread_key=mail.thread_key)
    return in_thread.also(status=Status.DISPATCHED, created_at=until(mail.created_at))


async def acting_run(reader: StoreReader, caller: AgentCaller, now: datetime) -> Run | None:
    if caller.run_id is None:
        return None
    run = await reader.first(Run, id=caller.run_id, owner_id=caller.owner_id, agent_id=caller.agent_id)
    if run is None or not may_act(run, now):
        raise Refusal(Code.UNAUTHORIZED, "The run that this credential belonged to has ended.")
    return run


async def scope_of(reader: StoreReader, caller: AgentCaller, now: datetime) -> Scope:
    if caller.claims_only and caller.run_id is None:
        then = "Call claim first: it holds none now." if caller.fixed_token else "Use the token of a claim."
        raise Refusal(Code.FORBIDDEN, f"This key can only claim. {then}")
    asked = reader.first(Inbox, agent_id=caller.agent_id, owner_id=caller.owner_id)
    run, inbox = await acting_run(reader, caller, now), found(await asked, "inbox")
    if run and run.surface is Surface.REHEARSAL:
        return Scope(inbox, run, await reader.get(InboundEmail, run.inbound_id) if run.inbound_id else None)
    require_active(inbox)
    return Scope(inbox, run, confined=run is not None and caller.key_id is None)


class InboxPaused(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.CONFLICT, "The inbox is paused.")


def require_active(inbox: Inbox) -> None:
    if inbox.paused:
        raise InboxPaused
