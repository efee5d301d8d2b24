"""Loads the rows of one conversation for an agent's context."""

from uuid import UUID

from mailward.domain import context
from mailward.domain.context import MAX_ROWS, Row
from mailward.domain.conversations import Message, Origin
from mailward.domain.inbound import InboundEmail, MailContent
from mailward.domain.inboxes import Inbox
from mailward.domain.replies import Reply
from mailward.ports.store import Not, OneOf, Reader, by_key, newest

# One more than fits, so that the context can say that something was left out.
_ENOUGH = newest(MAX_ROWS + 1)
_SPOKEN = OneOf((Origin.OWNER, Origin.AGENT))


async def thread_context(
    reader: Reader, inbox: Inbox, thread_key: UUID, mail_id: UUID, message: Message | None
) -> str:
    in_thread = {"inbox_id": inbox.id, "thread_key": thread_key}
    recent = reader.find(InboundEmail, _ENOUGH, dispatch_seq=Not(None), **in_thread)
    selected = reader.find(InboundEmail, None, id=mail_id, dispatch_seq=Not(None), **in_thread)
    replies = reader.find(Reply, _ENOUGH, **in_thread)
    rows = await _message_rows(reader, thread_key, message)
    rows += map(context.reply_row, await replies)
    mails = by_key([*await recent, *await selected])
    contents = await reader.find(MailContent, mail_id=OneOf(mails))
    rows += (context.mail_row(mails[content.mail_id], content) for content in contents)
    return context.render(rows, mail_id, message.id if message else None)


async def chat_context(reader: Reader, message: Message) -> str:
    return context.render(await _message_rows(reader, message.conversation_id, message), None, message.id)


async def _message_rows(reader: Reader, conversation_id: UUID, current: Message | None) -> list[Row]:
    messages = await reader.find(Message, _ENOUGH, conversation_id=conversation_id, origin=_SPOKEN)
    if current:
        # Later messages of the owner get runs of their own.
        messages = [
            each for each in messages if each.origin is Origin.AGENT or each.created_at <= current.created_at
        ]
    return [context.message_row(each) for each in ([*messages, current] if current else messages)]
