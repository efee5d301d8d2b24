"""Adding, changing and removing the members of an account. Nothing here can touch its owner."""

from datetime import timedelta
from email.utils import parseaddr
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Credential, CredentialKind, OwnerCaller
from mailward.domain.accounts.people import Member, MemberRole, Role
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import BadArgument, Code, Refusal, conflict
from mailward.domain.shared.text import storable
from mailward.domain.team.assignments import Assignment
from mailward.domain.usecases.accounts.credentials import Issued, issue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import place_in_time

MAX_MEMBERS = 100
INVITATION_LIFETIME = timedelta(days=7)


@frozen
class Invited:
    member: Member
    link: Issued
    # For the HTTP API, where the operator added them.
    token: str | None = None


async def invite(
    core: Core, caller: OwnerCaller, typed_email: str, role: MemberRole, *, by_operator: bool = False
) -> Invited:
    """A member whom the operator adds also gets a token, and alerts from the start."""
    if (email := _address(typed_email)) is None:
        raise BadArgument("email", "is not an email address")
    async with core.locked(caller.owner_id) as work:
        await _require_admin(work, caller)
        members = await work.tx.find(Member, owner_id=caller.owner_id)
        if email == work.owner.email:
            raise conflict(f"{email} is the owner of this account.")
        if any(each.email == email for each in members):
            raise conflict(f"{email} is already a member. Reset their sign-in to get a new link.")
        if len(members) >= MAX_MEMBERS:
            raise conflict(f"An account can have at most {MAX_MEMBERS} members.")
        member = Member(
            work.new_id(), caller.owner_id, email, Role(role), work.now, needs_sign_in=not by_operator
        )
        work.tx.add(member)
        work.tx.emit(Event(caller.owner_id, EventType.PEOPLE, {}))
        work.audit(caller, "member.added", member.id, f"{email} as {role}")
        key = (
            issue(work, CredentialKind.MEMBER, name="first token", member_id=member.id)
            if by_operator
            else None
        )
        return Invited(member, _link(work, caller, member), key.token if key else None)


async def list_members(core: Core, owner_id: UUID) -> list[Member]:
    async with core.store.read() as reader:
        return sorted(await reader.find(Member, owner_id=owner_id), key=place_in_time)


async def find_member(core: Core, owner_id: UUID, typed: str) -> Member:
    """By email address or id."""
    names = (_address(typed), typed.strip().lower())
    named = (
        each for each in await list_members(core, owner_id) if each.email in names or str(each.id) in names
    )
    return found(next(named, None), "member")


async def change_role(core: Core, caller: OwnerCaller, member_id: UUID, role: MemberRole) -> Member:
    async with core.locked(caller.owner_id) as work:
        member = await _managed(work, caller, member_id)
        if member.role is Role(role):
            return member
        member = evolve(member, role=Role(role))
        work.tx.save(member)
        await _withdraw_access(work, member)
        work.audit(caller, "member.changed", member.id, f"{member.email} to {role}")
        return member


async def reset_sign_in(core: Core, caller: OwnerCaller, member_id: UUID) -> Invited:
    """For a lost link, password or laptop: every way in ends, and a new link is the only one."""
    if member_id == caller.member_id:
        # An open browser alone must not be enough to replace its own password.
        raise conflict("Ask the owner or another admin to reset your sign-in.")
    async with core.locked(caller.owner_id) as work:
        member = evolve(await _managed(work, caller, member_id), password_hash=None)
        work.tx.save(member)
        await work.tx.delete(Credential, member_id=member.id)
        await _withdraw_access(work, member)
        work.audit(caller, "member.reset", member.id, member.email)
        return Invited(member, _link(work, caller, member))


async def remove(core: Core, caller: OwnerCaller, member_id: UUID) -> None:
    """Their credentials go with them, and so do the unused links that they made for others."""
    async with core.locked(caller.owner_id) as work:
        member = await _managed(work, caller, member_id)
        await _withdraw_access(work, member)
        for inbox_id in await work.tx.ids(Assignment, "inbox_id", person_id=member.id):
            work.announce(EventType.MAILBOX_CHANGED, inbox_id)
        await work.tx.delete(Assignment, person_id=member.id)
        await work.tx.delete(Member, id=member.id)
        work.audit(caller, "member.removed", member.id, member.email)


async def _managed(work: Work, caller: OwnerCaller, member_id: UUID) -> Member:
    await _require_admin(work, caller)
    if member_id == work.owner.id:
        raise Refusal(Code.FORBIDDEN, "The owner cannot be changed or removed.")
    return await work.owned(Member, member_id, "member")


async def _require_admin(work: Work, caller: OwnerCaller) -> None:
    """Checked again under the lock, so that an admin who is being removed cannot invite themselves back."""
    if caller.member and not await work.tx.count(Member, id=caller.member.id, role=Role.ADMIN):
        raise Refusal(Code.FORBIDDEN, "Only the owner or an admin can do this.")


async def _withdraw_access(work: Work, member: Member) -> None:
    """A link that they made for somebody else would let them in again. Open sockets check themselves."""
    await work.tx.delete(Credential, owner_id=member.owner_id, issued_by=member.id)
    work.tx.emit(Event(member.owner_id, EventType.ACCESS_REVOKED, {}))
    work.tx.emit(Event(member.owner_id, EventType.PEOPLE, {}))


def _link(work: Work, caller: OwnerCaller, member: Member) -> Issued:
    return issue(
        work,
        CredentialKind.SIGN_IN,
        member_id=member.id,
        issued_by=caller.member_id,
        lifetime=INVITATION_LIFETIME,
    )


def _address(typed: str) -> str | None:
    """Mail programs copy an address with its name, or as a link."""
    text = storable(typed).strip()
    return normal_address((parseaddr(text)[1] if "<" in text else text).removeprefix("mailto:"))
