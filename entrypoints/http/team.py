"""An account's members, and how they share its mail."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.people import MemberRole, Person
from mailward.domain.inboxes.inbound import Status
from mailward.domain.shared.wire import spec
from mailward.domain.team.assignments import Presence
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.domain.usecases.shared.people import people_of
from mailward.domain.usecases.team import members, sharing
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.mail import THREAD
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.projection import view, whole
from mailward.entrypoints.views.team import Invitation, MemberView, NewMember, invitation, member_view
from mailward.ports.events import Events
from mailward.ports.mail_index import MailIndex

route = Routes("team")

MEMBERS = "/api/members"
MEMBER = MEMBERS + "/{member_id}"


@frozen
class MemberChanges:
    role: MemberRole


@frozen
class NewAssignment:
    person_id: UUID | None = field(metadata=spec("The owner's id or a member's. Null unassigns."))


@frozen
class AssignmentView:
    assignee: Person | None


@frozen
class RelatedThread:
    id: UUID = field(metadata=spec("Of its newest mail, which the rest describes too."))
    thread_key: UUID
    subject: str
    created_at: datetime
    status: Status
    authenticated: bool


@frozen
class PresenceReport:
    tab: UUID = field(metadata=spec("Any id, to tell one person's windows apart."))
    state: Presence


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


@route("GET", THREAD + "/assignment")
async def get_assignment(core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID) -> AssignmentView:
    """Who looks after the thread."""
    return AssignmentView(await sharing.assignee(core, caller.owner_id, agent_id, thread_key))


@route("POST", THREAD + "/assignment")
async def assign_thread(
    core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: NewAssignment
) -> AssignmentView:
    """Assign the thread. Everybody else can still act on it."""
    return AssignmentView(await sharing.assign(core, caller, agent_id, thread_key, body.person_id))


@route("GET", THREAD + "/related")
async def list_related_threads(
    core: Core, index: MailIndex, caller: Reviewer, agent_id: UUID, thread_key: UUID
) -> Page[RelatedThread]:
    """The same sender's latest other threads in this inbox."""
    found = await sharing.related(core, index, caller.owner_id, agent_id, thread_key)
    return whole(found, lambda each: view(RelatedThread, each.mail))


@route("POST", THREAD + "/presence")
async def report_presence(
    core: Core, events: Events, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: PresenceReport
) -> None:
    """Tell the account's other sockets that you have the thread open, or have closed it."""
    await sharing.tell_presence(core, events, caller, agent_id, thread_key, body.tab, body.state)
