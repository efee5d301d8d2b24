from uuid import UUID

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.events import Subject, settings_event
from mailward.domain.errors import conflict, invalid
from mailward.domain.inboxes.inbound import digest
from mailward.domain.money.ledger import Entry, EntryKind, balance, undoing
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import where


async def grant(
    core: Core, operator: OwnerCaller, owner_id: UUID, *, paid: int, free: int, note: str, key: str | None
) -> Entry:
    if min(paid, free) < 0 or paid + free == 0:
        raise invalid("paid", "must be above 0, unless free points are granted")
    async with core.locked(owner_id) as work:
        entry_id = digest("grant", owner_id.hex, key) if key else work.new_id()
        if earlier := await work.tx.get(Entry, entry_id):
            if (earlier.paid, earlier.free) != (paid, free):
                raise conflict("This idempotency key was used for another amount.")
            return earlier
        entry = Entry(entry_id, owner_id, work.now, EntryKind.GRANT, paid, free, note=note)
        work.post(entry)
        work.tx.emit(settings_event(owner_id, Subject.MONEY))
        await work.recheck_soon()
        work.audit(operator, "points.granted", entry.id, f"{paid:,} paid, {free:,} free")
        return entry


async def reverse(core: Core, operator: OwnerCaller, entry_id: UUID, note: str) -> Entry:
    async with core.store.read() as reader:
        entry = found(await reader.get(Entry, entry_id), "ledger entry")
    if entry.undoes:
        raise conflict("A refund or a reversal cannot be reversed.")
    async with core.locked(entry.owner_id) as work:
        if not await work.tx.get(Entry, undoing(entry, EntryKind.REVERSAL, work.now).id):
            work.audit(operator, "points.reversed", entry.id, note)
            work.tx.emit(settings_event(entry.owner_id, Subject.MONEY))
        return await undo(work, entry, EntryKind.REVERSAL, note)


async def undo(work: Work, entry: Entry, kind: EntryKind, note: str = "") -> Entry:
    """Once, however often it is asked for."""
    opposite = undoing(entry, kind, work.now, note)
    if earlier := await work.tx.get(Entry, opposite.id):
        return earlier
    was_short = balance(work.owner) < max(work.limits.inbound_price, work.limits.reply_price)
    work.post(opposite)
    if was_short:
        await work.recheck_soon()
    return opposite


async def history(core: Core, owner_id: UUID, request: PageRequest) -> Page[Entry]:
    async with core.store.read() as reader:
        return await newest_page(reader, where(Entry, owner_id=owner_id), request)
