from typing import Protocol
from uuid import UUID

from mailward.domain.alerts.news import Alert
from mailward.domain.outgoing import SendResult


class AlertChannel(Protocol):
    """A way to reach the operator that does not depend on the transport."""

    @property
    def id(self) -> UUID:
        """The same in every process, and after a restart."""

    @property
    def name(self) -> str:
        """Safe to show and to log."""

    async def check(self) -> None:
        """Raises Refusal if it is set up wrongly. It sends nothing."""

    async def send(self, alert: Alert) -> SendResult:
        """Makes one attempt, and reports failure in the result, in words that hold no secret."""
