"""The plain conversation between an owner and an agent. No mail conversation can be reached from here."""

from urllib.parse import urlencode
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller
from mailward.domain.agents.conversations import Conversation, Message, Origin, Subtype, Surface, surface_of
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.conversations import messages
from mailward.domain.usecases.runs import progress
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import Containing, OneOf, Reader, after, newest, place_in_time

TITLE_LENGTH = 80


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


async def page(core: Core, owner_id: UUID, words: str, request: PageRequest) -> Page[Chat]:
    where: dict[str, object] = {"owner_id": owner_id, "subtype": Subtype.STANDARD}
    async with core.store.read() as reader:
        if words:
            titled = reader.ids(Conversation, "id", title=Containing(words), **where)
            chats = OneOf(await reader.ids(Conversation, "id", **where))
            said = await reader.ids(Message, "conversation_id", conversation_id=chats, text=Containing(words))
            where["id"] = OneOf(sorted({*said, *await titled}))
        listed = await newest_page(
            reader, Conversation, request, time="created_at", asked=(owner_id, words), **where
        )
        return Page(await _with_state(reader, *listed.items), listed.next_cursor)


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


async def _standard(reader: Reader, owner_id: UUID, conversation_id: UUID) -> Conversation:
    """For a mail conversation, the refusal tells its owner where it is."""
    conversation = found(
        await reader.first(Conversation, id=conversation_id, owner_id=owner_id), "conversation"
    )
    if surface_of(conversation) is Surface.CHAT:
        return conversation
    mail = reader.first(InboundEmail, newest(1), thread_key=conversation.id, status=Status.DISPATCHED)
    entry = reader.first(Message, newest(1), conversation_id=conversation.id, origin=Origin.INBOUND_EMAIL)
    inbox = found(await reader.first(Inbox, agent_id=conversation.agent_id), "inbox")
    place: dict[str, object] = {"tab": "inbox", "inbox": inbox.id}
    if newest_mail := await mail:
        place |= {"email": newest_mail.id, "view": "agent"}
    elif imported := await entry:
        place |= {"email": imported.inbound_id, "view": "mail"}
    location = "/email?" + urlencode(place)
    raise Refusal(Code.NOT_FOUND, "This conversation belongs to the mailbox.", {"location": location})


async def _with_state(reader: Reader, *conversations: Conversation) -> tuple[Chat, ...]:
    unread = [
        reader.count(Message, conversation_id=each.id, origin=Origin.AGENT, created_at=after(each.read_at))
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
