"""An account's members, and how they share its mail."""

from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.people import MemberRole, Person
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.domain.usecases.shared.people import people_of
from mailward.domain.usecases.team import members
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.projection import whole
from mailward.entrypoints.views.team import Invitation, MemberView, NewMember, invitation, member_view

route = Routes("team")

MEMBERS = "/api/members"
MEMBER = MEMBERS + "/{member_id}"


@frozen
class MemberChanges:
    role: MemberRole


@route("GET", "/api/people")
async def list_people(core: Core, caller: Reviewer) -> Page[Person]:
    """The owner, and then the members."""
    async with core.store.read() as reader:
        return Page(tuple(await people_of(reader, caller.owner_id)))


@route("POST", MEMBERS, status=201)
async def invite_member(core: Core, settings: Settings, caller: Admin, body: NewMember) -> Invitation:
    """Add a member, and get the one-time link to pass on to them."""
    return invitation(await members.invite(core, caller, body.email, body.role), settings.base_url)


@route("GET", MEMBERS)
async def list_members(core: Core, caller: Admin) -> Page[MemberView]:
    """The members, in the order they were added."""
    return whole(await members.list_members(core, caller.owner_id), member_view)


@route("PATCH", MEMBER)
async def change_member(core: Core, caller: Admin, member_id: UUID, body: MemberChanges) -> MemberView:
    """Change a member's role. It holds at once."""
    return member_view(await members.change_role(core, caller, member_id, body.role))


@route("POST", MEMBER + "/reset")
async def reset_member(core: Core, settings: Settings, caller: Admin, member_id: UUID) -> Invitation:
    """End a member's password, browsers and tokens, and get a new one-time link for them."""
    return invitation(await members.reset_sign_in(core, caller, member_id), settings.base_url)


@route("DELETE", MEMBER)
async def remove_member(core: Core, caller: Admin, member_id: UUID) -> None:
    """Remove a member. Their browsers, tokens and sockets end at once, and their threads are unassigned."""
    await members.remove(core, caller, member_id)
