import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from mailward.domain.agents.events import Event

log = logging.getLogger(__name__)


class Listeners:
    """Hands an event to those in this process who asked for it."""

    def __init__(self) -> None:
        self._by_owner: dict[UUID | None, list[Callable[[Event], None]]] = {}

    @contextmanager
    def subscribe(self, owner_id: UUID | None, listener: Callable[[Event], None]) -> Iterator[None]:
        self._by_owner.setdefault(owner_id, []).append(listener)
        try:
            yield
        finally:
            self._by_owner[owner_id].remove(listener)
            if not self._by_owner[owner_id]:
                del self._by_owner[owner_id]

    def tell(self, event: Event) -> None:
        owners = list(self._by_owner) if event.owner_id is None else [event.owner_id, None]
        for listener in [each for owner in owners for each in self._by_owner.get(owner, ())]:
            try:
                listener(event)
            except Exception:
                log.exception("an event listener failed")
