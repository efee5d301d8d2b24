"""Copying the whole database out and in, and erasing one person from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from mailward.adapters.postgres import backup as archive
from mailward.adapters.postgres.embedded.lifetime import embedded_database
from mailward.domain.accounts.identities import Owner
from mailward.domain.shared.text import storable
from mailward.domain.usecases.mailbox.deletion import erase_correspondent
from mailward.domain.usecases.operations import directory
from mailward.entrypoints.cli.lookup import acting_as
from mailward.entrypoints.cli.running import Answer, confirm, json_option, with_services, yes_option
from mailward.entrypoints.settings.environment import load_settings
from mailward.entrypoints.wiring.services import Services


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@yes_option
@json_option
def backup(file: Path, yes: bool, as_json: bool) -> None:
    """Write the database to FILE, as it is at one moment. The server can keep running."""
    if file.is_file():
        confirm(f"Replace {file}?", yes)
    with _database() as url:
        rows = archive.back_up(url, file)
    _summary("Wrote", rows, f"to {file}").show(as_json)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Fill an empty database from FILE, wholly or not at all."""
    with _database() as url:
        rows = archive.restore(url, file)
    _summary("Restored", rows, f"from {file}").show(as_json)


@click.command()
@click.argument("address")
@click.option("--owner", metavar="EMAIL", help="Only from this owner's inboxes. By default, from all.")
@yes_option
@with_services
async def erase(app: Services, address: str, owner: str | None, yes: bool) -> Answer:
    """Delete every thread with ADDRESS: mail, replies and discussions."""
    owners = (
        [await directory.find_owner(app.core, owner)] if owner else await directory.every(app.core, Owner)
    )
    confirm(f"Delete all mail with {address} for good?", yes)
    mails = 0
    for each in owners:
        mails += await erase_correspondent(app.core, acting_as(each.id), storable(address))
    return Answer({"mails": mails}, f"Erased {mails:,} mail(s).")


@contextmanager
def _database() -> Iterator[str]:
    """As it is. A backup before an upgrade must not run the upgrade's migrations."""
    settings = load_settings()
    if settings.database_url:
        yield settings.database_url
        return
    with embedded_database(settings.data_dir) as url:
        yield url


def _summary(verb: str, rows: dict[str, int], where: str) -> Answer:
    owners, mails = rows["owners"], rows["inbound_emails"]
    return Answer(
        {"owners": owners, "mails": mails}, f"{verb} {owners:,} owner(s) and {mails:,} mail(s) {where}."
    )
