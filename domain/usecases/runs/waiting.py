"""Moving on what waited for the budget or for a paused inbox."""

from attrs import evolve

from mailward.domain.agents.conversations import Conversation, Message
from mailward.domain.agents.run import Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import runs_that_fit
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.subjects import Subject, queue
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf, oldest, where

_TAKEN_UP_AT_ONCE = 100


async def take_up(work: Work) -> None:
    """Queues as much of what the budget refused as now has a chance, oldest first."""
    refused_messages = where(Message, owner_id=work.owner.id, reason=Reason.BUDGET)
    refused_mail = where(InboundEmail, owner_id=work.owner.id, reason=Reason.BUDGET)
    any_message, any_mail = work.tx.first(refused_messages), work.tx.first(refused_mail)
    if (await any_message or await any_mail) and (room := runs_that_fit(await budget_status(work))):
        order = oldest(min(room, _TAKEN_UP_AT_ONCE))
        messages, mails = work.tx.find(refused_messages, order), work.tx.find(refused_mail, order)
        subjects: list[Subject] = [*await messages, *await mails]
        queue(work, subjects[:room])


async def resume_paused(work: Work, inbox: Inbox) -> None:
    tx = work.tx
    runs = tx.find(Run, owner_id=inbox.owner_id, agent_id=inbox.agent_id, state=RunState.SUSPENDED)
    mails = tx.find(
        InboundEmail,
        owner_id=inbox.owner_id,
        inbox_id=inbox.id,
        status=Status.DISPATCHED,
        reason=Reason.PAUSED,
    )
    messages = where(Message, owner_id=inbox.owner_id, reason=Reason.PAUSED)
    waiting = await tx.ids(messages, "conversation_id")
    threads = await tx.ids(Conversation, "id", id=OneOf(waiting), agent_id=inbox.agent_id)
    queue(work, [*await mails, *await tx.find(messages, conversation_id=OneOf(threads))])
    for run in await runs:
        work.save_run(evolve(run, state=RunState.QUEUED))
        work.enqueue(JobKind.RESUME, run.id)
