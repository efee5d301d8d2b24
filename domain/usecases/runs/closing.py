"""What becomes of mail whose run has finished with no reply to it. Only a choice of the agent's closes it."""

from collections.abc import Sequence

from attrs import evolve

from mailward.domain.agents.catalog import BY_NAME, NoReply, settles_mail
from mailward.domain.agents.conversations import EventOrigin, Message, Surface, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState, answers_to, follow_replies, offer_again
from mailward.domain.usecases.runs.failed_messages import has_acted
from mailward.domain.usecases.runs.subjects import Obstacle, Subject
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Not, by_key, place_in_time

ONLY_TEXT = "The model wrote only a private note, so nothing was sent. Try again, or tell it what to do."


async def close_unanswered(work: Work, run: Run, subjects: Sequence[Subject]) -> None:
    for subject in subjects:
        if isinstance(subject, Message):
            why = await _message_mishap(work, run) if run.surface is Surface.EMAIL else None
            reason, detail = (why.reason, why.detail) if why else (None, None)
            work.save_message(evolve(subject, reason=reason, detail=detail), run.surface)
    if mails := [each for each in subjects if isinstance(each, InboundEmail)]:
        await _close_mails(work, mails, await _mishap(work, run, declined=False))


async def close_declined(work: Work, run: Run | None, mails: Sequence[InboundEmail], why: str) -> None:
    """For mail of one thread that the agent says needs no reply."""
    if mails:
        await _close_mails(work, mails, await _mishap(work, run, declined=True) if run else None, why)


async def _close_mails(
    work: Work, mails: Sequence[InboundEmail], mishap: Obstacle | None, why: str | None = None
) -> None:
    for mail in mails:
        if mail.automatic:
            work.save_mail(set_state(mail, Reason.AUTOMATIC))
    if not (mails := [mail for mail in mails if not mail.automatic]):
        return
    asked = work.tx.count(ThreadSession, thread_key=mails[0].thread_key, redraft_of=Not(None))
    replies = sorted(await work.tx.find(Reply, thread_key=mails[0].thread_key), key=place_in_time)
    redrafting = await asked
    if redrafting and not (mishap and mishap.reason is Reason.PAUSED):
        mishap = Obstacle(Reason.NO_NEW_DRAFT)
    last, wrote_nothing = replies[-1] if replies else None, not mishap or mishap.reason is Reason.AGENT_SILENT
    if wrote_nothing and last and last.state is ReplyState.SUPERSEDED and last.inbound_id in by_key(mails):
        replies[-1] = offer_again(last)
        work.tx.save(replies[-1])
    for mail in mails:
        closed = follow_replies(mail, answers_to(mail, replies), None)
        has_only_a_note = closed.reason is None and closed.answered_at is None
        is_unanswered = has_only_a_note or closed.reason in (Reason.AGENT_DECLINED, Reason.REPLY_REJECTED)
        if mishap and (redrafting or is_unanswered):
            closed = set_state(mail, mishap.reason, mishap.detail)
        elif closed.reason is Reason.AGENT_DECLINED:
            closed = set_state(closed, closed.reason, why)
        work.save_mail(closed)


async def _message_mishap(work: Work, run: Run) -> Obstacle | None:
    """A note answers the owner, unless a pause kept the agent from doing what they asked."""
    inbox = work.tx.first(Inbox, agent_id=run.agent_id)
    said = work.tx.find(Message, conversation_id=run.conversation_id, run_id=run.id)
    if await has_acted(work, run):
        return None
    if any(each.refused_for is Reason.PAUSED for each in await said):
        return Obstacle(Reason.PAUSED if (place := await inbox) and place.paused else Reason.QUEUED)
    if any(each.origin is EventOrigin.AGENT for each in await said):
        return None
    return await _mishap(work, run, declined=False)


async def _mishap(work: Work, run: Run, *, declined: bool) -> Obstacle | None:
    """Why the lack of a reply was no choice, if it was not. Giving up after a refusal is none."""
    inbox = work.tx.first(Inbox, agent_id=run.agent_id)
    said = await work.tx.find(Message, conversation_id=run.conversation_id, run_id=run.id)
    refused = [
        each
        for each in said
        if each.origin is EventOrigin.ACTION and each.detail and settles_mail(each.text)
        if not (declined and BY_NAME[each.text].arguments is NoReply)
    ]
    if refused and (place := await inbox) and place.paused:
        return Obstacle(Reason.PAUSED)
    if refused:
        woken = Reason.WEBHOOK_FAILURE if run.deliveries else Reason.MODEL_FAILURE
        failure = Reason.AGENT_SILENT if run.claimed_by else woken
        return Obstacle(failure, f"Its answer was refused: {max(refused, key=place_in_time).detail}")
    if declined:
        return None
    if run.claimed_by:
        return Obstacle(Reason.AGENT_SILENT, "It finished its claim all the same.")
    if run.deliveries:  # for a webhook agent, to finish is to say that no reply is needed
        return None
    return (
        Obstacle(Reason.AGENT_SILENT, ONLY_TEXT)
        if said
        else Obstacle(Reason.MODEL_FAILURE, "It gave an empty answer.")
    )
