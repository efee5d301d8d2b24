"""Finding what has come to need a person, and what has piled up. Several processes may do it at once."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from attrs import evolve

from mailward.domain.alerts.news import NoticedBacklog
from mailward.domain.alerts.recipients import Recipient, expecting, hurried
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, digest
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import BACKLOGS
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.alerts.recipient_records import CHANNELS_LOCK, recipient_for, zone_of
from mailward.domain.usecases.mailbox.backlogs import (
    FAILING,
    QUARANTINE_FULL,
    Backlog,
    all_backlogs,
    read_backlogs,
)
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.people import people_of
from mailward.domain.usecases.workflows.starts import WorkflowStarts
from mailward.domain.workflows.workflow import Trigger
from mailward.ports.store import OneOf, by_key, oldest

_BATCH = 200
# Whoever pauses an inbox knows that its mail waits.
_CAUSES = {*BACKLOGS, QUARANTINE_FULL, *FAILING} - {Reason.PAUSED}


async def notice_needs(core: Core, channel_ids: Collection[UUID]) -> None:
    """A batch for each owner in turn, so that one owner's flood keeps no other waiting."""
    more = True
    while more:
        async with core.store.read() as reader:
            owner_ids = await reader.ids(InboundEmail, "owner_id", unnoticed=True)
        more = False
        for owner_id in owner_ids:
            with suppress(Refusal):  # the owner may be gone by now
                async with core.locked(owner_id) as work:
                    more |= await _notice_batch(work, channel_ids) == _BATCH


async def _notice_batch(work: Work, channel_ids: Collection[UUID]) -> int:
    mails = await work.tx.find(InboundEmail, oldest(_BATCH), owner_id=work.owner.id, unnoticed=True)
    if mails:
        workflows = await WorkflowStarts.load(work.tx, {work.owner.id: work})
        moment = await _announce_news(work, channel_ids)
        for mail in mails:
            noticed = evolve(mail, unnoticed=False, noticed_at=moment)
            work.tx.save(noticed)
            workflows.trigger(work, Trigger.NEEDS_OWNER, noticed)
    return len(mails)


async def notice_backlogs(core: Core, channel_ids: Collection[UUID]) -> None:
    """Takes an owner's lock only where a first look shows a change."""
    seen = by_key(_as_noticed(await all_backlogs(core), core.clock.now()))
    async with core.store.read() as reader:
        known = by_key(await reader.find(NoticedBacklog))
    changed = [each for each in (known | seen).values() if _differs(known.get(each.id), seen.get(each.id))]
    for owner_id in {each.owner_id for each in changed}:
        with suppress(Refusal):
            async with core.locked(owner_id) as work:
                inbox_ids = {each.inbox_id for each in changed if each.owner_id == owner_id}
                await _update_backlogs(work, inbox_ids, channel_ids)


async def _update_backlogs(work: Work, inbox_ids: Collection[UUID], channel_ids: Collection[UUID]) -> None:
    tx = work.tx
    known = by_key(await tx.find(NoticedBacklog, inbox_id=OneOf(inbox_ids)))
    found = [
        (inbox, backlog)
        for inbox in await tx.find(Inbox, id=OneOf(inbox_ids))
        for backlog in await read_backlogs(work.core, tx, inbox)
    ]
    seen = by_key(_as_noticed(found, work.now))
    grown = {key for key, each in seen.items() if _has_grown(known.get(key), each)}
    causes = {seen[key].cause for key in grown}
    moment = await _announce_news(work, channel_ids, causes) if grown else work.now
    tx.save(
        *(evolve(each, grew_at=moment if key in grown else known[key].grew_at) for key, each in seen.items())
    )
    await tx.delete(NoticedBacklog, id=OneOf(known.keys() - seen))


def _as_noticed(backlogs: Iterable[tuple[Inbox, Backlog]], now: datetime) -> list[NoticedBacklog]:
    """Without their detail, which can quote a sender or another server."""
    return [
        NoticedBacklog(
            digest(inbox.id.hex, each.cause, each.quota or ""),
            inbox.owner_id,
            inbox.id,
            str(each.cause),
            each.count,
            each.pause,
            each.quota,
            now,
        )
        for inbox, each in backlogs
        if each.cause in _CAUSES
    ]


def _differs(known: NoticedBacklog | None, seen: NoticedBacklog | None) -> bool:
    return known is None or seen is None or (known.count, known.pause) != (seen.count, seen.pause)


def _has_grown(known: NoticedBacklog | None, seen: NoticedBacklog) -> bool:
    return known is None or seen.count > known.count or seen.pause not in (None, known.pause)


async def _announce_news(work: Work, channel_ids: Collection[UUID], causes: Collection[str] = ()) -> datetime:
    """Gives every recipient a time to be told, and the news a time later than any alert written so far."""
    tx, owner_id = work.tx, work.owner.id
    await tx.lock_names([CHANNELS_LOCK])
    stored = tx.find(Recipient, owner_id=owner_id), tx.find(Recipient, owner_id=None)
    people, zone = await people_of(tx, owner_id), await zone_of(tx, owner_id)
    unset = [
        *(recipient_for(owner_id, each.id) for each in people),
        *(Recipient(key, None) for key in channel_ids),
    ]
    recipients = by_key([*unset, *await stored[0], *await stored[1]]).values()
    tx.save(*(hurried(expecting(each, work.now, zone), causes, work.now) for each in recipients))
    return max([work.now, *(each.tried_at + timedelta.resolution for each in recipients if each.tried_at)])
