"""Which addresses a request to an owner's URL may connect to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Network = IPv4Network | IPv6Network


_IPV4_INSIDE = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))


_GLOBAL_UNICAST = IPv6Network("2000::/3")


# Clouds serve their own machines from these, and `is_global` lets some or all of them through.
_ONLY_LOOKS_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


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
