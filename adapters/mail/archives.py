"""Saved mail: mbox files, Maildirs and .eml files. Content is read one mail at a time."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from uuid import UUID

from attrs import frozen

from mailward.adapters.files import whole_file
from mailward.adapters.mail.compose import Unsendable, compose
from mailward.adapters.mail.reading import headers
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.archive.folders import names_drafts, names_junk, names_sent
from mailward.domain.archive.history import Archived, Heading, Mark, Skipped
from mailward.domain.errors import conflict
from mailward.domain.inboxes.inbound import Status, sole_author
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import chain
from mailward.domain.mail import MAX_MAIL_BYTES, Mailbox, ParsedMail, UnreadableMail
from mailward.domain.mail.phrases import FORWARD_SUBJECT
from mailward.domain.outgoing import OutgoingMail

_BLOCK = 1024 * 1024
_LOOKAHEAD = 1024
_MOST_RECIPIENTS = 20
_LABEL_CHARS = 2_000
_FIELD = rb"[!-9;-~]{1,76}[ \t]*:"
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From (?![ \t]*:)(?P<rest>[^\n]*)\n|[\w-]{1,76}[ \t]*:)")
_BARE_CR = re.compile(rb"[\w-]{1,76}[: ][^\r\n]*\r[^\r\n]")
_FROM_LINE = re.compile(rb"\n(?=(?P<blank>\r?\n)?From (?P<rest>[^\n]{0,400})\n(?P<field>%s)?)" % _FIELD)
_ENVELOPE = re.compile(rb'(?:"[^"]*")?\S*\s+(?P<date>\w{3},? +\w{1,3} +\w{1,3} [^:]{0,8}\d:\d\d.*)')
_NEEDS_QUOTING = re.compile(rb"^(?=>*From )", re.MULTILINE)
_QUOTING = re.compile(rb"^>(?=>*From )", re.MULTILINE)
_MARK = re.compile(r"mailward\.(\w+)\.(\w*)\.([0-9a-f]{32})\.([0-9a-f]{32}) ")
_SENT = "sent"
# What mail programs keep beside mail.
_INDEX_FILE = re.compile(
    r"\..*|dovecot.*|courier.*|maildir(folder|size)|subscriptions|table_of_contents|.*\.(msf|dat|plist|lock)"
)


@frozen
class _Filing:
    """What the names of a file and its folders say of its mail."""

    is_draft: bool
    is_sent: bool
    is_junk: bool
    # The user named this very mail, or a spam or trash folder that it is in.
    is_asked_for: bool


class FileArchives:
    def scan(self, paths: Iterable[str]) -> Iterator[Archived | Skipped]:
        for named in map(Path, paths):
            yield from (entry for path in find_files([named]) for entry in scan(path, named))

    def load(self, entry: Archived) -> bytes:
        return load(entry)

    def mbox_entry(self, mark: Mark, filed_at: datetime, mail: bytes | OutgoingMail) -> bytes:
        try:
            return mbox_entry(mark, filed_at, mail if isinstance(mail, bytes) else compose(mail))
        except Unsendable as error:
            raise conflict(str(error)) from error

    def writing(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return whole_file(Path(path))


def find_files(paths: Iterable[Path]) -> Iterator[Path]:
    """In a fixed order. A folder that cannot be listed is given as it is, for `scan` to report."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        unlisted: list[OSError] = []
        for folder, subfolders, names in os.walk(path, onerror=unlisted.append):
            half_written = {"tmp"} if "cur" in subfolders or "new" in subfolders else set()
            subfolders[:] = sorted(set(subfolders) - half_written)
            yield from (Path(folder, name) for name in sorted(names) if not _INDEX_FILE.fullmatch(name))
        yield from (Path(error.filename) for error in unlisted)


def scan(path: Path, named: Path | None = None) -> Iterator[Archived | Skipped]:
    """Where each mail in the file lies, and what its headers say. `named` is the folder that led to it."""
    try:
        if path.is_fifo():
            yield Skipped(str(path), "A pipe cannot be read twice. Save it as a file first.")
            return
        with path.open("rb") as file:
            yield from _scan(path, named or path, file.fileno())
    except OSError as error:
        yield Skipped(str(path), f"{error.strerror}.")


