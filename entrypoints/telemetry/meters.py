"""What this process has seen since it started. Plain counters, so that intake pays next to nothing."""

import logging
from collections import Counter, defaultdict
from enum import StrEnum
from time import perf_counter

from attrs import define, field, frozen

from mailward.domain.errors import QuarantineFull, TryLater
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.mail import Delivery
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.intake.source_sink import SourceSink
from mailward.entrypoints.telemetry.logs import fields

log = logging.getLogger(__name__)


_LOG_AGAIN_SECONDS = 60


class Deferral(StrEnum):
    CONNECTIONS = "connections"
    MEMORY = "memory"
    ADDRESS_SHARE = "address_share"
    TOO_SLOW = "too_slow"
    QUARANTINE_FULL = "quarantine_full"
    UNAVAILABLE = "unavailable"


@define
class Meters:
    # By source and outcome.
    deliveries: Counter[tuple[str, str]] = field(factory=Counter)
    # By source.
    seconds: defaultdict[str, float] = field(factory=lambda: defaultdict(float))
    # By status and the reason for holding.
    verdicts: Counter[tuple[str, str]] = field(factory=Counter)
    # By their last state.
    runs: Counter[str] = field(factory=Counter)
    deferrals: Counter[Deferral] = field(factory=Counter)
    _logged_at: dict[Deferral, float] = field(factory=dict, init=False)

    def defer(self, cause: Deferral, client: str | None = None) -> None:
        """Counts every one, and logs each cause once a minute, so that a flood cannot fill the log."""
        self.deferrals[cause] += 1
        now = perf_counter()
        if cause not in self._logged_at or now - self._logged_at[cause] > _LOG_AGAIN_SECONDS:
            self._logged_at[cause] = now
            log.warning("deferred", extra=fields(cause=cause, total=self.deferrals[cause], client=client))


METERS = Meters()


@frozen
class MeteredIntake:
    _intake: Intake

    async def hosts(self, recipient: str) -> bool:
        return await self._intake.hosts(recipient)

    async def deliver(self, delivery: Delivery) -> list[InboundEmail]:
        began, outcome = perf_counter(), "error"
        try:
            mails = await self._intake.deliver(delivery)
            outcome = "stored" if mails else "unknown_recipient"
        except TryLater as refusal:
            outcome = "deferred"
            METERS.defer(
                Deferral.QUARANTINE_FULL if isinstance(refusal, QuarantineFull) else Deferral.UNAVAILABLE
            )
            raise
        finally:
            METERS.deliveries[delivery.source, outcome] += 1
            METERS.seconds[delivery.source] += perf_counter() - began
        for mail in mails:
            held_for = None if mail.status is Status.DISPATCHED else mail.reason
            METERS.verdicts[mail.status, held_for or ""] += 1
            if log.isEnabledFor(logging.DEBUG):
                log.debug("mail", extra=fields(mail=mail.id, status=mail.status, reason=held_for))
        return mails


class MeteredSink(SourceSink):
    async def _store(self, delivery: Delivery) -> object:
        if not (mails := await MeteredIntake(self.intake).deliver(delivery)):
            about = fields(
                source=delivery.source, provider_id=delivery.provider_id, recipients=len(delivery.recipients)
            )
            log.warning("a mail was not stored, since no inbox has any of its recipients", extra=about)
        return mails
