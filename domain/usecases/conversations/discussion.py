"""The owner's private talk with the agent inside one mail thread. Nothing here reaches the sender."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.errors import conflict, not_found
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.conversations import messages
from mailward.domain.usecases.intake.dispatch import Dispatcher, add_anchor
from mailward.domain.usecases.runs import progress
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.ports.store import StoreReader, newest, place_in_time

_RUNS_SHOWN = 20


@frozen
class ThreadRef:
    owner_id: UUID
    agent_id: UUID
    thread_key: UUID


async def get_session(core: Core, thread: ThreadRef) -> tuple[ThreadSession, list[Run]]:
    async with core.store.read() as reader:
        runs = reader.find(Run, newest(_RUNS_SHOWN), conversation_id=thread.thread_key)
        return await _session(reader, thread), await runs


async def ensure_session(core: Core, thread: ThreadRef) -> None:
    async with core.locked(thread.owner_id) as work:
        await _open(work, await work.inbox(thread.agent_id), thread.thread_key)


async def timeline(core: Core, thread: ThreadRef, request: PageRequest) -> Page[tuple[Message, Reply | None]]:
    async with core.store.read() as reader:
        asked = reader.first(InboundEmail, newest(1), thread_key=thread.thread_key)
        inbox, mail = await inbox_of(reader, thread.owner_id, thread.agent_id), await asked
        if mail is None or mail.inbox_id != inbox.id:
            raise not_found("thread")
        return await messages.timeline(reader, thread.thread_key, request)


async def post(core: Core, thread: ThreadRef, posting: messages.Posting) -> Message:
    async with core.locked(thread.owner_id) as work:
        session, mails = await _open(work, await work.inbox(thread.agent_id), thread.thread_key)
        if posting.inbound_id and all(mail.id != posting.inbound_id for mail in mails):
            raise not_found("mail")
        conversation = await work.owned(Conversation, thread.thread_key, "thread")
        message = await messages.post(work, conversation, posting, mails[-1].id)
        work.tx.save(evolve(session, has_private_notes=True))
        return message


async def cancel(core: Core, caller: OwnerCaller, thread: ThreadRef) -> bool:
    async with core.locked(thread.owner_id) as work:
        await _session(work.tx, thread)
        if cancelled := await progress.cancel(work, thread.thread_key):
            work.audit(caller, "run.cancelled", thread.thread_key)
        return cancelled


async def _session(reader: StoreReader, thread: ThreadRef) -> ThreadSession:
    asked = reader.get(ThreadSession, thread.thread_key)
    inbox, session = await inbox_of(reader, thread.owner_id, thread.agent_id), await asked
    return found(session if session and session.inbox_id == inbox.id else None, "session")


async def _open(work: Work, inbox: Inbox, thread_key: UUID) -> tuple[ThreadSession, list[InboundEmail]]:
    """The session and its dispatched mail, oldest first. Imported mail now comes into the agent's view."""
    everything = await work.tx.find(InboundEmail, inbox_id=inbox.id, thread_key=thread_key)
    if not everything:
        raise not_found("thread")
    mails = sorted((mail for mail in everything if mail.status is Status.DISPATCHED), key=place_in_time)
    if not mails:
        raise conflict("No mail of this thread was accepted or released, so there is nothing to discuss.")
    dispatcher = await Dispatcher.load(work.tx, {work.owner.id: work}, [inbox], [thread_key])
    session = dispatcher.ensure_session(work, inbox, thread_key)
    if imported := [mail for mail in mails if mail.dispatch_seq is None]:
        anchor_id = add_anchor(work, imported[-1])
        for mail in imported:
            work.tx.save(
                evolve(mail, dispatch_seq=dispatcher.next_place(inbox), runtime_message_id=anchor_id)
            )
    return session, mails
