"""MCP at /mcp. The SDK is large, so it is loaded when the first client comes."""

import asyncio
from collections.abc import AsyncIterator
from importlib import import_module
from typing import TYPE_CHECKING

from aiohttp import web

from mailward.domain.usecases.agents.actions import Actions
from mailward.entrypoints.background import in_background
from mailward.entrypoints.http.access import agent_caller, check_origin
from mailward.entrypoints.http.routing import MAX_BODY_BYTES, read_body

if TYPE_CHECKING:
    from mailward.entrypoints.mcp.bridge import Bridge


def add_mcp(app: web.Application, actions: Actions) -> None:
    wanted = asyncio.Event()
    loaded: asyncio.Future[Bridge] = asyncio.get_running_loop().create_future()

    async def run_when_wanted() -> None:
        await wanted.wait()
        try:
            module = await asyncio.to_thread(import_module, "mailward.entrypoints.mcp.bridge")
            bridge = module.Bridge(actions)
            async with bridge.running():
                loaded.set_result(bridge)
                await asyncio.Future()
        except Exception as error:
            loaded.set_exception(error)  # or else every client would wait for ever

    async def end_long_polls(_: web.Application) -> None:
        actions.discovery.polls.stop_waiting()

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with in_background(run_when_wanted()):
            yield

    async def handle(request: web.Request) -> web.StreamResponse:
        check_origin(request)
        caller, body = await agent_caller(request), await read_body(request, MAX_BODY_BYTES)
        wanted.set()
        return await (await asyncio.shield(loaded)).handle(request, body, caller)

    app.on_shutdown.append(end_long_polls)
    app.cleanup_ctx.append(lifetime)
    app.router.add_post("/mcp", handle)
