"""The way in for all mail: read it, check its sender, then admit and store it in a shared transaction."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from attrs import define, evolve, frozen

from mailward.domain.accounts.people import Member
from mailward.domain.addresses.allowlist import matching_pattern
from mailward.domain.alerts.marks import is_about_alert
from mailward.domain.errors import QuarantineFull, TryLater
from mailward.domain.inboxes import admission, duplicates, mail_states, quarantine, threads
from mailward.domain.inboxes.duplicates import Imprint, Keys
from mailward.domain.inboxes.forwarders import forwarded, taken_from
from mailward.domain.inboxes.inbound import (
    Arrival,
    InboundEmail,
    MailContent,
    Status,
    content_of,
    new_mail,
    sole_author,
    unreadable,
)
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.mail import Delivery, UnreadableMail
from mailward.domain.shared.memos import RESTORED_AT, Memo
from mailward.domain.shared.text import storable
from mailward.domain.usecases.intake import colleagues
from mailward.domain.usecases.intake.batching import Batcher
from mailward.domain.usecases.intake.colleagues import HeldCopy
from mailward.domain.usecases.intake.dispatch import Dispatcher, admission_facts
from mailward.domain.usecases.intake.postmaster import postmaster_route, stand_in_for
from mailward.domain.usecases.intake.routing import Route, Routes
from mailward.domain.usecases.intake.sender_proofs import SenderProofs
from mailward.domain.usecases.replies import early_reports
from mailward.domain.usecases.replies.suppressions import apply_report
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.workflows.workflow import Trigger
from mailward.ports.mail import MailReader, SenderCheck
from mailward.ports.seals import SealCheck
from mailward.ports.store import OneOf, StoreReader, by_key


@frozen
class _Parcel:
    """One arrival for one inbox."""

    arrival: Arrival
    route: Route
    envelope_recipient: str
    keys: Keys
    links: tuple[UUID, ...]
    recipients_links: tuple[UUID, ...]

    def repeated_in(self, stored: Mapping[UUID, InboundEmail]) -> InboundEmail | None:
        return next(filter(None, map(stored.get, self.keys.same)), None)


class Intake:
    def __init__(self, core: Core, reader: MailReader, sender_check: SenderCheck, seals: SealCheck) -> None:
        self._core = core
        self._reader = reader
        self._proofs = SenderProofs(sender_check, seals)
        self.routes = Routes(core)
        self._batcher: Batcher[_Parcel, InboundEmail | TryLater] = Batcher(self._store)

    async def hosts(self, recipient: str) -> bool:
        return bool(await self.routes.find(recipient) or await stand_in_for(self._core, recipient))

    async def deliver(self, delivery: Delivery) -> list[InboundEmail]:
        """Returns once the mail is durable: one for each inbox addressed, and for a replay the first."""
        routes: dict[UUID, tuple[Route, str]] = {}
        for recipient in delivery.recipients:
            route = await self.routes.find(recipient) or await postmaster_route(self._core, recipient)
            # A copy for the postmaster must not keep the inbox's own mail from its agent.
            if route and (route.inbox_id not in routes or routes[route.inbox_id][0].stands_in):
                routes[route.inbox_id] = route, storable(recipient)
        if not routes:
            return []
        arrival = await self._examine(delivery)
        if report := arrival.parsed.report:
            for owner_id in {route.owner_id for route, _ in routes.values()}:
                await early_reports.keep(self._core, owner_id, report)
            await apply_report(self._core, report)
        sender, chain = sole_author(arrival.parsed) or "", threads.chain(arrival.parsed)
        stored = [
            self._batcher.submit(
                _Parcel(
                    arrival,
                    route,
                    to,
                    duplicates.keys_of(inbox_id, arrival),
                    threads.link_ids(inbox_id, sender, chain),
                    colleagues.recipients_links(inbox_id, arrival.parsed, route.address),
                ),
                route.owner_id,
                len(delivery.raw),
            )
            for inbox_id, (route, to) in routes.items()
        ]
        mails = []
        for result in [await stored[0]] if len(stored) == 1 else await asyncio.gather(*stored):
            if isinstance(result, TryLater):
                raise result  # the retry is harmless to the inboxes that have it already
            mails.append(result)
        return mails

    async def take_sent(self, delivery: Delivery) -> None:
        """For mail from a mailbox's Sent folder. What answers nobody here is left alone."""
        try:
            parsed = await self._reader.parse(delivery.raw, None)
        except UnreadableMail:
            return
        for recipient in delivery.recipients:
            route = found(await self.routes.find(recipient), "inbox")
            async with self._core.locked(route.owner_id) as work:
                inbox = await work.owned(Inbox, route.inbox_id, "inbox")
                await colleagues.take_sent(work, inbox, Arrival(delivery, parsed), route.address)

    async def _examine(self, delivery: Delivery) -> Arrival:
        try:
            parsed = await self._reader.parse(delivery.raw, delivery.return_path)
        except UnreadableMail as error:
            return unreadable(delivery, storable(str(error)))
        if delivery.left_behind:
            return Arrival(delivery, parsed, unreadable_because=delivery.left_behind)
        if (author := sole_author(parsed)) is None:
            return Arrival(delivery, parsed)
        return await self._proofs.check(delivery, parsed, author)

    async def _store(self, parcels: Sequence[_Parcel]) -> list[InboundEmail | TryLater]:
        routes = {parcel.route for parcel in parcels}
        async with self._core.store.transaction() as tx:
            locking = self._core.lock(tx, {route.owner_id for route in routes})
            asked_aliases = tx.find(
                Alias, address=OneOf({route.address for route in routes if route.is_alias})
            )
            seen = tx.find(
                InboundEmail, delivery_key=OneOf([key for parcel in parcels for key in parcel.keys.all])
            )
            replayed = tx.find(
                InboundEmail, provider_key=OneOf([p.keys.provider for p in parcels if p.keys.provider])
            )
            links = tx.find(
                ThreadLink,
                id=OneOf({link for parcel in parcels for link in (*parcel.links, *parcel.recipients_links)}),
            )
            restore = tx.first(
                Memo, key=OneOf([RESTORED_AT] if any(p.arrival.delivery.arrived_at for p in parcels) else [])
            )
            copies = [p for p in parcels if colleagues.names_others(p.arrival.parsed, p.route.address)]
            members = tx.find(Member, owner_id=OneOf({parcel.route.owner_id for parcel in copies}))
            asked_inboxes = tx.find(Inbox, id=OneOf({route.inbox_id for route in routes}))
            works, inboxes, aliases = await locking, by_key(await asked_inboxes), by_key(await asked_aliases)
            known = {link.id: link.thread_key for link in await links}
            proved_threads = await _load_writers_threads(tx, inboxes, parcels, known)
            stored = _without_old_lookalikes(works, parcels, await seen)
            stored.update((mail.provider_key, mail) for mail in await replayed if mail.provider_key)
            moved = {route for route in routes if not route.holds(inboxes, aliases, self._core.domain)}
            if moved:
                self.routes.forget()
            # Before the dispatcher loads its threads, since an answer changes them.
            answer_holds: dict[UUID, HeldCopy] = {}
            for parcel in (each for each in copies if each.route not in moved):
                work, inbox = works[parcel.route.owner_id], inboxes[parcel.route.inbox_id]
                verdict = await _as_copy(work, inbox, parcel, await members, stored, known, answer_holds)
                if isinstance(verdict, HeldCopy):
                    answer_holds[parcel.keys.own] = verdict
                elif verdict:
                    stored[parcel.keys.own] = verdict
            dispatcher = await Dispatcher.load(tx, works, inboxes.values(), set(known.values()))
            restored_at = datetime.fromisoformat(memo.value) if (memo := await restore) else None
            sources = await _load_sources(tx, parcels, known, stored)
            batch = _Batch(dispatcher, stored, known, proved_threads, restored_at, answer_holds, sources)
            results = [
                TryLater("The address has just changed.")
                if parcel.route in moved
                else batch.take(works[parcel.route.owner_id], inboxes[parcel.route.inbox_id], parcel)
                for parcel in parcels
            ]
            for place, (parcel, mail) in enumerate(zip(parcels, results, strict=True)):
                if parcel.arrival.delivery.arrived_at and isinstance(mail, InboundEmail):
                    results[place] = await colleagues.apply_earlier_answer(works[mail.owner_id], mail)
            for inbox in inboxes.values():
                works[inbox.owner_id].announce_counts(inbox.id)
            return results


