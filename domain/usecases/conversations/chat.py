"""The plain conversation between an owner and an agent. No mail conversation can be reached from here."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller
from mailward.domain.agents.conversations import (
    Conversation,
    EventOrigin,
    Message,
    Subtype,
    Surface,
    surface_of,
)
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.mail.search import Query, is_met, parse_query, sender_text, spaced_words
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.conversations import messages
from mailward.domain.usecases.runs import progress
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import (
    OneOf,
    StoreReader,
    Where,
    after,
    newest,
    place_in_time,
    where,
)

TITLE_LENGTH = 80
_SEARCHED_AT_ONCE = 100
_SPOKEN = (EventOrigin.OWNER, EventOrigin.AGENT)


class InMailbox(Refusal):
    """The owner's conversation is a mail thread, or imported history, and this is where it shows."""

    def __init__(self, inbox_id: UUID, mail_id: UUID | None, *, has_discussion: bool) -> None:
        super().__init__(Code.NOT_FOUND, "This conversation belongs to the mailbox.")
        self.inbox_id = inbox_id
        self.mail_id = mail_id
        self.has_discussion = has_discussion


@frozen
class Chat:
    conversation: Conversation
    unread: int
    active_run_id: UUID | None


async def create(core: Core, owner_id: UUID, agent_id: UUID, title: str) -> Chat:
    async with core.locked(owner_id) as work:
        await work.owned(Agent, agent_id, "agent")
        conversation = Conversation(
            id=work.new_id(),
            owner_id=owner_id,
            agent_id=agent_id,
            subtype=Subtype.STANDARD,
            created_at=work.now,
            hidden=False,
            read_at=work.now,
            title=one_line(title, TITLE_LENGTH),
        )
        work.tx.add(conversation)
        return Chat(conversation, unread=0, active_run_id=None)


async def page(core: Core, owner_id: UUID, typed: str, request: PageRequest) -> Page[Chat]:
    chats = where(Conversation, owner_id=owner_id, subtype=Subtype.STANDARD)
    async with core.store.read() as reader:
        if (query := parse_query(typed)).terms:
            chats = chats.also(id=OneOf(await _matching(reader, chats, query)))
        listed = await newest_page(reader, chats, request, asked=(owner_id, query))
        return Page(await _with_state(reader, *listed.items), listed.next_cursor)


async def _matching(reader: StoreReader, chats: Where[Conversation], query: Query) -> list[UUID]:
    """By the rules of mail search, with the agent as the sender. People type chats, so they need no index."""
    matching, position = [], None
    while batch := await reader.find(chats, newest(_SEARCHED_AT_ONCE, position)):
        texts = {each.id: [each.title] for each in batch}
        asked = reader.find(Agent, id=OneOf({each.agent_id for each in batch}))
        for message in await reader.find(Message, conversation_id=OneOf(list(texts)), origin=OneOf(_SPOKEN)):
            texts[message.conversation_id].append(message.text)
        names = {agent.id: sender_text(agent.name, "") for agent in await asked}
        matching += [
            each.id
            for each in batch
            if is_met(query, names.get(each.agent_id, ""), map(spaced_words, texts[each.id]))
        ]
        position = place_in_time(batch[-1])
    return matching


async def get(core: Core, owner_id: UUID, conversation_id: UUID) -> Chat:
    async with core.store.read() as reader:
        (chat,) = await _with_state(reader, await _standard(reader, owner_id, conversation_id))
        return chat


async def timeline(
    core: Core, owner_id: UUID, conversation_id: UUID, request: PageRequest
) -> Page[tuple[Message, Reply | None]]:
    async with core.store.read() as reader:
        await _standard(reader, owner_id, conversation_id)
        return await messages.timeline(reader, conversation_id, request)


async def transcript(core: Core, owner_id: UUID, conversation_id: UUID) -> list[Message]:
    async with core.store.read() as reader:
        await _standard(reader, owner_id, conversation_id)
        said = await reader.find(Message, conversation_id=conversation_id)
    return sorted(said, key=place_in_time)


async def post(core: Core, owner_id: UUID, conversation_id: UUID, posting: messages.Posting) -> Message:
    async with core.locked(owner_id) as work:
        conversation = await _standard(work.tx, owner_id, conversation_id)
        message = await messages.post(work, conversation, posting, None)
        work.tx.save(evolve(conversation, title=conversation.title or one_line(message.text, TITLE_LENGTH)))
        return message


async def mark_read(core: Core, owner_id: UUID, conversation_id: UUID) -> None:
    async with core.locked(owner_id) as work:
        work.tx.save(evolve(await _standard(work.tx, owner_id, conversation_id), read_at=work.now))


async def cancel(core: Core, owner_id: UUID, conversation_id: UUID) -> bool:
    async with core.locked(owner_id) as work:
        await _standard(work.tx, owner_id, conversation_id)
        return await progress.cancel(work, conversation_id)


async def delete(core: Core, caller: OwnerCaller, conversation_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        await _standard(work.tx, caller.owner_id, conversation_id)
        await progress.cancel(work, conversation_id)
        await work.tx.delete(Conversation, id=conversation_id)
        work.audit(caller, "conversation.deleted", conversation_id)


async def _standard(reader: StoreReader, owner_id: UUID, conversation_id: UUID) -> Conversation:
    """For a mail conversation, the refusal tells its owner where it is."""
    conversation = found(
        await reader.first(Conversation, id=conversation_id, owner_id=owner_id), "conversation"
    )
    if surface_of(conversation) is Surface.CHAT:
        return conversation
    mail = reader.first(InboundEmail, newest(1), thread_key=conversation.id, status=Status.DISPATCHED)
    entry = reader.first(
        Message, newest(1), conversation_id=conversation.id, origin=EventOrigin.INBOUND_EMAIL
    )
    inbox = found(await reader.first(Inbox, agent_id=conversation.agent_id), "inbox")
    if newest_mail := await mail:
        raise InMailbox(inbox.id, newest_mail.id, has_discussion=True)
    imported = await entry
    raise InMailbox(inbox.id, imported.inbound_id if imported else None, has_discussion=False)


async def _with_state(reader: StoreReader, *conversations: Conversation) -> tuple[Chat, ...]:
    unread = [
        reader.count(
            Message, conversation_id=each.id, origin=EventOrigin.AGENT, created_at=after(each.read_at)
        )
        for each in conversations
    ]
    live = await reader.find(
        Run, conversation_id=OneOf([each.id for each in conversations]), state=OneOf(LIVE)
    )
    active = {run.conversation_id: run.id for run in live}
    counts = [await count for count in unread]
    return tuple(
        Chat(each, count, active.get(each.id)) for each, count in zip(conversations, counts, strict=True)
    )
