"""Stopping the agent in one thread, because a person has stepped in, and starting it again."""

from collections.abc import Collection, Sequence
from uuid import UUID

from attrs import evolve

from mailward.domain.agents.conversations import ThreadSession, reason_with_person
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.mail_states import OPEN, Condition, condition_of, set_state
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import answers_to, can_be_stopped, counts_as_answer, withdraw
from mailward.domain.usecases.replies.reply_records import refresh_mail_states, replies_to, save_reply
from mailward.domain.usecases.runs.progress import cancel
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf, by_key, place_in_time


async def open_mail(work: Work, thread_key: UUID) -> list[InboundEmail]:
    waiting = work.tx.find(InboundEmail, thread_key=thread_key, status=Status.DISPATCHED, reason=OneOf(OPEN))
    return sorted(await waiting, key=place_in_time)


async def stop_agent(work: Work, thread_key: UUID) -> list[InboundEmail]:
    """Ends its run and withdraws its replies. Gives the mail that was open, which needs a new state."""
    replies = work.tx.find(Reply, thread_key=thread_key)
    waiting = OneOf(by_key(await open_mail(work, thread_key)))
    await cancel(work, thread_key)
    for reply in filter(can_be_stopped, await replies):
        if reply.inbound_id in waiting.values or reply.due_at:
            await save_reply(work, withdraw(reply))
    return sorted(await work.tx.find(InboundEmail, id=waiting), key=place_in_time)


def without_redraft(session: ThreadSession) -> ThreadSession:
    return evolve(session, redraft_of=None, redraft_note="")


def without_escalation(session: ThreadSession) -> ThreadSession:
    return evolve(session, escalated_mail_id=None, escalation_reason=None)


async def carry_on(
    work: Work, session: ThreadSession, closed: Collection[UUID], newer: Sequence[InboundEmail]
) -> None:
    """After a stop, mail that the person had not seen stays with whoever had the thread."""
    session = without_redraft(session)
    if session.escalated_mail_id in closed:
        session = evolve(session, escalated_mail_id=newer[0].id) if newer else without_escalation(session)
    work.tx.save(session)
    if reason := reason_with_person(session):
        for mail in newer:
            work.save_mail(set_state(mail, reason))
    else:  # what the stop has just left without its run or its reply
        await give_to_agent(work, [mail for mail in newer if condition_of(mail) is Condition.CLOSED])


async def give_to_agent(work: Work, mails: Sequence[InboundEmail]) -> None:
    """Mail whose answer has left after all, or may have, gets no second one."""
    replies = await replies_to(work.tx, mails)
    left = [each for each in replies if counts_as_answer(each) and not (each.replaced or each.hands_over)]
    work.tx.save(*(evolve(each, withdrawn=False) for each in left if each.withdrawn))
    await refresh_mail_states(work, [mail for mail in mails if answers_to(mail, left)])
    queue(work, [mail for mail in mails if not answers_to(mail, left)])
