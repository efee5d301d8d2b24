"""The database as it is, with no migration run. A backup made before an upgrade depends on that."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mailward.adapters.postgres import backup
from mailward.adapters.postgres.embedded.lifetime import embedded_database, ensure_running
from mailward.entrypoints.settings.environment import Settings


def back_up(settings: Settings, file: Path) -> dict[str, int]:
    with database_url(settings) as url:
        return backup.back_up(url, file)


def restore(settings: Settings, file: Path) -> dict[str, int]:
    with database_url(settings) as url:
        return backup.restore(url, file)


@contextmanager
def database_url(settings: Settings) -> Iterator[str]:
    if settings.database_url:
        yield settings.database_url
        return
    with embedded_database(settings.data_dir, settings.environment) as url:
        yield url


def revive_database(settings: Settings) -> None:
    """Starts the embedded one again if it has died."""
    ensure_running(settings.data_dir, settings.environment)
