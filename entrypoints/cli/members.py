"""The members of an owner's account."""

from operator import attrgetter

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.accounts.people import Member, MemberRole
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.team import members
from mailward.entrypoints.cli.lookup import as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, yes_option
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.projection import whole
from mailward.entrypoints.views.team import AddedMember, invitation, member_view

_ROLES = click.Choice(MemberRole, case_sensitive=False)
_LINK = f"This link signs them in once, within {members.INVITATION_LIFETIME.days} days:"


@click.group()
def member() -> None:
    """The people who share an owner's account."""


@member.command()
@click.argument("email")
@click.option("--role", type=_ROLES, required=True, help="A reviewer only works the mail.")
@owner_option
@answering
async def add(core: Core, settings: Settings, email: str, role: MemberRole, owner: str | None) -> Answer:
    """Add a member, and print their sign-in link and API token."""
    invited = await members.invite(core, await as_owner(core, owner), email, role, by_operator=True)
    url = invitation(invited, settings.base_url).url
    text = f"Added {invited.member.email} as {role}. {_LINK}\n{url}\n\nTheir API token:\n{invited.token}"
    return Answer(AddedMember(invited.member.id, invited.token), text)


@member.command("list")
@owner_option
@answering
async def list_members(core: Core, owner: str | None) -> Answer:
    """List an owner's members."""
    listed = await members.list_members(core, (await as_owner(core, owner)).owner_id)
    return listing(
        whole(listed, member_view),
        ("id", "email", "role", "joined"),
        attrgetter("id", "email", "role", "joined_at"),
    )


@member.command("role")
@click.argument("email")
@click.argument("role", type=_ROLES)
@owner_option
@answering
async def change_role(core: Core, email: str, role: MemberRole, owner: str | None) -> Answer:
    """Change a member's role."""
    caller, named = await _named(core, owner, email)
    changed = await members.change_role(core, caller, named.id, role)
    return Answer(member_view(changed), f"The role of {changed.email} is now {role}.")


@member.command()
@click.argument("email")
@owner_option
@answering
async def reset(core: Core, settings: Settings, email: str, owner: str | None) -> Answer:
    """End a member's password, browsers and tokens, and print a new link."""
    caller, named = await _named(core, owner, email)
    invited = invitation(await members.reset_sign_in(core, caller, named.id), settings.base_url)
    return Answer(invited, f"{named.email} is signed out everywhere. {_LINK}\n{invited.url}")


@member.command()
@click.argument("email")
@owner_option
@yes_option
@answering
async def remove(core: Core, email: str, owner: str | None, yes: bool) -> Answer:
    """Remove a member, and end their access at once."""
    caller, named = await _named(core, owner, email)
    confirm(f"Remove {named.email}?", yes)
    await members.remove(core, caller, named.id)
    return Answer({"id": named.id}, f"Removed {named.email}.")


async def _named(core: Core, owner: str | None, typed: str) -> tuple[OwnerCaller, Member]:
    caller = await as_owner(core, owner)
    return caller, await members.find_member(core, caller.owner_id, typed)
