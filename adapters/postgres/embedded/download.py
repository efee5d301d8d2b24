"""Installing conda-forge's PostgreSQL into a cache, for machines that have none."""

import asyncio
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mailward.adapters.postgres.embedded.account import Account
from mailward.adapters.postgres.embedded.locks import alone
from mailward.domain.errors import TryLater
from mailward.domain.shared.text import one_line

logger = logging.getLogger(__name__)

_SYSTEM_CACHE = Path("/var/cache")


def downloaded(account: Account, major: int) -> Path:
    """The folder of programs. They are fetched on first use."""
    cache = _cache(account)
    prefix = cache / f"postgresql-{major}"
    # The programs have their place written into them, so they cannot be built aside and moved in.
    complete = prefix / ".complete"
    if not complete.exists():
        _make_readable_folder(cache)
        with alone(cache / "download.lock"):
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _install_in_child(major, prefix)
                os.sync()
                complete.touch()
    return prefix / "bin"


def _cache(account: Account) -> Path:
    """PostgreSQL finds its files by their real path, so they cannot lie in a home that only root enters."""
    own = Path(account.environment.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve() / "mailward"
    return own if account.is_ours or account.can_enter(own) else _SYSTEM_CACHE / "mailward"


def _make_readable_folder(folder: Path) -> None:
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir(exist_ok=True)
        missing.chmod(0o755)


def _install_in_child(major: int, prefix: Path) -> None:
    """A child keeps the installer's threads and memory out of the server, and has its own umask."""
    logger.warning("Downloading PostgreSQL %d from conda-forge into %s. This happens once.", major, prefix)
    command = [sys.executable, "-P", "-m", __name__, str(major), str(prefix)]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, umask=0o022)
    if child.returncode != 0:
        cause = one_line(child.stdout, 300) or f"exit status {child.returncode}"
        raise TryLater(
            f"Could not download PostgreSQL {major} ({cause}). Install it or set MAILWARD_DATABASE_URL."
        )


async def _install(major: int, prefix: Path) -> None:
    import rattler

    packages = prefix.with_name(f"{prefix.name}-packages")
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*"],
            gateway=rattler.Gateway(cache_dir=packages / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=True)
    finally:
        shutil.rmtree(packages, ignore_errors=True)


if __name__ == "__main__":
    try:
        asyncio.run(_install(int(sys.argv[1]), Path(sys.argv[2])))
    except (Exception, KeyboardInterrupt) as error:
        sys.stdout.write(str(error))
        sys.exit(1)
