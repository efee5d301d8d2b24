"""Copying the whole database out and in, and erasing one person from it."""

from pathlib import Path
from uuid import UUID

import click

from mailward.domain.shared.text import quantity, storable
from mailward.domain.usecases.mailbox.deletion import erase_correspondent
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.operations.restores import count_restored, inboxes_with_restored
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.lookup import acting_as
from mailward.entrypoints.cli.running import (
    Answer,
    answering,
    asynchronous,
    call_wired,
    confirm,
    json_option,
    yes_option,
)
from mailward.entrypoints.settings.environment import load_settings
from mailward.entrypoints.wiring import database

_STILL_OPEN = (
    "The backup had {} open, which may have been answered since. Such mail is in Needs you, and "
    "nothing is sent for it until you say so. Dismiss what was answered, then run:"
)
_GO_ON = "  mailward mail bulk retry --reason restored --inbox {}"
_CAME_BACK = (
    "Keys and tokens that were revoked since the backup work again, and mail that was erased or deleted "
    "since is back. Revoke and erase them again."
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@yes_option
@json_option
def backup(file: Path, yes: bool, as_json: bool) -> None:
    """Write the database to FILE, as it is at one moment. The server can keep running."""
    if file.is_file():
        confirm(f"Replace {file}?", yes)
    rows = database.back_up(load_settings(), file)
    _summary("Wrote", rows, f"to {file}").show(as_json)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
@asynchronous
async def restore(file: Path, as_json: bool) -> None:
    """Fill an empty database from FILE, wholly or not at all. What was open in it then waits for a person."""
    settings = load_settings().database_only
    with database.database_url(settings):  # keeps an embedded one running between the two steps
        rows = database.restore(settings, file)
        waiting, inbox_ids = await call_wired(settings, _still_open)
    summary = _summary("Restored", rows, f"from {file}")
    still_open = _STILL_OPEN.format(quantity(waiting, "mail")) if waiting else ""
    lines = [summary.text, still_open, *map(_GO_ON.format, inbox_ids), _CAME_BACK]
    Answer({**_counts(rows), "waiting": waiting}, "\n".join(filter(None, lines))).show(as_json)


@click.command()
@click.argument("address")
@click.option("--owner", metavar="EMAIL", help="Only from this owner's inboxes. By default, from all.")
@yes_option
@answering
async def erase(core: Core, address: str, owner: str | None, yes: bool) -> Answer:
    """Delete every thread with ADDRESS: mail, replies and discussions."""
    owners = [await directory.find_owner(core, owner)] if owner else await directory.all_owners(core)
    confirm(f"Delete all mail with {address} for good?", yes)
    mails = 0
    for each in owners:
        mails += await erase_correspondent(core, acting_as(each.id), storable(address))
    return Answer({"mails": mails}, f"Erased {quantity(mails, 'mail')}.")


async def _still_open(core: Core) -> tuple[int, list[UUID]]:
    return await count_restored(core), await inboxes_with_restored(core)


def _counts(rows: dict[str, int]) -> dict[str, int]:
    return {"owners": rows["owners"], "mails": rows["inbound_emails"]}


def _summary(verb: str, rows: dict[str, int], where: str) -> Answer:
    counts = _counts(rows)
    owners, mails = quantity(counts["owners"], "owner"), quantity(counts["mails"], "mail")
    return Answer(counts, f"{verb} {owners} and {mails} {where}.")
