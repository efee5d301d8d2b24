"""A private PostgreSQL in the data folder, shared by all of our processes that use that folder."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from psycopg.conninfo import make_conninfo

from mailward.adapters.postgres.embedded.cluster import NAME, PORT, SOCKET, Cluster
from mailward.adapters.postgres.embedded.locks import alone, opened, try_lock
from mailward.domain.errors import TryLater

# The shortest limit among the systems that we run on.
_SOCKET_PATH_BYTES = 103
# Held while a process starts or stops the server.
_TURN = "turn.lock"
# Shared by every process that uses the server.
_USERS = "users.lock"


@contextmanager
def embedded_database(data_dir: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """Yields a superuser's connection string. The first to enter starts it and the last to leave stops it."""
    with ExitStack() as stack:
        with _refusing(data_dir):
            home = _home(data_dir)
            home.parent.mkdir(0o700, parents=True, exist_ok=True)
            home.mkdir(0o700, exist_ok=True)
            cluster = stack.enter_context(_cluster(home, environment))
            users = stack.enter_context(opened(home / _USERS))
            stack.callback(_leave, home, users, cluster)
            with alone(home / _TURN):
                fcntl.flock(users, fcntl.LOCK_SH)
                cluster.bring_up()
        yield cluster.conninfo


def ensure_running(data_dir: Path, environment: Mapping[str, str]) -> None:
    """Brings a dead server back under the same connection string, and blocks until it answers.

    Does nothing once the last user has left, since nobody would stop the server again.
    """
    home = _home(data_dir)
    with (
        _refusing(data_dir),
        alone(home / _TURN),
        opened(home / _USERS) as users,
        _cluster(home, environment) as cluster,
    ):
        if try_lock(users):
            fcntl.flock(users, fcntl.LOCK_UN)
        elif cluster.folder.exists():
            cluster.bring_up()
        else:
            raise TryLater(f"The database's folder {cluster.folder} is gone.")


def _home(data_dir: Path) -> Path:
    return data_dir.expanduser().resolve() / "postgres"


def _leave(home: Path, users: int, cluster: Cluster) -> None:
    if not home.exists():
        return
    with _refusing(home.parent), alone(home / _TURN):
        if try_lock(users):
            cluster.stop()
        fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def _cluster(home: Path, environment: Mapping[str, str]) -> Iterator[Cluster]:
    folder = home / "cluster"
    with _short_path(folder) as host:
        # An empty hostaddr keeps PGHOSTADDR from sending us to another server.
        conninfo = make_conninfo(host=str(host), hostaddr="", port=PORT, user=NAME, dbname=NAME)
        yield Cluster(folder, home / "postgres.log", conninfo, environment)


@contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    """A name for the folder that fits a socket address. To libpq, a comma separates hosts."""
    if len(os.fsencode(folder / SOCKET)) <= _SOCKET_PATH_BYTES and "," not in str(folder):
        yield folder
        return
    with (
        tempfile.TemporaryDirectory(prefix="mailward-", dir="/tmp") as private,
        opened(Path(private), os.O_RDONLY) as handle,
    ):
        # systemd's cleaner of /tmp spares a locked folder.
        try_lock(handle)
        link = Path(private, "db")
        link.symlink_to(folder)
        yield link


@contextmanager
def _refusing(data_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = "Not a directory" if isinstance(error, FileExistsError) else error.strerror or error
        where = f" ({error.filename})" if error.filename else ""
        raise TryLater(f"Cannot run the database in {data_dir}: {problem}{where}") from error