async def _as_copy(
    work: Work,
    inbox: Inbox,
    parcel: _Parcel,
    members: Sequence[Member],
    stored: Mapping[UUID, InboundEmail],
    known: Mapping[UUID, UUID],
    holds: Mapping[UUID, HeldCopy],
) -> InboundEmail | HeldCopy | None:
    """What it is, if it is the copy of a mail that was written to somebody else."""
    if parcel.route.stands_in or parcel.arrival.unreadable_because or parcel.repeated_in(stored):
        return None
    joins = threads.joined_thread(parcel.links, known) is not None
    arrival, came_to = parcel.arrival, parcel.route.address
    verdict = await colleagues.take_copy(work, inbox, arrival, came_to, members, holds.values(), joins=joins)
    if verdict or joins:
        return verdict
    is_linked = threads.joined_thread(parcel.recipients_links, known) is not None
    return await colleagues.outsiders_copy(work, inbox, arrival, came_to, holds.values(), is_linked=is_linked)


async def _load_writers_threads(
    reader: StoreReader, inboxes: Mapping[UUID, Inbox], parcels: Sequence[_Parcel], known: dict[UUID, UUID]
) -> set[UUID]:
    """Adds the links of forwarded mail's writers to `known`, and gives their authenticated threads."""
    links = [
        link
        for parcel in parcels
        if parcel.arrival.forwarding and (inbox := inboxes.get(parcel.route.inbox_id)) and inbox.forwarders
        for link in threads.writers_links(inbox.id, parcel.arrival.parsed)
    ]
    if not links:
        return set()
    theirs = {link.id: link.thread_key for link in await reader.find(ThreadLink, id=OneOf(links))}
    known.update(theirs)
    keys = OneOf(set(theirs.values()))
    return set(await reader.ids(InboundEmail, "thread_key", thread_key=keys, authenticated=True))


