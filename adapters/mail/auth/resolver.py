"""DNS look-ups that are cached, shared between callers, and never block the event loop."""

import asyncio
from ipaddress import ip_address
from time import monotonic
from typing import Any, Literal
from urllib.parse import urlsplit

import dns.asyncresolver
import dns.exception
import dns.message
import dns.name
import dns.resolver
from attrs import frozen

from mailward.adapters.mail.auth.expiring_cache import ExpiringCache, Kept, expiring_cache
from mailward.domain.errors import TryLater, misconfigured

Kind = Literal["A", "AAAA", "MX", "PTR", "TXT"]

QUERY_SECONDS = 5.0
# Each open query holds a socket.
MAX_OPEN_QUERIES = 128
MAX_TTL = 3_600
# Short, so that a record which was just published is soon seen.
MAX_NEGATIVE_TTL = 300
CACHE_BYTES = 8 * 1024 * 1024
_ENTRY_BYTES, _RECORD_BYTES = 500, 60
# The largest answer that crosses any network in one piece (DNS flag day 2020).
_UDP_PAYLOAD = 1232


@frozen
class Answer:
    """Texts (as Latin-1), addresses, or names without the final dot; mail hosts come best first."""

    records: tuple[str, ...]
    expires: float


class Resolver:
    def __init__(self, server: str | None, *, cache_bytes: int = CACHE_BYTES) -> None:
        """`server` is `host:port`; None is the system's resolver."""
        self._upstream = _resolver_at(server) if server else None
        self._cache: ExpiringCache[Answer] = expiring_cache(cache_bytes)
        self._sockets = asyncio.Semaphore(MAX_OPEN_QUERIES)
        self._running: dict[tuple[str, Kind], asyncio.Task[Answer | None]] = {}

    async def lookup(self, name: str, kind: Kind, deadline: float | None = None) -> Answer:
        """A name that does not or cannot exist has no records.

        Raises TryLater if DNS fails, or has not answered by `deadline`, a `monotonic` time.
        """
        key = (name.lower().removesuffix("."), kind)
        if known := self._cache.get(key):
            return known.value
        patience = None if deadline is None else deadline - monotonic()
        if patience is None or patience > 0:
            if (query := self._running.get(key)) is None:
                query = self._running[key] = asyncio.create_task(self._query(*key))
                query.add_done_callback(lambda _: self._running.pop(key))
            # Unlike awaiting the task, this leaves it running for the others if we give up.
            await asyncio.wait([query], timeout=patience)
            if query.done() and (answer := query.result()):
                return answer
        raise TryLater("DNS did not answer.")

    async def _query(self, name: str, kind: Kind) -> Answer | None:
        try:
            absolute = dns.name.Name([*name.encode().split(b"."), b""])
        except (dns.exception.DNSException, UnicodeError):
            return Answer((), monotonic() + MAX_NEGATIVE_TTL)
        try:
            if self._upstream is None:
                self._upstream = await asyncio.to_thread(_system_resolver)
            async with asyncio.timeout(QUERY_SECONDS), self._sockets:
                found = await self._upstream.resolve(absolute, kind, raise_on_no_answer=False)
            records = _records(kind, list(found))
            ttl = min(found.chaining_result.minimum_ttl, MAX_TTL if records else MAX_NEGATIVE_TTL)
        except dns.resolver.NXDOMAIN as missing:
            response: dns.message.QueryMessage = missing.response(absolute)  # type: ignore[no-untyped-call]
            records, ttl = (), min(response.resolve_chaining().minimum_ttl, MAX_NEGATIVE_TTL)
        except (dns.exception.DNSException, OSError):
            return None
        answer = Answer(records, monotonic() + ttl)
        size = _ENTRY_BYTES + len(name) + sum(_RECORD_BYTES + len(record) for record in records)
        if size <= self._cache.maxsize:
            self._cache[name, kind] = Kept(answer, answer.expires, size)
        return answer


def _records(kind: Kind, found: list[Any]) -> tuple[str, ...]:
    match kind:
        case "TXT":
            return tuple(b"".join(record.strings).decode("latin-1") for record in found)
        case "MX":
            return tuple(record.exchange.to_text().removesuffix(".") for record in sorted(found))
        case "PTR":
            return tuple(record.target.to_text().removesuffix(".") for record in found)
        case _:
            return tuple(record.address for record in found)


def _system_resolver() -> dns.asyncresolver.Resolver:
    resolver = dns.asyncresolver.Resolver()
    resolver.use_edns(payload=_UDP_PAYLOAD)
    return resolver


def _resolver_at(server: str) -> dns.asyncresolver.Resolver:
    resolver = dns.asyncresolver.Resolver(configure=False)
    host, resolver.port = host_and_port(server.strip())
    resolver.nameservers = [host]
    resolver.use_edns(payload=_UDP_PAYLOAD)
    return resolver


def host_and_port(server: str) -> tuple[str, int]:
    bare_ipv6 = server.count(":") > 1 and not server.startswith("[")
    try:
        parts = urlsplit(f"//[{server}]" if bare_ipv6 else f"//{server}")
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
        return str(ip_address(host or "")), parts.port or 53
    except ValueError:
        raise misconfigured(
            "MAILWARD_DNS_SERVER", "must be an IP address and port, such as 192.0.2.53:53 or [::1]:53"
        ) from None
