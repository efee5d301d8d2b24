"""The prices and limits that change while the service runs."""

from collections.abc import Iterable

import click
from attrs import fields_dict

from mailward.domain.errors import invalid
from mailward.domain.shared.limits import Limits, Setting, setting_name
from mailward.domain.shared.wire import camel
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.operations.settings import change_limits, current_limits
from mailward.entrypoints.cli.lookup import as_operator
from mailward.entrypoints.cli.running import Answer, confirm, with_services, yes_option
from mailward.entrypoints.cli.terminal import table
from mailward.entrypoints.settings.reference import settings_page
from mailward.entrypoints.settings.values import limit_meaning, read_limit, shown_limit
from mailward.entrypoints.wiring.services import Services


@click.group()
def settings() -> None:
    """Prices and limits. Every process follows a change at once."""


@settings.command("list")
@with_services
async def list_limits(app: Services) -> Answer:
    """List the prices and limits in force."""
    return await _shown(app, fields_dict(Limits))


@settings.command("set", context_settings={"ignore_unknown_options": True})  # so that -1 is a wrong value
@click.argument("typed_name", metavar="NAME")
@click.argument("typed_value", metavar="VALUE")
@yes_option
@with_services
async def set_limit(app: Services, typed_name: str, typed_value: str, yes: bool) -> Answer:
    """Change one. Budgets are in dollars, such as 2.50."""
    name = setting_name(typed_name)
    try:
        value = read_limit(name, typed_value)
    except ValueError as error:
        raise invalid(camel(name), str(error)) from None
    return await _change(app, name, value, yes)


@settings.command()
@click.argument("typed_name", metavar="NAME")
@yes_option
@with_services
async def reset(app: Services, typed_name: str, yes: bool) -> Answer:
    """Go back to the value from the environment, or else the default."""
    return await _change(app, setting_name(typed_name), None, yes)


@settings.command()
def reference() -> None:
    """Print every setting, those of the environment too, as Markdown."""
    click.echo(settings_page(), nl=False)


async def _change(app: Services, name: str, value: int | None, yes: bool) -> Answer:
    if name.endswith("_days"):
        before = getattr(await current_limits(app.core), name)
        days = getattr(app.core.defaults, name) if value is None else value
        if days and (days < before or not before):
            confirm(f"This deletes mail that is more than {days:,} days old, within minutes. Go on?", yes)
    await change_limits(app.core, await as_operator(app), {name: value})
    return await _shown(app, [name])


async def _shown(app: Services, names: Iterable[str]) -> Answer:
    limits = await current_limits(app.core)
    changed = {setting.name for setting in await directory.every(app.core, Setting)}
    rows = [
        (camel(name), shown_limit(name, getattr(limits, name)), name in changed, limit_meaning(name))
        for name in names
    ]
    return Answer(limits, table(("name", "value", "changed", "meaning"), rows))
