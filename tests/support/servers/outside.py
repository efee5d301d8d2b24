"""What an owner runs beside the product: an HTTP endpoint on loopback, and an MCP client."""

import json
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from standardwebhooks import Webhook

from tests.support.threaded import InThread


class Endpoint(InThread):
    """Answers a POST with the JSON that `respond` makes of its JSON, and keeps the request."""

    def __init__(self, respond=lambda body: {}):
        self.requests, self.status = [], 200
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_POST(self):
                raw, status = self.rfile.read(int(self.headers["Content-Length"])), endpoint.status
                endpoint.requests.append((raw, dict(self.headers)))
                answer = json.dumps(respond(json.loads(raw))).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def verified(self, secret):
        """The data of each request. A wrong signature raises."""
        return [Webhook(secret).verify(raw, headers)["data"] for raw, headers in list(self.requests)]


@asynccontextmanager
async def mcp_client(url, token, mode="auto"):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client
