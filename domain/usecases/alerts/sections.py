"""Reading what waits at the moment of an alert, so that what has been dealt with is never told."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Owner
from mailward.domain.alerts.news import Need, NoticedBacklog, Section
from mailward.domain.inboxes.inbound import NEVER_NEWS, InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import NEEDS_PERSON
from mailward.ports.store import Not, OneOf, StoreReader, after, place_in_time, where


async def for_person(
    reader: StoreReader, owner_id: UUID, domain: str, told_at: datetime | None
) -> tuple[Section, ...]:
    return await _in_full(reader, await _troubled(reader, owner_id), domain, told_at)


async def for_operator(reader: StoreReader, domain: str, told_at: datetime | None) -> tuple[Section, ...]:
    """Anybody may be reading a channel, so other owners' inboxes are only counted, all together."""
    operators, inboxes = set(await reader.ids(Owner, "id", is_operator=True)), await _troubled(reader, None)
    own = await _in_full(reader, [each for each in inboxes if each.owner_id in operators], domain, told_at)
    others = [each.id for each in inboxes if each.owner_id not in operators]
    return (*own, await _section(reader, others, told_at)) if others else own


async def _troubled(reader: StoreReader, owner_id: UUID | None) -> list[Inbox]:
    inboxes = where(Inbox, owner_id=owner_id) if owner_id else where(Inbox)
    ids = OneOf(await reader.ids(inboxes, "id"))
    piling = reader.ids(NoticedBacklog, "inbox_id", inbox_id=ids)
    needy = await reader.ids(InboundEmail, "inbox_id", inbox_id=ids, noticed_at=Not(None))
    return sorted(await reader.find(Inbox, id=OneOf({*needy, *await piling})), key=place_in_time)


async def _in_full(
    reader: StoreReader, inboxes: Sequence[Inbox], domain: str, told_at: datetime | None
) -> tuple[Section, ...]:
    return tuple(
        [
            evolve(await _section(reader, [each.id], told_at), inbox_id=each.id, address=each.address(domain))
            for each in inboxes
        ]
    )


async def _section(reader: StoreReader, inbox_ids: Collection[UUID], told_at: datetime | None) -> Section:
    mails = where(InboundEmail, inbox_id=OneOf(inbox_ids), noticed_at=Not(None))
    fresh = mails.also(noticed_at=after(told_at or NEVER_NEWS))
    counts = {
        reason: (reader.count(mails, reason=reason), reader.count(fresh, reason=reason))
        for reason in NEEDS_PERSON
    }
    backlogs: dict[tuple[str, str], NoticedBacklog] = {}
    for each in await reader.find(NoticedBacklog, inbox_id=OneOf(inbox_ids)):
        key = (each.cause, each.quota or "")
        if alike := backlogs.get(key):
            each = evolve(each, count=each.count + alike.count, grew_at=max(each.grew_at, alike.grew_at))
        backlogs[key] = each
    needs = [Need(reason, await count, await new) for reason, (count, new) in counts.items() if await count]
    return Section(None, None, tuple(needs), tuple(backlogs[key] for key in sorted(backlogs)))
