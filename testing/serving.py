"""The product's own container, routes and chores, on in-memory adapters and a loopback port."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_network
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from mailward.entrypoints.background import in_background
from mailward.entrypoints.server.app import make_app
from mailward.entrypoints.server.worker import chores
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.wiring.container import open_services
from mailward.entrypoints.wiring.in_memory import InMemory
from mailward.entrypoints.wiring.services import Services

DOMAIN = "mailward.example"
_LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
_DRAIN_SECONDS = 0.1


@asynccontextmanager
async def serving(memory: InMemory) -> AsyncIterator[Services]:
    """No setting is read from the environment, which may name a real database, transport or model."""
    with socket.create_server(("127.0.0.1", 0)) as port, TemporaryDirectory(prefix="mailward-") as folder:
        settings = Settings(
            data_dir=Path(folder),
            domain=DOMAIN,
            http_port=port.getsockname()[1],
            allowed_networks=_LOOPBACK,
            embedding_model="off",
            # The process that reads attachments finds Python's libraries through it.
            environment=dict(os.environ),  # noqa: TID251
        )
        async with open_services(settings, **memory.adapters()) as services:
            http = web.AppRunner(make_app(services), access_log=None, shutdown_timeout=_DRAIN_SECONDS)
            await http.setup()
            try:
                await web.SockSite(http, port).start()
                async with in_background(*chores(services)):
                    yield services
            finally:
                await http.cleanup()
