"""Suspending and ending a run, whoever does its work."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Credential
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.run import ACTING, LIVE, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.spending import close_task
from mailward.domain.usecases.runs.closing import close_unanswered
from mailward.domain.usecases.runs.failed_messages import has_acted, raise_if_failed
from mailward.domain.usecases.runs.subjects import Obstacle, set_reason, subjects_of
from mailward.domain.usecases.runs.waiting import take_up
from mailward.domain.usecases.shared.core import Work
from mailward.domain.workflows.workflow import Workflow, WorkflowRun, WorkflowState
from mailward.ports.store import Not, OneOf, where


async def suspend(work: Work, run: Run, why: Obstacle, *, awaits_model: bool = False) -> None:
    """It keeps its reservation. With no time, it waits for its inbox or the model to be resumed."""
    await _revoke(work, run)
    set_reason(work, await subjects_of(work, run), run.surface, why)
    work.save_run(evolve(run, state=RunState.SUSPENDED, lease_until=None, awaits_model=awaits_model))
    if why.until:
        work.enqueue(JobKind.RESUME, run.id, why.until)
    else:
        work.enqueue(JobKind.WAKE, run.conversation_id)  # so that what waits behind it says why


async def end_run(
    work: Work, run: Run, state: RunState, reason: Reason | None = None, detail: str | None = None
) -> None:
    await _revoke(work, run)
    subjects = await subjects_of(work, run)
    if reason:
        set_reason(work, subjects, run.surface, Obstacle(reason, detail))
    else:
        await close_unanswered(work, run, subjects)
    if run.message_id and run.inbound_id:
        await raise_if_failed(work, run.message_id, run)
    ended = evolve(
        run, state=state, ended_at=work.now, lease_until=None, turns=(), detail=detail, awaits_model=False
    )
    await close_task(work, run.id, work.save_run(ended))
    tx, wakeable = work.tx, OneOf((Reason.QUEUED, Reason.SENDER_CAP, Reason.WEBHOOK_DOWN))
    waiting_mails = tx.count(InboundEmail, thread_key=run.conversation_id, reason=wakeable)
    waiting_messages = tx.count(Message, conversation_id=run.conversation_id, reason=wakeable)
    flows = tx.first(Workflow, owner_id=run.owner_id)
    await take_up(work)
    if await waiting_mails or await waiting_messages:
        work.enqueue(JobKind.WAKE, run.conversation_id)
    if await flows:
        for flow in await workflow_runs_in(work, run.conversation_id):
            work.enqueue(JobKind.WORKFLOW, flow.id)


async def return_claims(work: Work, inbox: Inbox) -> None:
    """At a pause. Their threads wait for the resume, and count against neither the agent nor the sender."""
    acting = where(Run, owner_id=inbox.owner_id, agent_id=inbox.agent_id, state=OneOf(ACTING))
    for run in await work.tx.find(acting, claimed_by=Not(None)):
        if run.delivered or await has_acted(work, run):
            await end_run(work, run, RunState.COMPLETED)
        else:
            uncounted = evolve(run, capped_sender=None, capped_domain=None)
            await end_run(work, uncounted, RunState.CANCELLED, Reason.PAUSED)


async def workflow_runs_in(work: Work, thread_key: UUID) -> list[WorkflowRun]:
    """Those that are under way for the thread's mail."""
    mail_ids = OneOf(await work.tx.ids(InboundEmail, "id", thread_key=thread_key))
    return await work.tx.find(WorkflowRun, inbound_id=mail_ids, state=WorkflowState.RUNNING)


def add_note(work: Work, run: Run, text: str, note_id: UUID | None = None) -> None:
    """What the agent says to its owner. Under a given id, a repeat adds nothing."""
    if text := text.strip():
        note_id = note_id or work.new_id()
        note = Message(note_id, run.owner_id, run.conversation_id, work.now, EventOrigin.AGENT, text)
        work.save_message(evolve(note, run_id=run.id), run.surface)


async def _revoke(work: Work, run: Run) -> None:
    if run.deliveries:
        await work.tx.delete(Credential, run_id=run.id)


async def cancel(work: Work, conversation_id: UUID) -> bool:
    run = await work.tx.first(Run, conversation_id=conversation_id, state=OneOf(LIVE))
    if run:
        await end_run(work, run, RunState.CANCELLED, Reason.CANCELLED)
    return run is not None
