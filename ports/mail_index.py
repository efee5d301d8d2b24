"""The owner's lists and searches, which read mail directly and change nothing."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol
from uuid import UUID

from attrs import frozen

from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail.search import Query
from mailward.domain.team.assignments import AssignedTo
from mailward.ports.store import Between, Where

# (created_at, id)
Position = tuple[datetime, UUID]
# A stray auto-reply must not stand for the conversation that it fell into.
STANDING = (Status.DISPATCHED, Status.QUARANTINED, Status.FAILED, Status.DISCARDED)


@frozen
class Selection:
    # It always names the inbox.
    where: Where[InboundEmail]
    by_thread: bool
    # The newest mail on the first page. What arrives later is ignored, so that pages do not shift.
    up_to: Position | None = None
    before: Position | None = None
    assigned: AssignedTo | None = None


@frozen
class Listed:
    mail: InboundEmail
    # Over its thread: all of its mail, and then the mail of this one's status.
    mail_count: int
    inbound_count: int
    unread_count: int
    reply_count: int
    # Those of its thread's dispatched mail, each once.
    thread_reasons: tuple[Reason, ...]
    assignee_id: UUID | None = None


@frozen
class Sent:
    """A reply that went out, and the mail that it answers."""

    listed: Listed
    reply_id: UUID
    sent_at: datetime
    # Enough of its start for a preview.
    text: str


class Match(NamedTuple):
    created_at: datetime
    id: UUID
    thread_key: UUID
    rank: float


class MailIndex(Protocol):
    async def recent(self, selection: Selection, limit: int) -> list[Listed]:
        """Newest first. By thread, only the newest selected mail of each.

        Where no status is selected, that is the newest of those whose status comes first in `STANDING`.
        """

    async def sent(self, selection: Selection, span: Between, limit: int) -> list[Sent]:
        """Each thread's last reply to selected mail within `span`, newest first. Positions are replies'."""

    async def matches(self, selection: Selection, query: Query, limit: int) -> list[Match]:
        """Newest first. By thread, none from a thread that had a match at or after `before`."""

    async def with_text(self, ids: Sequence[UUID]) -> list[tuple[Listed, str]]:
        """Each with its indexed text, its attachments' names and its replies, in no particular order."""

    async def is_behind(self, inbox_id: UUID) -> bool:
        """Whether a search may miss mail of this inbox that is yet to be indexed."""

    async def index(self) -> bool:
        """Makes a batch of new or changed mail searchable. True if more may be waiting."""
