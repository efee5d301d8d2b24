"""Walking a workflow run through its steps. Each result is committed before the next step begins."""

from datetime import timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.agents.callbacks import ABANDONED_AFTER, CallResult, WebhookType, retry_delay, webhook
from mailward.domain.agents.conversations import ThreadSession, reason_on_hand_over
from mailward.domain.agents.events import EventType, Subject, settings_event
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import AWAITS_RUN, CAN_RUN_AGAIN, WITH_PERSON, set_state
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.workflows.workflow import (
    ActorType,
    StepResult,
    StepType,
    Workflow,
    WorkflowRun,
    WorkflowState,
    condition_in_words,
    holds,
    reason_after,
    resumed,
    webhook_trouble,
    with_corrected_urls,
)
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import Between, OneOf

# The end of an agent's run says so at once. Looking again is for a wait that ends without any run.
_LOOK_AGAIN = timedelta(seconds=30)
_LONGEST_LOOK_AGAIN = timedelta(minutes=15)
_AGENT_FAILED = frozenset(CAN_RUN_AGAIN) - {Reason.AGENT_DECLINED, Reason.REPLY_REJECTED}
# Any other reason tells of a reply or an escalation, which a workflow must neither hide nor repeat.
_UNHANDLED = (Reason.WORKFLOW_RUNNING, Reason.AGENT_DECLINED, *_AGENT_FAILED)


@frozen
class WorkflowSteps:
    core: Core
    callbacks: Callbacks

    async def advance(self, owner_id: UUID, run_id: UUID) -> None:
        async with self.core.locked(owner_id) as work:
            stored = await work.owned(WorkflowRun, run_id, "workflow run")
            secret = (await work.owned(Workflow, stored.workflow_id, "workflow")).secret
            run = await _until_webhook(work, stored)
        while run:
            result = await self._post(run, secret)
            async with self.core.locked(owner_id) as work:
                if await work.tx.get(WorkflowRun, run_id) != run:
                    return  # deleted, or another worker has taken the step over
                run = await _after_webhook(work, run, result)

    async def _post(self, run: WorkflowRun, secret: str) -> CallResult:
        step = len(run.results)
        about = {"workflowId": run.workflow_id, "runId": run.id, "step": step, "actorType": run.actor_type}
        payload = webhook(WebhookType.WORKFLOW_STEP, run.created_at, {**about, **run.payload})
        return await self.callbacks.post(run.step.url or "", secret, f"{run.id}_{step}", payload)


async def resume_failed(work: Work, failed: WorkflowRun) -> WorkflowRun:
    run = resumed(failed, await work.owned(Workflow, failed.workflow_id, "workflow"))
    work.tx.save(run)
    work.enqueue(JobKind.WORKFLOW, run.id)
    _announce_trouble(work, failed, run)
    if run.actor_type is ActorType.EMAIL:
        for mail in await work.tx.find(InboundEmail, id=run.inbound_id, reason=Reason.WORKFLOW_FAILED):
            work.save_mail(set_state(mail, Reason.WORKFLOW_RUNNING))
    return run


def call_now(work: Work, run: WorkflowRun) -> WorkflowRun:
    """Cuts short the wait before a webhook's next try, and starts its tries afresh."""
    run = evolve(run, attempts=0, due_at=None)
    work.tx.save(run)
    work.enqueue(JobKind.WORKFLOW, run.id)
    return run


async def stop(work: Work, run: WorkflowRun) -> WorkflowRun:
    """It counts as failed, so its mail is put before a person and can be retried."""
    detail = (
        f"Stopped by hand, after its webhook failed. {run.last_error}"
        if run.last_error
        else "Stopped by hand."
    )
    return await _finish_step(work, run, detail, WorkflowState.FAILED)


async def _until_webhook(work: Work, run: WorkflowRun) -> WorkflowRun | None:
    """Takes every step that needs no network, and returns the run if a request is now due."""
    while run.state is WorkflowState.RUNNING:
        if run.step.type is StepType.WEBHOOK:
            return await _begin_call(work, run) if _is_due(work, run) else None
        if run.step.type is StepType.AGENT:
            if (after := await _agent_step(work, run)) is None:
                return None
            run = after
        elif holds(run.step, run.payload):
            run = await _finish_step(work, run, f"It meets the condition: {condition_in_words(run.step)}.")
        else:
            detail = f"It does not meet the condition: {condition_in_words(run.step)}."
            run = await _finish_step(work, run, detail, WorkflowState.STOPPED)
    return None


async def _begin_call(work: Work, run: WorkflowRun) -> WorkflowRun:
    run = with_corrected_urls(run, await work.owned(Workflow, run.workflow_id, "workflow"))
    return _wait(work, evolve(_next_attempt(run), calling=True), ABANDONED_AFTER)


