from aiohttp import web


def add_pages(app: web.Application) -> None:
    """Mounts the web mailbox."""
