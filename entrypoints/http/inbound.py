"""Providers' webhooks. Each source proves its own requests."""

import asyncio
import logging
from collections.abc import Callable

from aiohttp import web

from mailward.domain.errors import Code, Refusal, TryLater, not_found
from mailward.domain.usecases.shared.channel_health import note_source_error
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.http.routing import read_body
from mailward.entrypoints.telemetry.meters import METERS, Deferral
from mailward.ports.sources import Sink, Sources, WebhookRequest, WebhookSource

log = logging.getLogger(__name__)

# A mail of the largest size, URL-encoded.
MAX_WEBHOOK_BYTES = 128 * 1024 * 1024
_LARGE_BYTES = 1024 * 1024
_BUFFERED_BYTES = 2 * MAX_WEBHOOK_BYTES
_READ_SECONDS = 120


class Webhooks:
    def __init__(self, sources: Sources, sink: Sink, core: Core) -> None:
        self._sources = {each.name: each for each in sources if isinstance(each, WebhookSource)}
        self._sink = sink
        self._core = core
        # A body is read before it is proved, so large ones share a limit on the bytes that have come.
        self._buffered = 0

    async def receive(self, request: web.Request) -> web.Response:
        if (source := self._sources.get(request.match_info["name"])) is None:
            raise not_found("source")
        counted = 0

        def grown(size: int) -> None:
            nonlocal counted
            if size > _LARGE_BYTES:
                self._buffered, counted = self._buffered + size - counted, size
                if self._buffered > _BUFFERED_BYTES:
                    METERS.defer(Deferral.MEMORY)
                    raise TryLater("Too much mail is arriving at once.")

        try:
            return await self._receive(request, source, grown)
        finally:
            self._buffered -= counted

    async def _receive(
        self, request: web.Request, source: WebhookSource, grown: Callable[[int], None]
    ) -> web.Response:
        try:
            body = await asyncio.wait_for(read_body(request, MAX_WEBHOOK_BYTES, grown), _READ_SECONDS)
        except TimeoutError:
            raise web.HTTPServiceUnavailable(reason="The body came too slowly") from None
        headers = {name.lower(): value for name, value in request.headers.items()}
        try:
            await source.receive(WebhookRequest(headers, body, self._core.clock.now()), self._sink)
        except Refusal as refusal:
            # Only the provider sees our answer.
            log.warning("refused a webhook of %s: %s", source.name, refusal.message)
            proved = refusal.code is not Code.UNAUTHORIZED
            await note_source_error(self._core, source.name, refusal, proved=proved)
            raise
        except Exception as error:
            await note_source_error(self._core, source.name, error)
            raise
        await self._sink.note(source.name)
        return web.Response(text="OK")
