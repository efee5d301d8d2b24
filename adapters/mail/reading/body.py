"""Which parts of a mail are its words and which are attachments, and the words as plain text."""

import re

from mailward.adapters.mail.reading import headers
from mailward.adapters.mail.reading.mime import Part
from mailward.domain.mail import Attachment
from mailward.domain.mail.quoting import ATTACHED_MARK
from mailward.domain.shared.text import quote_prefix, storable

PLAIN, HTML, CALENDAR = "text/plain", "text/html", "text/calendar"
_TEXT_OF_LAST_RESORT = (PLAIN, HTML, CALENDAR, "text/enriched", "text/markdown")
_SHOWN_HEADERS = ("From", "Date", "Subject", "To", "Cc")
_EVENT_LABELS = {
    "SUMMARY": "Event",
    "DTSTART": "Starts",
    "DTEND": "Ends",
    "LOCATION": "Location",
    "STATUS": "Status",
    "DESCRIPTION": "Description",
}
_EVENT_FIELD = re.compile(rf'(?m)^({"|".join(_EVENT_LABELS)})((?:"[^"\n]*+"|[^:"\n])*):(.+)')
_TIME_ZONE = re.compile(r'TZID="?([^";]+)')
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
# These can make "exe.pdf" of a name that ends in "fdp.exe".
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def body_parts(message: Part, preferred: str = PLAIN) -> list[Part]:
    """The parts to read, in order, with one of each set of alternatives."""
    parts = _inline_parts(message, preferred)
    if any(part.type in (PLAIN, HTML) for part in parts):
        return parts
    others = (part for part in message.own_parts() if part.type in _TEXT_OF_LAST_RESORT)
    spare = next((part for part in others if part.type == CALENDAR or not part.is_attached), None)
    return parts if spare is None or spare in parts else [spare, *parts]


def _inline_parts(part: Part, preferred: str) -> list[Part]:
    if part.node.is_message:
        return [part]
    if not part.children:
        # Apple Mail sends attached files inline, so a name says more than the disposition.
        wanted = part.type == PLAIN or (part.type in (HTML, CALENDAR) and not part.node.filename)
        return [part] if wanted and not part.is_attached and not _is_blank(part) else []
    found = [_inline_parts(child, preferred) for child in part.children]
    if part.type == "multipart/alternative":
        events = [parts for parts in found if parts and parts[0].type == CALENDAR]
        choices = [parts for parts in found if parts and parts[0].type != CALENDAR]
        best = [parts for parts in choices if any(one.type == preferred for one in parts)]
        found = (best or choices)[:1] + events[:1]
    return [one for parts in found for one in parts]


def _is_blank(part: Part) -> bool:
    return (part.node.encoded_size or 0) < 100 and not part.text().strip()


def attached_parts(message: Part) -> list[Part]:
    return [
        part
        for part in message.own_parts()
        if not part.type.startswith("multipart/")
        and (part.type not in (PLAIN, HTML) or part.is_attached or part.node.filename)
    ]


def file_name(part: Part) -> str:
    return _DIRECTION_MARKS.sub("", headers.readable(part.node.filename, headers.MAX_NAME_CHARS))


def described(part: Part, number: int) -> Attachment:
    return Attachment(
        id=str(number),
        name=file_name(part),
        content_type=part.type if _MEDIA_TYPE.fullmatch(part.type) else "application/octet-stream",
        size=part.size(),
        content_id=storable(part.node.content_id or "")[: headers.MAX_ID_CHARS] or None,
    )


def text_of(parts: list[Part]) -> str:
    if len(parts) > 1:
        # Attached messages go last: nothing marks where one ends.
        parts = sorted(parts, key=lambda part: part.node.is_message)
    brief = len(parts) > 1
    return "\n\n".join(filter(None, [_part_text(part, brief).rstrip().lstrip("\n") for part in parts]))


def _part_text(part: Part, brief: bool) -> str:
    if part.node.is_message:
        return _attached_message(part.children[0])
    if part.type == HTML:
        from mailward.adapters.mail.html.text import html_text

        return html_text(part.text())
    if part.type == CALENDAR:
        return _event(part.text(), brief)
    parameters = part.parameters
    if parameters.get("format", "").lower() == "flowed":
        return _unflowed(part.text(), delete_space=parameters.get("delsp", "").lower() == "yes")
    return part.text()


def _attached_message(message: Part) -> str:
    fields = message.headers
    shown = {name: headers.first(fields, name.lower()) for name in _SHOWN_HEADERS}
    shown["Attachments"] = ", ".join(filter(None, map(file_name, attached_parts(message))))
    lines = [f"{name}: {headers.readable(value, 1_000)}" for name, value in shown.items() if value]
    return "\n".join((ATTACHED_MARK, *lines, "", text_of(body_parts(message))))


def _event(calendar: str, brief: bool) -> str:
    """The first event (RFC 5545). Its description repeats the mail's own text, where there is one."""
    unfolded = calendar.replace("\n ", "").replace("\n\t", "")
    event = unfolded.partition("BEGIN:VEVENT")[2].partition("END:VEVENT")[0].partition("BEGIN:VALARM")[0]
    lines = {}
    for name, parameters, value in _EVENT_FIELD.findall(event):
        zone = _TIME_ZONE.search(parameters)
        words = value.replace("\\n", "\n").replace("\\,", ",").replace("\\;", ";")
        lines[name] = f"{words} ({zone[1]})" if zone else words
    if brief:
        lines.pop("DESCRIPTION", None)
    return "\n".join(f"{label}: {lines[name]}" for name, label in _EVENT_LABELS.items() if name in lines)


def _unflowed(text: str, *, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next one of the same quote depth."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth = len(line) - len(words)
        words = words.removeprefix(" ")
        if depth != open_depth or words in ("-- ", ""):
            pieces.append("\n" + (quote_prefix(depth) if words else ">" * depth))
        flows = words.endswith(" ") and words != "-- "
        pieces.append(words[:-1] if flows and delete_space else words)
        open_depth = depth if flows else None
    return "".join(pieces)[1:]