async def _load_sources(
    reader: StoreReader,
    parcels: Sequence[_Parcel],
    known: Mapping[UUID, UUID],
    stored: Mapping[UUID, InboundEmail],
) -> dict[Imprint | None, str]:
    """What brought the stored mails of which these may be changed copies. Most batches have none."""
    named = [
        each for each in parcels if each.links and each.links[-1] in known and not each.repeated_in(stored)
    ]
    found = await reader.find(
        InboundEmail,
        thread_key=OneOf({known[each.links[-1]] for each in named}),
        header_id=OneOf({header_id for each in named if (header_id := each.arrival.parsed.header_id)}),
    )
    mails = by_key(
        [each for each in found if each.status is Status.DISPATCHED or mail_states.is_let_in(each.reason)]
    )
    contents = await reader.find(MailContent, mail_id=OneOf(mails))
    return {duplicates.imprint_of(mails[each.mail_id], each.sent_at): each.source for each in contents}


def _without_old_lookalikes(
    works: Mapping[UUID, Work], parcels: Sequence[_Parcel], seen: Sequence[InboundEmail]
) -> dict[UUID, InboundEmail]:
    """The stored mail that these repeat, by key. One that only reads like a new mail gives up its key."""
    stored = {mail.delivery_key: mail for mail in seen}
    for parcel in parcels if stored else ():
        for earlier in filter(None, map(stored.get, parcel.keys.same)):
            work = works[earlier.owner_id]
            by_id = earlier.delivery_key == parcel.keys.provider
            if not (by_id or duplicates.is_repeat(parcel.arrival, earlier, work.now)):
                work.tx.save(duplicates.without_its_key(stored.pop(earlier.delivery_key)))
    return stored


