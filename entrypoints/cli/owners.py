import json

import click

from mailward.entrypoints.cli.running import asynchronous


@click.group()
def owner() -> None:
    """Add and manage owners."""


@owner.command()
@click.argument("email")
@click.option("--points", type=click.IntRange(min=0), help="Paid points to start with.")
@click.option("--operator", is_flag=True, help="May change prices, limits and other owners.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON for scripts.")
@asynchronous
async def add(email: str, points: int | None, operator: bool, as_json: bool) -> None:
    """Add an owner, and print their token."""
    from mailward.domain.usecases.owners import add_owner
    from mailward.entrypoints.container import open_services
    from mailward.entrypoints.settings import load_settings

    async with open_services(load_settings()) as services:
        issued = await add_owner(services.core, email, points, operator=operator)
    owner_id = str(issued.credential.owner_id)
    click.echo(
        json.dumps({"ownerId": owner_id, "token": issued.token}) if as_json else f"{owner_id}\n{issued.token}"
    )
