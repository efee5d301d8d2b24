"""Owners, and their ways in."""

import sys
from functools import partial
from operator import attrgetter

import click

from mailward.adapters.passwords import Argon2Passwords
from mailward.domain.accounts.identities import Owner
from mailward.domain.errors import conflict
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.accounts import owners, sign_in
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import acting_as, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, confirm, listing, page_options, with_services, yes_option
from mailward.entrypoints.http.account import NewKey, create_token
from mailward.entrypoints.http.admin import AddedOwner, OwnerView
from mailward.entrypoints.server.welcome import sign_in_link
from mailward.entrypoints.views.projection import page_of, view
from mailward.entrypoints.wiring.services import Services


@click.command()
@click.option("--owner", metavar="EMAIL", help="By default, the first operator.")
@with_services
async def login(app: Services, owner: str | None) -> Answer:
    """Print a link that signs you in. It works once, within an hour."""
    who = await (directory.find_owner(app.core, owner) if owner else directory.first_operator(app.core))
    link = await sign_in_link(app, who.id)
    return Answer({"ownerId": who.id, "url": link}, link)


@click.group()
def owner() -> None:
    """Owners, their tokens and passwords."""


@owner.command()
@click.argument("email")
@click.option("--points", type=click.IntRange(min=0), help="Paid points to start with.")
@click.option("--operator", is_flag=True, help="May change prices, limits and other owners.")
@with_services
async def add(app: Services, email: str, points: int | None, operator: bool) -> Answer:
    """Add an owner, and print their id and token."""
    issued = await owners.add_owner(app.core, email, points, operator=operator)
    added = AddedOwner(issued.credential.owner_id, issued.token)
    return Answer(added, f"{added.owner_id}\n{added.token}")


@owner.command("list")
@page_options
@with_services
async def list_owners(app: Services, cursor: str | None, limit: int) -> Answer:
    """List owners, newest first."""
    return listing(
        page_of(await owners.list_owners(app.core, PageRequest(cursor, limit)), partial(view, OwnerView)),
        ("id", "email", "operator", "paid", "free"),
        attrgetter("id", "email", "is_operator", "paid_points", "free_points"),
    )


@owner.command()
@click.argument("email")
@yes_option
@with_services
async def delete(app: Services, email: str, yes: bool) -> Answer:
    """Delete an owner with their agents, mail and ledgers."""
    leaving = await directory.find_owner(app.core, email)
    others = [
        each for each in await directory.every(app.core, Owner, is_operator=True) if each.id != leaving.id
    ]
    if not others:
        raise conflict("The only operator cannot be deleted. Add another with `owner add EMAIL --operator`.")
    confirm(f"Delete {leaving.email} with all their agents and mail?", yes)
    await owners.delete_owner(app.core, acting_as(min(each.id for each in others)), leaving.id)
    return Answer({"id": leaving.id}, f"Deleted {leaving.email}.")


@owner.command()
@owner_option
@click.option("--name", default="", help="What it is for.")
@with_services
async def token(app: Services, owner: str | None, name: str) -> Answer:
    """Make another API token for an owner."""
    issued = await create_token(app, await as_owner(app, owner), from_wire(NewKey, {"name": name}))
    return Answer(issued, issued.token)


@owner.command()
@owner_option
@with_services
async def password(app: Services, owner: str | None) -> Answer:
    """Set an owner's password, and sign their browsers out. It is asked for, or read from a pipe."""
    caller = await as_owner(app, owner)
    if sys.stdin.isatty():
        typed = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        typed = sys.stdin.readline(sign_in.MAX_PASSWORD_LENGTH + 1).removeprefix("\ufeff")
    await sign_in.set_password(app.core, Argon2Passwords(), caller, typed)
    return Answer({"ownerId": caller.owner_id}, "The password is set.")
