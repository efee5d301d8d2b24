"""MCP over standard input and output. Each call is passed to a running server, with the key."""

from importlib.metadata import version
from typing import Any

import aiohttp
import mcp_types
from attrs import frozen
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from mailward.entrypoints.mcp.server import Context, make_server

# In this revision a request needs no more than its method and parameters.
_REVISION = "2025-11-25"
# A server that is at work sends something every few seconds.
_PATIENCE = aiohttp.ClientTimeout(sock_connect=10, sock_read=90)


@frozen
class _Relay:
    session: aiohttp.ClientSession
    url: str

    async def instructions(self, _: Context) -> str:
        client = {"name": "mailward mcp", "version": version("mailward")}
        try:
            greeting = await self._ask(
                "initialize", protocolVersion=_REVISION, capabilities={}, clientInfo=client
            )
        except MCPError as error:
            # A client takes a failed greeting for an older protocol, and the cause would be lost.
            return f"At the start of this session, {error.message}"
        return str(greeting["instructions"])

    async def list_tools(self, _: Context, __: object) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult.model_validate(await self._ask("tools/list"))

    async def call_tool(self, _: Context, call: mcp_types.CallToolRequestParams) -> mcp_types.CallToolResult:
        result = await self._ask("tools/call", name=call.name, arguments=call.arguments or {})
        return mcp_types.CallToolResult.model_validate(result)

    async def _ask(self, method: str, **params: object) -> Any:
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            async with self.session.post(self.url, json=body, allow_redirects=False) as response:
                answer = await response.json()
        except aiohttp.ContentTypeError as error:
            raise self._failure(
                f"answered with the status {error.status}, and not as Mailward does"
            ) from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise self._failure(f"cannot be reached. Is `mailward serve` running there? ({error})") from None
        match answer:
            case {"result": result}:
                return result
            case {"error": {"message": message}}:
                raise self._failure(f"refused: {message}")
        raise self._failure("does not answer as Mailward does")

    def _failure(self, problem: str) -> MCPError:
        return MCPError(mcp_types.INTERNAL_ERROR, f"{self.url} {problem}")


async def serve(url: str, key: str) -> None:
    """Until the client closes standard input."""
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": _REVISION,
    }
    async with (
        aiohttp.ClientSession(headers=headers, timeout=_PATIENCE) as session,
        stdio_server() as (incoming, outgoing),
    ):
        server = make_server(_Relay(session, url))
        await server.run(incoming, outgoing, server.create_initialization_options())
