from uuid import UUID
from zoneinfo import ZoneInfo

from attrs import field, frozen

from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.reports.days import USUAL_DAYS, day_starts, read_range
from mailward.domain.reports.figures import Facts, Report, report
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.shared.core import Core, inbox_of
from mailward.ports.reports import ReportFacts
from mailward.ports.store import Between, newest, oldest, where


@frozen
class ReportRequest:
    from_: str | None = field(
        default=None, metadata=spec("The first day, in the inbox's time zone.", most=100)
    )
    to: str | None = field(default=None, metadata=spec("The last day. By default, today.", most=100))
    days: int | None = field(
        default=None,
        metadata=spec(f"How many, in place of `from`. By default, {USUAL_DAYS}.", least=1, most=10_000),
    )


@frozen
class Reports:
    core: Core
    facts: ReportFacts

    async def of_inbox(self, owner_id: UUID, agent_id: UUID, request: ReportRequest) -> Report:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            zone = ZoneInfo(inbox.time_zone)
            first, last = read_range(request.from_, request.to, request.days, self.core.clock.now(), zone)
            span = Between(day_starts(first, first, zone)[0], day_starts(last, last, zone)[1])
            mails = where(InboundEmail, inbox_id=inbox.id, created_at=span)
            asked = reader.first(mails, oldest(1)), reader.first(mails, newest(1))
            # A range of decades costs no more than its days with mail.
            ends = [mail.created_at.astimezone(zone).date() for each in asked if (mail := await each)]
        facts = await self.facts.read(inbox.id, day_starts(ends[0], ends[-1], zone)) if ends else Facts()
        return report(facts, ends[0] if ends else first, first, last, inbox.time_zone)
