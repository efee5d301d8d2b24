"""Suspending and ending a run, whoever does its work."""

from datetime import datetime
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Credential
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.spending import close_task
from mailward.domain.usecases.runs.subjects import WAKEABLE, set_subject_state
from mailward.domain.usecases.runs.waiting import take_up
from mailward.domain.usecases.shared.core import Work
from mailward.domain.workflows.workflow import WorkflowRun, WorkflowState
from mailward.ports.store import OneOf


async def suspend(work: Work, run: Run, resume_at: datetime | None) -> None:
    """It keeps its reservation. With no time, it waits for its inbox to be resumed."""
    await _revoke(work, run)
    work.save_run(evolve(run, state=RunState.SUSPENDED, lease_until=None))
    if resume_at:
        work.enqueue(JobKind.RESUME, run.id, resume_at)
    else:
        await set_subject_state(work, run, Reason.PAUSED)
        work.enqueue(JobKind.WAKE, run.conversation_id)  # so that what waits behind it says why


async def end_run(
    work: Work, run: Run, state: RunState, reason: Reason | None = None, detail: str | None = None
) -> None:
    await _revoke(work, run)
    ended = evolve(run, state=state, ended_at=work.now, lease_until=None, turns=(), detail=detail)
    await set_subject_state(work, run, reason, detail)
    await close_task(work, run.id, work.save_run(ended))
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
