"""Loads the rows of one conversation for an agent's context."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from mailward.domain.agents import context
from mailward.domain.agents.context import MAX_CHARACTERS, MAX_ROWS, Row, Written
from mailward.domain.agents.conversations import EventOrigin, Message, ThreadSession
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import AWAITS_LEAVE, AWAITS_RUN
from mailward.domain.replies.reply import Reply, body_of, may_be_shown
from mailward.domain.replies.reply_states import UNSENT, ReplyState
from mailward.domain.usecases.runs.scope import thread_until
from mailward.domain.usecases.shared.core import found
from mailward.ports.store import (
    Not,
    OneOf,
    StoreReader,
    after,
    by_key,
    newest,
    place_in_time,
    until,
    where,
)

# One more than fits, so that the context can say that something was left out.
_ENOUGH = newest(MAX_ROWS + 1)
_SMALL_BYTES = 256 * 1024
_SPOKEN = OneOf((EventOrigin.OWNER, EventOrigin.AGENT))


async def thread_context(
    reader: StoreReader, inbox: Inbox, thread_key: UUID, mail_id: UUID, message: Message | None
) -> str:
    in_thread = where(InboundEmail, inbox_id=inbox.id, thread_key=thread_key)
    dispatched = in_thread.also(status=Status.DISPATCHED, dispatch_seq=Not(None))
    recent, selected = reader.find(dispatched, _ENOUGH), reader.find(dispatched, id=mail_id)
    replies = reader.find(Reply, _ENOUGH, inbox_id=inbox.id, thread_key=thread_key)
    # The owner's imported answers stay hidden for as long as the mail they answered.
    hidden = reader.ids(in_thread, "id", dispatch_seq=None, answered=True)
    unanswered = reader.count(dispatched, reason=OneOf((*AWAITS_RUN, *AWAITS_LEAVE)), automatic=None)
    unsent = reader.count(Reply, thread_key=thread_key, state=OneOf(UNSENT))
    session = reader.get(ThreadSession, thread_key)
    rows = await _message_rows(reader, thread_key, message)
    notices = context.one_answer_notice(await unanswered, replaces_draft=await unsent > 0)
    kept = await _redraft_rows(reader, await session, message)
    if (thread := await session) and (at := thread.handed_back_at):
        notices += [context.HANDED_BACK for mail in await selected if mail.created_at <= at and not message]
    shown = [each for each in await replies if may_be_shown(each, inbox.reply_policy)]
    shown = [each for each in shown if each.inbound_id not in await hidden]
    rows += map(context.reply_row, shown)
    rows += await _mail_rows(reader, by_key([*await recent, *await selected]), mail_id, shown)
    return context.render(rows, mail_id, message.id if message else None, notices, kept)


async def past_context(reader: StoreReader, mail: InboundEmail) -> str:
    """The thread as it stood when the mail came, without its discussion."""
    mails = by_key([*await reader.find(thread_until(mail), _ENOUGH), mail])
    earlier = OneOf(mails.keys() - {mail.id})
    replies = await reader.find(
        Reply, _ENOUGH, inbound_id=earlier, state=ReplyState.SENT, created_at=until(mail.created_at)
    )
    rows = [*map(context.reply_row, replies), *await _mail_rows(reader, mails, mail.id, replies)]
    return context.render(rows, mail.id, None)


async def mail_text(reader: StoreReader, mail: InboundEmail, content: MailContent) -> str:
    """As a context shows it, but whole."""
    in_thread = where(InboundEmail, inbox_id=mail.inbox_id, thread_key=mail.thread_key)
    dispatched = in_thread.also(status=Status.DISPATCHED, dispatch_seq=Not(None))
    mails = by_key(await reader.find(dispatched, _ENOUGH))
    # A key's reader never saw what a person wrote, so a quotation of that stays.
    replies = reader.find(
        Reply, _ENOUGH, thread_key=mail.thread_key, inbound_id=OneOf(mails), written_by=None
    )
    contents = await _small_contents(reader, mails)
    return context.shown_text(mail, content.text, _written(mails, contents, await replies))


async def _small_contents(reader: StoreReader, mails: Mapping[UUID, InboundEmail]) -> dict[UUID, MailContent]:
    small = OneOf([mail.id for mail in mails.values() if mail.size <= _SMALL_BYTES])
    return by_key(await reader.find(MailContent, mail_id=small))


def _written(
    mails: Mapping[UUID, InboundEmail], contents: Mapping[UUID, MailContent], replies: Sequence[Reply]
) -> list[Written]:
    """A draft that never left is nothing that the sender could quote."""
    return [
        *(Written(key, mails[key].created_at, content.text) for key, content in contents.items()),
        *(
            Written(each.id, each.created_at, body_of(each).text)
            for each in replies
            if each.sent_at or each.attempts
        ),
    ]


async def wanted_redraft(reader: StoreReader, session: ThreadSession | None) -> tuple[Reply, str] | None:
    """The draft that the owner asked to have written again, and their note."""
    if session and session.redraft_of and (draft := await reader.get(Reply, session.redraft_of)):
        return draft, session.redraft_note
    return None


async def _redraft_rows(
    reader: StoreReader, session: ThreadSession | None, current: Message | None
) -> list[Row]:
    """The request for another draft, and the owner's last word since, which may take it back."""
    if not (session and (wanted := await wanted_redraft(reader, session))):
        return []
    asked_at = session.redraft_at or wanted[0].created_at
    since = where(Message, conversation_id=session.thread_key, created_at=after(asked_at))
    last = [] if current else await reader.find(since.also(origin=EventOrigin.OWNER), newest(1))
    return [context.redraft_row(*wanted, asked_at), *map(context.message_row, last)]


async def chat_context(reader: StoreReader, message: Message) -> str:
    return context.render(await _message_rows(reader, message.conversation_id, message), None, message.id)


async def _mail_rows(
    reader: StoreReader, mails: Mapping[UUID, InboundEmail], selected_id: UUID, replies: Sequence[Reply]
) -> list[Row]:
    """Large mail is loaded one at a time, and only for as long as it could be shown."""
    contents = await _small_contents(reader, mails)
    thread = _written(mails, contents, replies)
    rows: list[Row] = []
    for mail in sorted(mails.values(), key=place_in_time, reverse=True):
        full = sum(len(row.text) for row in rows if row.id != selected_id) > MAX_CHARACTERS
        if mail.id == selected_id or not full:
            content = contents.get(mail.id) or found(await reader.get(MailContent, mail.id), "mail")
            rows.append(context.mail_row(mail, content, thread))
    return rows


async def _message_rows(reader: StoreReader, conversation_id: UUID, current: Message | None) -> list[Row]:
    messages = await reader.find(Message, _ENOUGH, conversation_id=conversation_id, origin=_SPOKEN)
    if current:
        # Later messages of the owner get runs of their own.
        messages = [
            each
            for each in messages
            if each.origin is EventOrigin.AGENT or each.created_at <= current.created_at
        ]
    return [context.message_row(each) for each in ([*messages, current] if current else messages)]