def load(entry: Archived) -> bytes:
    """Raises UnreadableMail if the file has gone or shrunk since the scan."""
    try:
        with Path(entry.path).open("rb") as file:
            raw = os.pread(file.fileno(), entry.size, entry.start)
    except OSError as error:
        raise UnreadableMail(f"{error.strerror}.") from error
    if len(raw) < entry.size:
        raise UnreadableMail("The file changed while it was being read.")
    return _QUOTING.sub(b"", raw) if entry.number and b">From " in raw else raw


def mbox_entry(mark: Mark, filed_at: datetime, raw: bytes) -> bytes:
    """In mboxrd form, whose quoting can be undone exactly. The mark stands in for the envelope sender."""
    sender = f"mailward.{mark.status or _SENT}.{mark.reason or ''}.{mark.thread_key.hex}.{mark.mail_id.hex}"
    quoted = _NEEDS_QUOTING.sub(b">", raw) if b"From " in raw else raw
    separator = f"From {sender} {filed_at.astimezone(UTC).ctime()}\n".encode()
    return b"".join((separator, quoted, b"\n" if raw.endswith(b"\n") else b"\n\n"))


def _scan(path: Path, named: Path, file: int) -> Iterator[Archived | Skipped]:
    start, facts = os.pread(file, _LOOKAHEAD, 0), os.fstat(file)
    opening = _OPENING.match(start)
    in_maildir = path.parent.name in ("cur", "new")
    if _BARE_CR.match(start):
        yield Skipped(str(path), "Its lines end in a bare CR. Convert them to LF or CRLF first.")
    elif opening and opening["rest"] is not None and not in_maildir and path.suffix.lower() != ".eml":
        spans = _spans(file, facts.st_size, opening["rest"], opening.end())
        filing = _filing(path, named, is_mbox=True)
        for number, (envelope, begin, end) in enumerate(spans, 1):
            yield _entry(path, file, begin, end, _filed_at(envelope), filing, number, _mark(envelope))
    elif opening or in_maildir or path.suffix.lower() == ".eml":
        filing = _filing(path, named, in_maildir=in_maildir)
        yield _entry(path, file, 0, facts.st_size, datetime.fromtimestamp(facts.st_mtime, UTC), filing)
    elif start.strip():
        yield Skipped(str(path), "This is no mbox and no mail. If it is compressed, unpack it first.")


def _filing(path: Path, named: Path, *, is_mbox: bool = False, in_maildir: bool = False) -> _Filing:
    """Only what lies below the named folder counts against a mail. An mbox is a folder too."""
    flags = path.name.rpartition("2,")[2] if in_maildir and "2," in path.name else ""
    parts = path.relative_to(named).parts
    below, top = _levels(*(parts if is_mbox else parts[:-1])), _levels(named.absolute().name)
    own_folder = _levels(path.parent.parent.name) if in_maildir else top if parts or is_mbox else []
    return _Filing(
        is_draft="D" in flags or names_drafts([*below, *own_folder]),
        is_sent=names_sent([*below, *own_folder]),
        is_junk="T" in flags or names_junk(below),
        is_asked_for=names_junk(top) or not (parts or is_mbox),
    )


def _levels(*names: str) -> list[str]:
    """Dots set off the levels of `.INBOX.Junk`, and the endings of `Junk.mbox` and `Trash.sbd`."""
    return [level for name in names for level in _decoded(name).split(".")]


def _decoded(name: str) -> str:
    """A Maildir's folders are named in IMAP's own UTF-7."""
    if "&" not in name or not name.isascii():
        return name
    from imapclient import imap_utf7  # type: ignore[import-untyped]

    try:
        return str(imap_utf7.decode(name.encode()))
    except UnicodeError:
        return name


