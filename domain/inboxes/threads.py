"""A thread is (inbox, sender, chain of references). Subjects play no part."""

from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from attrs import frozen

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.inboxes.inbound import digest
from mailward.domain.mail import ParsedMail


@frozen
class ThreadLink:
    """Says which thread a message id belongs to, for one inbox and one sender."""

    id: UUID
    inbox_id: UUID
    thread_key: UUID


def link_ids(inbox_id: UUID, sender: str, header_ids: Iterable[str]) -> tuple[UUID, ...]:
    """The sender is part of the key, so somebody else's References join nothing."""
    return tuple(digest(inbox_id.hex, sender, header_id) for header_id in header_ids) if sender else ()


def chain(parsed: ParsedMail) -> tuple[str, ...]:
    """Nearest ancestor first. Its own id comes last, and finds an answer that overtook it."""
    own = (parsed.header_id,) if parsed.header_id else ()
    return (*reversed(parsed.references), *own)


def writers_links(inbox_id: UUID, parsed: ParsedMail) -> tuple[UUID, ...]:
    """The links of all whom a forwarder's mail names, since only its inbox knows which of them counts."""
    named = (parsed.forwarding.author, *parsed.forwarding.reply_to) if parsed.forwarding else ()
    writers = filter(None, (normal_address(each.address) for each in named))
    return tuple(link for writer in writers for link in link_ids(inbox_id, writer, chain(parsed)))


def joined_thread(links: Sequence[UUID], known: Mapping[UUID, UUID]) -> UUID | None:
    return next((known[link] for link in links if link in known), None)
