"""What the sessions of one SMTP listener have in common: where mail goes, and the limits."""

import ssl
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network
from typing import TYPE_CHECKING, Protocol

from attrs import Factory, define, frozen

from mailward.domain.mail import MAX_MAIL_BYTES, Delivery

if TYPE_CHECKING:
    from mailward.entrypoints.smtp.session import Session


class Intake(Protocol):
    """Both calls may raise TryLater."""

    async def hosts(self, recipient: str) -> bool: ...

    async def deliver(self, delivery: Delivery) -> Sequence[object]:
        """Returns after the commit. Empty means that no recipient exists any more."""


@frozen
class SmtpLimits:
    # Fits even in the usual 1,024 open files, with some left for the database and HTTP.
    connections: int = 800
    # An IPv6 address counts as its /64.
    connections_per_address: int = 300
    recipients: int = 100
    mail_bytes: int = MAX_MAIL_BYTES
    # Of all mail that is being read or stored, across connections.
    buffered_bytes: int = 4 * MAX_MAIL_BYTES
    command_bytes: int = 2_048
    # Commands since the last accepted mail.
    commands: int = 2_000
    # Permanent refusals in one session.
    errors: int = 100
    idle_seconds: float = 300
    # For one DATA, and again for all the commands that lead up to it.
    data_seconds: float = 900
    stop_seconds: float = 10


@define
class Shared:
    intake: Intake
    hostname: str
    tls: ssl.SSLContext | None
    trusted_relays: Sequence[tuple[IPv4Network | IPv6Network, str]]
    limits: SmtpLimits
    sessions: set["Session"] = Factory(set)
    per_address: dict[bytes, int] = Factory(dict)
    buffered_bytes: int = 0
    stopping: bool = False
