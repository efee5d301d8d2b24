"""What only an operator may do."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.inboxes.inbox import Alias
from mailward.domain.money.ledger import Entry
from mailward.domain.shared.limits import MAX_AMOUNT, Limits
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.money import points, spending
from mailward.domain.usecases.operations import settings
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Operator
from mailward.entrypoints.http.money import TaskView, TaskWithAttempts, task_view
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view
from mailward.entrypoints.wiring.services import Services

route = Routes("operator")

OWNERS = "/api/admin/owners"
OWNER = OWNERS + "/{owner_id}"
_AMOUNT = spec(least=0, most=MAX_AMOUNT)


@frozen
class NewOwner:
    email: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))
    points: int = field(default=0, metadata=_AMOUNT)
    is_operator: bool = False


@frozen
class AddedOwner:
    owner_id: UUID
    token: str


@frozen
class OwnerView:
    id: UUID
    email: str
    is_operator: bool
    paid_points: int
    free_points: int
    created_at: datetime


@frozen
class Note:
    note: str = field(default="", metadata=spec(most=500))


@frozen
class Grant(Note):
    paid: int = field(default=0, metadata=_AMOUNT)
    free: int = field(default=0, metadata=_AMOUNT)
    idempotency_key: str | None = field(default=None, metadata=spec(most=200))


@frozen
class Settlement:
    cost: int = field(metadata=spec("Proven, in millionths of a dollar.", least=0, most=MAX_AMOUNT))


@frozen
class NewAlias:
    agent_id: UUID
    address: str = field(metadata=spec("Such as support, or support@example.com.", most=MAX_ADDRESS_LENGTH))


@route("POST", OWNERS, status=201)
async def add_owner(app: Services, caller: Operator, body: NewOwner) -> AddedOwner:
    """Add an owner."""
    issued = await owners.add_owner(app.core, body.email, body.points, operator=body.is_operator)
    return AddedOwner(issued.credential.owner_id, issued.token)


@route("GET", OWNERS)
async def list_owners(app: Services, caller: Operator, query: PageRequest) -> Page[OwnerView]:
    """All owners, newest first."""
    return page_of(await owners.list_owners(app.core, query), partial(view, OwnerView))


@route("DELETE", OWNER)
async def delete_owner(app: Services, caller: Operator, owner_id: UUID) -> None:
    """Delete an owner and everything of theirs."""
    await owners.delete_owner(app.core, caller, owner_id)


@route("POST", OWNER + "/points", status=201)
async def grant_points(app: Services, caller: Operator, owner_id: UUID, body: Grant) -> Entry:
    """Grant paid or free points."""
    return await points.grant(
        app.core, caller, owner_id, paid=body.paid, free=body.free, note=body.note, key=body.idempotency_key
    )


@route("GET", OWNER + "/points")
async def list_owner_points(
    app: Services, caller: Operator, owner_id: UUID, query: PageRequest
) -> Page[Entry]:
    """An owner's ledger."""
    await owners.get_owner(app.core, owner_id)
    return await points.history(app.core, owner_id, query)


@route("POST", "/api/admin/points/{entry_id}/reverse")
async def reverse_points(app: Services, caller: Operator, entry_id: UUID, body: Note) -> Entry:
    """Undo a debit or a grant, once."""
    return await points.reverse(app.core, caller, entry_id, body.note)


@route("GET", OWNER + "/tasks")
async def list_owner_tasks(
    app: Services, caller: Operator, owner_id: UUID, query: PageRequest
) -> Page[TaskWithAttempts]:
    """An owner's budget tasks."""
    await owners.get_owner(app.core, owner_id)
    return page_of(await spending.tasks(app.core, owner_id, query), task_view)


@route("POST", "/api/admin/tasks/{task_id}/settle")
async def settle_task(app: Services, caller: Operator, task_id: UUID, body: Settlement) -> TaskView:
    """Replace an estimated charge with the proven cost."""
    return view(TaskView, await spending.settle(app.core, caller, task_id, body.cost))


@route("GET", "/api/admin/settings")
async def get_settings(app: Services, caller: Operator) -> Limits:
    """The prices and limits in force."""
    return await settings.current_limits(app.core)


@route("PATCH", "/api/admin/settings")
async def change_settings(app: Services, caller: Operator, body: Mapping[str, int | None]) -> Limits:
    """Change prices and limits, for every process at once. Null restores a default."""
    return await settings.change_limits(app.core, caller, body)


@route("GET", "/api/admin/aliases")
async def list_aliases(app: Services, caller: Operator) -> Page[Alias]:
    """All aliases."""
    return Page(tuple(await app.addresses.aliases()))


@route("POST", "/api/admin/aliases", status=201)
async def add_alias(app: Services, caller: Operator, body: NewAlias) -> Alias:
    """Give an inbox an address that cannot be bought. Replies to mail for it come from it."""
    return await app.addresses.add_alias(caller, body.agent_id, body.address)


@route("DELETE", "/api/admin/aliases/{address}")
async def remove_alias(app: Services, caller: Operator, address: str) -> None:
    """Take an alias away."""
    await app.addresses.remove_alias(caller, address)