def _spans(file: int, size: int, envelope: bytes, start: int) -> Iterator[tuple[bytes, int, int]]:
    """Each mail's separator after `From `, and where the mail begins and ends."""
    for base in range(0, size, _BLOCK):
        for line in _FROM_LINE.finditer(os.pread(file, _BLOCK + _LOOKAHEAD, base)):
            following = base + line.end("rest") + 1
            if line.start() < _BLOCK and following > start and _separates(line):
                yield envelope, start, max(start, base + line.end())
                envelope, start = line["rest"], following
    tail = os.pread(file, 3, max(start, size - 3))
    closing_blank_line = 2 if tail == b"\n\r\n" else 1 if tail.endswith(b"\n\n") else 0
    yield envelope, start, size - closing_blank_line


def _separates(line: re.Match[bytes]) -> bool:
    """Some programs leave a body's `From ` unquoted, so a separator has to look like one."""
    if _ENVELOPE.match(line["rest"]):
        return bool(line["blank"] or line["field"])
    return bool(line["blank"] and line["field"]) and len(line["rest"].split()) <= 1


def _filed_at(envelope: bytes) -> datetime | None:
    with suppress(UnicodeDecodeError):
        if found := _ENVELOPE.match(envelope):
            # Google Takeout puts the zone before the year.
            return headers.read_date(re.sub(r"([+-]\d{4}) (\d{4})", r"\2 \1", found["date"].decode()))
    return None


def _mark(envelope: bytes) -> Mark | None:
    with suppress(ValueError):
        if found := _MARK.match(envelope.decode()):
            status, reason, thread_key, mail_id = found.groups()
            verdict = (None if status == _SENT else Status(status), Reason(reason) if reason else None)
            return Mark(UUID(thread_key), UUID(mail_id), *verdict)
    return None


def _entry(
    path: Path,
    file: int,
    start: int,
    end: int,
    filed_at: datetime | None,
    filing: _Filing,
    number: int | None = None,
    mark: Mark | None = None,
) -> Archived | Skipped:
    heading, labels, came_in = Heading(), list[str](), False
    with suppress(Exception):  # the reader names the cause when it gets to this mail
        top = os.pread(file, min(end - start, headers.MAX_HEADER_BYTES + _LOOKAHEAD), start)
        fields = headers.read_headers(headers.head_of(headers.without_preamble(top)))
        # Gmail can file mail from outside under Sent, if its From names the mailbox.
        heading, came_in = _heading(fields), "received-spf" in fields
        labels = headers.readable(headers.first(fields, "x-gmail-labels"), _LABEL_CHARS).split(",")
    entry = Archived(
        path=str(path),
        start=start,
        size=end - start,
        heading=heading,
        filed_at=filed_at,
        number=number,
        is_draft=(filing.is_draft or names_drafts(labels)) and not mark,
        filed_as_sent=(filing.is_sent or names_sent(labels)) and not came_in,
        is_junk=(filing.is_junk or names_junk(labels)) and not (mark or filing.is_asked_for),
        mark=mark,
    )
    if entry.size > MAX_MAIL_BYTES and not entry.is_junk:
        return Skipped(entry.place, f"The mail is larger than {MAX_MAIL_BYTES // 1024**2} MiB.")
    return entry


def _heading(fields: headers.Headers) -> Heading:
    bare = ParsedMail(
        authors=headers.authors(fields),
        subject="",
        text="",
        content_digest=b"",
        header_id=headers.own_id(fields),
        references=headers.references(fields),
    )
    subject = headers.readable(headers.first(fields, "subject"), headers.MAX_SUBJECT_CHARS)
    return Heading(
        sender=sole_author(bare) or "",
        recipients=_addresses((*headers.mailboxes(fields, "to"), *headers.mailboxes(fields, "cc"))),
        reply_to=_addresses(headers.mailboxes(fields, "reply-to")),
        header_id=bare.header_id,
        chain=chain(bare),
        is_forward=bool(FORWARD_SUBJECT.match(subject)),
    )


def _addresses(mailboxes: tuple[Mailbox, ...]) -> tuple[str, ...]:
    return tuple(filter(None, (normal_address(each.address) for each in mailboxes[:_MOST_RECIPIENTS])))
