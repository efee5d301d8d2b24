"""What an owner's client needs to hear when it connects, or comes back."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from mailward.domain.conversations import Conversation, Message, Origin, surface_of
from mailward.domain.events import Event, EventType, inbox_event, message_event
from mailward.domain.inboxes import Tally
from mailward.domain.usecases.core import Core
from mailward.ports.store import Between, Not, OneOf, by_key, oldest

MAX_REPLAYED = 500
# A record is dated a little before its event arrives.
_OVERLAP = timedelta(seconds=5)


async def missed(core: Core, owner_id: UUID, since: datetime | None) -> list[Event]:
    """Made again from what is stored. Streamed pieces are not: their whole text is in a message."""
    counts = await unread_counts(core, owner_id, None)
    if since is None:
        return counts
    async with core.store.read() as reader:
        where = {
            "owner_id": owner_id,
            "origin": Not(Origin.INBOUND_EMAIL),
            "created_at": Between(since - _OVERLAP),
        }
        messages = await reader.find(Message, oldest(MAX_REPLAYED + 1), **where)
        conversations = by_key(
            await reader.find(Conversation, id=OneOf({each.conversation_id for each in messages}))
        )
    if len(messages) > MAX_REPLAYED:
        return [*counts, Event(owner_id, EventType.RESYNC, {})]
    said = [message_event(each, surface_of(conversations.get(each.conversation_id))) for each in messages]
    changed = [inbox_event(EventType.MAILBOX_CHANGED, owner_id, UUID(str(c.data["inboxId"]))) for c in counts]
    return [*said, *changed, *counts]


async def unread_counts(core: Core, owner_id: UUID, inbox_ids: Collection[UUID] | None) -> list[Event]:
    async with core.store.read() as reader:
        total = reader.total(Tally, "unread", owner_id=owner_id)
        chosen = {} if inbox_ids is None else {"inbox_id": OneOf(inbox_ids)}
        tallies = await reader.find(Tally, None, owner_id=owner_id, **chosen)
        return [
            Event(
                owner_id,
                EventType.UNREAD_COUNT,
                {"inboxId": str(tally.inbox_id), "count": tally.unread, "total": await total},
            )
            for tally in tallies
        ]
