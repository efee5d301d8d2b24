"""Points and the model budget."""

from collections.abc import Sequence
from uuid import UUID

import click

from mailward.domain.money.budget import Period, dollars
from mailward.domain.money.ledger import Entry
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.money import points as ledger
from mailward.domain.usecases.money import spending
from mailward.domain.usecases.runs.recovery import current_budget
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import as_operator, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.cli.terminal import facts, table
from mailward.entrypoints.settings.values import read_amount, read_dollars
from mailward.entrypoints.views.money import Grant, Note, TaskView, shown_points, task_view
from mailward.entrypoints.views.projection import page_of, view

_ENTRY = ("id", "time", "kind", "paid", "free", "note")
_TASK = ("id", "admitted", "live", "reserved", "actual", "charged", "because")

note_option = click.option("--note", default="", help="Kept in the ledger.")


@click.group()
def points() -> None:
    """Balances, grants and reversals."""


@points.command()
@owner_option
@answering
async def balance(core: Core, owner: str | None) -> Answer:
    """Show an owner's points."""
    shown = await shown_points(core, await as_owner(core, owner))
    return Answer(shown, facts({"Balance": shown.balance, "Paid": shown.paid, "Free": shown.free}))


@points.command()
@owner_option
@page_options
@answering
async def history(core: Core, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List an owner's ledger, newest first."""
    return listing(
        await ledger.history(core, (await as_owner(core, owner)).owner_id, PageRequest(cursor, limit)),
        _ENTRY,
        _entry,
    )


@points.command()
@click.argument("amount", type=read_amount)
@click.option("--free", is_flag=True, help="Free points, which are spent first and buy no address.")
@click.option("--key", help="A repeat with the same key grants nothing more.")
@note_option
@owner_option
@answering
async def grant(core: Core, amount: int, free: bool, key: str | None, note: str, owner: str | None) -> Answer:
    """Give an owner paid points."""
    body = from_wire(Grant, {"free" if free else "paid": amount, "note": note, "idempotencyKey": key})
    receiver = (await as_owner(core, owner)).owner_id
    entry = await ledger.grant(
        core,
        await as_operator(core),
        receiver,
        paid=body.paid,
        free=body.free,
        note=body.note,
        key=body.idempotency_key,
    )
    return Answer(entry, table(_ENTRY, [_entry(entry)]))


@points.command()
@click.argument("entry_id", metavar="ID", type=click.UUID)
@note_option
@answering
async def reverse(core: Core, entry_id: UUID, note: str) -> Answer:
    """Undo a debit or a grant, once."""
    entry = await ledger.reverse(
        core, await as_operator(core), entry_id, from_wire(Note, {"note": note}).note
    )
    return Answer(entry, table(_ENTRY, [_entry(entry)]))


@click.group()
def budget() -> None:
    """Model spending. To change its limits, see `mailward settings`."""


@budget.command()
@owner_option
@answering
async def show(core: Core, owner: str | None) -> Answer:
    """Show an owner's spending today (UTC) and in the last 30 days."""
    status = await current_budget(core, (await as_owner(core, owner)).owner_id)
    rows = [_period("Today", status.day), _period("30 days", status.month)]
    periods = table(("period", "limit", "actual", "estimated", "reserved", "left"), rows)
    return Answer(status, f"{periods}\n\nA run may reserve up to {dollars(status.run_limit)}.")


@budget.command()
@owner_option
@page_options
@answering
async def tasks(core: Core, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List what each run cost, or is charged for want of proof."""
    page = await spending.tasks(core, (await as_owner(core, owner)).owner_id, PageRequest(cursor, limit))
    return listing(page_of(page, task_view), _TASK, _task)


@budget.command()
@click.argument("task_id", metavar="ID", type=click.UUID)
@click.argument("cost", metavar="DOLLARS", type=read_dollars)
@yes_option
@answering
async def settle(core: Core, task_id: UUID, cost: int, yes: bool) -> Answer:
    """Replace an estimated charge with the proven cost, such as from the provider's bill."""
    confirm(f"Settle it at {dollars(cost)}? A task is settled only once.", yes)
    task = view(TaskView, await spending.settle(core, await as_operator(core), task_id, cost))
    return Answer(task, table(_TASK, [_task(task)]))


def _entry(entry: Entry) -> Sequence[object]:
    return entry.id, entry.created_at, entry.kind, entry.paid, entry.free, entry.note


def _period(name: str, period: Period) -> Sequence[object]:
    amounts = (period.limit, period.actual, period.estimated, period.reserved, max(period.left, 0))
    return name, *map(dollars, amounts)


def _task(task: TaskView) -> Sequence[object]:
    amounts = (task.reservation, task.actual_cost, task.budget_charge)
    shown = (None if amount is None else dollars(amount) for amount in amounts)
    return task.id, task.admitted_at, task.live, *shown, task.budget_charge_reason
