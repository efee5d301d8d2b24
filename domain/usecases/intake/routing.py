"""Which inbox an envelope recipient means."""

from collections.abc import Mapping
from uuid import UUID

from attrs import define, field, frozen

from mailward.domain.addresses.spelling import domain_of, spellings
from mailward.domain.agents.events import Event, EventType
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import OneOf

_REMEMBERED = 20_000


@frozen
class Route:
    address: str
    inbox_id: UUID
    owner_id: UUID
    is_alias: bool
    # The inbox does not have the address, and only keeps the postmaster's mail.
    stands_in: bool = False

    def holds(self, inboxes: Mapping[UUID, Inbox], aliases: Mapping[str, Alias], domain: str) -> bool:
        if self.stands_in:
            return self.inbox_id in inboxes
        if self.is_alias:
            return self.address in aliases and aliases[self.address].inbox_id == self.inbox_id
        return self.inbox_id in inboxes and inboxes[self.inbox_id].address(domain) == self.address


@define
class Routes:
    """Remembers what it finds. That is only a hint: intake checks each route again under the lock."""

    _core: Core
    _known: dict[str, Route] = field(factory=dict, init=False)

    async def find(self, recipient: str) -> Route | None:
        if route := self._known.get(recipient):
            return route
        if route := await self._look_up(recipient):
            if len(self._known) >= _REMEMBERED:
                self.forget()
            self._known[recipient] = route
        return route

    def forget(self) -> None:
        self._known.clear()

    def notice(self, event: Event) -> None:
        if event.type in (EventType.ADDRESS_CHANGED, EventType.RESYNC):
            self.forget()

    async def _look_up(self, recipient: str) -> Route | None:
        """Retired addresses are never consulted, so they read exactly as unknown ones do."""
        domain = self._core.domain
        addresses = spellings(recipient, domain)
        slugs = [each.rpartition("@")[0] for each in addresses if domain_of(each) == domain]
        async with self._core.store.read() as reader:
            aliases = reader.find(Alias, address=OneOf(addresses))
            inboxes = reader.find(Inbox, slug=OneOf(slugs))
            for address in addresses:
                for inbox in await inboxes:
                    if inbox.address(domain) == address:
                        return Route(address, inbox.id, inbox.owner_id, is_alias=False)
                for alias in await aliases:
                    if alias.address == address and (holder := await reader.get(Inbox, alias.inbox_id)):
                        return Route(address, holder.id, holder.owner_id, is_alias=True)
        return None
