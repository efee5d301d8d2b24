"""Which parts of a mail are its words and which are attachments, and the words as plain text."""

import re
from collections.abc import Mapping
from html import unescape

from mailward.adapters.mail.reading import headers, wrappers
from mailward.adapters.mail.reading.inline_pictures import cited_name
from mailward.adapters.mail.reading.invitations import event_text
from mailward.adapters.mail.reading.mime import NotLight, Part
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import (
    HTML_ONLY_MARK,
    PLAIN_ONLY_MARK,
    PlainPart,
    judge_plain,
    lines_only_in,
)
from mailward.domain.mail.quoting import ATTACHED_MARK
from mailward.domain.shared.text import quote_prefix

PLAIN, HTML, CALENDAR = "text/plain", "text/html", "text/calendar"
_TEXT_OF_LAST_RESORT = (PLAIN, HTML, CALENDAR, "text/enriched", "text/markdown")
_SHOWN_HEADERS = ("From", "Date", "Subject", "To", "Cc")
_MARKUP = re.compile(r"(?i)<(?:style|title|script)\b[^<]*+(?:<!--[^<]*+)?|<[^<>]*+>")
_TAG = re.compile(r"<[^<>]*+>?")
_GLANCED_CHARS = 64 * 1024
# All that could hide text or change its meaning, in lower case. Dark ink and everyday sizes cannot.
_MAY_MISLEAD = re.compile(
    r"<(?:s|strike|del|su[bp]|input|img|dialog|template|iframe|no\w++|object|svg|datalist|rp|audio|video|canvas"
    r"|select|script)\b|<!--(?![^<>]*+(?<=--)>)|=\s*+(?:\"[^\"<>]*+|'[^'<>]*+)>"
    r"|hidden|visibility|opacity|overflow|position|text-indent|clip|transform|background|bgcolor"
    r"|line-through|vertical-align:\s*+su|\\|/\*(?! [\w ]++\*/)|var\(|calc\(|text\s*+="
    r"|display\s*+:(?!\s*+(?:block|inline))|margin[\w-]{0,20}+\s*+:[^;\"<>]{0,200}?(?:-|\d{3}|\d{2}[^p\d.]|\dpc|\de[\d+])"
    r"|font(?:-size)?\s*+:(?!\s*+(?:(?:[89]|[1-9]\d)(?:\.\d+)?p[xt]|small|medium|large))"
    r"|color\s*+[:=](?![\s\"']*+(?:black|blue|windowtext|inherit|#[0-9a-c]|rgb\(\s*+1?\d?\d\s*+,[\d\s]++,[\d\s]++\))"
    r"(?![0-9a-f]{3}(?:[0-9a-f]{4})?\b))"
)
# The ids of attachments, by the name that HTML cites them with.
Pictures = Mapping[str, str]
# These can make "exe.pdf" of a name that ends in "fdp.exe".
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def body_parts(message: Part, preferred: str = PLAIN, *, light: bool = False) -> list[Part]:
    """The parts to read, in order, with one of each set of alternatives. `light` renders no HTML."""
    parts = _inline_parts(message, preferred, light)
    # Outlook repeats the text beside its winmail.dat, but not always.
    if not any(part.type in (PLAIN, HTML) for part in parts):
        inner = (
            wrappers.opened(part) for part in message.own_parts() if wrappers.kind_of(part) == wrappers.TNEF
        )
        parts = [part for each in inner if each for part in body_parts(each, preferred)] + parts
    if any(part.type in (PLAIN, HTML) for part in parts):
        return parts
    others = (part for part in message.own_parts() if part.type in _TEXT_OF_LAST_RESORT)
    spare = next((part for part in others if part.type == CALENDAR or not part.is_attached), None)
    return parts if spare is None or spare in parts else [spare, *parts]


def _inline_parts(part: Part, preferred: str, light: bool) -> list[Part]:
    if part.node.is_message:
        return [part]
    if not part.children:
        if part.type == wrappers.SAVED and wrappers.opened(part):
            return [part]
        if wrappers.kind_of(part) == wrappers.SIGNED and (signed := wrappers.opened(part)):
            return body_parts(signed, preferred)
        # Apple Mail sends attached files inline, so a name says more than the disposition.
        wanted = part.type == PLAIN or (part.type in (HTML, CALENDAR) and not part.node.filename)
        return [part] if wanted and not part.is_attached and not _is_blank(part) else []
    found = [_inline_parts(child, preferred, light) for child in part.children]
    if part.type == "multipart/alternative":
        events = [parts for parts in found if parts and parts[0].type == CALENDAR]
        choices = [parts for parts in found if parts and parts[0].type != CALENDAR]
        best = [parts for parts in choices if any(one.type == preferred for one in parts)]
        chosen = (best or choices)[:1]
        rich = next((parts for parts in choices if any(one.type == HTML for one in parts)), None)
        if best and preferred == PLAIN and rich and rich is not best[0]:
            chosen = _truer(best[0], rich, light)
        found = chosen + events[:1]
    return [one for parts in found for one in parts]


