"""The mail or message that a run is about: saying why it waits, and queueing it."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.agents.conversations import Message, Surface
from mailward.domain.agents.run import ACTING, Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import AWAITS_RUN, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.jobs import JobKind, fair_priority
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Between, OneOf

Subject = InboundEmail | Message


@frozen
class Obstacle:
    reason: Reason
    detail: str | None = None
    until: datetime | None = None


def conversation_of(subject: Subject) -> UUID:
    return subject.thread_key if isinstance(subject, InboundEmail) else subject.conversation_id


def set_reason(work: Work, subjects: Sequence[Subject], surface: Surface, why: Obstacle) -> None:
    for subject in subjects:
        if isinstance(subject, InboundEmail):
            if (changed := set_state(subject, why.reason, why.detail, why.until)) != subject:
                work.save_mail(changed)
        elif (subject.reason, subject.detail) != (why.reason, why.detail):
            work.save_message(evolve(subject, reason=why.reason, detail=why.detail), surface)


async def subjects_of(work: Work, run: Run) -> list[Subject]:
    """Without any that a reply or an escalation has dealt with."""
    # What is queued again while a run acts on it, as by a request for another draft, is for the next run.
    reasons = OneOf((Reason.RUNNING,) if run.state in ACTING else AWAITS_RUN)
    if run.message_id:
        return [*await work.tx.find(Message, id=run.message_id, reason=reasons)]
    seen = Between(end=run.seen_seq + 1)
    return [
        *await work.tx.find(InboundEmail, thread_key=run.conversation_id, dispatch_seq=seen, reason=reasons)
    ]


def queue(work: Work, subjects: Sequence[Subject], ahead: int = 0) -> None:
    """`ahead` is how much of the same inbox's mail is queued already."""
    for place, subject in enumerate(subjects, ahead):
        if isinstance(subject, InboundEmail):
            work.save_mail(set_state(subject, Reason.QUEUED))
            work.enqueue(JobKind.WAKE, subject.thread_key, priority=fair_priority(place))
        else:
            work.tx.save(evolve(subject, reason=Reason.QUEUED, detail=None))
            work.enqueue(JobKind.WAKE, subject.conversation_id)
