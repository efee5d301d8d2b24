"""Imported mail: what an archive says of it, which of it belongs together, and what answers what."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from uuid import UUID

from attrs import frozen

from mailward.domain.addresses.spelling import without_tag
from mailward.domain.inboxes.inbound import Arrival, InboundEmail, Status, digest, sole_author
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import ParsedMail
from mailward.domain.mail.quoting import new_text
from mailward.domain.replies.reply import Reply, fingerprint
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.text import tidy

SOURCE = "import"
_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)

# A correspondent, and a message id or thread key of theirs.
Name = tuple[str, str]


@frozen
class Mark:
    """What our own export says of a mail. It stands outside the mail, where no sender can write."""

    thread_key: UUID
    # The mail itself or, for a reply, the mail that it answers.
    mail_id: UUID
    # None for a reply.
    status: Status | None = None
    reason: Reason | None = None

    @property
    def is_held(self) -> bool:
        return self.status not in (None, Status.DISPATCHED)


@frozen
class Heading:
    """Addresses are in their normal spelling. `chain` has the nearest ancestor first, its own id last."""

    sender: str = ""
    recipients: tuple[str, ...] = ()
    reply_to: tuple[str, ...] = ()
    header_id: str | None = None
    chain: tuple[str, ...] = ()
    is_forward: bool = False


@frozen
class Archived:
    """One mail in an archive, without its content."""

    path: str
    start: int
    size: int
    heading: Heading
    # When the archive took it in.
    filed_at: datetime | None
    # Its place in an mbox, from 1. None for a mail that has a file to itself.
    number: int | None = None
    is_draft: bool = False
    filed_as_sent: bool = False
    # It was filed as spam or trash, and the user did not ask for that.
    is_junk: bool = False
    mark: Mark | None = None

    @property
    def place(self) -> str:
        return self.path if self.number is None else f"{self.path}, mail {self.number}"


@frozen
class Skipped:
    place: str
    cause: str


def is_sent(entry: Archived, own: Collection[str]) -> bool:
    if entry.mark:
        return entry.mark.status is None
    heading = entry.heading

    def is_own(address: str) -> bool:
        return address in own or without_tag(address) in own

    only_to_us = bool(heading.recipients) and all(map(is_own, heading.recipients))
    if is_own(heading.sender):  # a contact form writes from our address to our address
        return not only_to_us or all(map(is_own, heading.reply_to))
    return entry.filed_as_sent and not only_to_us


def reply_routes(received: Iterable[Archived]) -> dict[Name, str]:
    """The sender behind each Reply-To address and message id."""
    return {
        (address, each.heading.header_id): each.heading.sender
        for each in received
        for address in each.heading.reply_to
        if each.heading.header_id
    }


def cited(sent: Heading, routes: Mapping[Name, str]) -> list[Name]:
    """The mails that it may answer, best first. A forward cites a mail too, but is no answer to it."""
    if sent.is_forward:
        return []
    names = [(address, header_id) for header_id in sent.chain for address in sent.recipients]
    return [(sender, name[1]) for name in names for sender in (name[0], routes.get(name)) if sender]


class Chains:
    """Which mails of one correspondent refer to each other, however they are ordered."""

    def __init__(self, received: Iterable[Archived], sent: Iterable[Archived]) -> None:
        self._parents: dict[Name, Name] = {}
        for entry in received:
            self._join(_names(entry))
        # The owner's answer may be the only bridge between two of their mails.
        for heading in (entry.heading for entry in sent if not entry.mark):
            for address in heading.recipients:
                self._join([(address, header_id) for header_id in heading.chain])

    def of(self, entry: Archived) -> Name | None:
        return next(map(self._root, _names(entry)), None)

    def _join(self, names: Sequence[Name]) -> None:
        for name in names[1:]:
            self._parents[self._root(name)] = self._root(names[0])

    def _root(self, name: Name) -> Name:
        while (parent := self._parents.get(name, name)) != name:
            self._parents[name] = name = self._parents.get(parent, parent)
        return name


def _names(entry: Archived) -> list[Name]:
    ids = (entry.mark.thread_key.hex,) if entry.mark else entry.heading.chain
    return [(entry.heading.sender, each) for each in ids] if entry.heading.sender else []


def import_key(inbox_id: UUID, entry: Archived, arrival: Arrival) -> UUID:
    """The same for two saved copies of a mail, whose line ends and whose flags in headers may differ."""
    if entry.mark and entry.mark.is_held:
        # A held forgery must not pass for the real mail that it copies.
        return digest(inbox_id.hex, SOURCE, entry.mark.mail_id.hex)
    parsed = arrival.parsed
    if parsed.header_id is None:
        whole = arrival.delivery.raw.replace(b"\r\n", b"\n").strip()
        return digest(inbox_id.hex, SOURCE, sha256(whole).hexdigest())
    files = [
        each.name if each.content_type.startswith(("text/", "message/")) else f"{each.name} {each.size}"
        for each in parsed.attachments
    ]
    said = (parsed.header_id, str(parsed.sent_at), parsed.subject, tidy(parsed.text), *files)
    return digest(inbox_id.hex, SOURCE, sole_author(parsed) or "", *said)


def dated(entry: Archived, parsed: ParsedMail, now: datetime) -> datetime:
    """A date in the future would keep a mail at the top of every list."""
    candidates = (entry.filed_at,) if entry.mark else (parsed.sent_at, entry.filed_at)
    return next((moment for moment in candidates if moment and _EARLIEST <= moment <= now), now)


def past_reply(entry: Archived, arrival: Arrival, mail: InboundEmail, reply_id: UUID, now: datetime) -> Reply:
    parsed, sent_at = arrival.parsed, dated(entry, arrival.parsed, now)
    # A quotation is the correspondent's text, and must not pass for the owner's.
    text = tidy(parsed.text if entry.mark else new_text(parsed.text))
    header_id = parsed.header_id or f"<{import_key(mail.inbox_id, entry, arrival).hex}@import.invalid>"
    recipients = entry.heading.recipients
    return Reply(
        id=reply_id,
        owner_id=mail.owner_id,
        inbox_id=mail.inbox_id,
        thread_key=mail.thread_key,
        inbound_id=mail.id,
        fingerprint=fingerprint(mail, text),
        created_at=sent_at,
        state=ReplyState.SENT,
        sender=entry.heading.sender,
        sender_name=parsed.authors[0].name if parsed.authors else "",
        recipient=mail.sender if mail.sender in recipients or not recipients else recipients[0],
        subject=parsed.subject,
        text=text,
        header_id=header_id,
        thread_id=header_id,
        in_reply_to=mail.header_id,
        reference_ids=parsed.references,
        transport=SOURCE,
        sent_at=sent_at,
    )
