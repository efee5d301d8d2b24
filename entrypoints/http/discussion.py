from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.agents.conversations import MAX_MESSAGE_LENGTH, EventOrigin, Message
from mailward.domain.agents.run import LIVE, RunState
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.formatting import body_for
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.conversations import discussion, messages
from mailward.domain.usecases.conversations.discussion import ThreadRef
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.mail import THREAD
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.mail import explanation
from mailward.entrypoints.views.projection import page_of, view

route = Routes("discussion")


@frozen
class NewMessage:
    text: str = field(metadata=spec("For the agent only.", least=1, most=MAX_MESSAGE_LENGTH))
    client_message_id: str | None = field(default=None, metadata=spec(most=200))
    idempotency_key: str | None = field(default=None, metadata=spec(most=200))


@frozen
class NewThreadMessage(NewMessage):
    selected_inbound_id: UUID | None = field(default=None, metadata=spec("By default, the newest mail."))


@frozen
class MessageView:
    id: UUID
    conversation_id: UUID
    created_at: datetime
    event_origin: EventOrigin
    owner_authored: bool
    author: str | None = field(metadata=spec("The address of the person who wrote it."))
    text: str = field(metadata=spec("For an action, its name. Empty for mail and replies."))
    html: str | None = field(metadata=spec("The agent's text as HTML, where it has Markdown."))
    inbound_id: UUID | None
    reply_id: UUID | None
    reply_state: ReplyState | None
    refunded: bool | None
    withdrawn: bool | None
    run_id: UUID | None
    client_message_id: str | None
    reason: Reason | None
    explanation: str | None = field(metadata=spec("Why a message has no answer, or an action was refused."))


@frozen
class RunSummary:
    id: UUID
    state: RunState
    inbound_id: UUID | None
    message_id: UUID | None
    created_at: datetime
    ended_at: datetime | None
    detail: str | None


@frozen
class RunView(RunSummary):
    conversation_id: UUID
    system: str
    context: str


@frozen
class SessionView:
    conversation_id: UUID
    thread_key: UUID
    inbox_id: UUID
    created_at: datetime
    has_private_notes: bool
    escalation_reason: str | None
    active_run_id: UUID | None
    runs: tuple[RunSummary, ...] = field(metadata=spec("The latest, newest first."))


@frozen
class Cancellation:
    cancelled: bool


def message_view(entry: tuple[Message, Reply | None]) -> MessageView:
    message, reply = entry
    return view(
        MessageView,
        message,
        event_origin=message.origin,
        html=body_for(message.text, "").html if message.origin is EventOrigin.AGENT else None,
        owner_authored=message.origin is EventOrigin.OWNER,
        reply_state=reply.state if reply else None,
        refunded=reply.refunded if reply else None,
        withdrawn=reply.withdrawn if reply else None,
        explanation=_explanation(message),
    )


def _explanation(message: Message) -> str | None:
    """Listing shows an agent its mail but no message, so the mail's wording would mislead here."""
    if message.reason is Reason.AWAITING_AGENT:
        return (
            "Not read yet: your agent gets this with its next claim. If it only lists mail, "
            "have it call claim, which any of its keys can, or answer the sender yourself."
        )
    return explanation(message.reason, message.detail) or message.detail


@route("GET", THREAD + "/agent-session")
async def get_session(core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID) -> SessionView:
    """The thread's session with the agent."""
    session, runs = await discussion.get_session(core, ThreadRef(caller.owner_id, agent_id, thread_key))
    return view(
        SessionView,
        session,
        conversation_id=session.thread_key,
        active_run_id=next((run.id for run in runs if run.state in LIVE), None),
        runs=tuple(view(RunSummary, run) for run in runs),
    )


@route("POST", THREAD + "/agent-session")
async def ensure_session(core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID) -> SessionView:
    """Make sure that the thread has a session. This shows imported mail in it to the agent."""
    await discussion.ensure_session(core, ThreadRef(caller.owner_id, agent_id, thread_key))
    return await get_session(core, caller, agent_id, thread_key)


@route("GET", THREAD + "/agent-messages")
async def list_thread_messages(
    core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID, query: PageRequest
) -> Page[MessageView]:
    """The discussion, newest first, with compact entries for mail and replies."""
    thread = ThreadRef(caller.owner_id, agent_id, thread_key)
    return page_of(await discussion.timeline(core, thread, query), message_view)


@route("POST", THREAD + "/agent-messages", status=201)
async def post_thread_message(
    core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: NewThreadMessage
) -> MessageView:
    """Say something to the agent in private. Its answer streams over the WebSocket."""
    posting = view(Posting, body, inbound_id=body.selected_inbound_id, by=caller)
    message = await discussion.post(core, ThreadRef(caller.owner_id, agent_id, thread_key), posting)
    return message_view((message, None))


@route("POST", THREAD + "/agent-cancel")
async def cancel_thread_run(core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID) -> Cancellation:
    """Stop the thread's current run. A reply that is already leaving cannot be recalled."""
    return Cancellation(
        await discussion.cancel(core, caller, ThreadRef(caller.owner_id, agent_id, thread_key))
    )


@route("GET", "/api/runs/{run_id}")
async def get_run(core: Core, caller: Admin, run_id: UUID) -> RunView:
    """A run, with exactly what the agent was shown."""
    return view(RunView, await messages.get_run(core, caller.owner_id, run_id))
