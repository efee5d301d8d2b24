"""Whether an alert can be mailed to an address."""

from enum import StrEnum

from attrs import frozen

from mailward.domain.usecases.intake.receiving import Intake
from mailward.ports.transport import Transport


class Obstacle(StrEnum):
    PLACEHOLDER = "placeholder"
    OWN_INBOX = "own_inbox"
    NOT_SIGNED_IN = "not_signed_in"
    NO_TRANSPORT = "no_transport"


@frozen
class Reach:
    intake: Intake
    transport: Transport
    placeholder: str
    # The first owner's address, where the operator has set one. It is real, however it reads.
    owner_email: str | None

    async def obstacle(self, address: str, *, needs_sign_in: bool) -> Obstacle | None:
        if needs_sign_in:
            return Obstacle.NOT_SIGNED_IN
        if await self.intake.hosts(address):
            return Obstacle.OWN_INBOX
        if address == self.placeholder and address != self.owner_email:
            return Obstacle.PLACEHOLDER
        return None if self.transport.delivers else Obstacle.NO_TRANSPORT
