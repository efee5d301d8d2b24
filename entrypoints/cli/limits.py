"""The prices and limits that change while the service runs."""

from collections.abc import Iterable

import click
from attrs import fields_dict

from mailward.domain.errors import Unconfirmed, invalid
from mailward.domain.shared.limits import Limits, setting_name
from mailward.domain.shared.wire import camel
from mailward.domain.usecases.operations.limit_settings import change_limits, changed_limits, current_limits
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.lookup import as_operator
from mailward.entrypoints.cli.running import Answer, answering, confirm, yes_option
from mailward.entrypoints.cli.terminal import table
from mailward.entrypoints.settings.reference import settings_page
from mailward.entrypoints.settings.values import limit_meaning, read_limit, shown_limit


@click.group()
def settings() -> None:
    """Prices and limits. Every process follows a change at once."""


@settings.command("list")
@answering
async def list_limits(core: Core) -> Answer:
    """List the prices and limits in force."""
    return await _shown(core, fields_dict(Limits))


@settings.command("set", context_settings={"ignore_unknown_options": True})  # so that -1 is a wrong value
@click.argument("typed_name", metavar="NAME")
@click.argument("typed_value", metavar="VALUE")
@yes_option
@answering
async def set_limit(core: Core, typed_name: str, typed_value: str, yes: bool) -> Answer:
    """Change one. Budgets are in dollars, such as 2.50."""
    name = setting_name(typed_name)
    try:
        value = read_limit(name, typed_value)
    except ValueError as error:
        raise invalid(camel(name), str(error)) from None
    return await _change(core, name, value, yes)


@settings.command()
@click.argument("typed_name", metavar="NAME")
@yes_option
@answering
async def reset(core: Core, typed_name: str, yes: bool) -> Answer:
    """Go back to the value from the environment, or else the default."""
    return await _change(core, setting_name(typed_name), None, yes)


@settings.command()
def reference() -> None:
    """Print every setting, those of the environment too, as Markdown."""
    click.echo(settings_page(), nl=False)


async def _change(core: Core, name: str, value: int | None, yes: bool) -> Answer:
    operator = await as_operator(core)
    try:
        await change_limits(core, operator, {name: value}, confirmed=yes)
    except Unconfirmed as risk:
        confirm(f"{risk.message} Go on?", yes)
        await change_limits(core, operator, {name: value}, confirmed=True)
    return await _shown(core, [name])


async def _shown(core: Core, names: Iterable[str]) -> Answer:
    limits = await current_limits(core)
    changed = await changed_limits(core)
    rows = [
        (camel(name), shown_limit(name, getattr(limits, name)), name in changed, limit_meaning(name))
        for name in names
    ]
    return Answer(limits, table(("name", "value", "changed", "meaning"), rows))