@define
class _Batch:
    """Each mail sees what the ones before it in the batch did."""

    _dispatcher: Dispatcher
    _by_delivery_key: dict[UUID, InboundEmail]
    _thread_by_link: dict[UUID, UUID]
    _proved_threads: set[UUID]
    _restored_at: datetime | None
    # By delivery key.
    _answer_holds: Mapping[UUID, HeldCopy]
    _sources: dict[Imprint | None, str]

    def take(self, work: Work, inbox: Inbox, parcel: _Parcel) -> InboundEmail | TryLater:
        if earlier := parcel.repeated_in(self._by_delivery_key):
            return earlier
        arrival = parcel.arrival
        mail = new_mail(
            arrival,
            mail_id=work.new_id(),
            owner_id=inbox.owner_id,
            inbox_id=inbox.id,
            thread_key=threads.joined_thread(parcel.links, self._thread_by_link) or work.new_id(),
            key=parcel.keys.own,
            provider_key=parcel.keys.provider,
            recipient=parcel.route.address,
            now=work.now,
        )
        links = parcel.links
        if mail.forwarding and taken_from(mail := forwarded(mail, inbox.forwarders)):
            links = threads.link_ids(inbox.id, mail.sender, threads.chain(arrival.parsed))
            joined = threads.joined_thread(links, self._thread_by_link)
            may_join = mail.authenticated or joined not in self._proved_threads
            mail = evolve(mail, thread_key=joined if joined and may_join else work.new_id())
        unproved = self._by_delivery_key.get(parcel.keys.unproved) if parcel.keys.unproved else None
        if unproved and not duplicates.is_repeat(arrival, unproved, work.now):
            unproved = None
        if unproved and duplicates.is_vouched_for(unproved, mail):
            return unproved
        pattern = matching_pattern(inbox.allowlist, mail.sender) if mail.sender else None
        mail = evolve(mail, matched_pattern=pattern, size=mail.size + len(arrival.delivery.trace))
        arrived_at = arrival.delivery.arrived_at
        facts = admission_facts(
            work,
            inbox,
            mail,
            readable=arrival.unreadable_because is None,
            before_restore=bool(arrived_at and self._restored_at and arrived_at < self._restored_at),
        )
        if parcel.route.stands_in:
            facts = evolve(facts, for_postmaster=True)
        if is_about_alert(arrival.parsed):
            facts = evolve(facts, about_alert=True)
        reason, detail = admission.reason_to_hold(facts), arrival.unreadable_because
        if answer_hold := self._answer_holds.get(mail.delivery_key):
            mail = evolve(mail, cited_thread_key=answer_hold.cited_thread_key)
            if not answer_hold.by_outsider or mail_states.is_let_in(reason):
                reason, detail = answer_hold.reason, None
        if mail_states.is_let_in(reason) and self._came_another_way(mail, arrival):
            reason = Reason.SECOND_COPY
        if reason:
            mail, tallies = mail_states.hold(mail, reason, detail), self._dispatcher.tallies
            if (fuller := quarantine.holding(tallies[inbox.id], mail, work.limits)) is None:
                return QuarantineFull()
            tallies[inbox.id] = fuller
            if mail.status is Status.QUARANTINED:
                self._dispatcher.workflows.trigger(work, Trigger.QUARANTINED, mail)
        else:
            mail = self._dispatcher.dispatch(work, inbox, mail, arrival.parsed.attachments)
        work.tx.add(mail, content_of(arrival, mail.id, parcel.envelope_recipient))
        work.tx.add_raw_mail(mail.id, arrival.delivery.trace + arrival.delivery.raw)
        if mail.authenticated and not answer_hold:  # nothing else may decide where later mail goes
            if inbox.forwarders:
                self._proved_threads.add(mail.thread_key)
            for link in links:
                if link not in self._thread_by_link:
                    self._thread_by_link[link] = mail.thread_key
                    work.tx.add(ThreadLink(link, inbox.id, mail.thread_key))
        if unproved and unproved.status is Status.QUARANTINED:
            work.save_mail(duplicates.replaced(unproved, work.now))
        self._by_delivery_key[mail.delivery_key] = mail
        if mail.provider_key:
            self._by_delivery_key[mail.provider_key] = mail
        return mail

    def _came_another_way(self, mail: InboundEmail, arrival: Arrival) -> bool:
        if (imprint := duplicates.imprint_of(mail, arrival.parsed.sent_at)) is None:
            return False
        if imprint in self._sources:
            return duplicates.may_be_copy(arrival.delivery, self._sources[imprint])
        self._sources[imprint] = arrival.delivery.source
        return False
