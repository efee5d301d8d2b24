"""The mail or message that a run is about: saying why it waits, and queueing it."""

from collections.abc import Sequence

from attrs import evolve

from mailward.domain.agents.conversations import Message, Surface
from mailward.domain.agents.run import ACTING, Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import AWAITS_RUN, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import follow_replies
from mailward.domain.shared.jobs import JobKind, fair_priority
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf

Subject = InboundEmail | Message


WAKEABLE = OneOf((Reason.QUEUED, Reason.SENDER_CAP))


def set_reason(
    work: Work, subject: Subject, surface: Surface, reason: Reason | None, detail: str | None = None
) -> None:
    if isinstance(subject, InboundEmail):
        work.save_mail(set_state(subject, reason, detail))
    else:
        work.save_message(evolve(subject, reason=reason, detail=detail), surface)


async def set_subject_state(work: Work, run: Run, reason: Reason | None, detail: str | None = None) -> None:
    """Unless a reply or an escalation has already said what became of the subject."""
    subject: Subject | None
    if run.message_id:
        subject = await work.tx.get(Message, run.message_id)
    else:
        subject = await work.tx.get(InboundEmail, run.inbound_id)
    # What is queued again while a run acts on it, as by a request for another draft, is for the next run.
    if subject is None or subject.reason not in ((Reason.RUNNING,) if run.state in ACTING else AWAITS_RUN):
        return
    if reason or isinstance(subject, Message):
        set_reason(work, subject, run.surface, reason, detail)
    elif subject.automatic:
        set_reason(work, subject, run.surface, Reason.AUTOMATIC)
    else:
        work.save_mail(follow_replies(subject, await work.tx.find(Reply, inbound_id=subject.id), None))


def queue(work: Work, subjects: Sequence[Subject]) -> None:
    for ahead, subject in enumerate(subjects):
        if isinstance(subject, InboundEmail):
            work.save_mail(set_state(subject, Reason.QUEUED))
            work.enqueue(JobKind.WAKE, subject.thread_key, priority=fair_priority(ahead))
        else:
            work.tx.save(evolve(subject, reason=Reason.QUEUED, detail=None))
            work.enqueue(JobKind.WAKE, subject.conversation_id)
