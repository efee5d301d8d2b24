"""The life of a run, whoever does the work. Its subject is the mail or message that started it."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Credential
from mailward.domain.agents.conversations import Conversation, Message, Origin, Surface
from mailward.domain.agents.events import run_event
from mailward.domain.agents.run import ACTING, LIVE, MAX_RUNS_LOST, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.money.budget import Standing, Task, runs_that_fit
from mailward.domain.replies.reply import Reply, in_light_of
from mailward.domain.shared.jobs import JobKind, fair_priority
from mailward.domain.shared.reasons import AWAITS_RUN, Reason
from mailward.domain.usecases.money.spending import close_task, standing
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.workflows.workflow import WorkflowRun, WorkflowState
from mailward.ports.store import OneOf, oldest, until

Subject = InboundEmail | Message

WAKEABLE = OneOf((Reason.QUEUED, Reason.SENDER_CAP))
_TAKEN_UP_AT_ONCE = 100


def save_run(work: Work, run: Run) -> Run:
    work.tx.save(run)
    work.tx.emit(run_event(run))
    return run


def explain(
    work: Work, subject: Subject, surface: Surface, reason: Reason | None, detail: str | None = None
) -> None:
    if isinstance(subject, InboundEmail):
        work.save_mail(subject.because(reason, detail))
    else:
        work.save_message(evolve(subject, reason=reason, detail=detail), surface)


async def explain_run(work: Work, run: Run, reason: Reason | None, detail: str | None = None) -> None:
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
        explain(work, subject, run.surface, reason, detail)
    elif subject.automatic:
        explain(work, subject, run.surface, Reason.AUTOMATIC)
    else:
        work.save_mail(in_light_of(subject, await work.tx.find(Reply, inbound_id=subject.id), None))


async def suspend(work: Work, run: Run, resume_at: datetime | None) -> None:
    """It keeps its reservation. With no time, it waits for its inbox to be resumed."""
    await _revoke(work, run)
    save_run(work, evolve(run, state=RunState.SUSPENDED, lease_until=None))
    if resume_at:
        work.enqueue(JobKind.RESUME, run.id, resume_at)
    else:
        await explain_run(work, run, Reason.PAUSED)
        work.enqueue(JobKind.WAKE, run.conversation_id)  # so that what waits behind it says why


async def end_run(
    work: Work, run: Run, state: RunState, reason: Reason | None = None, detail: str | None = None
) -> None:
    await _revoke(work, run)
    ended = evolve(run, state=state, ended_at=work.now, lease_until=None, turns=(), detail=detail)
    await explain_run(work, run, reason, detail)
    await close_task(work, run.id, save_run(work, ended))
    tx = work.tx
    waiting_mails = tx.count(InboundEmail, thread_key=run.conversation_id, reason=WAKEABLE)
    waiting_messages = tx.count(Message, conversation_id=run.conversation_id, reason=WAKEABLE)
    mail_ids = OneOf([run.inbound_id] if run.inbound_id else [])
    workflow_runs = tx.ids(WorkflowRun, "id", inbound_id=mail_ids, state=WorkflowState.RUNNING)
    await take_up(work)
    if await waiting_mails or await waiting_messages:
        work.enqueue(JobKind.WAKE, run.conversation_id)
    for workflow_run_id in await workflow_runs:
        work.enqueue(JobKind.WORKFLOW, workflow_run_id)


def add_note(work: Work, run: Run, text: str, note_id: UUID | None = None) -> None:
    """What the agent says to its owner. Under a given id, a repeat adds nothing."""
    if text := text.strip():
        note_id = note_id or work.new_id()
        note = Message(note_id, run.owner_id, run.conversation_id, work.now, Origin.AGENT, text)
        work.save_message(evolve(note, run_id=run.id), run.surface)


async def _revoke(work: Work, run: Run) -> None:
    if run.deliveries:
        await work.tx.delete(Credential, run_id=run.id)


async def cancel(work: Work, conversation_id: UUID) -> bool:
    run = await work.tx.first(Run, conversation_id=conversation_id, state=OneOf(LIVE))
    if run:
        await end_run(work, run, RunState.CANCELLED, Reason.CANCELLED)
    return run is not None


async def reconcile(work: Work) -> None:
    """Ends the runs that lost their lease, and closes the holds of runs that are over or gone."""
    tx, mine = work.tx, work.owner.id
    holds = tx.ids(Task, "id", owner_id=mine, live=True)
    live = tx.ids(Run, "id", owner_id=mine, state=OneOf(LIVE))
    expired = await tx.find(Run, owner_id=mine, state=OneOf(ACTING), lease_until=until(work.now))
    for task_id in sorted(set(await holds) - set(await live)):
        await close_task(work, task_id, await tx.get(Run, task_id))
    for run in expired:
        if run.delivered:  # a webhook agent that has replied need not say that it has finished
            await end_run(work, run, RunState.COMPLETED, Reason.AGENT_SILENT)
            continue
        lost = await tx.count(
            Run, conversation_id=run.conversation_id, inbound_id=run.inbound_id, state=RunState.LOST
        )
        # A run for the owner's message may have replied already, and nothing on the message would show it.
        again = run.message_id is None and lost + 1 < MAX_RUNS_LOST
        await end_run(work, run, RunState.LOST, Reason.QUEUED if again else Reason.INTERRUPTED)


async def current_standing(core: Core, owner_id: UUID) -> Standing:
    async with core.locked(owner_id) as work:
        await reconcile(work)
        return await standing(work)


async def take_up(work: Work) -> None:
    """Queues as much of what the budget refused as now has a chance, oldest first."""
    where = {"owner_id": work.owner.id, "reason": Reason.BUDGET}
    any_message = work.tx.first(Message, oldest(1), **where)
    any_mail = work.tx.first(InboundEmail, oldest(1), **where)
    if (await any_message or await any_mail) and (room := runs_that_fit(await standing(work))):
        order = oldest(min(room, _TAKEN_UP_AT_ONCE))
        messages, mails = work.tx.find(Message, order, **where), work.tx.find(InboundEmail, order, **where)
        subjects: list[Subject] = [*await messages, *await mails]
        queue(work, subjects[:room])


async def resume_paused(work: Work, inbox: Inbox) -> None:
    tx = work.tx
    runs = tx.find(Run, owner_id=inbox.owner_id, agent_id=inbox.agent_id, state=RunState.SUSPENDED)
    where = {"owner_id": inbox.owner_id, "reason": Reason.PAUSED}
    mails = tx.find(InboundEmail, None, inbox_id=inbox.id, status=Status.DISPATCHED, **where)
    waiting = await tx.ids(Message, "conversation_id", **where)
    threads = await tx.ids(Conversation, "id", id=OneOf(waiting), agent_id=inbox.agent_id)
    queue(work, [*await mails, *await tx.find(Message, None, conversation_id=OneOf(threads), **where)])
    for run in await runs:
        save_run(work, evolve(run, state=RunState.QUEUED))
        work.enqueue(JobKind.RESUME, run.id)


def queue(work: Work, subjects: Sequence[Subject]) -> None:
    for ahead, subject in enumerate(subjects):
        if isinstance(subject, InboundEmail):
            work.save_mail(subject.because(Reason.QUEUED))
            work.enqueue(JobKind.WAKE, subject.thread_key, priority=fair_priority(ahead))
        else:
            work.tx.save(evolve(subject, reason=Reason.QUEUED, detail=None))
            work.enqueue(JobKind.WAKE, subject.conversation_id)
