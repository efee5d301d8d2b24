"""What an alert tells: counts, reasons and our own addresses. No field can hold what a sender wrote."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.agents.model_health import Pause
from mailward.domain.alerts.recipients import Frequency, Recipient
from mailward.domain.inboxes.inbound import NEVER_NEWS
from mailward.domain.inboxes.quarantine import Quota
from mailward.domain.inboxes.reasons import Reason


@frozen
class NoticedBacklog:
    """A backlog as it was last seen. It is news when it forms, and whenever it grows."""

    id: UUID
    owner_id: UUID
    inbox_id: UUID
    cause: str
    count: int
    pause: Pause | None
    quota: Quota | None
    grew_at: datetime


@frozen
class Need:
    """The mails that need a person for one reason."""

    reason: Reason
    count: int
    new: int


@frozen
class Section:
    """About one inbox or, with no id and no address, about those of other owners together."""

    inbox_id: UUID | None
    address: str | None
    needs: tuple[Need, ...]
    backlogs: tuple[NoticedBacklog, ...]


@frozen
class Alert:
    subject: str
    text: str


def causes_in(sections: Sequence[Section]) -> set[str]:
    return {each.cause for section in sections for each in section.backlogs}


def is_worth_telling(sections: tuple[Section, ...], recipient: Recipient) -> bool:
    """A daily alert also reminds of what still waits."""
    if recipient.frequency is Frequency.DAILY:
        return bool(sections)
    grew = any(
        each.grew_at > (recipient.told_at or NEVER_NEWS) for section in sections for each in section.backlogs
    )
    return grew or any(need.new for section in sections for need in section.needs)
