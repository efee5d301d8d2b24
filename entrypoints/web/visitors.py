"""Where a sign-in comes from, and where it may lead."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from mailward.domain.agents.network_guard import Network

HOME = "/email"

_OUR_PAGES = re.compile(
    r"/(?:account|alerts|chat|email|knowledge|report|settings|spending|start)(?:/[\w-]+)?(?:\?[!-~]{0,4000})?",
    re.ASCII,
)
# Most user agents also name the browsers and systems further down.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = {
    "Android": "Android",
    "iPhone": "iOS",
    "iPad": "iOS",
    "Windows": "Windows",
    "Mac": "macOS",
    "Linux": "Linux",
}


def return_path(asked: str) -> str:
    return asked if _OUR_PAGES.fullmatch(asked) else HOME


def client_address(peer: str, forwarded_for: Sequence[str], proxies: Sequence[Network]) -> str:
    """The nearest hop that is not one of our proxies. In IPv6, a client has a whole /64 to choose from."""
    client, hops = _parsed(peer), ",".join(forwarded_for).split(",")
    while client and hops and any(client in proxy for proxy in proxies) and (hop := _parsed(hops.pop())):
        client = hop
    return str(IPv6Network((int(client), 64), strict=False) if isinstance(client, IPv6Address) else client)


def browser_name(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "Browser")
    return next((f"{browser} on {name}" for mark, name in _SYSTEMS.items() if mark in user_agent), browser)


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add the port."""
    with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", text.strip())
    try:
        address = ip_address((with_port[1] or with_port[2]) if with_port else text.strip())
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
