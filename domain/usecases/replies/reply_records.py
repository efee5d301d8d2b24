"""What must be written along with any change to a reply."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve

from mailward.domain.agents.conversations import EventOrigin, Message, Surface, ThreadSession
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.threads import ThreadLink, link_ids
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.replies.reply import Reply, SentId
from mailward.domain.replies.reply_states import ReplyState, follow_replies
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.points import undo
from mailward.domain.usecases.shared.core import Work


async def save_reply(work: Work, reply: Reply) -> Reply:
    if reply.state is ReplyState.PERMANENT_ERROR and (debit := await work.tx.get(Entry, reply.id)):
        await undo(work, debit, EntryKind.REFUND)
        reply = evolve(reply, refunded=True)
    work.tx.save(reply)
    if reply.due_at:
        work.enqueue(JobKind.SEND, reply.id, reply.due_at)
    # Its entry in the discussion shares its id.
    entry = Message(reply.id, reply.owner_id, reply.thread_key, reply.created_at, EventOrigin.EMAIL_REPLY)
    work.save_message(evolve(entry, inbound_id=reply.inbound_id, reply_id=reply.id), Surface.EMAIL)
    await refresh_mail_state(work, reply.inbound_id)
    return reply


async def refresh_mail_state(work: Work, mail_id: UUID) -> None:
    """Works out again why a mail has no answer."""
    replies = work.tx.find(Reply, inbound_id=mail_id)
    if mail := await work.tx.get(InboundEmail, mail_id):
        session = await work.tx.first(ThreadSession, thread_key=mail.thread_key, escalated_mail_id=mail.id)
        work.save_mail(follow_replies(mail, await replies, session.escalation_reason if session else None))


def remember_ids(work: Work, reply: Reply, header_ids: Sequence[str], provider_id: str | None = None) -> None:
    """So that an answer to the reply finds its thread, and a bounce finds the reply."""
    links = link_ids(reply.inbox_id, reply.recipient, header_ids)
    work.tx.save(*(ThreadLink(link, reply.inbox_id, reply.thread_key) for link in links))
    work.tx.save(*(SentId(name, reply.id, reply.owner_id) for name in (*header_ids, provider_id) if name))
