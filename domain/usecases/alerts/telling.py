"""Sending alerts. Each attempt is committed first, so that of any number of processes only one makes it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.people import Member
from mailward.domain.alerts.marks import alert_id
from mailward.domain.alerts.news import Alert, Section, causes_in, is_worth_telling
from mailward.domain.alerts.recipients import GAP, Recipient, after_attempt, attempting, put_off
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import Alias
from mailward.domain.mail import Mailbox
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult
from mailward.domain.usecases.alerts import noticing, sections
from mailward.domain.usecases.alerts.reach import Reach
from mailward.domain.usecases.alerts.recipient_records import CHANNELS_LOCK, zone_of
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.outages import retry_on_outage
from mailward.domain.usecases.shared.people import people_of
from mailward.ports.alerts import AlertChannel
from mailward.ports.store import Not, OneOf, Transaction, ordered_by, until
from mailward.ports.transport import Transport

log = logging.getLogger(__name__)

_AT_ONCE = 4


@frozen
class Alerts:
    core: Core
    transport: Transport
    reach: Reach
    channels: Sequence[AlertChannel]
    # Puts the sections in words, for a person or for a channel.
    word: Callable[[Sequence[Section], Recipient], Alert]

    async def check_channels(self) -> None:
        for channel in self.channels:
            await channel.check()

    async def notice(self) -> None:
        channel_ids = [each.id for each in self.channels]
        await noticing.notice_needs(self.core, channel_ids)
        await noticing.notice_backlogs(self.core, channel_ids)

    async def tell_people(self) -> None:
        """Apart from the channels, so that a relay that hangs does not keep them waiting."""
        longest_due = ordered_by(Recipient, "due_at", limit=_AT_ONCE)
        due: list[Recipient] = []
        while True:
            async with self.core.store.read() as reader:
                before, now = due, until(self.core.clock.now())
                due = await reader.find(Recipient, longest_due, owner_id=Not(None), due_at=now)
            if not due or due == before:
                return
            await asyncio.gather(
                *(self._tell_person(each.owner_id, each.id) for each in due if each.owner_id)
            )

    async def tell_channels(self) -> None:
        async with self.core.store.read() as reader:
            ours = OneOf([each.id for each in self.channels])
            due = await reader.ids(Recipient, "id", id=ours, due_at=until(self.core.clock.now()))
        await asyncio.gather(*(self._tell_channel(each) for each in self.channels if each.id in due))

    async def _tell_person(self, owner_id: UUID, person_id: UUID) -> None:
        with suppress(Refusal):  # they may be gone by now
            async with self.core.store.read() as reader:
                absent = reader.count(Member, id=person_id, needs_sign_in=True)
                addresses = [each.email for each in await people_of(reader, owner_id) if each.id == person_id]
                needs_sign_in = await absent > 0
            if not addresses:
                return
            reachable = await self.reach.obstacle(addresses[0], needs_sign_in=needs_sign_in) is None
            async with self.core.locked(owner_id) as work:
                mail = await self._begin_mail(work, person_id, addresses[0], reachable=reachable)
            if mail:
                result = await self.transport.send(mail)
                await retry_on_outage(lambda: self._record_mail(owner_id, person_id, mail, result))

    async def _begin_mail(
        self, work: Work, person_id: UUID, address: str, *, reachable: bool
    ) -> OutgoingMail | None:
        tx, domain = work.tx, self.core.domain
        if (recipient := await tx.first(Recipient, id=person_id, due_at=until(work.now))) is None:
            return None
        found = await sections.for_person(tx, work.owner.id, domain, recipient.told_at)
        if not (wanted := is_worth_telling(found, recipient)) or not reachable:
            tx.save(evolve(recipient, due_at=work.now + GAP if wanted else None))
            return None
        if later := put_off(recipient, causes_in(found), work.now):
            tx.save(later)
            return None
        tx.save(attempting(recipient, work.now, causes_in(found)))
        # A relay that sends for one mailbox takes only the address that the inbox's replies come from.
        by_age = ordered_by(Alias, "created_at", "address", limit=1)
        alias = await tx.first(
            Alias, by_age, inbox_id=OneOf([each.inbox_id for each in found[:1] if each.inbox_id])
        )
        alert, key = self.word(found, recipient), work.new_id()
        return OutgoingMail(
            idempotency_key=str(key),
            sender=Mailbox(alias.address if alias else found[0].address or "", "Mailward"),
            recipient=address,
            subject=alert.subject,
            text=alert.text,
            date=work.now,
            header_id=alert_id(key, domain),
            in_reply_to=None,
            references=(alert_id(work.new_id(), domain),),
            is_reply=False,
        )

    async def _record_mail(
        self, owner_id: UUID, person_id: UUID, mail: OutgoingMail, result: SendResult
    ) -> None:
        async with self.core.locked(owner_id) as work:
            if recipient := await work.tx.first(Recipient, id=person_id, tried_at=mail.date):
                self._record(work.tx, recipient, result, await zone_of(work.tx, owner_id), str(person_id))

    async def _tell_channel(self, channel: AlertChannel) -> None:
        async with self.core.store.transaction() as tx:
            await tx.lock_names([CHANNELS_LOCK])
            now = self.core.clock.now()
            if (recipient := await tx.first(Recipient, id=channel.id, due_at=until(now))) is None:
                return
            found = await sections.for_operator(tx, self.core.domain, recipient.told_at)
            if not is_worth_telling(found, recipient):
                tx.save(evolve(recipient, due_at=None))
                return
            if later := put_off(recipient, causes_in(found), now):
                tx.save(later)
                return
            tx.save(attempting(recipient, now, causes_in(found)))
        result = await channel.send(self.word(found, recipient))

        async def record() -> None:
            async with self.core.store.transaction() as tx:
                await tx.lock_names([CHANNELS_LOCK])
                if attempt := await tx.first(Recipient, id=channel.id, tried_at=now):
                    self._record(tx, attempt, result, "UTC", channel.name)

        await retry_on_outage(record)

    def _record(
        self, tx: Transaction, recipient: Recipient, result: SendResult, zone: str, name: str
    ) -> None:
        tx.save(after_attempt(recipient, result, self.core.clock.now(), zone))
        if result.outcome is Outcome.ACCEPTED:
            log.info("an alert went to %s", name)
        else:
            log.warning("an alert to %s failed (%s)", name, result.outcome)
