"""The owner's lists and searches, which read mail directly and change nothing."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol
from uuid import UUID

from attrs import frozen

from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail.search import Query
from mailward.ports.store import Where

# (created_at, id)
Position = tuple[datetime, UUID]


@frozen
class Selection:
    # It always names the inbox.
    where: Where[InboundEmail]
    by_thread: bool
    # The newest mail on the first page. What arrives later is ignored, so that pages do not shift.
    up_to: Position | None = None
    before: Position | None = None


@frozen
class Listed:
    mail: InboundEmail
    # Over its whole thread.
    inbound_count: int
    unread_count: int
    reply_count: int
    # Those of its thread's dispatched mail, each once.
    thread_reasons: tuple[Reason, ...]


class Match(NamedTuple):
    created_at: datetime
    id: UUID
    thread_key: UUID
    rank: float


class MailIndex(Protocol):
    async def recent(self, selection: Selection, limit: int) -> list[Listed]:
        """Newest first. By thread, only the newest selected mail of each."""

    async def matches(self, selection: Selection, query: Query, limit: int) -> list[Match]:
        """Newest first. By thread, none from a thread that had a match at or after `before`."""

    async def with_text(self, ids: Sequence[UUID]) -> list[tuple[Listed, str]]:
        """Each with its indexed text, its attachments' names and its replies, in no particular order."""

    async def index(self) -> bool:
        """Makes a batch of new or changed mail searchable. True if more may be waiting."""
