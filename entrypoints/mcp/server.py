"""The official MCP server, as both transports set it up."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Protocol

import mcp_types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

Context = ServerRequestContext[Any]

_GREETINGS = ("initialize", "server/discover")


class Handlers(Protocol):
    async def instructions(self, context: Context, /) -> str: ...

    async def list_tools(self, context: Context, params: object, /) -> mcp_types.ListToolsResult: ...

    async def call_tool(
        self, context: Context, call: mcp_types.CallToolRequestParams, /
    ) -> mcp_types.CallToolResult: ...


def make_server(handlers: Handlers) -> Server[Any]:
    async def with_instructions(ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK has one text for all callers, and each inbox has its own."""
        result = await call_next(ctx)
        if ctx.method in _GREETINGS and isinstance(result, Mapping):
            return {**result, "instructions": await handlers.instructions(ctx)}
        return result

    server: Server[Any] = Server(
        "mailward",
        version=version("mailward"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    server.middleware.append(with_instructions)
    return server
