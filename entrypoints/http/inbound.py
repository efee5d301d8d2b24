"""Providers' webhooks. Each source proves its own requests."""

import asyncio
import logging

from aiohttp import web

from mailward.domain.errors import Refusal, not_found
from mailward.entrypoints.http.access import SERVICES
from mailward.entrypoints.http.routing import read_body
from mailward.ports.sources import WebhookRequest, WebhookSource

log = logging.getLogger(__name__)

# A mail of the largest size, URL-encoded.
MAX_WEBHOOK_BYTES = 128 * 1024 * 1024
_LARGE_BYTES = 1024 * 1024
_LARGE_AT_ONCE = 2
_READ_SECONDS = 120


class Webhooks:
    def __init__(self) -> None:
        # A body is read before it is proved, so only a few large ones are in memory at a time.
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def receive(self, request: web.Request) -> web.Response:
        sources = request.app[SERVICES].sources
        named = [s for s in sources if isinstance(s, WebhookSource) and s.name == request.match_info["name"]]
        if not named:
            raise not_found("source")
        if request.content_length is not None and request.content_length <= _LARGE_BYTES:
            return await _receive(request, named[0], _LARGE_BYTES)
        async with self._large:
            return await _receive(request, named[0], MAX_WEBHOOK_BYTES)


async def _receive(request: web.Request, source: WebhookSource, limit: int) -> web.Response:
    services = request.app[SERVICES]
    try:
        body = await asyncio.wait_for(read_body(request, limit), _READ_SECONDS)
    except TimeoutError:
        raise web.HTTPServiceUnavailable(reason="The body came too slowly") from None
    headers = {name.lower(): value for name, value in request.headers.items()}
    try:
        await source.receive(WebhookRequest(headers, body, services.core.clock.now()), services.sink)
    except Refusal as refusal:
        # Only the provider sees our answer, so this is the operator's one hint.
        log.warning("refused a webhook of %s: %s", source.name, refusal.message)
        raise
    return web.Response(text="OK")
