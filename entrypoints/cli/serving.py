import click

from mailward.entrypoints.cli.running import asynchronous


@click.command()
@asynchronous
async def serve() -> None:
    """Run HTTP, SMTP and a worker."""
    from mailward.entrypoints import server
    from mailward.entrypoints.container import open_services
    from mailward.entrypoints.logs import configure_logging
    from mailward.entrypoints.settings import load_settings
    from mailward.entrypoints.welcome import welcome

    settings, stopping = load_settings(), server.stop_signal()
    configure_logging(settings.log_level)
    async with open_services(settings) as services, server.working(services), server.listening(services):
        click.echo(await welcome(services))
        await stopping.wait()


@click.command()
@asynchronous
async def worker() -> None:
    """Run agents, replies and workflows, with no ports."""
    from mailward.domain.errors import misconfigured
    from mailward.entrypoints import server
    from mailward.entrypoints.container import open_services
    from mailward.entrypoints.logs import configure_logging
    from mailward.entrypoints.settings import load_settings

    settings, stopping = load_settings(), server.stop_signal()
    if not settings.worker_concurrency:
        raise misconfigured("MAILWARD_WORKER_CONCURRENCY", "a worker needs at least 1")
    configure_logging(settings.log_level)
    async with open_services(settings) as services, server.working(services):
        click.echo("The worker is running.")
        await stopping.wait()
