"""Ending the runs of dead workers, and closing their holds on the budget."""

from uuid import UUID

from mailward.domain.agents.run import ACTING, LIVE, MAX_RUNS_LOST, Run, RunState
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import BudgetStatus, Task
from mailward.domain.usecases.money.spending import budget_status, close_task
from mailward.domain.usecases.runs.progress import end_run
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import OneOf, until

_TOO_LATE = "It was woken, and did not finish in time."


async def reconcile(work: Work) -> None:
    """Ends the runs that lost their lease, and closes the holds of runs that are over or gone."""
    tx, mine = work.tx, work.owner.id
    holds = tx.ids(Task, "id", owner_id=mine, live=True)
    live = tx.ids(Run, "id", owner_id=mine, state=OneOf(LIVE))
    expired = await tx.find(Run, owner_id=mine, state=OneOf(ACTING), lease_until=until(work.now))
    for task_id in sorted(set(await holds) - set(await live)):
        await close_task(work, task_id, await tx.get(Run, task_id))
    for run in expired:
        if run.delivered and run.claimed_by:
            await end_run(work, run, RunState.COMPLETED)
            continue
        if run.delivered:  # a webhook agent that has replied need not say that it has finished
            await end_run(work, run, RunState.COMPLETED, Reason.AGENT_SILENT, _TOO_LATE)
            continue
        lost = await tx.count(
            Run, conversation_id=run.conversation_id, inbound_id=run.inbound_id, state=RunState.LOST
        )
        # A run for the owner's message may have replied already, and nothing on the message would show it.
        again = run.message_id is None and lost + 1 < MAX_RUNS_LOST
        if run.claimed_by is None:
            await end_run(work, run, RunState.LOST, Reason.QUEUED if again else Reason.INTERRUPTED)
        elif again:
            await end_run(work, run, RunState.LOST, Reason.AWAITING_AGENT, "Its last claim ran out.")
        else:
            detail = "Its claim ran out." if run.message_id else f"{lost + 1} claims of it ran out."
            await end_run(work, run, RunState.LOST, Reason.AGENT_SILENT, detail)


async def current_budget(core: Core, owner_id: UUID) -> BudgetStatus:
    async with core.locked(owner_id) as work:
        await reconcile(work)
        return await budget_status(work)
