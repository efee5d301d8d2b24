from uuid import UUID

from mailward.domain.alerts.recipients import Frequency, Recipient, afresh
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import StoreReader, oldest

# The operator's channels belong to no owner, so their records are written under this name.
CHANNELS_LOCK = "alerts:channels"


def recipient_for(owner_id: UUID, person_id: UUID) -> Recipient:
    """As it is until the person chooses, or there is news."""
    return Recipient(person_id, owner_id, None if person_id == owner_id else person_id)


async def recipient_of(work: Work, person_id: UUID) -> Recipient:
    return await work.tx.get(Recipient, person_id) or recipient_for(work.owner.id, person_id)


async def zone_of(reader: StoreReader, owner_id: UUID) -> str:
    """An account's morning is that of its oldest inbox."""
    inbox = await reader.first(Inbox, oldest(1), owner_id=owner_id)
    return inbox.time_zone if inbox else "UTC"


async def start_afresh(work: Work, person_id: UUID, frequency: Frequency | None = None) -> None:
    recipient = await recipient_of(work, person_id)
    zone = await zone_of(work.tx, work.owner.id)
    work.tx.save(afresh(recipient, frequency or recipient.frequency, work.now, zone))
