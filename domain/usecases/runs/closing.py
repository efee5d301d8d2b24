"""What becomes of mail whose run has finished with no reply to it. Only a choice of the agent's closes it."""

from collections.abc import Sequence

from attrs import evolve

from mailward.domain.agents.catalog import settles_mail
from mailward.domain.agents.conversations import EventOrigin, Message, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState, answers_to, follow_replies, offer_again
from mailward.domain.usecases.runs.subjects import Obstacle, Subject
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Not, by_key, place_in_time


async def close_unanswered(work: Work, run: Run, subjects: Sequence[Subject]) -> None:
    mails = []
    for subject in subjects:
        if isinstance(subject, Message):
            work.save_message(evolve(subject, reason=None, detail=None), run.surface)
        elif subject.automatic:
            work.save_mail(set_state(subject, Reason.AUTOMATIC))
        else:
            mails.append(subject)
    if mails:
        await _close_mails(work, run, mails)


async def _close_mails(work: Work, run: Run, mails: Sequence[InboundEmail]) -> None:
    asked = work.tx.count(ThreadSession, thread_key=run.conversation_id, redraft_of=Not(None))
    replies = sorted(await work.tx.find(Reply, thread_key=run.conversation_id), key=place_in_time)
    mishap, redrafting = await _mishap(work, run), await asked
    if redrafting and not (mishap and mishap.reason is Reason.PAUSED):
        mishap = Obstacle(Reason.NO_NEW_DRAFT)
    last = replies[-1] if replies else None
    if not mishap and last and last.state is ReplyState.SUPERSEDED and last.inbound_id in by_key(mails):
        replies[-1] = offer_again(last)
        work.tx.save(replies[-1])
    for mail in mails:
        closed = follow_replies(mail, answers_to(mail, replies), None)
        if mishap and (redrafting or closed.reason is Reason.AGENT_DECLINED):
            closed = set_state(mail, mishap.reason, mishap.detail)
        work.save_mail(closed)


async def _mishap(work: Work, run: Run) -> Obstacle | None:
    """Why the run's silence was no choice, if it was not."""
    inbox = work.tx.first(Inbox, agent_id=run.agent_id)
    said = await work.tx.find(Message, conversation_id=run.conversation_id, run_id=run.id)
    refused = [
        each for each in said if each.origin is EventOrigin.ACTION and each.detail and settles_mail(each.text)
    ]
    if refused and (place := await inbox) and place.paused:
        return Obstacle(Reason.PAUSED)
    failure = Reason.WEBHOOK_FAILURE if run.deliveries else Reason.MODEL_FAILURE
    if refused:
        return Obstacle(failure, f"Its answer was refused: {max(refused, key=place_in_time).detail}")
    return None if said or run.deliveries else Obstacle(failure, "It gave an empty answer.")
