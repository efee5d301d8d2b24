"""A mail's header block, and the addresses, ids and dates in it."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from email._parseaddr import AddressList  # type: ignore[import-not-found]
from email.utils import parsedate_to_datetime, quote
from itertools import islice

from fast_mail_parser import parse_email_tree

from mailward.adapters.mail.reading.decoding import ENCODED_WORD, decoded, decoded_words
from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.mail import Mailbox, UnreadableMail
from mailward.domain.shared.text import one_line, storable

MAX_HEADER_BYTES = 256 * 1024
MAX_ADDRESSES = 200
MAX_SUBJECT_CHARS = 2_000
MAX_NAME_CHARS = 255
MAX_ID_CHARS = 500
MAX_REFERENCES = 31

Headers = Mapping[str, Sequence[str]]

# What saving a mail as a file leaves above it: a byte order mark, blank lines, an mbox separator.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>?From (?![ \t]*:)[^\n]*\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_STRAY_LINE = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:|\Z)")
_AUTHORS_FIELDS = (
    "from",
    "to",
    "cc",
    "reply-to",
    "subject",
    "date",
    "message-id",
    "in-reply-to",
    "references",
    "content-type",
    "content-transfer-encoding",
)
_TRACE_FIELD = re.compile(
    rb"(?i)\n(?:received(?:-spf)?|return-path|authentication-results(?:-original)?|arc-[\w-]+|delivered-to"
    rb"|(?:x-google-)?dkim-signature"
    rb"|envelope-to|delivery-date|x-(?:received|original-to|delivered-to|envelope-(?:to|from)|forwarded-(?:to|for)"
    rb"|(?:spam|spamd|rspamd|virus|ses)-[\w-]+|google-smtp-source|gm-message-state|mailgun-incoming))"
    rb":[^\n]*+(?:\n[ \t][^\n]*+)*"
)
_WORD_START = re.compile(rb"=\?(?=[\w.:*-]{1,60}\?[bBqQ]\?)")
# Nearly all mail has this form, which needs no parser.
_SIMPLE_MAILBOX = re.compile(r"(?:(\w[\w .'-]{0,100}) <)?([\w.+-]{1,64}@[\w.-]{1,189})(?(1)>)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.){0,998}+)"')
_NAME_AND_ADDRESS = re.compile(
    rf"[\s,;]*+(?P<name>(?:{_QUOTED.pattern}|{ENCODED_WORD}|[^<>@])*+(?P<at>@[^<>,;]*+)?)(?P<angle><[^<>]*+>?)?"
)
_SPACED_ADDRESS = re.compile(r'(?<![^\s:])[^\s"(),:;@]++@[^\s"(),;]++(?!\s*+\()')
_TYPE_FIELD = re.compile(rb"(?i)\ncontent-type:")
_ESCAPE = re.compile(r"\\(.)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ID = re.compile(r"<([^<>]*+)>")
_SAFE_ID = re.compile(rf"[!-;=?-~]{{1,{MAX_ID_CHARS - 2}}}")
_LONGEST_RAW_NAME = 1_000
_MOST_ESCAPES = 100


def without_preamble(raw: bytes) -> bytes:
    preamble = _PREAMBLE.match(raw)
    return raw[preamble.end() :] if preamble else raw


def head_of(message: bytes) -> bytes:
    """The header block, with the end of its last line."""
    blank = _BLANK_LINE.search(message, 0, MAX_HEADER_BYTES + 2)
    head = message[: blank.start() + 1] if blank else message
    if len(head) > MAX_HEADER_BYTES:
        raise UnreadableMail(f"The headers are larger than {MAX_HEADER_BYTES // 1024} KiB.")
    return head


def without_stray_lines(head: bytes) -> bytes:
    """The parser ends the block at a line that is no field, and would miss a From below it."""
    return _STRAY_LINE.sub(
        lambda at: b"\n " if head.endswith((b";", b";\r"), 0, at.start()) else b"\nX:", head
    )


def for_parser(head: bytes, fields: Headers) -> bytes:
    """Stray lines are the start of the text, unless the Content-Type is still to come."""
    stray = _STRAY_LINE.search(head) if fields["content-type"] else None
    hides_type = stray is not None and _TYPE_FIELD.search(head, stray.start())
    return _with_words_hidden(without_stray_lines(head) if hides_type else head)


def is_utf8(head: bytes) -> bool:
    return head.isascii() or head.decode(errors="ignore").encode() == head


def as_utf8(head: bytes, charset: str) -> bytes:
    """Older programs write headers in the charset of the text, with no encoded words."""
    if is_utf8(head):
        return head
    seven_bit = charset.lower().startswith(("utf", "iso-2022", "hz", "unicode"))
    return b"\n".join(
        line if line.isascii() else decoded(line, "" if seven_bit else charset).encode()
        for line in head.split(b"\n")
    )


def _with_words_hidden(head: bytes) -> bytes:
    """A NUL keeps the parser from decoding a word, and goes again with all the others."""
    return _WORD_START.sub(b"=\0?", head) if b"=?" in head else head


def read_headers(head: bytes) -> Headers:
    """With encoded words left as written, so that one can never decode into an address."""
    # Under a type of our choosing the parser looks for no parts, so boundaries may be spoilt here.
    block = without_stray_lines(b"Content-Type: text/plain\n" + head.replace(b"=?", b"=\0?"))
    fields = parse_email_tree(block, mode="metadata").headers
    headers = by_lower_name(fields)
    headers["content-type"] = headers["content-type"][1:]
    if b"\0" in block:
        return {name: [storable(value) for value in values] for name, values in headers.items()}
    return headers


def by_lower_name(fields: Mapping[str, list[str]]) -> dict[str, list[str]]:
    headers = {name.lower().rstrip(): values for name, values in fields.items()}
    if len(headers) < len(fields):
        headers = {}
        for name, values in fields.items():
            headers.setdefault(name.lower().rstrip(), []).extend(values)
    return headers


def first(headers: Headers, name: str) -> str:
    values = headers.get(name)
    return values[0] if values else ""


def content_digest(message: bytes, head: bytes, fields: Headers) -> bytes:
    """Hops may add any header, fold the others anew, and change line ends."""
    written = [[" ".join(value.split()) for value in fields.get(name, ())] for name in _AUTHORS_FIELDS]
    digest = hashlib.sha256(ascii(written).encode())
    digest.update(message[len(head) :].replace(b"\r", b"").strip(b"\n"))
    return digest.digest()


def first_schema_digest(message: bytes, head: bytes) -> bytes:
    digest = hashlib.sha256(_TRACE_FIELD.sub(b"", b"\n" + head))
    digest.update(memoryview(message)[len(head) :])
    return digest.digest()


def readable(value: str, limit: int) -> str:
    text = storable(decoded_words(storable(value)))
    return one_line(text if text.isprintable() else _CONTROL.sub(" ", text), limit)


def authors(headers: Headers) -> tuple[Mailbox, ...]:
    """A From header without an address still counts, with an empty one, so that it cannot hide."""
    found: list[Mailbox] = []
    for value in headers.get("from", ())[:MAX_ADDRESSES]:
        found += list(islice(_mailboxes(value), MAX_ADDRESSES)) or [Mailbox("", _name(value))]
    return tuple(found[:MAX_ADDRESSES])


def mailboxes(headers: Headers, name: str) -> tuple[Mailbox, ...]:
    if name not in headers:
        return ()
    found = (mailbox for value in headers[name] for mailbox in _mailboxes(value) if mailbox.address)
    return tuple(islice(found, MAX_ADDRESSES))


def _mailboxes(value: str) -> Iterator[Mailbox]:
    """AddressList is what email.utils.getaddresses runs, without its refusal of a list with one slip."""
    if simple := _SIMPLE_MAILBOX.fullmatch(value):
        yield Mailbox(simple[2], " ".join((simple[1] or "").split()))
        return
    # Each escaped quote could make the pattern read to the end. No address survives this stand-in.
    value = _ESCAPE.sub("\x7f", value) if value.count("\\") > _MOST_ESCAPES else value
    value = value.replace("\r", "\x7f")
    for entry in _NAME_AND_ADDRESS.finditer(value):
        try:
            found = AddressList(_strictly_written(entry)).addresslist
        except RecursionError:
            found = []
        for name, address in found:
            if "@" in address or entry["angle"] == f"<{address}>":
                # Nothing is cut or cleaned out of an address, which could turn it into somebody else's.
                whole = len(address) <= MAX_ADDRESS_LENGTH and address.isprintable() and address in value
                yield Mailbox(
                    address if whole else "", readable(name, MAX_NAME_CHARS) or _words_before(address, entry)
                )


def _strictly_written(entry: re.Match[str]) -> str:
    """People leave out the quotes around a name such as `Doe, J. [Shop]`, and the commas in a list."""
    if entry["angle"]:
        return f'"{quote(_unquoted(entry["name"].strip()))}" {entry["angle"][: MAX_ADDRESS_LENGTH * 2]}'
    return _SPACED_ADDRESS.sub(r",\g<0>,", entry["name"][-_LONGEST_RAW_NAME:]) if entry["at"] else ""


def _words_before(address: str, entry: re.Match[str]) -> str:
    """The name of an address that has no angle brackets."""
    words, found, _ = entry["name"].rpartition(address)
    return _name(re.split("[,;:]", words)[-1]) if found and not entry["angle"] and "@" not in words else ""


def _unquoted(name: str) -> str:
    return _QUOTED.sub(lambda quoted: _ESCAPE.sub(r"\1", quoted[1]), name[:_LONGEST_RAW_NAME])


def _name(value: str) -> str:
    return readable(_unquoted(value), MAX_NAME_CHARS)


def header_ids(value: str) -> list[str]:
    """Only ids that are safe to write into a header of ours. Folding may have put spaces inside one."""
    candidates = _ID.findall(value) or [word for word in value.replace(",", " ").split() if "@" in word]
    return [f"<{bare}>" for text in candidates if _SAFE_ID.fullmatch(bare := "".join(text.split()))]


def own_id(headers: Headers) -> str | None:
    value = decoded_words(first(headers, "message-id")).strip()
    return next(iter(header_ids(value) or header_ids(f"<{value}>")), None)


def references(headers: Headers) -> tuple[str, ...]:
    cited = " ".join((*headers.get("references", ()), *headers.get("in-reply-to", ())))
    if not cited:
        return ()
    ids = tuple(dict.fromkeys(header_ids(decoded_words(cited))))
    return ids if len(ids) <= MAX_REFERENCES else (ids[0], *ids[1 - MAX_REFERENCES :])


def sent_at(headers: Headers) -> datetime | None:
    return read_date(first(headers, "date")[:100])


def read_date(text: str) -> datetime | None:
    """In UTC, which is also how a date with no zone is taken."""
    try:
        moment = parsedate_to_datetime(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, IndexError):
        return None
