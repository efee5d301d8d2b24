"""Standard Webhooks requests that cannot be steered at the network we run in."""

import re
import socket
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import TYPE_CHECKING

import orjson
from yarl import URL

from mailward.adapters.network_errors import why_unanswered
from mailward.domain.agents.callbacks import MAX_ANSWER_BYTES, TIMEOUT, CallResult
from mailward.domain.agents.network_guard import Network, may_connect
from mailward.domain.shared.text import storable

# It takes a tenth of a second to load, and most commands make no request.
if TYPE_CHECKING:
    import aiohttp

_NUMBER = re.compile("[0-9]*|0x[0-9a-f]*")
_FORBIDDEN = "is not a public address; the operator can open its network with MAILWARD_ALLOWED_NETWORKS"


class HttpCallbacks:
    def __init__(self, allowed_networks: Sequence[Network]) -> None:
        self._allowed = allowed_networks
        self._session: aiohttp.ClientSession | None = None

    def objection(self, url: str) -> str | None:
        try:
            parsed = URL(url)
            if parsed.scheme not in ("http", "https") or not parsed.raw_host or not parsed.port:
                raise ValueError
        except ValueError:
            return "must be an http:// or https:// URL"
        host = parsed.raw_host.rstrip(".")
        try:
            address = ip_address("127.0.0.1" if f".{host}".endswith(".localhost") else host)
        except ValueError:
            # No top-level domain is a number, so this is an address spelled as 127.1 or 0x7f000001 is.
            numeric = _NUMBER.fullmatch(host.rpartition(".")[2])
            return "must have a host name, or an address in its usual form" if numeric else None
        return None if may_connect(address, self._allowed) else _FORBIDDEN

    def guarded_socket(self, target: "aiohttp.AddrInfoType") -> socket.socket:
        """Sees the very address that is about to be dialled, so no DNS answer can slip past it."""
        family, kind, protocol, _, address = target
        if not may_connect(ip_address(address[0]), self._allowed):
            raise PermissionError(0, f"the host {_FORBIDDEN}")
        return socket.socket(family, kind, protocol)

    async def post(self, url: str, secret: str, webhook_id: str, payload: Mapping[str, object]) -> CallResult:
        import aiohttp
        from standardwebhooks import Webhook

        body, now = orjson.dumps(payload), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(webhook_id, now, body.decode()),
        }
        try:
            async with self._client().post(
                url, data=body, headers=headers, allow_redirects=False
            ) as response:
                answer = b""
                while chunk := await response.content.read(MAX_ANSWER_BYTES + 1 - len(answer)):
                    answer += chunk
                text = storable(answer[:MAX_ANSWER_BYTES].decode(errors="replace"))
                return CallResult(response.status, text, len(answer) > MAX_ANSWER_BYTES)
        except TimeoutError:
            return CallResult(None, f"It gave no answer within {TIMEOUT.seconds} seconds.")
        except (aiohttp.ClientError, ValueError) as error:
            return CallResult(None, f"It could not be reached: {why_unanswered(error)}.")

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _client(self) -> "aiohttp.ClientSession":
        import aiohttp

        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=self.guarded_socket),
                timeout=aiohttp.ClientTimeout(total=TIMEOUT.total_seconds()),
                # Owners share this client.
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session
