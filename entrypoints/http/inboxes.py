from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.inboxes.inbox import Forwarder
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.agents.lookups import Lookups
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.address_changes import Addresses, Offer
from mailward.domain.usecases.inboxes.held_names import held_names
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges
from mailward.domain.usecases.intake.forwarded_mail import TakenUp, name_forwarder, take_up_forwarded
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.agents import AGENT
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.inboxes import InboxView, inbox_view, shown_inbox
from mailward.entrypoints.views.projection import view, whole

route = Routes("inboxes")

INBOX = AGENT + "/email-inbox"


@frozen
class Claim:
    slug: str = field(metadata=spec(most=200))


@frozen
class AddressCheck(Claim):
    agent_id: UUID | None = None


@frozen
class Rotation:
    confirm_custom_loss: bool = False


@frozen
class NewForwarder(Forwarder):
    release: bool = field(default=False, metadata=spec("Also release its mail that the sender checks hold."))


@frozen
class NewTool:
    name: str = field(metadata=spec(least=1, most=40))
    description: str = field(metadata=spec("Tells the model when to use it.", least=1, most=500))
    url: str = field(metadata=spec(most=2_000))


@frozen
class ToolView(NewTool):
    id: UUID
    secret: str
    created_at: datetime


@frozen
class HeldAddress:
    slug: str
    address: str
    held_at: datetime


@route("GET", "/api/email-inboxes")
async def list_inboxes(core: Core, caller: Reviewer) -> Page[InboxView]:
    """All of the owner's inboxes."""
    return whole(
        await inbox_settings.overviews(core, caller.owner_id),
        partial(inbox_view, domain=core.domain, role=caller.role),
    )


@route("GET", INBOX)
async def get_inbox(core: Core, caller: Reviewer, agent_id: UUID) -> InboxView:
    """The agent's inbox, with its settings and counts."""
    return await shown_inbox(core, caller, agent_id)


@route("POST", INBOX, status=201)
async def create_inbox(core: Core, caller: Admin, agent_id: UUID, body: InboxChanges) -> InboxView:
    """Give the agent an inbox with a random address. Until it has an allowlist, it trusts nobody."""
    await inbox_settings.create_inbox(core, caller, agent_id, body)
    return await shown_inbox(core, caller, agent_id)


@route("PATCH", INBOX)
async def change_inbox(core: Core, caller: Admin, agent_id: UUID, body: InboxChanges) -> InboxView:
    """Change an inbox's settings, or pause or resume it."""
    await inbox_settings.change_inbox(core, caller, agent_id, body)
    if body.forwarders:
        await take_up_forwarded(core, caller, agent_id)
    return await shown_inbox(core, caller, agent_id)


@route("POST", INBOX + "/forwarders")
async def add_forwarder(core: Core, caller: Admin, agent_id: UUID, body: NewForwarder) -> TakenUp:
    """Name a contact form or a group. Its unanswered mail goes on, with the writers as correspondents."""
    return await name_forwarder(core, caller, agent_id, body, release=body.release)


@route("DELETE", INBOX)
async def delete_inbox(core: Core, caller: Admin, agent_id: UUID) -> None:
    """Delete the inbox with its mail and discussions."""
    await deletion.delete_inbox(core, caller, agent_id)


@route("GET", "/api/email-inboxes/address-check")
async def check_address(addresses: Addresses, caller: Admin, query: AddressCheck) -> Offer:
    """Whether a custom address can be had, and its price."""
    return await addresses.check(caller.owner_id, query.agent_id, query.slug)


@route("GET", "/api/email-inboxes/held-addresses")
async def list_held_addresses(core: Core, caller: Admin) -> Page[HeldAddress]:
    """The paid names of deleted inboxes. Any inbox of the same owner can claim one for nothing."""
    held = await held_names(core, caller.owner_id)
    return whole(held, lambda each: view(HeldAddress, each, address=f"{each.slug}@{core.domain}"))


@route("POST", INBOX + "/address")
async def claim_address(
    core: Core, addresses: Addresses, caller: Admin, agent_id: UUID, body: Claim
) -> InboxView:
    """Buy a custom address with paid points. The current one is retired at once."""
    await addresses.claim(caller, agent_id, body.slug)
    return await shown_inbox(core, caller, agent_id)


@route("POST", INBOX + "/rotate")
async def rotate_address(
    core: Core, addresses: Addresses, caller: Admin, agent_id: UUID, body: Rotation
) -> InboxView:
    """Take a new random address. The current one is retired at once."""
    await addresses.rotate(caller, agent_id, body.confirm_custom_loss)
    return await shown_inbox(core, caller, agent_id)


@route("POST", INBOX + "/tools", status=201)
async def create_tool(lookups: Lookups, caller: Admin, agent_id: UUID, body: NewTool) -> ToolView:
    """Add a look-up, which the agent calls as `lookup_NAME`."""
    return view(ToolView, await lookups.create(caller, agent_id, body.name, body.description, body.url))


@route("GET", INBOX + "/tools")
async def list_tools(lookups: Lookups, caller: Admin, agent_id: UUID) -> Page[ToolView]:
    """The inbox's look-ups."""
    return whole(await lookups.all(caller.owner_id, agent_id), lambda each: view(ToolView, each))


@route("DELETE", INBOX + "/tools/{tool_id}")
async def delete_tool(lookups: Lookups, caller: Admin, agent_id: UUID, tool_id: UUID) -> None:
    """Remove a look-up."""
    await lookups.delete(caller, agent_id, tool_id)
