from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.shared.wire import spec
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.domain.usecases.workflows.definitions import NewWorkflow, WorkflowChanges, Workflows
from mailward.domain.workflows.workflow import (
    ActorType,
    RunAction,
    Step,
    StepResult,
    Trigger,
    Workflow,
    WorkflowRun,
    WorkflowState,
    next_try_at,
    run_actions,
)
from mailward.entrypoints.http.access import Admin
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view

route = Routes("workflows")

WORKFLOW = "/api/workflows/{workflow_id}"


@frozen
class WorkflowView:
    id: UUID
    name: str
    active: bool
    triggers: tuple[Trigger, ...]
    steps: tuple[Step, ...]
    secret: str
    created_at: datetime
    failing_runs: int = field(metadata=spec("Runs whose webhook has failed, and will be called again."))
    failed_runs: int = field(metadata=spec("Of the runs that began in the last 7 days."))


@frozen
class WorkflowRunView:
    id: UUID
    workflow_id: UUID
    inbound_id: UUID
    created_at: datetime
    state: WorkflowState
    actor_type: ActorType
    idempotency_key: str
    payload: Mapping[str, object]
    steps: tuple[Step, ...]
    results: tuple[StepResult, ...]
    last_error: str | None = field(metadata=spec("Why the webhook that it is at failed the last time."))
    next_try_at: datetime | None
    actions: tuple[RunAction, ...] = field(metadata=spec("What may be done to it now."))


async def _shown(workflows: Workflows, workflow: Workflow) -> WorkflowView:
    return view(WorkflowView, workflow, (await workflows.failures([workflow]))[workflow.id])


def _run_view(run: WorkflowRun) -> WorkflowRunView:
    return view(WorkflowRunView, run, next_try_at=next_try_at(run), actions=run_actions(run))


@route("POST", "/api/workflows", status=201)
async def create_workflow(workflows: Workflows, caller: Admin, body: NewWorkflow) -> WorkflowView:
    """Create a workflow."""
    return await _shown(workflows, await workflows.create(caller, body))


@route("GET", "/api/workflows")
async def list_workflows(workflows: Workflows, caller: Admin, query: PageRequest) -> Page[WorkflowView]:
    """The owner's workflows, newest first."""
    page = await workflows.page(caller.owner_id, query)
    failures = await workflows.failures(page.items)
    return page_of(page, lambda each: view(WorkflowView, each, failures[each.id]))


@route("GET", WORKFLOW)
async def get_workflow(workflows: Workflows, caller: Admin, workflow_id: UUID) -> WorkflowView:
    """One workflow."""
    return await _shown(workflows, await workflows.get(caller.owner_id, workflow_id))


@route("PATCH", WORKFLOW)
async def change_workflow(
    workflows: Workflows, caller: Admin, workflow_id: UUID, body: WorkflowChanges
) -> WorkflowView:
    """Change, activate or deactivate a workflow. Runs under way take only a corrected URL."""
    return await _shown(workflows, await workflows.change(caller, workflow_id, body))


@route("DELETE", WORKFLOW)
async def delete_workflow(workflows: Workflows, caller: Admin, workflow_id: UUID) -> None:
    """Delete a workflow. Inboxes that used it return to agent delivery."""
    await workflows.delete(caller, workflow_id)


@route("GET", WORKFLOW + "/runs")
async def list_workflow_runs(
    workflows: Workflows, caller: Admin, workflow_id: UUID, query: PageRequest
) -> Page[WorkflowRunView]:
    """Its runs, newest first."""
    return page_of(await workflows.runs(caller.owner_id, workflow_id, query), _run_view)


@route("POST", WORKFLOW + "/runs/{run_id}/retry")
async def retry_workflow_run(
    workflows: Workflows, caller: Admin, workflow_id: UUID, run_id: UUID
) -> WorkflowRunView:
    """Take up a failed run at the step that failed, or call a failing webhook again now."""
    return _run_view(await workflows.retry_run(caller, workflow_id, run_id))


@route("POST", WORKFLOW + "/runs/{run_id}/stop")
async def stop_workflow_run(
    workflows: Workflows, caller: Admin, workflow_id: UUID, run_id: UUID
) -> WorkflowRunView:
    """End a run as failed, so that it can be retried. A run that has ended stays as it is."""
    return _run_view(await workflows.stop_run(caller, workflow_id, run_id))
