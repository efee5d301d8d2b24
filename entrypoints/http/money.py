from attrs import field, frozen

from mailward.domain.money.budget import BudgetStatus
from mailward.domain.money.ledger import Entry
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.money import points, spending
from mailward.domain.usecases.money.spending import DaySpending, Outlook
from mailward.domain.usecases.runs import recovery
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.money import Points, TaskWithAttempts, shown_points, task_view
from mailward.entrypoints.views.projection import page_of

route = Routes("money")


@frozen
class TaskQuery(PageRequest):
    estimated: bool = field(default=False, metadata=spec("Only those whose charge is still an estimate."))


@route("GET", "/api/points")
async def get_points(core: Core, caller: Admin) -> Points:
    """The balance, and today's prices."""
    return await shown_points(core, caller)


@route("GET", "/api/points/history")
async def list_points(core: Core, caller: Admin, query: PageRequest) -> Page[Entry]:
    """The ledger, newest first."""
    return await points.history(core, caller.owner_id, query)


@route("GET", "/api/budget")
async def get_budget(core: Core, caller: Admin) -> BudgetStatus:
    """Model spending today and in the last 30 days, in millionths of a dollar."""
    return await recovery.current_budget(core, caller.owner_id)


@route("GET", "/api/budget/outlook")
async def get_outlook(core: Core, caller: Admin) -> Outlook:
    """Whether the budget has room for a run, how much mail waits for it, and when there is room again."""
    return await spending.outlook(core, caller.owner_id)


@route("GET", "/api/budget/days")
async def list_spending(core: Core, caller: Admin) -> Page[DaySpending]:
    """Model spending on each of the last 30 UTC days."""
    return Page(tuple(await spending.daily_spending(core, caller.owner_id)))


@route("GET", "/api/budget/tasks")
async def list_tasks(core: Core, caller: Admin, query: TaskQuery) -> Page[TaskWithAttempts]:
    """Each run's reservation, charge and usage evidence, newest first."""
    return page_of(await spending.tasks(core, caller.owner_id, query, estimated=query.estimated), task_view)
