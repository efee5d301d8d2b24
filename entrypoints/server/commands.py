import asyncio
import logging
from importlib.metadata import version

import click

from mailward.domain.errors import misconfigured
from mailward.entrypoints.cli.running import asynchronous
from mailward.entrypoints.server import process
from mailward.entrypoints.server.welcome import welcome
from mailward.entrypoints.settings.environment import load_settings
from mailward.entrypoints.telemetry.logs import configure_logging, fields
from mailward.entrypoints.wiring.container import open_services

log = logging.getLogger(__name__)


@click.command()
@asynchronous
async def serve() -> None:
    """Run HTTP, SMTP and a worker. `mailward settings reference` lists the settings."""
    settings, stopping = load_settings(), process.stop_signal()
    configure_logging(settings.log_level)
    async with open_services(settings) as services, process.serving(services):
        ports = {"httpPort": settings.http_port, "smtpPort": settings.smtp_port}
        await _until(
            stopping,
            await welcome(services.core, services.settings, services.model, services.transport),
            **ports,
        )
    log.info("stopped")


@click.command()
@asynchronous
async def worker() -> None:
    """Run agents, replies and workflows, with no ports."""
    settings, stopping = load_settings(), process.stop_signal()
    if not settings.worker_concurrency:
        raise misconfigured("MAILWARD_WORKER_CONCURRENCY", "a worker needs at least 1")
    configure_logging(settings.log_level)
    async with open_services(settings) as services, process.working(services):
        await _until(stopping, "The worker is running.")
    log.info("stopped")


async def _until(stopping: asyncio.Event, greeting: str, **about: object) -> None:
    """The greeting can hold the first token, so it goes to standard output and never to the log."""
    log.info("started", extra=fields(version=version("mailward"), **about))
    click.echo(greeting)
    await stopping.wait()
    log.info("stopping")
