"""What providers' webhooks and IMAP hand their mail to."""

from datetime import datetime

from attrs import evolve, frozen

from mailward.domain.addresses.spelling import bare_addresses
from mailward.domain.mail import Delivery, DeliveryReport
from mailward.domain.shared.channels import ChannelKind
from mailward.domain.shared.memos import Memo
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.replies.suppressions import apply_report
from mailward.domain.usecases.shared.channel_health import note_attempt
from mailward.domain.usecases.shared.core import Core


@frozen
class SourceSink:
    core: Core
    intake: Intake

    async def deliver(self, delivery: Delivery) -> object:
        return await self._store(_addressed(delivery))

    async def _store(self, delivery: Delivery) -> object:
        return await self.intake.deliver(delivery)

    async def sent(self, delivery: Delivery) -> None:
        await self.intake.take_sent(_addressed(delivery))

    async def report(self, report: DeliveryReport) -> None:
        await apply_report(self.core, report)

    async def hosts(self, address: str) -> bool:
        return any([await self.intake.hosts(each) for each in bare_addresses(address)])

    async def note(self, source: str, problem: str | None = None) -> None:
        await note_attempt(self.core, ChannelKind.SOURCE, source, problem)

    async def recall(self, key: str) -> str | None:
        async with self.core.store.read() as reader:
            memo = await reader.get(Memo, f"checkpoint:{key}")
        return memo.value if memo else None

    async def remember(self, key: str, value: str) -> None:
        async with self.core.store.transaction() as tx:
            tx.save(Memo(f"checkpoint:{key}", value))

    async def bind(self, key: str, value: str, until: datetime) -> bool:
        name = f"binding:{key}"
        async with self.core.store.transaction() as tx:
            await tx.lock_names([name])
            memo = await tx.get(Memo, name)
            if memo is None:
                tx.add(Memo(name, value, until))
            return memo is None or memo.value == value


def _addressed(delivery: Delivery) -> Delivery:
    return evolve(delivery, recipients=bare_addresses(delivery.recipients))
