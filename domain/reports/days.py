"""Days as people type them, and where they begin and end in an inbox's time zone."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from mailward.domain.errors import BadArgument
from mailward.domain.shared.windows import DAY

USUAL_DAYS = 30
_YEARS = range(1970, 2201)
# A day and a month that could be swapped are refused, except with dots, which always put the day first.
_FORMS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/. "),
    *(f"%d{mark}%m{mark}%Y" for mark in "-/. "),
    *(f"%m{mark}%d{mark}%Y" for mark in "-/ "),
    *(form.format(month) for month in ("%b", "%B") for form in ("%d {} %Y", "{} %d %Y", "%d-{}-%Y")),
)


def read_range(
    first: str | None, last: str | None, days: int | None, now: datetime, zone: ZoneInfo
) -> tuple[date, date]:
    """Both days are included. Without `first`, the range is so many `days` up to `last` or today."""
    if first and days:
        raise BadArgument("days", "goes only without a first day")
    end = _read_day("to", last, now, zone) if last else now.astimezone(zone).date()
    start = _read_day("from", first, now, zone) if first else end - ((days or USUAL_DAYS) - 1) * DAY
    if start > end:
        raise BadArgument("from", f"is after the last day, {end}")
    return start, end


def _read_day(name: str, typed: str, now: datetime, zone: ZoneInfo) -> date:
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", typed)).strip(" \t\r\n\"'")
    today = now.astimezone(zone).date()
    days = {"today": {today}, "yesterday": {today - DAY}}.get(text.lower()) or _meanings(text, zone)
    if len(days) > 1:
        raise BadArgument(name, f"could mean {' or '.join(map(str, sorted(days)))}; write it as one of those")
    if not days or (day := days.pop()).year not in _YEARS:
        raise BadArgument(name, f"must be a day from 1970 to 2200, such as {today} or {today:%d %b %Y}")
    return day


def _meanings(text: str, zone: ZoneInfo) -> set[date]:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return {(moment.astimezone(zone) if moment.tzinfo else moment).date()}
    plain = " ".join(re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,|(?<=[a-z])\.", " ", text.lower()).split())
    found = set()
    for form in _FORMS:
        with suppress(ValueError):
            found.add(datetime.strptime(plain.replace(". ", "."), form).replace(tzinfo=zone).date())
    return found


def day_starts(first: date, last: date, zone: ZoneInfo) -> list[datetime]:
    """Of each day, and then of the day after the last. Where the clocks change, a day is not 24 hours."""
    days = (first + at * DAY for at in range((last - first).days + 2))
    return [datetime.combine(day, time(), zone).astimezone(UTC) for day in days]
