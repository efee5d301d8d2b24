"""What must be written along with any change to a reply."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve

from mailward.domain.agents.conversations import EventOrigin, Message, Surface, ThreadSession
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import AWAITS_RUN
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import ThreadLink, link_ids
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.replies.reply import Reply, SentId, debit_key
from mailward.domain.replies.reply_states import DROPPED, answers_to, follow_replies, is_owed_refund
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.points import undo
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf, StoreReader, by_key, place_in_time


async def save_reply(work: Work, reply: Reply) -> Reply:
    if is_owed_refund(reply) and (debit := await work.tx.get(Entry, debit_key(reply))):
        await undo(work, debit, EntryKind.REFUND)
        reply = evolve(reply, refunded=True)
    work.tx.save(reply)
    if reply.due_at:
        work.enqueue(JobKind.SEND, reply.id, reply.due_at)
    add_entry(work, reply)
    mails = await mails_answered_by(work, reply)
    # A reply that goes nowhere says nothing about mail that waits for a new one.
    if reply.state in DROPPED or reply.withdrawn:
        mails = [mail for mail in mails if mail.reason not in (*AWAITS_RUN, Reason.AWAITING_AGENT)]
    await refresh_mail_states(work, mails)
    return reply


def add_entry(work: Work, reply: Reply) -> None:
    """Its entry in the discussion shares its id."""
    entry = Message(reply.id, reply.owner_id, reply.thread_key, reply.created_at, EventOrigin.EMAIL_REPLY)
    work.save_message(evolve(entry, inbound_id=reply.inbound_id, reply_id=reply.id), Surface.EMAIL)


async def mails_answered_by(work: Work, reply: Reply) -> list[InboundEmail]:
    earlier = work.tx.find(InboundEmail, thread_key=reply.thread_key, answered_with=reply.id)
    own = await work.tx.find(InboundEmail, id=reply.inbound_id)
    return sorted([*await earlier, *own], key=place_in_time)


async def replies_to(reader: StoreReader, mails: Sequence[InboundEmail]) -> list[Reply]:
    """Their own, and those that answer them along with a later mail."""
    shared = reader.find(Reply, id=OneOf({mail.answered_with for mail in mails if mail.answered_with}))
    own = await reader.find(Reply, inbound_id=OneOf(by_key(mails)))
    return sorted(by_key([*own, *await shared]).values(), key=place_in_time)


async def refresh_mail_states(work: Work, mails: Sequence[InboundEmail]) -> None:
    """Works out the state of these mails of one thread from their replies."""
    asked = work.tx.first(ThreadSession, thread_key=OneOf([mail.thread_key for mail in mails[:1]]))
    replies, session = await replies_to(work.tx, mails), await asked
    taken_over = session is not None and session.taken_over
    for mail in mails:
        escalation = session.escalation_reason if session and session.escalated_mail_id == mail.id else None
        work.save_mail(follow_replies(mail, answers_to(mail, replies), escalation, taken_over=taken_over))


async def refresh_mail_state(work: Work, mail_id: UUID) -> None:
    await refresh_mail_states(work, await work.tx.find(InboundEmail, id=mail_id))


def remember_ids(work: Work, reply: Reply, header_ids: Sequence[str], provider_id: str | None = None) -> None:
    """So that an answer to the reply finds its thread, and a bounce finds the reply."""
    links = link_ids(reply.inbox_id, reply.recipient, header_ids)
    work.tx.save(*(ThreadLink(link, reply.inbox_id, reply.thread_key) for link in links))
    work.tx.save(*(SentId(name, reply.id, reply.owner_id) for name in (*header_ids, provider_id) if name))
