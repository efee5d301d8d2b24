"""Bringing an existing mailbox in, and writing an inbox out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.archive.history import Archived, Skipped
from mailward.domain.errors import Refusal, invalid
from mailward.domain.replies.reply import Reply, as_outgoing
from mailward.domain.shared.text import quantity
from mailward.domain.usecases.archive import exporting, importing
from mailward.domain.usecases.archive.import_batches import Summary
from mailward.domain.usecases.archive.importing import Archive
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.lookup import at_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering, json_option, wired
from mailward.ports.archives import Archives
from mailward.ports.mail import MailReader

if TYPE_CHECKING:
    from rich.progress import Progress

_SKIPPED_SHOWN = 20


def _own_addresses(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    from email.utils import getaddresses

    addresses = [normal_address(address) for _, address in getaddresses(typed)] if typed else []
    if None in addresses:
        raise invalid("--own", "takes email addresses, such as support@example.com")
    return list(filter(None, addresses))


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@inbox_option
@click.option(
    "--own",
    multiple=True,
    metavar="ADDRESS",
    callback=_own_addresses,
    help="An address that you answered from. May be repeated.",
)
@answering
async def import_mail(
    core: Core,
    archives: Archives,
    mail_reader: MailReader,
    paths: tuple[Path, ...],
    inbox: str | None,
    own: list[str],
) -> Answer:
    """Import mbox files, Maildirs, and .eml files or folders of them, as history.

    It is free, wakes nobody, and is safe to run again. Drafts are left out, and so are spam and trash
    unless you name their folder itself.
    """
    caller, agent_id = await at_inbox(core, inbox)
    with progress_bars() as progress:
        everything = list(progress.track(archives.scan(map(str, paths)), description="Finding mail"))
        if not everything:
            raise click.ClickException("There is no mail in " + ", ".join(map(click.format_filename, paths)))
        entries = [each for each in everything if isinstance(each, Archived)]
        advance = partial(progress.advance, progress.add_task("Importing", total=len(entries)))
        summary = await importing.import_mail(
            core,
            mail_reader,
            caller,
            agent_id,
            Archive(entries, archives.load, advance),
            own,
        )
    summary.skipped[:0] = [each for each in everything if isinstance(each, Skipped)]
    return Answer(summary, "\n".join(_told(summary)), failed=bool(summary.skipped))


@click.command("export")
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@inbox_option
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
@wired
async def export_mail(
    core: Core, archives: Archives, file: Path, inbox: str | None, force: bool, as_json: bool
) -> None:
    """Write an inbox's mail and sent replies as an mbox, to FILE or to standard output."""

    piped = str(file) == "-"
    if piped and (as_json or sys.stdout.isatty()):
        raise click.UsageError("Name a FILE to write to.")
    if not piped and file.exists() and not (force and file.is_file()):
        raise click.ClickException(f"{file} exists. Use another name, or --force to replace a plain file.")
    counts = {"mails": 0, "replies": 0}
    caller, agent_id = await at_inbox(core, inbox)
    tally = (await inbox_settings.overview(core, caller.owner_id, agent_id)).tally
    with _written(archives, None if piped else file) as output, progress_bars() as progress:
        bar = progress.add_task("Exporting", total=tally.dispatched + tally.held)
        async for mark, filed_at, content in exporting.export_mail(core, caller, agent_id):
            mail = as_outgoing(content) if isinstance(content, Reply) else content
            try:
                output.write(archives.mbox_entry(mark, filed_at, mail))
            except Refusal as refusal:  # an imported answer can have an address that we never write
                click.echo(f"Left out a reply to the mail {mark.mail_id}. {refusal.message}", err=True)
                continue
            counts["replies" if isinstance(content, Reply) else "mails"] += 1
            progress.update(bar, completed=counts["mails"])
    if not piped:
        mails, replies = quantity(counts["mails"], "mail"), quantity(counts["replies"], "reply", "replies")
        Answer(counts, f"Wrote {mails} and {replies} to {file}.").show(as_json)


@contextmanager
def _written(archives: Archives, file: Path | None) -> Iterator[IO[bytes]]:
    if file is None:
        yield sys.stdout.buffer
        return
    try:
        with archives.writing(str(file)) as output:
            yield output
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from error


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )


def _told(summary: Summary) -> Iterator[str]:
    yield f"Imported {quantity(summary.imported, 'mail')} and {summary.replies:,} of your answers."
    notes = {
        "Already there": summary.already_there,
        "Unreadable, and kept in the quarantine as failed": summary.failed,
        "Held when exported, and still held": summary.held,
        "Sent mails that answer no mail in this inbox, left out": summary.answered_nothing,
        "Drafts, left out": summary.drafts,
        "Spam and trash, left out unless you name their folder itself": summary.spam_and_trash,
        "Older than retentionDays, so deleted soon unless their threads are newer": summary.past_retention,
        "Not imported": len(summary.skipped),
    }
    yield from (f"{note}: {count:,}" for note, count in notes.items() if count)
    yield from (f"  {each.place}: {each.cause}" for each in summary.skipped[:_SKIPPED_SHOWN])
    if len(summary.skipped) > _SKIPPED_SHOWN:
        yield "  --json lists the rest."
