"""HTTP, SMTP and the worker in one process."""

import asyncio
import errno
import os
import resource
import signal
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from aiohttp import web
from attrs import evolve

from mailward.domain.errors import misconfigured
from mailward.entrypoints.background import every, in_background
from mailward.entrypoints.server.app import make_app
from mailward.entrypoints.server.worker import chores
from mailward.entrypoints.settings.tls import tls_context
from mailward.entrypoints.smtp.listener import SmtpListener
from mailward.entrypoints.telemetry.backlog_log import BacklogLog
from mailward.entrypoints.telemetry.journal import Journal
from mailward.entrypoints.telemetry.meters import MeteredIntake, MeteredSink
from mailward.entrypoints.wiring.database import revive_database
from mailward.entrypoints.wiring.services import Services

_DRAIN_SECONDS = 10
_OPEN_FILES = 8_192


@asynccontextmanager
async def listening(services: Services) -> AsyncIterator[None]:
    settings = services.settings
    _raise_open_file_limit()
    smtp = SmtpListener(
        MeteredIntake(services.intake),
        hostname=settings.domain,
        tls=tls_context(settings),
        trusted_relays=settings.trusted_relays,
    )
    http = web.AppRunner(make_app(metered(services)), access_log=None, shutdown_timeout=_DRAIN_SECONDS)
    async with AsyncExitStack() as stack:
        await http.setup()
        stack.push_async_callback(http.cleanup)
        # SMTP first: whoever sees HTTP answer may send mail at once.
        with _naming("MAILWARD_SMTP", settings.smtp_host, settings.smtp_port):
            await smtp.start(settings.smtp_host, settings.smtp_port)
        stack.push_async_callback(smtp.stop)
        with _naming("MAILWARD_HTTP", settings.http_host, settings.http_port):
            await web.TCPSite(http, settings.http_host, settings.http_port).start()
        yield


@asynccontextmanager
async def working(services: Services) -> AsyncIterator[None]:
    await services.alerts.check_channels()
    async with in_background(*chores(metered(services)), *_database_watch(services)):
        yield


@asynccontextmanager
async def serving(services: Services) -> AsyncIterator[None]:
    """The ports open first, so that a busy one starts no job, and close first, so that jobs can drain."""
    async with AsyncExitStack() as background, listening(services):
        await background.enter_async_context(
            in_background(Journal(services.core, services.events).keep(), BacklogLog(services.core).keep())
        )
        await background.enter_async_context(working(services))
        yield


def stop_signal() -> asyncio.Event:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


def _database_watch(services: Services) -> list[Coroutine[Any, Any, None]]:
    """Nobody else will bring the embedded database back after a crash."""
    if services.settings.database_url:
        return []
    return [every(1, lambda: asyncio.to_thread(revive_database, services.settings))]


def _raise_open_file_limit() -> None:
    """The usual soft limit of 1,024 is below what the connection limits allow."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


@contextmanager
def _naming(prefix: str, host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        setting = f"{prefix}_PORT" if error.errno in (errno.EADDRINUSE, errno.EACCES) else f"{prefix}_HOST"
        raise misconfigured(setting, f"cannot listen on {host}:{port}: {cause or error}") from error
    except UnicodeError as error:
        raise misconfigured(f"{prefix}_HOST", f"{host!r} is not a host name or an address") from error


def metered(services: Services) -> Services:
    """With the mail of webhooks and polled sources counted too."""
    return evolve(services, sink=MeteredSink(services.core, services.intake))
