from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbox import DeliveryMode, ReplyPolicy
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.address_changes import Offer
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges, Overview
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.http.agents import AGENT
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import view, whole
from mailward.entrypoints.wiring.services import Services

route = Routes("inboxes")

INBOX = AGENT + "/email-inbox"


@frozen
class Counts:
    """Of mails, not threads."""

    inbox: int
    unread: int
    needs_you: int
    quarantine: int
    sent: int


@frozen
class FormerAddress:
    slug: str
    address: str
    is_custom: bool
    retired_at: datetime


@frozen
class InboxView:
    id: UUID
    agent_id: UUID
    address: str
    is_custom: bool
    aliases: tuple[str, ...]
    address_history: tuple[FormerAddress, ...]
    paused: bool
    allowlist: tuple[str, ...]
    instructions: str
    reply_policy: ReplyPolicy
    delivery_mode: DeliveryMode
    workflow_id: UUID | None
    counts: Counts
    created_at: datetime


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
class NewTool:
    name: str = field(metadata=spec(least=1, most=40))
    description: str = field(metadata=spec("Tells the model when to use it.", least=1, most=500))
    url: str = field(metadata=spec(most=2_000))


@frozen
class ToolView(NewTool):
    id: UUID
    secret: str
    created_at: datetime


def inbox_view(overview: Overview, domain: str) -> InboxView:
    tally = overview.tally
    return view(
        InboxView,
        overview.inbox,
        address=overview.inbox.address(domain),
        aliases=tuple(alias.address for alias in overview.aliases),
        address_history=tuple(
            view(FormerAddress, old, address=f"{old.slug}@{domain}") for old in overview.retired
        ),
        counts=Counts(
            inbox=tally.dispatched,
            unread=tally.unread,
            needs_you=tally.needs_owner,
            quarantine=tally.held,
            sent=tally.answered,
        ),
    )


@route("GET", "/api/email-inboxes")
async def list_inboxes(app: Services, caller: OwnerCaller) -> Page[InboxView]:
    """All of the owner's inboxes."""
    return whole(
        await inbox_settings.overviews(app.core, caller.owner_id), partial(inbox_view, domain=app.core.domain)
    )


@route("GET", INBOX)
async def get_inbox(app: Services, caller: OwnerCaller, agent_id: UUID) -> InboxView:
    """The agent's inbox, with its settings and counts."""
    return inbox_view(await inbox_settings.overview(app.core, caller.owner_id, agent_id), app.core.domain)


@route("POST", INBOX, status=201)
async def create_inbox(app: Services, caller: OwnerCaller, agent_id: UUID, body: InboxChanges) -> InboxView:
    """Give the agent an inbox with a random address. Until it has an allowlist, it trusts nobody."""
    await inbox_settings.create_inbox(app.core, caller, agent_id, body)
    return await get_inbox(app, caller, agent_id)


@route("PATCH", INBOX)
async def change_inbox(app: Services, caller: OwnerCaller, agent_id: UUID, body: InboxChanges) -> InboxView:
    """Change an inbox's settings, or pause or resume it."""
    await inbox_settings.change_inbox(app.core, caller, agent_id, body)
    return await get_inbox(app, caller, agent_id)


@route("DELETE", INBOX)
async def delete_inbox(app: Services, caller: OwnerCaller, agent_id: UUID) -> None:
    """Delete the inbox with its mail and discussions."""
    await deletion.delete_inbox(app.core, caller, agent_id)


@route("GET", "/api/email-inboxes/address-check")
async def check_address(app: Services, caller: OwnerCaller, query: AddressCheck) -> Offer:
    """Whether a custom address can be had, and its price."""
    return await app.addresses.check(caller.owner_id, query.agent_id, query.slug)


@route("POST", INBOX + "/address")
async def claim_address(app: Services, caller: OwnerCaller, agent_id: UUID, body: Claim) -> InboxView:
    """Buy a custom address with paid points. The current one is retired at once."""
    await app.addresses.claim(caller, agent_id, body.slug)
    return await get_inbox(app, caller, agent_id)


@route("POST", INBOX + "/rotate")
async def rotate_address(app: Services, caller: OwnerCaller, agent_id: UUID, body: Rotation) -> InboxView:
    """Take a new random address. The current one is retired at once."""
    await app.addresses.rotate(caller, agent_id, body.confirm_custom_loss)
    return await get_inbox(app, caller, agent_id)


@route("POST", INBOX + "/tools", status=201)
async def create_tool(app: Services, caller: OwnerCaller, agent_id: UUID, body: NewTool) -> ToolView:
    """Add a look-up, which the agent calls as `lookup_NAME`."""
    return view(ToolView, await app.lookups.create(caller, agent_id, body.name, body.description, body.url))


@route("GET", INBOX + "/tools")
async def list_tools(app: Services, caller: OwnerCaller, agent_id: UUID) -> Page[ToolView]:
    """The inbox's look-ups."""
    return whole(await app.lookups.all(caller.owner_id, agent_id), partial(view, ToolView))


@route("DELETE", INBOX + "/tools/{tool_id}")
async def delete_tool(app: Services, caller: OwnerCaller, agent_id: UUID, tool_id: UUID) -> None:
    """Remove a look-up."""
    await app.lookups.delete(caller, agent_id, tool_id)