async def _after_webhook(work: Work, run: WorkflowRun, result: CallResult) -> WorkflowRun | None:
    if result.ok:
        return await _until_webhook(work, await _finish_step(work, run, result.summary))
    if delay := retry_delay(result, run.attempts):
        waiting = _wait(work, evolve(run, last_error=result.summary, calling=False), delay)
        _announce_trouble(work, run, waiting)
        if run.actor_type is ActorType.EMAIL:
            detail = f"Its webhook failed, and will be called again. {result.summary}"
            for mail in await work.tx.find(InboundEmail, id=run.inbound_id, reason=Reason.WORKFLOW_RUNNING):
                work.save_mail(set_state(mail, Reason.WORKFLOW_RUNNING, detail))
    else:
        await _finish_step(work, run, result.summary, WorkflowState.FAILED)
    return None


async def _agent_step(work: Work, run: WorkflowRun) -> WorkflowRun | None:
    """None for as long as the agent has not had its turn."""
    mail = found(await work.tx.get(InboundEmail, run.inbound_id), "mail")
    session = found(await work.tx.get(ThreadSession, mail.thread_key), "thread")
    if run.attempts == 0 and mail.reason in _UNHANDLED:
        mail = await _hand_to_agent(work, session, mail)
    working = await work.tx.count(
        Run, conversation_id=mail.thread_key, seen_seq=Between(mail.dispatch_seq), state=OneOf(LIVE)
    )
    awaits_hand_back = mail.reason in WITH_PERSON and session.escalated_mail_id != mail.id
    if working or awaits_hand_back or mail.reason in AWAITS_RUN:
        if _is_due(work, run):
            _wait(work, _next_attempt(run), min(_LOOK_AGAIN * (run.attempts + 1), _LONGEST_LOOK_AGAIN))
        return None
    outcome = EXPLANATIONS[mail.reason] if mail.reason else "The agent replied."
    if mail.reason in _AGENT_FAILED and not await _got_only_a_note(work, mail):
        detail = f"{outcome} {mail.reason_detail or ''}".strip()
        return await _finish_step(work, run, detail, WorkflowState.FAILED)
    return await _finish_step(work, run, outcome)


async def _got_only_a_note(work: Work, mail: InboundEmail) -> bool:
    """A step may ask for no more. It is the one way in which the hosted agent is silent."""
    return mail.reason is Reason.AGENT_SILENT and await _runtime_for(work, mail) is Runtime.MODEL


async def _runtime_for(work: Work, mail: InboundEmail) -> Runtime:
    inbox = found(await work.tx.get(Inbox, mail.inbox_id), "inbox")
    return (await work.owned(Agent, inbox.agent_id, "agent")).runtime


async def _hand_to_agent(work: Work, session: ThreadSession, mail: InboundEmail) -> InboundEmail:
    polls = await _runtime_for(work, mail) is Runtime.MCP
    mail = set_state(
        mail, reason_on_hand_over(session, agent_polls=polls, automatic=mail.automatic is not None)
    )
    if mail.reason is Reason.QUEUED:
        queue(work, [mail])
    else:
        work.save_mail(mail)
    return mail


def _announce_trouble(work: Work, before: WorkflowRun, after: WorkflowRun) -> None:
    """The workflow's row and the mail's thread show a failure, though neither record changes with it."""
    has_failed = WorkflowState.FAILED in (before.state, after.state)
    if has_failed or webhook_trouble(before) != webhook_trouble(after):
        work.tx.emit(settings_event(after.owner_id, Subject.WORKFLOWS))
        work.announce(EventType.MAILBOX_CHANGED, UUID(str(after.payload["inboxId"])))


def _is_due(work: Work, run: WorkflowRun) -> bool:
    return run.due_at is None or work.is_due(JobKind.WORKFLOW, run.id, run.due_at)


def _next_attempt(run: WorkflowRun) -> WorkflowRun:
    return evolve(run, attempts=run.attempts + 1)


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
    before = run
    run = evolve(run, results=results, state=state, attempts=0, due_at=None, last_error=None, calling=False)
    work.tx.save(run)
    _announce_trouble(work, before, run)
    if run.actor_type is ActorType.EMAIL:
        for mail in await work.tx.find(InboundEmail, id=run.inbound_id, reason=OneOf(_UNHANDLED)):
            if mail.reason is Reason.AGENT_SILENT and state is not WorkflowState.FAILED:
                continue  # it still needs a person, unless a later step deals with it
            shown = None if state is WorkflowState.RUNNING else detail
            work.save_mail(set_state(mail, reason_after(run), shown))
    return run
