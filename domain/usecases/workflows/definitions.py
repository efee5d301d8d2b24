"""Creating, changing and deleting workflows."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.events import EventType, Subject, settings_event
from mailward.domain.errors import conflict
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import DeliveryMode, Inbox
from mailward.domain.inboxes.mail_states import set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.edits import Edit, given, require_seen
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts.agents import MAX_NAME_LENGTH, checked_name, checked_url
from mailward.domain.usecases.shared.core import Core, Work, found, new_signing_secret
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.domain.usecases.workflows.steps import call_now, resume_failed, stop
from mailward.domain.workflows.workflow import (
    MAX_STEPS,
    MAX_WORKFLOWS,
    ActorType,
    RunAction,
    Step,
    Trigger,
    Workflow,
    WorkflowRun,
    WorkflowState,
    checked_steps,
    run_actions,
    with_corrected_urls,
)
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import Not, OneOf, after, where

# A failure that nobody retries would otherwise mark its workflow for good.
_FAILURES_COUNT_FOR = timedelta(days=7)


@frozen
class NewWorkflow:
    name: str = field(metadata=spec(least=1, most=MAX_NAME_LENGTH))
    steps: tuple[Step, ...] = field(metadata=spec(least=1, most=MAX_STEPS))
    triggers: tuple[Trigger, ...] = field(default=(), metadata=spec(most=len(Trigger)))
    active: bool = False


@frozen
class WorkflowChanges(Edit):
    name: str | None = field(default=None, metadata=spec(least=1, most=MAX_NAME_LENGTH))
    steps: tuple[Step, ...] | None = field(default=None, metadata=spec(least=1, most=MAX_STEPS))
    triggers: tuple[Trigger, ...] | None = field(default=None, metadata=spec(most=len(Trigger)))
    active: bool | None = None


@frozen
class Failures:
    failing_runs: int
    failed_runs: int


@frozen
class Workflows:
    core: Core
    callbacks: Callbacks

    async def create(self, caller: OwnerCaller, new: NewWorkflow) -> Workflow:
        async with self.core.locked(caller.owner_id) as work:
            if await work.tx.count(Workflow, owner_id=caller.owner_id) >= MAX_WORKFLOWS:
                raise conflict(f"An owner can have at most {MAX_WORKFLOWS} workflows.")
            as_typed = Workflow(
                id=work.new_id(),
                owner_id=caller.owner_id,
                created_at=work.now,
                name=checked_name(new.name),
                active=new.active,
                triggers=new.triggers,
                steps=new.steps,
                secret=new_signing_secret(),
            )
            workflow = self._with_checked_steps(as_typed)
            work.tx.add(workflow)
            work.tx.emit(settings_event(caller.owner_id, Subject.WORKFLOWS))
            work.audit(caller, "workflow.created", workflow.id, workflow.name)
            return workflow

    async def change(self, caller: OwnerCaller, workflow_id: UUID, changes: WorkflowChanges) -> Workflow:
        async with self.core.locked(caller.owner_id) as work:
            before = await work.owned(Workflow, workflow_id, "workflow")
            require_seen(before, changes.seen, WorkflowChanges)
            workflow = evolve(
                before,
                name=checked_name(changes.name or before.name),
                steps=changes.steps or before.steps,
                triggers=before.triggers if changes.triggers is None else changes.triggers,
                active=before.active if changes.active is None else changes.active,
            )
            # One that was saved under looser rules can still be renamed or switched off.
            if (workflow.steps, workflow.triggers) != (before.steps, before.triggers):
                workflow = self._with_checked_steps(workflow)
                await _call_corrected_urls(work, workflow)
            work.tx.save(workflow)
            work.tx.emit(settings_event(caller.owner_id, Subject.WORKFLOWS))
            work.audit(caller, "workflow.changed", workflow.id, ", ".join(given(changes)))
            return workflow

    async def delete(self, caller: OwnerCaller, workflow_id: UUID) -> None:
        """Its inboxes return to agent delivery in the same transaction, so no mail finds neither."""
        async with self.core.locked(caller.owner_id) as work:
            workflow = await work.owned(Workflow, workflow_id, "workflow")
            for inbox in await work.tx.find(Inbox, workflow_id=workflow.id):
                work.tx.save(evolve(inbox, delivery_mode=DeliveryMode.AGENT, workflow_id=None))
                work.announce(EventType.MAILBOX_CHANGED, inbox.id)
            cut_short = await work.tx.ids(
                WorkflowRun,
                "inbound_id",
                workflow_id=workflow.id,
                actor_type=ActorType.EMAIL,
                state=WorkflowState.RUNNING,
            )
            for mail in await work.tx.find(InboundEmail, id=OneOf(cut_short), reason=Reason.WORKFLOW_RUNNING):
                work.save_mail(set_state(mail, Reason.WORKFLOW_MISSING, "It was deleted during this run."))
            await work.tx.delete(Workflow, id=workflow.id)
            work.tx.emit(settings_event(caller.owner_id, Subject.WORKFLOWS))
            work.audit(caller, "workflow.deleted", workflow.id, workflow.name)

    async def get(self, owner_id: UUID, workflow_id: UUID) -> Workflow:
        async with self.core.store.read() as reader:
            return found(await reader.first(Workflow, id=workflow_id, owner_id=owner_id), "workflow")

    async def page(self, owner_id: UUID, request: PageRequest) -> Page[Workflow]:
        async with self.core.store.read() as reader:
            return await newest_page(reader, where(Workflow, owner_id=owner_id), request)

    async def failures(self, workflows: Sequence[Workflow]) -> dict[UUID, Failures]:
        lately = after(self.core.clock.now() - _FAILURES_COUNT_FOR)
        failing = where(WorkflowRun, state=WorkflowState.RUNNING, last_error=Not(None))
        failed = where(WorkflowRun, state=WorkflowState.FAILED, created_at=lately)
        async with self.core.store.read() as reader:
            counts = {
                each.id: [reader.count(runs, workflow_id=each.id) for runs in (failing, failed)]
                for each in workflows
            }
            return {key: Failures(await now, await ended) for key, (now, ended) in counts.items()}

    async def runs(self, owner_id: UUID, workflow_id: UUID, request: PageRequest) -> Page[WorkflowRun]:
        await self.get(owner_id, workflow_id)
        async with self.core.store.read() as reader:
            return await newest_page(reader, where(WorkflowRun, workflow_id=workflow_id), request)

    async def retry_run(self, caller: OwnerCaller, workflow_id: UUID, run_id: UUID) -> WorkflowRun:
        async with self.core.locked(caller.owner_id) as work:
            run = await _run(work, workflow_id, run_id)
            if RunAction.RETRY not in run_actions(run):
                raise conflict("Only a run that has failed, or whose webhook has, can be retried.")
            work.audit(caller, "workflow_run.retried", run.id)
            return (
                await resume_failed(work, run) if run.state is WorkflowState.FAILED else call_now(work, run)
            )

    async def stop_run(self, caller: OwnerCaller, workflow_id: UUID, run_id: UUID) -> WorkflowRun:
        async with self.core.locked(caller.owner_id) as work:
            run = await _run(work, workflow_id, run_id)
            if run.state is not WorkflowState.RUNNING:
                return run
            if RunAction.STOP not in run_actions(run):
                raise conflict("The agent has this mail now. Stop the agent in the mail's thread.")
            work.audit(caller, "workflow_run.stopped", run.id)
            return await stop(work, run)

    def _with_checked_steps(self, workflow: Workflow) -> Workflow:
        steps = list(checked_steps(workflow.steps, workflow.triggers))
        for at, step in enumerate(steps):
            if step.url is not None:
                steps[at] = evolve(step, url=checked_url(self.callbacks, step.url, f"steps[{at}].url"))
        return evolve(workflow, steps=tuple(steps))


async def _run(work: Work, workflow_id: UUID, run_id: UUID) -> WorkflowRun:
    runs = where(WorkflowRun, workflow_id=workflow_id, owner_id=work.owner.id)
    return found(await work.tx.first(runs, id=run_id), "workflow run")


async def _call_corrected_urls(work: Work, workflow: Workflow) -> None:
    for run in await work.tx.find(WorkflowRun, workflow_id=workflow.id, state=WorkflowState.RUNNING):
        if RunAction.RETRY in run_actions(run) and with_corrected_urls(run, workflow).step != run.step:
            call_now(work, run)
