"""The report."""

import click

from mailward.domain.money.budget import dollars
from mailward.domain.reports.figures import Report
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.reports.reporting import ReportRequest, Reports
from mailward.entrypoints.cli.lookup import find_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering
from mailward.entrypoints.cli.terminal import facts, table

_UNITS = (("days", 86_400), ("h", 3_600), ("min", 60))


@click.command()
@click.option(
    "--since", "--from", "first", metavar="DAY", help="Such as 2030-01-31, '31 Jan 2030' or yesterday."
)
@click.option("--until", "--to", "last", metavar="DAY", help="It is included. By default, today.")
@click.option("--days", type=click.IntRange(min=1), help="How many, in place of --since. By default, 30.")
@inbox_option
@answering
async def stats(
    reports: Reports, first: str | None, last: str | None, days: int | None, inbox: str | None
) -> Answer:
    """Show who answered an inbox's mail, how fast, and at what cost."""
    chosen = await find_inbox(reports.core, inbox)
    request = from_wire(ReportRequest, {"from": first, "to": last, "days": days})
    report = await reports.of_inbox(chosen.owner_id, chosen.agent_id, request)
    blocks = [f"{chosen.address(reports.core.domain)}, {report.from_} to {report.to} ({report.time_zone})"]
    blocks.append(facts(_figures(report)) if report.received else "No mail arrived on these days.")
    if waits := [(each.reason, each.mails, each.explanation) for each in report.reasons_for_waiting]:
        blocks.append(table(("waited for", "mails", "meaning"), waits))
    return Answer(report, "\n\n".join(blocks))


def _figures(report: Report) -> dict[str, object]:
    asking = report.received - report.set_aside
    drafts = report.drafts_decided
    return {
        "Received": report.received,
        "Set aside": report.set_aside,
        "Answered by the agent alone": _share(report.by_agent, asking),
        "Answered after approval": _share(report.after_approval, asking),
        "Answered by a person": _share(report.by_person, asking),
        "Still open": _share(report.open, asking),
        "Closed without an answer": _share(report.closed, asking),
        "Median time to answer": _span(report.median_seconds_to_answer),
        "90th percentile": _span(report.p90_seconds_to_answer),
        "Drafts approved unchanged": _share(report.drafts_approved_unchanged, drafts),
        "Cost for each answer": "not known"
        if report.cost_per_answer is None
        else dollars(report.cost_per_answer),
        "Model cost": None if report.cost is None else dollars(report.cost),
        "Of that, estimated": dollars(report.estimated_cost) if report.estimated_cost else None,
    }


def _share(part: int, whole: int) -> str | None:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else None


def _span(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.1f}".removesuffix(".0") + f" {unit}"
