from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.money.budget import Attempt, ChargeReason, Standing, Task
from mailward.domain.money.ledger import Entry, balance
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.money import points, spending
from mailward.domain.usecases.money.spending import DaySpending
from mailward.domain.usecases.operations import settings
from mailward.domain.usecases.runs import progress
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view
from mailward.entrypoints.wiring.services import Services

route = Routes("money")


@frozen
class Prices:
    inbound_price: int
    reply_price: int
    message_price: int
    vanity_address_price: int


@frozen
class Points:
    balance: int
    paid: int
    free: int
    prices: Prices


@frozen
class TaskView:
    id: UUID
    admitted_at: datetime
    reservation: int
    live: bool
    actual_cost: int | None
    budget_charge: int | None
    budget_charge_reason: ChargeReason | None


@frozen
class TaskWithAttempts(TaskView):
    attempts: tuple[Attempt, ...]


def task_view(entry: tuple[Task, list[Attempt]]) -> TaskWithAttempts:
    return view(TaskWithAttempts, entry[0], attempts=tuple(entry[1]))


@route("GET", "/api/points")
async def get_points(app: Services, caller: OwnerCaller) -> Points:
    """The balance, and today's prices."""
    owner = await owners.get_owner(app.core, caller.owner_id)
    prices = view(Prices, await settings.current_limits(app.core))
    return Points(balance(owner), owner.paid_points, owner.free_points, prices)


@route("GET", "/api/points/history")
async def list_points(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[Entry]:
    """The ledger, newest first."""
    return await points.history(app.core, caller.owner_id, query)


@route("GET", "/api/budget")
async def get_budget(app: Services, caller: OwnerCaller) -> Standing:
    """Model spending today and in the last 30 days, in millionths of a dollar."""
    return await progress.current_standing(app.core, caller.owner_id)


@route("GET", "/api/budget/days")
async def list_spending(app: Services, caller: OwnerCaller) -> Page[DaySpending]:
    """Model spending on each of the last 30 UTC days."""
    return Page(tuple(await spending.daily_spending(app.core, caller.owner_id)))


@route("GET", "/api/budget/tasks")
async def list_tasks(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[TaskWithAttempts]:
    """Each run's reservation, charge and usage evidence, newest first."""
    return page_of(await spending.tasks(app.core, caller.owner_id, query), task_view)
