"""Signed requests to URLs that owners supply: agent wakeups, workflow steps and look-up tools."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from uuid import UUID

from attrs import field, frozen

TIMEOUT = timedelta(seconds=20)
# After this long with no result, whoever made the request has died.
ABANDONED_AFTER = TIMEOUT + timedelta(seconds=10)
MAX_ANSWER_BYTES = 16_000
MAX_LOOKUP_TOOLS = 20

Network = IPv4Network | IPv6Network

_BACKOFF_SECONDS = (2, 10, 60, 300, 1_800, 7_200, 21_600, 43_200)
_GONE = 410
_IPV4_INSIDE = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Clouds serve their own machines from these, and `is_global` lets some or all of them through.
_ONLY_LOOKS_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


@frozen
class CallResult:
    status: int | None
    # The start of the answer's body, or why there was no answer.
    text: str
    truncated: bool = False

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def summary(self) -> str:
        return self.text if self.status is None else f"HTTP {self.status}"


@frozen
class LookupTool:
    id: UUID
    inbox_id: UUID
    created_at: datetime
    name: str
    description: str
    url: str
    secret: str = field(repr=False)


def retry_delay(result: CallResult, attempts: int) -> timedelta | None:
    if result.status == _GONE or attempts > len(_BACKOFF_SECONDS):
        return None
    return timedelta(seconds=_BACKOFF_SECONDS[attempts - 1])


def may_connect(address: IPv4Address | IPv6Address, allowed: Sequence[Network]) -> bool:
    """Only to the public internet, and to networks that the operator has opened."""
    if isinstance(address, IPv6Address):
        if any(address in network for network in _IPV4_INSIDE):
            address = IPv4Address(int(address) & 0xFFFFFFFF)
        elif address.sixtofour:
            address = address.sixtofour
    if any(address in network for network in allowed):
        return True
    if any(address in network for network in _ONLY_LOOKS_PUBLIC):
        return False
    routable = isinstance(address, IPv4Address) or address in _GLOBAL_UNICAST
    return routable and address.is_global and not address.is_multicast