def _truer(plain: list[Part], rich: list[Part], light: bool) -> list[list[Part]]:
    """A glance at the markup settles most mail, and saves rendering it."""
    words = " ".join(part.text() for part in plain)
    markup = " ".join(part.text() for part in rich if part.type == HTML)
    if len(markup) <= _GLANCED_CHARS and not _may_mislead(markup):
        glance = unescape(_MARKUP.sub(" ", markup[max(markup.find("<body"), 0) :]).partition("<")[0])
        if glance.strip() and judge_plain(words, glance) is PlainPart.FAITHFUL:
            return [plain]
    if light:
        raise NotLight
    from mailward.adapters.mail.html.text import mail_text, without_marks

    try:
        # Which attachment a picture is does not matter yet.
        page = mail_text(
            markup, lambda source: "0" if cited_name(source).startswith(("cid:", "data:")) else None
        )
    except UnreadableMail:
        return [plain]
    seen = "\n".join((page.text, text_of([part for part in rich if part.type != HTML])))
    verdict = judge_plain(words, without_marks(seen))
    if verdict is PlainPart.FAITHFUL and not page.marked:
        return [plain]
    if verdict is PlainPart.INCOMPLETE and not page.marked:
        formatted = next(part for part in rich if part.type == HTML)
        formatted.stands_for = lines_only_in(seen, words, HTML_ONLY_MARK)
        return [plain, [formatted]]
    own = [part for part in plain if part.type == PLAIN and verdict is not PlainPart.PLACEHOLDER]
    for part in own:
        part.stands_for = lines_only_in(_plain_text(part), f"{seen} {page.hidden}", PLAIN_ONLY_MARK)
    return [rich, own]


def _may_mislead(markup: str) -> bool:
    tags = "".join(_TAG.findall(markup)).lower()
    return _MAY_MISLEAD.search(unescape(markup if "<style" in tags else tags).lower()) is not None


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
    return shown_name(part.node.filename)


def shown_name(name: str) -> str:
    return _DIRECTION_MARKS.sub("", headers.readable(name, headers.MAX_NAME_CHARS))


def text_of(parts: list[Part], pictures: Pictures | None = None) -> str:
    if len(parts) > 1:
        # Attached messages go last: nothing marks where one ends.
        parts = sorted(parts, key=lambda part: part.type.startswith("message/"))
    brief = len(parts) > 1
    return "\n\n".join(
        filter(None, [_part_text(part, brief, pictures or {}).rstrip().lstrip("\n") for part in parts])
    )


def _part_text(part: Part, brief: bool, pictures: Pictures) -> str:
    if part.stands_for is not None:
        return part.stands_for
    if (part.node.is_message or part.type == wrappers.SAVED) and (message := wrappers.opened(part)):
        return attached_message(message, pictures)
    if part.type == HTML:
        from mailward.adapters.mail.html.text import mail_text

        return mail_text(part.text(), lambda source: pictures.get(cited_name(source))).text
    if part.type == CALENDAR:
        return event_text(part.text(), brief=brief)
    return _plain_text(part)


def _plain_text(part: Part) -> str:
    parameters = part.parameters
    if parameters.get("format", "").lower() == "flowed":
        return _unflowed(part.text(), delete_space=parameters.get("delsp", "").lower() == "yes")
    return part.text()


def attached_message(message: Part, pictures: Pictures | None = None) -> str:
    fields = message.headers
    shown = {name: headers.first(fields, name.lower()) for name in _SHOWN_HEADERS}
    shown["Attachments"] = ", ".join(filter(None, map(file_name, attached_parts(message))))
    lines = [f"{name}: {headers.readable(value, 1_000)}" for name, value in shown.items() if value]
    return "\n".join((ATTACHED_MARK, *lines, "", text_of(body_parts(message), pictures)))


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
