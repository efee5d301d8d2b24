"""Points and the model budget."""

from collections.abc import Sequence
from uuid import UUID

import click

from mailward.domain.money.budget import Period, dollars
from mailward.domain.money.ledger import Entry
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import as_operator, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, confirm, listing, page_options, with_services, yes_option
from mailward.entrypoints.cli.terminal import facts, table
from mailward.entrypoints.http import admin
from mailward.entrypoints.http.money import TaskView, get_budget, get_points, list_points, list_tasks
from mailward.entrypoints.settings.values import read_amount, read_dollars
from mailward.entrypoints.wiring.services import Services

_ENTRY = ("id", "time", "kind", "paid", "free", "note")
_TASK = ("id", "admitted", "live", "reserved", "actual", "charged", "because")

note_option = click.option("--note", default="", help="Kept in the ledger.")


@click.group()
def points() -> None:
    """Balances, grants and reversals."""


@points.command()
@owner_option
@with_services
async def balance(app: Services, owner: str | None) -> Answer:
    """Show an owner's points."""
    shown = await get_points(app, await as_owner(app, owner))
    return Answer(shown, facts({"Balance": shown.balance, "Paid": shown.paid, "Free": shown.free}))


@points.command()
@owner_option
@page_options
@with_services
async def history(app: Services, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List an owner's ledger, newest first."""
    return listing(
        await list_points(app, await as_owner(app, owner), PageRequest(cursor, limit)), _ENTRY, _entry
    )


@points.command()
@click.argument("amount", type=read_amount)
@click.option("--free", is_flag=True, help="Free points, which are spent first and buy no address.")
@click.option("--key", help="A repeat with the same key grants nothing more.")
@note_option
@owner_option
@with_services
async def grant(
    app: Services, amount: int, free: bool, key: str | None, note: str, owner: str | None
) -> Answer:
    """Give an owner paid points."""
    body = from_wire(admin.Grant, {"free" if free else "paid": amount, "note": note, "idempotencyKey": key})
    receiver = (await as_owner(app, owner)).owner_id
    entry = await admin.grant_points(app, await as_operator(app), receiver, body)
    return Answer(entry, table(_ENTRY, [_entry(entry)]))


@points.command()
@click.argument("entry_id", metavar="ID", type=click.UUID)
@note_option
@with_services
async def reverse(app: Services, entry_id: UUID, note: str) -> Answer:
    """Undo a debit or a grant, once."""
    entry = await admin.reverse_points(
        app, await as_operator(app), entry_id, from_wire(admin.Note, {"note": note})
    )
    return Answer(entry, table(_ENTRY, [_entry(entry)]))


@click.group()
def budget() -> None:
    """Model spending. To change its limits, see `mailward settings`."""


@budget.command()
@owner_option
@with_services
async def show(app: Services, owner: str | None) -> Answer:
    """Show an owner's spending today (UTC) and in the last 30 days."""
    standing = await get_budget(app, await as_owner(app, owner))
    rows = [_period("Today", standing.day), _period("30 days", standing.month)]
    periods = table(("period", "limit", "actual", "estimated", "reserved", "left"), rows)
    return Answer(standing, f"{periods}\n\nA run reserves {dollars(standing.run_limit)}.")


@budget.command()
@owner_option
@page_options
@with_services
async def tasks(app: Services, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List what each run cost, or is charged for want of proof."""
    return listing(
        await list_tasks(app, await as_owner(app, owner), PageRequest(cursor, limit)), _TASK, _task
    )


@budget.command()
@click.argument("task_id", metavar="ID", type=click.UUID)
@click.argument("cost", metavar="DOLLARS", type=read_dollars)
@yes_option
@with_services
async def settle(app: Services, task_id: UUID, cost: int, yes: bool) -> Answer:
    """Replace an estimated charge with the proven cost, such as from the provider's bill."""
    confirm(f"Settle it at {dollars(cost)}? A task is settled only once.", yes)
    task = await admin.settle_task(app, await as_operator(app), task_id, admin.Settlement(cost))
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
