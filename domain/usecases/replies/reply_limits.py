"""When the reply limits will let a reply go."""

from datetime import datetime

from attrs import frozen

from mailward.domain.replies.reply import Reply, ReplySlot, recipient_key
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.text import quantity
from mailward.domain.shared.windows import DAY, HOUR, next_opening
from mailward.domain.usecases.shared.core import Work
from mailward.domain.usecases.shared.rolling_limits import RollingLimit, openings
from mailward.ports.store import Where, newest, place_in_time, where


@frozen
class Wait:
    until: datetime
    rule: str
    in_hourly_queue: bool


async def wait_for_limits(work: Work, reply: Reply, *, queued: bool) -> Wait | None:
    """None if it may go now. A reply that will be `queued` takes its place behind the older ones."""
    hourly, daily = work.limits.replies_per_inbox_hour, work.limits.replies_per_recipient_day
    from_inbox = where(ReplySlot, inbox_id=reply.inbox_id)
    to_recipient = where(ReplySlot, recipient_key=recipient_key(reply.owner_id, reply.recipient))
    for_inbox, for_recipient = await openings(
        work, RollingLimit(from_inbox, hourly, HOUR), RollingLimit(to_recipient, daily, DAY)
    )
    if for_inbox and queued:
        for_inbox = await _turn_in_queue(work, reply, from_inbox, hourly) or for_inbox
    if for_recipient and for_recipient >= (for_inbox or for_recipient):
        return Wait(
            for_recipient,
            f"The limit is {quantity(daily, 'reply', 'replies')} to one recipient in 24 hours.",
            False,
        )
    return (
        Wait(
            for_inbox, f"The limit is {quantity(hourly, 'reply', 'replies')} from an inbox in an hour.", True
        )
        if for_inbox
        else None
    )


async def _turn_in_queue(work: Work, reply: Reply, slots: Where[ReplySlot], limit: int) -> datetime | None:
    """Each older reply in the queue counts as if it had gone at its own time."""
    used = work.tx.find(slots, newest(limit))
    queue = where(Reply, inbox_id=reply.inbox_id, state=ReplyState.LIMITED, in_hourly_queue=True)
    ahead = await work.tx.find(queue, newest(limit, place_in_time(reply)))
    times = [*(slot.created_at for slot in await used), *(each.due_at for each in ahead if each.due_at)]
    return next_opening(times, limit, HOUR, work.now)
