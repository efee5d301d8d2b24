"""What a mail thread's discussion and a plain chat have in common."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller, Runtime
from mailward.domain.agents.conversations import (
    MAX_WAITING_MESSAGES,
    Conversation,
    EventOrigin,
    Message,
    Surface,
    surface_of,
)
from mailward.domain.agents.run import Run
from mailward.domain.errors import conflict, invalid
from mailward.domain.inboxes.inbound import digest
from mailward.domain.inboxes.mail_states import AWAITS_START
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.money.ledger import EntryKind
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.failed_messages import close_again
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import OneOf, StoreReader, by_key, where


@frozen
class Posting:
    text: str
    inbound_id: UUID | None = None
    client_message_id: str | None = None
    idempotency_key: str | None = None
    by: OwnerCaller | None = None


async def post(
    work: Work, conversation: Conversation, posting: Posting, default_mail_id: UUID | None
) -> Message:
    if not (text := tidy(posting.text)):
        raise invalid("text", "must not be blank")
    key = posting.idempotency_key or posting.client_message_id
    message_id = digest("message", conversation.id.hex, key) if key else work.new_id()
    if earlier := await work.tx.get(Message, message_id):
        if earlier.text != text or posting.inbound_id not in (None, earlier.inbound_id):
            raise conflict("This idempotency key was used for another message.")
        return earlier
    waiting = work.tx.count(Message, conversation_id=conversation.id, reason=OneOf(AWAITS_START))
    agent = await work.owned(Agent, conversation.agent_id, "agent")
    if agent.runtime is Runtime.MCP and surface_of(conversation) is not Surface.EMAIL:
        raise conflict("An agent that polls never reads a chat. Write to it in a mail's discussion instead.")
    if await waiting >= MAX_WAITING_MESSAGES:
        raise conflict(f"{MAX_WAITING_MESSAGES} messages already wait for the agent.")
    if agent.runtime is Runtime.MODEL:
        await _require_budget(work, posting.by)
    work.debit(message_id, EntryKind.MESSAGE, work.limits.message_price)
    if default_mail_id:
        await close_again(work, conversation.id)  # this one's run is shown a message that failed before it
    message = Message(
        id=message_id,
        owner_id=work.owner.id,
        conversation_id=conversation.id,
        created_at=work.now,
        origin=EventOrigin.OWNER,
        text=text,
        inbound_id=posting.inbound_id or default_mail_id,
        client_message_id=posting.client_message_id,
        reason=Reason.QUEUED,
        author=work.email_of(posting.by) if posting.by else None,
    )
    work.save_message(message, surface_of(conversation))
    work.enqueue(JobKind.WAKE, conversation.id, priority=1)
    return message


async def _require_budget(work: Work, by: OwnerCaller | None) -> None:
    """Holds of other runs will be released, so only what is spent refuses a message outright."""
    await reconcile(work)
    books = await budget_status(work)
    spent = evolve(books, day=evolve(books.day, reserved=0), month=evolve(books.month, reserved=0))
    needed = min(work.core.usual_reservation, books.run_limit)
    if spent.left < min(needed, books.most_for_a_run) or (needed and not books.most_for_a_run):
        raise budget.refusal(books, needed, to_operator=by is not None and by.acts_as_operator(work.owner))


async def timeline(
    reader: StoreReader, conversation_id: UUID, request: PageRequest
) -> Page[tuple[Message, Reply | None]]:
    page = await newest_page(reader, where(Message, conversation_id=conversation_id), request)
    replies = by_key(
        await reader.find(Reply, id=OneOf([each.reply_id for each in page.items if each.reply_id]))
    )
    return Page(tuple((each, replies.get(each.reply_id)) for each in page.items), page.next_cursor)


async def get_run(core: Core, owner_id: UUID, run_id: UUID) -> Run:
    async with core.store.read() as reader:
        return found(await reader.first(Run, id=run_id, owner_id=owner_id), "run")
