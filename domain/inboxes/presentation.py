"""An inbox's signature and time zone, from what its owner typed."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from mailward.domain.errors import BadArgument
from mailward.domain.shared.text import tidy

MAX_SIGNATURE_LENGTH = 1_000


def parse_signature(typed: str) -> str:
    """A pasted one may start with the dashes that we add ourselves."""
    return tidy(re.sub(r"\A--(\n|\Z)", "", tidy(typed)))


def parse_time_zone(typed: str) -> str:
    if zone := _zones().get("_".join(typed.lower().split()) or "utc"):
        return zone
    raise BadArgument("time_zone", "must be the name of a time zone, such as Europe/Berlin or UTC")


def local_time(now: datetime, time_zone: str) -> str:
    local = now.astimezone(ZoneInfo(time_zone))
    return f"{local:%a}, {local.isoformat(' ', 'minutes')} ({time_zone})"


@cache
def _zones() -> dict[str, str]:
    # That one is the server's own setting, under a name that says nothing.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
