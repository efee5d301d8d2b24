"""Buying, rotating and giving addresses."""

from datetime import timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.addresses.slugs import (
    SLUG_RULE,
    AddressRight,
    HeldName,
    RetiredAddress,
    Unavailable,
    objection,
    pushed_out,
    typed_slug,
)
from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.agents.events import EventType
from mailward.domain.errors import Code, Refusal, Risk, Unconfirmed, conflict, invalid
from mailward.domain.inboxes.inbound import digest
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.money.ledger import EntryKind
from mailward.domain.usecases.inboxes.inbox_settings import new_slug
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.domain.usecases.shared.throttle import throttle
from mailward.ports.store import OneOf, StoreReader

CHECKS_PER_MINUTE = 60


@frozen
class Offer:
    slug: str
    available: bool
    reason: Unavailable | None
    # What this inbox would pay, which is nothing for a name that it has had or that is held for its owner.
    price: int


@frozen
class Addresses:
    core: Core
    reserved_names: tuple[str, ...]

    async def check(self, owner_id: UUID, agent_id: UUID | None, typed: str) -> Offer:
        await self._throttle(owner_id)
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id) if agent_id else None
            price = (await self.core.limits(reader)).vanity_address_price
            return await self._offer(reader, owner_id, inbox, typed_slug(typed), price)

    async def claim(self, caller: OwnerCaller, agent_id: UUID, typed: str) -> Inbox:
        await self._throttle(caller.owner_id)
        slug = typed_slug(typed)
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            if slug == inbox.slug:
                return inbox
            await work.tx.lock_names([_lock(f"{slug}@{self.core.domain}")])
            offer = await self._offer(work.tx, inbox.owner_id, inbox, slug, work.limits.vanity_address_price)
            if offer.reason:
                raise _unavailable(offer.reason)
            right = _right(inbox, slug)
            work.debit(right.id, EntryKind.VANITY_ADDRESS, offer.price)
            work.tx.save(right)
            await work.tx.delete(HeldName, slug=slug)
            work.audit(caller, "address.claimed", inbox.id, slug)
            return await _move(work, inbox, slug, is_custom=True)

    async def rotate(self, caller: OwnerCaller, agent_id: UUID, confirm_custom_loss: bool) -> Inbox:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            if inbox.is_custom and not confirm_custom_loss:
                raise Unconfirmed(Risk.CUSTOM_LOSS, "This retires a custom address.")
            work.audit(caller, "address.rotated", inbox.id)
            return await _move(work, inbox, new_slug(), is_custom=False)

    async def add_alias(self, operator: OwnerCaller, agent_id: UUID, typed: str) -> Alias:
        address = self._whole(typed)
        async with self.core.store.read() as reader:
            owner_id = found(await reader.first(Inbox, agent_id=agent_id), "inbox").owner_id
        async with self.core.locked(owner_id) as work:
            inbox = await work.inbox(agent_id)
            await work.tx.lock_names([_lock(address)])
            if await self._holders(work.tx, address) - {inbox.id, owner_id}:
                raise conflict("Another inbox has this address, or it is held for another owner.")
            alias = Alias(address, inbox.id, work.now)
            work.tx.save(alias)
            work.audit(operator, "alias.added", inbox.id, address)
            work.announce(EventType.ADDRESS_CHANGED, inbox.id)
            return alias

    async def remove_alias(self, operator: OwnerCaller, typed: str) -> None:
        async with self.core.store.read() as reader:
            alias = found(await reader.get(Alias, self._whole(typed)), "alias")
            inbox = found(await reader.get(Inbox, alias.inbox_id), "alias")
        async with self.core.locked(inbox.owner_id) as work:
            await work.tx.delete(Alias, address=alias.address, inbox_id=inbox.id)
            work.audit(operator, "alias.removed", inbox.id, alias.address)
            work.announce(EventType.ADDRESS_CHANGED, inbox.id)

    async def aliases(self) -> list[Alias]:
        async with self.core.store.read() as reader:
            return sorted(await reader.find(Alias), key=lambda alias: alias.address)

    async def _throttle(self, owner_id: UUID) -> None:
        await throttle(self.core, f"address:{owner_id}", CHECKS_PER_MINUTE, timedelta(minutes=1))

    async def _offer(
        self, reader: StoreReader, owner_id: UUID, inbox: Inbox | None, slug: str, price: int
    ) -> Offer:
        if reason := objection(slug, self.reserved_names):
            return Offer(slug, available=False, reason=reason, price=price)
        holders = await self._holders(reader, f"{slug}@{self.core.domain}")
        if holders - {owner_id, inbox and inbox.id}:
            return Offer(slug, available=False, reason=Unavailable.TAKEN, price=price)
        held_before = inbox is not None and await reader.count(AddressRight, id=_right(inbox, slug).id)
        return Offer(
            slug, available=True, reason=None, price=0 if held_before or owner_id in holders else price
        )

    async def _holders(self, reader: StoreReader, address: str) -> set[UUID]:
        """The inboxes that have or had it, and the owner for whom it is held."""
        slugs = OneOf([address.rpartition("@")[0]] if domain_of(address) == self.core.domain else [])
        # One statement, so that a name on its way from one of these to another cannot be missed in both.
        current = reader.ids(Inbox, "id", slug=slugs)
        retired = reader.ids(RetiredAddress, "inbox_id", slug=slugs)
        held = reader.ids(HeldName, "owner_id", slug=slugs)
        aliased = await reader.ids(Alias, "inbox_id", address=address)
        return {*aliased, *await current, *await retired, *await held}

    def _whole(self, typed: str) -> str:
        text = typed.strip().removesuffix("@")
        if address := normal_address(text if "@" in text else f"{text}@{self.core.domain}"):
            return address
        raise invalid("address", "is not an email address")


def _lock(address: str) -> str:
    return f"address:{address}"


def _right(inbox: Inbox, slug: str) -> AddressRight:
    return AddressRight(digest("address", inbox.id.hex, slug), inbox.id)


def _unavailable(reason: Unavailable) -> Refusal:
    details = {"field": "slug", "reason": reason.value}
    if reason is Unavailable.TAKEN:
        return conflict("That address is taken.", details)
    problem = f"must be {SLUG_RULE}" if reason is Unavailable.INVALID else "is reserved"
    return Refusal(Code.INVALID, f"slug: {problem}", details)


async def _move(work: Work, inbox: Inbox, slug: str, *, is_custom: bool) -> Inbox:
    history = await work.tx.find(RetiredAddress, inbox_id=inbox.id)
    leaving = [slug, *(old.slug for old in pushed_out(history, slug))]
    await work.tx.delete(RetiredAddress, inbox_id=inbox.id, slug=OneOf(leaving))
    moved = evolve(inbox, slug=slug, is_custom=is_custom)
    work.tx.save(moved, RetiredAddress(inbox.slug, inbox.id, inbox.is_custom, work.now))
    work.announce(EventType.ADDRESS_CHANGED, inbox.id)
    return moved
