from collections.abc import Mapping
from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.domain.usecases.workflows.definitions import NewWorkflow, WorkflowChanges
from mailward.domain.workflows.workflow import ActorType, Step, StepResult, Trigger, WorkflowState
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view
from mailward.entrypoints.wiring.services import Services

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


@route("POST", "/api/workflows", status=201)
async def create_workflow(app: Services, caller: OwnerCaller, body: NewWorkflow) -> WorkflowView:
    """Create a workflow."""
    return view(WorkflowView, await app.workflows.create(caller, body))


@route("GET", "/api/workflows")
async def list_workflows(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[WorkflowView]:
    """The owner's workflows, newest first."""
    return page_of(await app.workflows.page(caller.owner_id, query), partial(view, WorkflowView))


@route("GET", WORKFLOW)
async def get_workflow(app: Services, caller: OwnerCaller, workflow_id: UUID) -> WorkflowView:
    """One workflow."""
    return view(WorkflowView, await app.workflows.get(caller.owner_id, workflow_id))


@route("PATCH", WORKFLOW)
async def change_workflow(
    app: Services, caller: OwnerCaller, workflow_id: UUID, body: WorkflowChanges
) -> WorkflowView:
    """Change, activate or deactivate a workflow. Runs under way keep their steps."""
    return view(WorkflowView, await app.workflows.change(caller, workflow_id, body))


@route("DELETE", WORKFLOW)
async def delete_workflow(app: Services, caller: OwnerCaller, workflow_id: UUID) -> None:
    """Delete a workflow. Inboxes that used it return to agent delivery."""
    await app.workflows.delete(caller, workflow_id)


@route("GET", WORKFLOW + "/runs")
async def list_workflow_runs(
    app: Services, caller: OwnerCaller, workflow_id: UUID, query: PageRequest
) -> Page[WorkflowRunView]:
    """Its runs, newest first."""
    return page_of(
        await app.workflows.runs(caller.owner_id, workflow_id, query), partial(view, WorkflowRunView)
    )


@route("POST", WORKFLOW + "/runs/{run_id}/retry")
async def retry_workflow_run(
    app: Services, caller: OwnerCaller, workflow_id: UUID, run_id: UUID
) -> WorkflowRunView:
    """Take up a failed run at the step that failed."""
    return view(WorkflowRunView, await app.workflows.retry_run(caller, workflow_id, run_id))
