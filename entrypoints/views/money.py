"""Points and model spending, as callers give and see them."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.money.budget import Attempt, ChargeReason, Task
from mailward.domain.money.ledger import balance
from mailward.domain.shared.limits import MAX_AMOUNT
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.operations import limit_settings
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.views.projection import view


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


AMOUNT = spec(least=0, most=MAX_AMOUNT)


@frozen
class Note:
    note: str = field(default="", metadata=spec(most=500))


@frozen
class Grant(Note):
    paid: int = field(default=0, metadata=AMOUNT)
    free: int = field(default=0, metadata=AMOUNT)
    idempotency_key: str | None = field(default=None, metadata=spec(most=200))


async def shown_points(core: Core, caller: OwnerCaller) -> Points:
    owner = await owners.get_owner(core, caller.owner_id)
    prices = view(Prices, await limit_settings.current_limits(core))
    return Points(balance(owner), owner.paid_points, owner.free_points, prices)
