"""Bounces and complaints, and the addresses that they stop us from writing to."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts import OwnerCaller
from mailward.domain.addresses import normal_address
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.replies import MAX_DETAIL_LENGTH, Reply, ReplyState, SentId, Suppression, suppression_id
from mailward.domain.text import one_line, storable
from mailward.domain.usecases.core import Core
from mailward.domain.usecases.paging import Page, PageRequest, newest_page
from mailward.domain.usecases.reply_records import save_reply
from mailward.ports.store import OneOf

_SEVERITY = (None, Trouble.SOFT_BOUNCE, Trouble.HARD_BOUNCE, Trouble.COMPLAINT)


async def apply_report(core: Core, report: DeliveryReport) -> None:
    """Anyone can write a report, so it counts only if it quotes an id that we sent to that address."""
    async with core.store.read() as reader:
        known = await reader.find(SentId, value=OneOf([storable(each) for each in report.quoted_ids]))
    if not known:
        return
    # The References of a reply also name the replies before it.
    sent = max(known, key=lambda each: each.reply_id)
    named = {normal_address(address) for address in report.recipients}
    async with core.locked(sent.owner_id) as work:
        reply = await work.tx.get(Reply, sent.reply_id)
        if reply is None or (named and reply.recipient not in named):
            return
        # Events repeat and overtake each other. A repeat must not undo the owner's clearing.
        if _SEVERITY.index(report.trouble) <= _SEVERITY.index(reply.trouble):
            return
        detail = one_line(storable(report.detail), MAX_DETAIL_LENGTH)
        reply = evolve(reply, trouble=report.trouble, detail=detail or None)
        if report.trouble is Trouble.HARD_BOUNCE:
            reply = evolve(reply, state=ReplyState.PERMANENT_ERROR, due_at=None, outcome_unknown=False)
        await save_reply(work, reply)
        if report.trouble is not Trouble.SOFT_BOUNCE:
            key = suppression_id(reply.owner_id, reply.recipient)
            work.tx.save(Suppression(key, reply.owner_id, reply.recipient, report.trouble, detail, work.now))


async def suppressions(core: Core, owner_id: UUID, request: PageRequest) -> Page[Suppression]:
    async with core.store.read() as reader:
        return await newest_page(reader, Suppression, request, owner_id=owner_id)


async def clear_suppression(core: Core, caller: OwnerCaller, suppression: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        await work.owned(Suppression, suppression, "suppression")
        await work.tx.delete(Suppression, id=suppression)
        work.audit(caller, "suppression.cleared", suppression)
