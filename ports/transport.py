from typing import Protocol

from mailward.domain.outgoing import OutgoingMail, SendResult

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
