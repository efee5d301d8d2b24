"""Bounces and complaints, and the addresses that they stop us from writing to."""

from uuid import UUID

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.replies.reply import Reply, SentId, Suppression, suppression_id
from mailward.domain.replies.reply_states import MAX_DETAIL_LENGTH, after_report
from mailward.domain.shared.text import one_line, storable
from mailward.domain.usecases.replies.person_answers import save_reported
from mailward.domain.usecases.replies.reply_records import save_reply
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import Not, OneOf, where

_SUPPRESSING = (Trouble.HARD_BOUNCE, Trouble.COMPLAINT)


async def apply_report(core: Core, report: DeliveryReport) -> None:
    """Anyone can write a report, so it counts only if it quotes an id that went to that address."""
    quoted = OneOf([storable(each) for each in report.quoted_ids])
    async with core.store.read() as reader:
        asked = reader.find(Reply, header_id=quoted, written_by=Not(None))
        sent, answers = await reader.find(SentId, value=quoted), await asked
    known = [*sent, *(SentId(each.header_id, each.id, each.owner_id) for each in answers)]
    if not known:
        return
    # The References of a reply also name the replies before it.
    latest = max(known, key=lambda each: each.reply_id)
    # A person's answer is recorded once for each of its recipients.
    for each in known:
        if each.value == latest.value:
            await _apply(core, report, each)


async def _apply(core: Core, report: DeliveryReport, sent: SentId) -> None:
    named = {normal_address(address) for address in report.recipients}
    async with core.locked(sent.owner_id) as work:
        reply = await work.tx.get(Reply, sent.reply_id)
        if reply and (reply.recipient in named or not named):
            await mark_trouble(work, reply, report.trouble, report.detail)


async def mark_trouble(work: Work, reply: Reply, trouble: Trouble, said: str) -> None:
    detail = one_line(storable(said), MAX_DETAIL_LENGTH)
    reported = after_report(reply, trouble, detail, work.now)
    if reported != reply and reply.written_by:
        await save_reported(work, reported)
    elif reported != reply:
        await save_reply(work, reported)
    # A repeat must not undo the owner's clearing.
    if reported.trouble is not reply.trouble and trouble in _SUPPRESSING:
        key = suppression_id(reply.owner_id, reply.recipient)
        work.tx.save(Suppression(key, reply.owner_id, reply.recipient, trouble, detail, work.now))


async def suppressed_addresses(core: Core, owner_id: UUID, request: PageRequest) -> Page[Suppression]:
    async with core.store.read() as reader:
        return await newest_page(reader, where(Suppression, owner_id=owner_id), request)


async def clear_suppression(core: Core, caller: OwnerCaller, suppression: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        await work.owned(Suppression, suppression, "suppression")
        await work.tx.delete(Suppression, id=suppression)
        await work.recheck_soon()
        work.audit(caller, "suppression.cleared", suppression)
