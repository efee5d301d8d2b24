"""Who is told when something waits."""

from collections.abc import Sequence

import click

from mailward.domain.alerts.recipients import Frequency
from mailward.domain.errors import misconfigured
from mailward.domain.outgoing import Outcome
from mailward.domain.usecases.alerts import choices
from mailward.domain.usecases.alerts.choices import Standing
from mailward.domain.usecases.alerts.telling import Alerts
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.cli.lookup import as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, answering, listing
from mailward.entrypoints.cli.terminal import table
from mailward.entrypoints.views.alerts import TRIAL, alert_status


def _frequency(text: str) -> Frequency:
    try:
        return Frequency("_".join(text.lower().replace("-", " ").split()))
    except ValueError:
        raise ValueError("must be at-once, daily or never") from None


@click.group()
def alerts() -> None:
    """Who is told when something waits."""


@alerts.command()
@owner_option
@answering
async def show(alerts: Alerts, owner: str | None) -> Answer:
    """List an account's people and the operator's channels, and whether alerts reach them."""
    people = await choices.of_people(alerts, (await as_owner(alerts.core, owner)).owner_id)
    return _listed([*people, *await choices.of_channels(alerts)])


@alerts.command("set")
@click.argument("frequency", metavar="at-once|daily|never", type=_frequency)
@click.option("--member", metavar="EMAIL", help="By default, the owner.")
@owner_option
@answering
async def set_frequency(
    core: Core, alerts: Alerts, frequency: Frequency, member: str | None, owner: str | None
) -> Answer:
    """Choose how often a person gets alerts."""
    caller = await as_owner(core, owner)
    if member:
        caller = await choices.as_person(core, caller, member)
    await choices.choose(core, caller, frequency)
    return _listed([await choices.of_person(alerts, caller)])


@alerts.command("test")
@answering
async def send_trial(alerts: Alerts) -> Answer:
    """Send a test to each of the operator's channels."""
    if not alerts.channels:
        raise misconfigured("MAILWARD_ALERT_URLS", "it is not set, so there is no channel to test")
    await alerts.check_channels()
    results = {channel.name: await channel.send(TRIAL) for channel in alerts.channels}
    problems = {
        name: None if each.outcome is Outcome.ACCEPTED else each.detail for name, each in results.items()
    }
    text = table(("to", "result"), [(name, problem or "Sent.") for name, problem in problems.items()])
    items = [{"to": name, "problem": problem} for name, problem in problems.items()]
    return Answer({"items": items}, text, failed=any(problems.values()))


def _listed(standings: Sequence[Standing]) -> Answer:
    return listing(
        Page(tuple(map(alert_status, standings))),
        ("to", "how often", "last alert", "problem"),
        lambda each: (each.to, each.frequency.replace("_", " "), each.told_at, each.problem),
    )
