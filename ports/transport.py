from collections.abc import Awaitable, Callable
from typing import Protocol, runtime_checkable

from mailward.domain.outgoing import OutgoingMail, SendResult
from mailward.ports.sources import Checkpoints

# Every send ends within this time, so a longer silence means that the sender died.
SEND_TIMEOUT_SECONDS = 30.0


class Transport(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def delivers(self) -> bool:
        """False when accepted mail only lands in a local folder."""

    @property
    def deduplicates(self) -> bool:
        """True when a repeat with the same idempotency key, within 24 hours, sends nothing."""

    async def send(self, mail: OutgoingMail) -> SendResult:
        """Makes exactly one attempt, and reports failure in the result rather than raising."""

    async def check(self) -> str:
        """Proves reach and credentials without sending, and says what it found. Raises Refusal."""

    async def close(self) -> None: ...


@runtime_checkable
class StagedTransport(Protocol):
    """A transport that also says when a mail is about to leave. A crash before that is no unknown outcome."""

    async def send_staged(self, mail: OutgoingMail, may_leave: Callable[[], Awaitable[bool]]) -> SendResult:
        """As `send`. It asks `may_leave` just before the step that cannot be undone, and stops if refused."""


@runtime_checkable
class RememberingTransport(Protocol):
    """A transport whose login renews itself, and so has something to keep."""

    def remember_in(self, checkpoints: Checkpoints) -> None:
        """Called once the database is open."""
