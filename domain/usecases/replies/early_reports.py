"""A bounce can overtake the copy of the person's answer that it is about, so it is kept for a while."""

from uuid import UUID

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.inboxes.inbound import digest
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.replies.answers import PersonAnswer
from mailward.domain.replies.reply import Reply, is_own_id
from mailward.domain.shared.memos import Memo
from mailward.domain.shared.text import storable
from mailward.domain.shared.windows import HOUR
from mailward.domain.usecases.replies.suppressions import mark_trouble
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import Not, OneOf, where

# Anybody can write a report, so one leaves no more than this behind.
_MOST_RECIPIENTS = 10


async def keep(core: Core, owner_id: UUID, report: DeliveryReport) -> None:
    """Call it before the report is applied. The lock then lets at least one of the two see the other."""
    if not report.quoted_ids or is_own_id(header_id := report.quoted_ids[0], core.domain):
        return
    named = [normal_address(each) or each for each in report.recipients[:_MOST_RECIPIENTS]]
    said = f"{report.trouble} {storable(report.detail)}"
    async with core.locked(owner_id) as work:
        work.tx.save(
            *(Memo(_key(owner_id, header_id, each), said, work.now + HOUR) for each in named or [""])
        )


async def apply_to(work: Work, answer: PersonAnswer) -> None:
    """Once the answer has been recorded."""
    keys = [_key(work.owner.id, answer.header_id, each) for each in (answer.recipient, "")]
    recorded = where(Reply, inbox_id=answer.inbox_id, header_id=answer.header_id, recipient=answer.recipient)
    for memo in await work.tx.find(Memo, key=OneOf(keys)):
        trouble, _, detail = memo.value.partition(" ")
        for reply in await work.tx.find(recorded, written_by=Not(None)):
            await mark_trouble(work, reply, Trouble(trouble), detail)


def _key(owner_id: UUID, header_id: str, recipient: str) -> str:
    return f"report:{digest(owner_id.hex, storable(header_id), storable(recipient))}"
