"""What an owner's client needs to hear when it connects, or comes back."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from mailward.domain.agents.conversations import Conversation, EventOrigin, Message, surface_of
from mailward.domain.agents.events import Event, EventType, inbox_event, message_event, run_event
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import Between, Not, OneOf, by_key, oldest, ordered_by

MAX_REPLAYED = 500
# A record is dated a little before its event arrives.
_OVERLAP = timedelta(seconds=5)


async def missed(core: Core, owner_id: UUID, since: datetime | None) -> list[Event]:
    """Made again from what is stored. Streamed pieces are not: their whole text is in a message."""
    counts = await unread_counts(core, owner_id, None)
    if since is None:
        return counts
    window = Between(since - _OVERLAP)
    async with core.store.read() as reader:
        enough = oldest(MAX_REPLAYED + 1)
        live = reader.find(Run, enough, owner_id=owner_id, state=OneOf(LIVE))
        ended = reader.find(
            Run, ordered_by(Run, "ended_at", "id", limit=enough.limit), owner_id=owner_id, ended_at=window
        )
        messages = await reader.find(
            Message, enough, owner_id=owner_id, origin=Not(EventOrigin.INBOUND_EMAIL), created_at=window
        )
        runs = [*await ended, *await live]
        conversations = by_key(
            await reader.find(Conversation, id=OneOf({each.conversation_id for each in messages}))
        )
    if len(messages) + len(runs) > MAX_REPLAYED:
        return [*counts, Event(owner_id, EventType.RESYNC, {})]
    said = [message_event(each, surface_of(conversations.get(each.conversation_id))) for each in messages]
    changed = [inbox_event(EventType.MAILBOX_CHANGED, owner_id, UUID(str(c.data["inboxId"]))) for c in counts]
    return [*said, *map(run_event, runs), *changed, *counts]


async def unread_counts(core: Core, owner_id: UUID, inbox_ids: Collection[UUID] | None) -> list[Event]:
    """An inbox that has had no mail, or has just been deleted, counts as zero."""
    async with core.store.read() as reader:
        asked_total = reader.total(Tally, "unread", owner_id=owner_id)
        ids = await reader.ids(Inbox, "id", owner_id=owner_id) if inbox_ids is None else inbox_ids
        tallies = await reader.find(Tally, owner_id=owner_id, inbox_id=OneOf(ids))
        unread, total = {tally.inbox_id: tally.unread for tally in tallies}, await asked_total
    return [
        Event(
            owner_id,
            EventType.UNREAD_COUNT,
            {"inboxId": str(each), "count": unread.get(each, 0), "total": total},
        )
        for each in ids
    ]
