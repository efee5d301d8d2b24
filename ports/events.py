from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol
from uuid import UUID

from mailward.domain.agents.events import Event


class Events(Protocol):
    """Reaches every process. Nothing is kept for a listener that is away."""

    async def publish(self, event: Event) -> None: ...

    def subscribe(
        self, owner_id: UUID | None, listener: Callable[[Event], None]
    ) -> AbstractContextManager[None]:
        """To one owner's events, or with None to everybody's. The listener must not block."""
