"""Creating, changing and deleting workflows."""

from uuid import UUID

from attrs import asdict, evolve, field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.events import EventType
from mailward.domain.errors import conflict
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import DeliveryMode, Inbox
from mailward.domain.inboxes.mail_states import set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts.agents import MAX_NAME_LENGTH, checked_name, checked_url
from mailward.domain.usecases.shared.core import Core, found, new_signing_secret
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.domain.usecases.workflows.steps import resume_failed
from mailward.domain.workflows.workflow import (
    MAX_STEPS,
    MAX_WORKFLOWS,
    ActorType,
    Step,
    Trigger,
    Workflow,
    WorkflowRun,
    WorkflowState,
    checked_steps,
)
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import OneOf, where


@frozen
class NewWorkflow:
    name: str = field(metadata=spec(least=1, most=MAX_NAME_LENGTH))
    steps: tuple[Step, ...] = field(metadata=spec(least=1, most=MAX_STEPS))
    triggers: tuple[Trigger, ...] = field(default=(), metadata=spec(most=len(Trigger)))
    active: bool = False


@frozen
class WorkflowChanges:
    name: str | None = field(default=None, metadata=spec(least=1, most=MAX_NAME_LENGTH))
    steps: tuple[Step, ...] | None = field(default=None, metadata=spec(least=1, most=MAX_STEPS))
    triggers: tuple[Trigger, ...] | None = field(default=None, metadata=spec(most=len(Trigger)))
    active: bool | None = None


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
                name=new.name,
                active=new.active,
                triggers=new.triggers,
                steps=new.steps,
                secret=new_signing_secret(),
            )
            workflow = self._checked(as_typed)
            work.tx.add(workflow)
            work.audit(caller, "workflow.created", workflow.id, workflow.name)
            return workflow

    async def change(self, caller: OwnerCaller, workflow_id: UUID, changes: WorkflowChanges) -> Workflow:
        given = {name: value for name, value in asdict(changes, recurse=False).items() if value is not None}
        async with self.core.locked(caller.owner_id) as work:
            workflow = self._checked(evolve(await work.owned(Workflow, workflow_id, "workflow"), **given))
            work.tx.save(workflow)
            work.audit(caller, "workflow.changed", workflow.id, ", ".join(given))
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
            work.audit(caller, "workflow.deleted", workflow.id, workflow.name)

    async def get(self, owner_id: UUID, workflow_id: UUID) -> Workflow:
        async with self.core.store.read() as reader:
            return found(await reader.first(Workflow, id=workflow_id, owner_id=owner_id), "workflow")

    async def page(self, owner_id: UUID, request: PageRequest) -> Page[Workflow]:
        async with self.core.store.read() as reader:
            return await newest_page(reader, where(Workflow, owner_id=owner_id), request)

    async def runs(self, owner_id: UUID, workflow_id: UUID, request: PageRequest) -> Page[WorkflowRun]:
        await self.get(owner_id, workflow_id)
        async with self.core.store.read() as reader:
            return await newest_page(reader, where(WorkflowRun, workflow_id=workflow_id), request)

    async def retry_run(self, caller: OwnerCaller, workflow_id: UUID, run_id: UUID) -> WorkflowRun:
        async with self.core.locked(caller.owner_id) as work:
            runs = where(WorkflowRun, workflow_id=workflow_id, owner_id=caller.owner_id)
            run = found(await work.tx.first(runs, id=run_id), "workflow run")
            if run.state is not WorkflowState.FAILED:
                raise conflict("Only a failed run can be tried again.")
            work.audit(caller, "workflow_run.retried", run.id)
            return await resume_failed(work, run)

    def _checked(self, workflow: Workflow) -> Workflow:
        steps = list(checked_steps(workflow.steps, workflow.triggers))
        for at, step in enumerate(steps):
            if step.url is not None:
                steps[at] = evolve(step, url=checked_url(self.callbacks, step.url, f"steps[{at}].url"))
        return evolve(workflow, name=checked_name(workflow.name), steps=tuple(steps))
