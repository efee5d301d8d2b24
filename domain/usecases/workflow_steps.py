"""Walking a workflow run through its steps. Each result is committed before the next step begins."""

from datetime import timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.callbacks import ABANDONED_AFTER, CallResult, retry_delay
from mailward.domain.inbound import InboundEmail
from mailward.domain.jobs import JobKind
from mailward.domain.reasons import AWAITS_RUN, CAN_RUN_AGAIN, EXPLANATIONS, Reason
from mailward.domain.runs import LIVE, Run
from mailward.domain.usecases.core import Core, Work, found
from mailward.domain.usecases.runs import queue
from mailward.domain.workflows import StepResult, StepType, Workflow, WorkflowRun, WorkflowState, holds
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import OneOf

# The end of an agent's run says so at once. This is for a wait that ends without any run.
_LOOK_AGAIN = timedelta(seconds=30)
_AGENT_FAILED = frozenset(CAN_RUN_AGAIN) - {Reason.AGENT_DECLINED, Reason.REPLY_REJECTED}


@frozen
class WorkflowSteps:
    core: Core
    callbacks: Callbacks

    async def advance(self, owner_id: UUID, run_id: UUID) -> None:
        while True:
            async with self.core.locked(owner_id) as work:
                run = await _until_webhook(work, await work.owned(WorkflowRun, run_id, "workflow run"))
                if run is None:
                    return
                secret = (await work.owned(Workflow, run.workflow_id, "workflow")).secret
            data = {
                "workflowId": run.workflow_id,
                "runId": run.id,
                "actorType": run.actor_type,
                **run.payload,
            }
            payload = {"type": "workflow.step", "timestamp": run.created_at, "data": data}
            result = await self.callbacks.post(
                run.step.url or "", secret, f"{run.id}_{len(run.results)}", payload
            )
            async with self.core.locked(owner_id) as work:
                if await work.tx.get(WorkflowRun, run.id) == run:
                    await _after_webhook(work, run, result)


async def _until_webhook(work: Work, run: WorkflowRun) -> WorkflowRun | None:
    """Takes every step that needs no network, and returns the run if a request is now due."""
    while run.state is WorkflowState.RUNNING:
        due = run.due_at is None or work.is_due(JobKind.WORKFLOW, run.id, run.due_at)
        if run.step.type is StepType.WEBHOOK:
            return _wait(work, evolve(run, attempts=run.attempts + 1), ABANDONED_AFTER) if due else None
        if run.step.type is StepType.CONDITION:
            if holds(run.step, run.payload):
                run = await _finish_step(work, run, "The condition holds.")
            else:
                run = await _finish_step(work, run, "The condition does not hold.", WorkflowState.STOPPED)
            continue
        mail = found(await work.tx.get(InboundEmail, run.inbound_id), "mail")
        if run.attempts == 0:
            queue(work, [mail])
            _wait(work, evolve(run, attempts=1), _LOOK_AGAIN)
            return None
        working = await work.tx.count(
            Run, conversation_id=mail.thread_key, inbound_id=mail.id, state=OneOf(LIVE)
        )
        if working or mail.reason in AWAITS_RUN:
            if due:
                _wait(work, run, _LOOK_AGAIN)
            return None
        outcome = EXPLANATIONS[mail.reason] if mail.reason else "The agent replied."
        run = await _finish_step(
            work, run, outcome, WorkflowState.FAILED if mail.reason in _AGENT_FAILED else None
        )
    return None


async def _after_webhook(work: Work, run: WorkflowRun, result: CallResult) -> None:
    if result.ok:
        await _finish_step(work, run, result.summary)
    elif delay := retry_delay(result, run.attempts):
        _wait(work, run, delay)
    else:
        await _finish_step(work, run, result.summary, WorkflowState.FAILED)


def _wait(work: Work, run: WorkflowRun, delay: timedelta) -> WorkflowRun:
    run = evolve(run, due_at=work.now + delay)
    work.tx.save(run)
    work.enqueue(JobKind.WORKFLOW, run.id, run.due_at)
    return run


async def _finish_step(
    work: Work, run: WorkflowRun, detail: str, end: WorkflowState | None = None
) -> WorkflowRun:
    results = (*run.results, StepResult(work.now, detail))
    state = end or (WorkflowState.SUCCEEDED if len(results) == len(run.steps) else WorkflowState.RUNNING)
    run = evolve(run, results=results, state=state, attempts=0, due_at=None)
    work.tx.save(run)
    if state is not WorkflowState.RUNNING and run.actor_type == "email":
        reason = Reason.WORKFLOW_FAILED if state is WorkflowState.FAILED else Reason.WORKFLOW_FINISHED
        for mail in await work.tx.find(InboundEmail, id=run.inbound_id, reason=Reason.WORKFLOW_RUNNING):
            work.save_mail(mail.because(reason, detail))
    return run
