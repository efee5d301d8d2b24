"""What only an operator may do."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.inboxes.inbox import Alias
from mailward.domain.money.ledger import Entry
from mailward.domain.money.sizing import Sizing, sized_for
from mailward.domain.shared.edits import Edit
from mailward.domain.shared.limits import MAX_AMOUNT, Limits
from mailward.domain.shared.wire import from_wire, spec
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.inboxes.address_changes import Addresses
from mailward.domain.usecases.money import points, spending
from mailward.domain.usecases.operations import limit_settings
from mailward.domain.usecases.runs import model_gate
from mailward.domain.usecases.shared.channel_health import current_channels
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Operator
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.accounts import AddedOwner, OwnerView
from mailward.entrypoints.views.backlogs import ModelStatus
from mailward.entrypoints.views.channels import ChannelView, channel_view
from mailward.entrypoints.views.money import AMOUNT, Grant, Note, TaskView, TaskWithAttempts, task_view
from mailward.entrypoints.views.projection import page_of, view
from mailward.ports.model import Model

route = Routes("operator")

OWNERS = "/api/admin/owners"
OWNER = OWNERS + "/{owner_id}"


_LIMIT_CHANGES: Any = Mapping[str, int | None]


@frozen
class Confirmation(Edit):
    confirm_deletion: bool = False


@frozen
class Volume:
    mails_per_day: int = field(default=100, metadata=spec(least=1, most=100_000))


@frozen
class NewOwner:
    email: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))
    points: int = field(default=0, metadata=AMOUNT)
    is_operator: bool = False


@frozen
class Settlement:
    cost: int = field(metadata=spec("Proven, in millionths of a dollar.", least=0, most=MAX_AMOUNT))


@frozen
class NewAlias:
    agent_id: UUID
    address: str = field(metadata=spec("Such as support, or support@example.com.", most=MAX_ADDRESS_LENGTH))


@route("POST", OWNERS, status=201)
async def add_owner(core: Core, caller: Operator, body: NewOwner) -> AddedOwner:
    """Add an owner."""
    issued = await owners.add_owner(core, body.email, body.points, operator=body.is_operator, by=caller)
    return AddedOwner(issued.credential.owner_id, issued.token)


@route("GET", OWNERS)
async def list_owners(core: Core, caller: Operator, query: PageRequest) -> Page[OwnerView]:
    """All owners, newest first."""
    return page_of(await owners.list_owners(core, query), lambda each: view(OwnerView, each))


@route("DELETE", OWNER)
async def delete_owner(core: Core, caller: Operator, owner_id: UUID) -> None:
    """Delete an owner and everything of theirs."""
    await owners.delete_owner(core, caller, owner_id)


@route("POST", OWNER + "/points", status=201)
async def grant_points(core: Core, caller: Operator, owner_id: UUID, body: Grant) -> Entry:
    """Grant paid or free points."""
    return await points.grant(
        core, caller, owner_id, paid=body.paid, free=body.free, note=body.note, key=body.idempotency_key
    )


@route("GET", OWNER + "/points")
async def list_owner_points(core: Core, caller: Operator, owner_id: UUID, query: PageRequest) -> Page[Entry]:
    """An owner's ledger."""
    await owners.get_owner(core, owner_id)
    return await points.history(core, owner_id, query)


@route("POST", "/api/admin/points/{entry_id}/reverse")
async def reverse_points(core: Core, caller: Operator, entry_id: UUID, body: Note) -> Entry:
    """Undo a debit or a grant, once."""
    return await points.reverse(core, caller, entry_id, body.note)


@route("GET", OWNER + "/tasks")
async def list_owner_tasks(
    core: Core, caller: Operator, owner_id: UUID, query: PageRequest
) -> Page[TaskWithAttempts]:
    """An owner's budget tasks."""
    await owners.get_owner(core, owner_id)
    return page_of(await spending.tasks(core, owner_id, query), task_view)


@route("POST", "/api/admin/tasks/{task_id}/settle")
async def settle_task(core: Core, caller: Operator, task_id: UUID, body: Settlement) -> TaskView:
    """Replace an estimated charge with the proven cost."""
    return view(TaskView, await spending.settle(core, caller, task_id, body.cost))


@route("GET", "/api/admin/settings")
async def get_settings(core: Core, caller: Operator) -> Limits:
    """The prices and limits in force."""
    return await limit_settings.current_limits(core)


@route("GET", "/api/admin/settings/sizing")
async def size_settings(core: Core, model: Model | None, caller: Operator, query: Volume) -> Sizing:
    """The limits that are too low for this much mail, with values that fit. It changes nothing."""
    limits = await limit_settings.current_limits(core)
    return sized_for(query.mails_per_day, limits, model.rates if model else None)


@route("PATCH", "/api/admin/settings")
async def change_settings(core: Core, caller: Operator, body: Mapping[str, object]) -> Limits:
    """Change prices and limits, for every process at once. Null restores a default.

    A change that deletes mail sooner needs `confirmDeletion: true`. Without it, the refusal counts the mail.
    With `seen`, it is refused if one of the values in that has changed since you read it.
    """
    changes = {name: value for name, value in body.items() if name not in ("confirmDeletion", "seen")}
    terms = from_wire(Confirmation, {name: body[name] for name in body.keys() - changes})
    return await limit_settings.change_limits(
        core, caller, from_wire(_LIMIT_CHANGES, changes), confirmed=terms.confirm_deletion, seen=terms.seen
    )


@route("GET", "/api/admin/model")
async def get_model(core: Core, caller: Operator) -> ModelStatus:
    """Whether the model is paused, and why."""
    return view(ModelStatus, await model_gate.current_health(core))


@route("POST", "/api/admin/model/resume")
async def resume_model(core: Core, caller: Operator) -> ModelStatus:
    """Lift the model's pause. One for passing the output cap ends in no other way."""
    return view(ModelStatus, await model_gate.resume_model(core, caller))


@route("GET", "/api/admin/channels")
async def list_channels(core: Core, caller: Operator) -> Page[ChannelView]:
    """Each source and the transport, with its last success."""
    return Page(tuple(channel_view(each, core.clock.now()) for each in await current_channels(core)))


@route("GET", "/api/admin/aliases")
async def list_aliases(addresses: Addresses, caller: Operator) -> Page[Alias]:
    """All aliases."""
    return Page(tuple(await addresses.aliases()))


@route("POST", "/api/admin/aliases", status=201)
async def add_alias(addresses: Addresses, caller: Operator, body: NewAlias) -> Alias:
    """Give an inbox an address that cannot be bought. Replies to mail for it come from it."""
    return await addresses.add_alias(caller, body.agent_id, body.address)


@route("DELETE", "/api/admin/aliases/{address}")
async def remove_alias(addresses: Addresses, caller: Operator, address: str) -> None:
    """Take an alias away."""
    await addresses.remove_alias(caller, address)
