"""The official MCP server, reached from aiohttp through its ASGI interface."""

import asyncio
from collections.abc import MutableMapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from aiohttp import web
from attrs import evolve
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.usecases.agents.actions import Actions
from mailward.entrypoints.mcp.server import make_server
from mailward.entrypoints.mcp.tools import Tools

# The official Python client gives up after 5 seconds without a byte, if it was given a header and no timeout.
_QUIET_SECONDS = 2
# The second keeps nginx from holding the spaces back.
_SLOW_HEADERS = {"Content-Type": "application/json", "X-Accel-Buffering": "no"}


class Bridge:
    def __init__(self, actions: Actions) -> None:
        # Origin and token are checked before this, and a rebound host name would have no token.
        server = make_server(Tools(actions))
        self._manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def handle(self, request: web.Request, body: bytes, caller: AgentCaller) -> web.StreamResponse:
        """A slow answer starts with spaces, which JSON ignores and which keep the client waiting."""
        answer = asyncio.create_task(self._answer(request, body, evolve(caller, fixed_token=True)))
        if await _is_ready(answer):
            status, headers, content = answer.result()
            return web.Response(status=status, headers=headers, body=content)
        response = web.StreamResponse(headers=_SLOW_HEADERS)
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b" ")
            while not await _is_ready(answer):
                await response.write(b" ")
            await response.write_eof(answer.result()[2])
        await answer  # a reply that is on its way is finished, even if the client has left
        return response

    async def _answer(
        self, request: web.Request, body: bytes, caller: AgentCaller
    ) -> tuple[int, dict[str, str], bytes]:
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.scheme,
            "path": request.path,
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in request.raw_headers],
            "state": {"request": request, "caller": caller},
        }
        incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body, "more_body": False})
        outgoing: list[MutableMapping[str, Any]] = []

        async def send(message: MutableMapping[str, Any]) -> None:
            outgoing.append(message)

        await self._manager.handle_request(scope, incoming.get, send)
        start, *chunks = outgoing
        headers = {
            name.decode(): value.decode() for name, value in start["headers"] if name != b"content-length"
        }
        return start["status"], headers, b"".join(chunk.get("body", b"") for chunk in chunks)


async def _is_ready(answer: asyncio.Task[Any]) -> bool:
    await asyncio.wait([answer], timeout=_QUIET_SECONDS)
    return answer.done()
