"""What the sessions of one SMTP listener have in common: where mail goes, and the limits."""

import ssl
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network
from typing import TYPE_CHECKING, Protocol

from attrs import Factory, define

from mailward.domain.mail import Delivery
from mailward.entrypoints.smtp.limits import SmtpLimits
from mailward.entrypoints.smtp.room import Room

if TYPE_CHECKING:
    from mailward.entrypoints.smtp.session import Session


class Intake(Protocol):
    """Both calls may raise TryLater."""

    async def hosts(self, recipient: str) -> bool: ...

    async def deliver(self, delivery: Delivery) -> Sequence[object]:
        """Returns after the commit. Empty means that no recipient exists any more."""


@define
class Shared:
    intake: Intake
    hostname: str
    tls: ssl.SSLContext | None
    trusted_relays: Sequence[tuple[IPv4Network | IPv6Network, str]]
    limits: SmtpLimits
    sessions: set["Session"] = Factory(set)
    per_address: dict[bytes, int] = Factory(dict)
    room: Room = Factory(Room)
    stopping: bool = False
