"""Recording a person's answer in its thread. It closes what was waiting, costs nothing and wakes nobody."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.mail_states import Condition, condition_of
from mailward.domain.inboxes.threads import ThreadLink, joined_thread, link_ids
from mailward.domain.replies.answers import PersonAnswer, as_reply, cited_thread, recorded_as, seen_by
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState, answers_to, with_answers
from mailward.domain.usecases.replies.reply_records import (
    add_entry,
    mails_answered_by,
    refresh_mail_states,
    replies_to,
)
from mailward.domain.usecases.replies.stopping import (
    carry_on,
    stop_agent,
)
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf, newest, place_in_time

# A tag or a subject is looked for in this much of the recipient's mail. References reach all of it.
_MOST_MAILS = 200


@frozen
class Match:
    """An answer, and its thread as it stands."""

    answer: PersonAnswer
    # The mail that the person could have seen, in the order that it came.
    seen: tuple[InboundEmail, ...]
    recorded: Reply | None

    @property
    def lead(self) -> InboundEmail:
        return _lead(self.seen)


def _lead(seen: Sequence[InboundEmail]) -> InboundEmail:
    """The newest mail that an answer is due to."""
    return max(reversed(seen), key=lambda mail: (mail.automatic is None, mail.status is Status.DISPATCHED))


async def find_thread(work: Work, answer: PersonAnswer) -> Match | None:
    tx, inbox_id = work.tx, answer.inbox_id
    links = link_ids(inbox_id, answer.recipient, (*reversed(answer.reference_ids), answer.header_id))
    thread_key = joined_thread(
        links, {each.id: each.thread_key for each in await tx.find(ThreadLink, id=OneOf(links))}
    )
    if thread_key is None:
        theirs = tx.find(InboundEmail, newest(_MOST_MAILS), inbox_id=inbox_id, sender=answer.recipient)
        thread_key = cited_thread(answer, await theirs)
    return await match_in(work, answer, thread_key) if thread_key else None


async def match_in(work: Work, answer: PersonAnswer, thread_key: UUID) -> Match | None:
    asked = work.tx.find(InboundEmail, thread_key=thread_key, sender=answer.recipient)
    replies, thread = await work.tx.find(Reply, thread_key=thread_key), sorted(await asked, key=place_in_time)
    seen = seen_by(answer, thread, replies)
    return Match(answer, tuple(seen), recorded_as(answer, _lead(seen), replies)) if seen else None


async def record(work: Work, match: Match) -> None:
    """Safe to repeat."""
    answer, lead, reply = match.answer, match.lead, match.recorded
    # It is one of the agent's own, or has bounced since.
    if reply and not (reply.written_by and reply.state is ReplyState.SENT):
        return
    # So that the correspondent's reply to it finds the thread.
    (link,) = link_ids(answer.inbox_id, answer.recipient, [answer.header_id])
    work.tx.save(ThreadLink(link, answer.inbox_id, lead.thread_key))
    session = await work.tx.get(ThreadSession, lead.thread_key)
    if reply:
        seen = [mail for mail in match.seen if mail.answered_at is None]
    else:
        seen = list(match.seen)
        reply = as_reply(answer, lead, work.new_id())
        work.tx.add(reply)
        if session:
            add_entry(work, reply)
    await close_answered(work, session, reply, seen)
    await _discard_held_copies(work, answer)


async def close_answered(
    work: Work, session: ThreadSession | None, reply: Reply, seen: Sequence[InboundEmail]
) -> None:
    waiting = {mail.id for mail in seen if condition_of(mail) is not Condition.CLOSED}
    held = {mail.id for mail in seen if mail.status is not Status.DISPATCHED and not mail.answered}
    closing = {*waiting, *held, *(mail.id for mail in seen if mail.id == reply.inbound_id)}
    newer: list[InboundEmail] = []
    if session and waiting:
        newer = [mail for mail in await stop_agent(work, reply.thread_key) if mail.id not in closing]
        await carry_on(work, session, closing, newer)
    mails = [
        mail if mail.id == reply.inbound_id else evolve(mail, answered_with=reply.id)
        for mail in await work.tx.find(InboundEmail, id=OneOf(closing))
    ]
    await _follow_replies(work, mails)
    work.announce_counts(reply.inbox_id)


async def save_reported(work: Work, reply: Reply) -> None:
    """Unlike the agent's reply, it was never charged, and may answer mail that is still held."""
    work.tx.save(reply)
    if await work.tx.get(ThreadSession, reply.thread_key):
        add_entry(work, reply)
    await _follow_replies(work, await mails_answered_by(work, reply))


async def _follow_replies(work: Work, mails: Sequence[InboundEmail]) -> None:
    held = [mail for mail in mails if mail.status is not Status.DISPATCHED]
    replies = await replies_to(work.tx, held)
    for mail in held:
        work.save_mail(with_answers(mail, answers_to(mail, replies)))
    await refresh_mail_states(work, [mail for mail in mails if mail.status is Status.DISPATCHED])


async def _discard_held_copies(work: Work, answer: PersonAnswer) -> None:
    held = await work.tx.find(
        InboundEmail,
        inbox_id=answer.inbox_id,
        status=Status.QUARANTINED,
        reason=OneOf(mail_states.UNPROVED_ANSWERS),
        sender=answer.author,
        header_id=answer.header_id,
    )
    for mail in held:
        work.save_mail(mail_states.discard(mail, work.now))
