from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.mail.search import MAX_QUERY_LENGTH
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.conversations import chat
from mailward.domain.usecases.conversations.chat import Chat
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin
from mailward.entrypoints.http.discussion import Cancellation, MessageView, NewMessage, message_view
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view, whole

route = Routes("chat")

CHATS = "/api/conversations"
CHAT = CHATS + "/{conversation_id}"


@frozen
class NewChat:
    agent_id: UUID
    title: str = field(default="", metadata=spec(most=200))


@frozen
class ChatQuery(PageRequest):
    q: str = field(default="", metadata=spec("Text in the title or in a message.", most=MAX_QUERY_LENGTH))


@frozen
class ChatView:
    id: UUID
    agent_id: UUID
    title: str
    created_at: datetime
    unread: int
    active_run_id: UUID | None


def _chat_view(found: Chat) -> ChatView:
    return view(ChatView, found.conversation, found)


@route("POST", CHATS, status=201)
async def create_chat(core: Core, caller: Admin, body: NewChat) -> ChatView:
    """Start a plain conversation with an agent. It can read mail there, but not reply."""
    return _chat_view(await chat.create(core, caller.owner_id, body.agent_id, body.title))


@route("GET", CHATS)
async def list_chats(core: Core, caller: Admin, query: ChatQuery) -> Page[ChatView]:
    """List or search plain conversations. Mail discussions never appear here."""
    return page_of(await chat.page(core, caller.owner_id, query.q.strip(), query), _chat_view)


@route("GET", CHAT)
async def get_chat(core: Core, caller: Admin, conversation_id: UUID) -> ChatView:
    """One plain conversation.

    The id of the owner's own mail conversation gives a 404 whose `details.location` is its page.
    """
    return _chat_view(await chat.get(core, caller.owner_id, conversation_id))


@route("DELETE", CHAT)
async def delete_chat(core: Core, caller: Admin, conversation_id: UUID) -> None:
    """Delete a plain conversation."""
    await chat.delete(core, caller, conversation_id)


@route("GET", CHAT + "/messages")
async def list_chat_messages(
    core: Core, caller: Admin, conversation_id: UUID, query: PageRequest
) -> Page[MessageView]:
    """Its messages, newest first."""
    return page_of(await chat.timeline(core, caller.owner_id, conversation_id, query), message_view)


@route("POST", CHAT + "/messages", status=201)
async def post_chat_message(
    core: Core, caller: Admin, conversation_id: UUID, body: NewMessage
) -> MessageView:
    """Say something to the agent. Its answer streams over the WebSocket."""
    message = await chat.post(
        core, caller.owner_id, conversation_id, view(Posting, body, inbound_id=None, by=caller)
    )
    return message_view((message, None))


@route("POST", CHAT + "/read")
async def mark_chat_read(core: Core, caller: Admin, conversation_id: UUID) -> None:
    """Mark it read."""
    await chat.mark_read(core, caller.owner_id, conversation_id)


@route("POST", CHAT + "/cancel")
async def cancel_chat_run(core: Core, caller: Admin, conversation_id: UUID) -> Cancellation:
    """Stop its current run."""
    return Cancellation(await chat.cancel(core, caller.owner_id, conversation_id))


@route("GET", CHAT + "/export")
async def export_chat(core: Core, caller: Admin, conversation_id: UUID) -> Page[MessageView]:
    """All of its messages, oldest first."""
    said = await chat.transcript(core, caller.owner_id, conversation_id)
    return whole(((message, None) for message in said), message_view)
