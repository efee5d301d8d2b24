"""An owner's message that the agent failed at. Needs you lists mail, so the message's mail says so."""

from uuid import UUID

from attrs import evolve

from mailward.domain.agents.catalog import settles_mail
from mailward.domain.agents.conversations import EventOrigin, Message, Surface
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.mail_states import RUN_FAILED, Condition, condition_of, set_state
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import newest


async def has_acted(work: Work, run: Run) -> bool:
    """Whether it wrote a reply, escalated or declined, so that another run might do so twice."""
    replies = work.tx.count(Reply, thread_key=run.conversation_id, run_id=run.id)
    done = await work.tx.find(
        Message, conversation_id=run.conversation_id, run_id=run.id, origin=EventOrigin.ACTION, detail=None
    )
    return await replies > 0 or any(settles_mail(each.text) for each in done)


async def raise_if_failed(work: Work, message_id: UUID, run: Run | None = None) -> None:
    """A later message's run is shown this one too, and open mail comes to a person or a run anyway."""
    message = await work.tx.get(Message, message_id)
    if not (message and message.inbound_id and message.reason and message.reason in RUN_FAILED):
        return
    if await _last_message(work, message.conversation_id) != message or (run and await has_acted(work, run)):
        return
    for mail in await work.tx.find(InboundEmail, id=message.inbound_id, status=Status.DISPATCHED):
        if condition_of(mail) is Condition.CLOSED:
            work.tx.save(evolve(message, mail_closed_as=mail.reason))
            why = message.detail or EXPLANATIONS[message.reason]
            work.save_mail(set_state(mail, Reason.MESSAGE_UNANSWERED, why))


async def close_again(work: Work, thread_key: UUID) -> Message | None:
    """Puts the mail back as it was, and gives the message that had failed."""
    mail = await work.tx.first(InboundEmail, thread_key=thread_key, reason=Reason.MESSAGE_UNANSWERED)
    if mail is None:
        return None
    message = await _last_message(work, thread_key)
    work.save_mail(set_state(mail, message.mail_closed_as if message else None))
    return message


async def try_again(work: Work, thread_key: UUID) -> None:
    if message := await close_again(work, thread_key):
        work.save_message(evolve(message, reason=Reason.QUEUED, detail=None), Surface.EMAIL)
        work.enqueue(JobKind.WAKE, thread_key, priority=1)


async def _last_message(work: Work, thread_key: UUID) -> Message | None:
    return await work.tx.first(Message, newest(1), conversation_id=thread_key, origin=EventOrigin.OWNER)
