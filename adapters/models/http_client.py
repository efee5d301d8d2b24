"""The HTTP client under both SDKs. It bounds what a server can make us read."""

from collections.abc import AsyncIterator

import anyio
import httpx2

from mailward.adapters.models.stream import BadStream

# Twice the framing of the longest answer that we ask for, at one chunk a token.
MAX_RESPONSE_BYTES = 16 * 2**20
# Local servers hang up after five idle seconds, and a request lost to that would be charged.
_KEEP_ALIVE_SECONDS = 4


def http_client(*, use_proxy: bool) -> httpx2.AsyncClient:
    """It follows no redirect, which would be a second request. Call this outside the event loop."""
    # Loads the network backend, which the first request would otherwise wait for.
    anyio.run(anyio.sleep, 0)
    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        limits=httpx2.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
        event_hooks={"response": [_bound]},
        trust_env=use_proxy,
    )


async def _bound(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        raise BadStream("The model server compressed its answer unasked.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            size += len(piece)
            if size > MAX_RESPONSE_BYTES:
                raise BadStream(f"The model server's answer passed {MAX_RESPONSE_BYTES // 2**20} MiB.")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
