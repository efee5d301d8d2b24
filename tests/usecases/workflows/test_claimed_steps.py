from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.workflows.definitions import NewWorkflow
from mailward.domain.workflows.workflow import WorkflowRun, WorkflowState
from tests.support.agents import new_key


async def test_a_claim_has_the_instructions_of_the_step_that_offered_its_mail(world):
    owner, steps = await world.owner(), [{"type": "agent", "instructions": "Quote the invoice."}]
    new = from_wire(NewWorkflow, {"name": "Orders", "steps": steps, "active": True})
    flow = await world.services.workflows.create(owner, new)
    desk = await world.desk("mcp", owner=owner, workflow_id=flow.id)
    await world.receive(desk)
    await world.run_jobs()
    assert [each.state for each in await world.all(WorkflowRun)] == [WorkflowState.SUCCEEDED]
    assert "Quote the invoice." in (await world.act(await new_key(world, desk), "claim"))["system"]
