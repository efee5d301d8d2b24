"""Calendar parts (RFC 5545) as text."""

import re
from datetime import date, datetime
from typing import Any

_LABELS = {
    "SUMMARY": "Event",
    "DTSTART": "Starts",
    "DTEND": "Ends",
    "LOCATION": "Location",
    "STATUS": "Status",
    "COMMENT": "Comment",
    "DESCRIPTION": "Description",
}
_REPLY = re.compile(r"(?im)^METHOD:REPLY\b")
_NOTE = re.compile(r'(?im)^COMMENT[^:\n]*:(?:\\n|[ \t])*+\S|X-RESPONSE-COMMENT="?[^";:]')


def event_text(calendar: str, *, brief: bool) -> str:
    """The first event. Its description repeats the mail's own text, where there is one."""
    from icalendar import Component

    try:
        events = [
            event for each in Component.from_ical(calendar, multiple=True) for event in each.walk("VEVENT")
        ]
        wanted = [name for name in _LABELS if not (brief and name == "DESCRIPTION")]
        lines = [
            f"{_LABELS[name]}: {_shown(event[name])}"
            for event in events[:1]
            for name in wanted
            if event.get(name)
        ]
    except Exception:  # a damaged calendar must not take the mail along
        return "" if brief else calendar
    return "\n".join(lines)


def is_bare_response(calendar: str) -> bool:
    """Accepted or declined with one click, and no note."""
    return bool(_REPLY.search(calendar)) and not _NOTE.search(calendar.replace("\n ", ""))


def _shown(value: Any) -> str:
    moment = getattr(value, "dt", None)
    if isinstance(moment, datetime):
        zone = value.params.get("TZID") or moment.tzname()
        return f"{moment:%Y-%m-%d %H:%M}" + (f" ({zone})" if zone else "")
    return moment.isoformat() if isinstance(moment, date) else str(value).strip()
