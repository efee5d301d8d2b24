"""docs/settings.md, made from the settings themselves."""

from typing import Any

import attrs

from mailward.domain.shared.limits import Limits
from mailward.domain.shared.wire import camel
from mailward.entrypoints.settings.environment import VARIABLES
from mailward.entrypoints.settings.values import limit_meaning, shown_limit

_PAGE = """\
# Settings

This page is made from the code, by `mailward settings reference > docs/settings.md`.

## In the environment

They are read at the start. A blank one counts as unset. A wrong value, or a near miss of a name, stops the
start with one line that names it. Give every process of an installation the same values, and the
command line too.

| Name | Default | Meaning |
|---|---|---|
{environment}

[providers.md](providers.md) has the URLs for the transport and the sources.

## While it runs

An operator changes these with `mailward settings set NAME VALUE` or `PATCH /api/admin/settings`, and every
process follows at once. A value set this way wins over the environment until `mailward settings reset NAME`.
The command line takes budgets in dollars. JSON has them in millionths of a dollar.

| Name | Default | Meaning |
|---|---|---|
{limits}
"""


def settings_page() -> str:
    environment = (
        f"| `{name}` | {_default(each)} | {each.metadata['meaning']} |" for name, each in VARIABLES.items()
    )
    limits = (
        f"| `{camel(each.name)}` | {_limit(each.name)} | {limit_meaning(each.name)} |"
        for each in attrs.fields(Limits)
    )
    return _PAGE.format(environment="\n".join(environment), limits="\n".join(limits))


def _default(setting: "attrs.Attribute[Any]") -> str:
    if setting.name == "data_dir":
        return "`mailward` in `$XDG_DATA_HOME` or `~/.local/share`"
    if setting.name in attrs.fields_dict(Limits):
        return _limit(setting.name)
    return "" if setting.default in (None, ()) else f"`{setting.default}`"


def _limit(name: str) -> str:
    return shown_limit(name, getattr(Limits(), name))
