"""Owners, and their ways in."""

import sys
from contextlib import suppress
from operator import attrgetter

import click

from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.accounts import credentials, owners, sign_in
from mailward.domain.usecases.alerts.choices import change_owner_address
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import acting_as, as_operator, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.accounts import AddedOwner, NewKey, OwnerView, issued_token, sign_in_link
from mailward.entrypoints.views.projection import page_of, view
from mailward.ports.passwords import Passwords


@click.command()
@owner_option
@answering
async def login(core: Core, settings: Settings, owner: str | None) -> Answer:
    """Print a link that signs you in. It works once, within an hour."""
    if owner is None and sys.stdin.isatty() and len(everybody := await directory.all_owners(core)) > 1:
        click.echo("\n".join(each.email for each in everybody), err=True)
        owner = click.prompt("Which owner", err=True)
    who = await directory.find_owner(core, owner)
    link = sign_in_link(settings.base_url, await credentials.sign_in_token(core, who.id))
    return Answer({"ownerId": who.id, "url": link}, link)


@click.group()
def owner() -> None:
    """Owners, their tokens and passwords."""


@owner.command()
@click.argument("email")
@click.option("--points", type=click.IntRange(min=0), help="Paid points to start with.")
@click.option("--operator", is_flag=True, help="May change prices, limits and other owners.")
@answering
async def add(core: Core, email: str, points: int | None, operator: bool) -> Answer:
    """Add an owner, and print their id and token."""
    by = None
    with suppress(directory.NoOwner):
        by = await as_operator(core)
    issued = await owners.add_owner(core, email, points, operator=operator, by=by)
    added = AddedOwner(issued.credential.owner_id, issued.token)
    return Answer(added, f"{added.owner_id}\n{added.token}")


@owner.command("list")
@page_options
@answering
async def list_owners(core: Core, cursor: str | None, limit: int) -> Answer:
    """List owners, newest first."""
    return listing(
        page_of(
            await owners.list_owners(core, PageRequest(cursor, limit)), lambda each: view(OwnerView, each)
        ),
        ("id", "email", "operator", "paid", "free"),
        attrgetter("id", "email", "is_operator", "paid_points", "free_points"),
    )


@owner.command()
@click.argument("email")
@yes_option
@answering
async def delete(core: Core, email: str, yes: bool) -> Answer:
    """Delete an owner with their agents, mail and ledgers."""
    leaving = await directory.find_owner(core, email)
    operator = await owners.remaining_operator(core, leaving.id)
    confirm(f"Delete {leaving.email} with all their agents and mail?", yes)
    await owners.delete_owner(core, acting_as(operator.id), leaving.id)
    return Answer({"id": leaving.id}, f"Deleted {leaving.email}.")


@owner.command("email")
@click.argument("address")
@owner_option
@answering
async def change_email(core: Core, address: str, owner: str | None) -> Answer:
    """Change the address at which an owner signs in and gets alerts."""
    changed = await change_owner_address(core, await as_owner(core, owner), address)
    return Answer(view(OwnerView, changed), f"The address is now {changed.email}.")


@owner.command()
@owner_option
@click.option("--name", default="", help="What it is for.")
@answering
async def token(core: Core, owner: str | None, name: str) -> Answer:
    """Make another API token for an owner."""
    given = from_wire(NewKey, {"name": name})
    issued = issued_token(await credentials.create_key(core, await as_owner(core, owner), None, given.name))
    return Answer(issued, issued.token)


@owner.command()
@owner_option
@answering
async def password(core: Core, passwords: Passwords, owner: str | None) -> Answer:
    """Set an owner's password, and sign their browsers out. It is asked for, or read from a pipe."""
    caller = await as_owner(core, owner)
    if sys.stdin.isatty():
        typed = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        typed = sys.stdin.readline(sign_in.MAX_PASSWORD_LENGTH + 1).removeprefix("\ufeff")
    await sign_in.set_password(core, passwords, caller, typed)
    return Answer({"ownerId": caller.owner_id}, "The password is set.")
