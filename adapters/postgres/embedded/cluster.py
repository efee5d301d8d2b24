"""Creating, starting and stopping one PostgreSQL cluster. Callers take turns: see embedded.py."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psycopg
from attrs import field, frozen
from psycopg import pq

from mailward.adapters.files import sync_folder
from mailward.adapters.postgres.embedded.account import Account, account_for
from mailward.adapters.postgres.embedded.locks import opened, try_lock
from mailward.adapters.postgres.embedded.programs import installation
from mailward.domain.errors import TryLater
from mailward.domain.shared.text import one_line

logger = logging.getLogger(__name__)

NAME = "mailward"
PORT = 5432
SOCKET = f".s.PGSQL.{PORT}"
_START_SECONDS = 300
_STOP_SECONDS = 60
_POLL_SECONDS = 0.005
_LOG_BYTES = 5 * 2**20

# The socket lies in the cluster's folder, which PostgreSQL keeps closed to other users.
_FIXED = {"listen_addresses": "", "port": str(PORT), "unix_socket_directories": ".", "fsync": "on"}
# Written once into postgresql.conf, where an operator may change them.
_TUNING = {
    "unix_socket_permissions": "0700",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "wal_buffers": "16MB",
    "max_wal_size": "2GB",
    "checkpoint_timeout": "15min",
    "random_page_cost": "1.1",
    "jit": "off",
    "log_checkpoints": "off",
    # Statements and the details of errors quote mail.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


@frozen
class Cluster:
    """Every process of a running server inherits a lock on the folder.

    So the lock tells whether any is left, which a process id cannot: ids are reused, above all in containers.
    """

    folder: Path
    log: Path
    conninfo: str
    environment: Mapping[str, str] = field(repr=False)

    def bring_up(self) -> None:
        """Returns once it accepts connections, whatever state it was left in."""
        if not self.folder.exists():
            self._create()
        started, log_start = None, 0
        began, warned = time.monotonic(), False
        while self._ping() != pq.Ping.OK:
            if started is None:
                log_start = self._rotated_log_size()
                started = self._start_if_gone()
            elif started.poll() is not None:
                with self.log.open(errors="replace") as log:
                    log.seek(log_start)
                    raise TryLater(f"PostgreSQL did not start: {_cause(log.read())} (see {self.log})")
            waited = time.monotonic() - began
            if waited > _START_SECONDS:
                raise TryLater(f"PostgreSQL did not answer within {_START_SECONDS} s (see {self.log})")
            if waited > 5 and not warned:
                warned = True
                logger.warning("Waiting for PostgreSQL, which may be recovering (see %s)", self.log)
            time.sleep(_POLL_SECONDS if waited < 1 else 0.1)

    def stop(self) -> None:
        with suppress(FileNotFoundError, ProcessLookupError), opened(self.folder, os.O_RDONLY) as handle:
            asked, deadline = False, time.monotonic() + _STOP_SECONDS
            while not try_lock(handle):
                # The recorded id can be trusted only while the server answers.
                if not asked and self._ping() != pq.Ping.NO_RESPONSE and (pid := self._recorded_pid()):
                    os.kill(pid, signal.SIGINT)
                    asked = True
                if time.monotonic() > deadline:
                    logger.warning("PostgreSQL has not stopped yet (see %s)", self.log)
                    return
                time.sleep(_POLL_SECONDS)

    def _ping(self) -> int:
        """libpq's own ping holds up every thread, so it only tells a refusal from a server that is gone."""
        conninfo = f"{self.conninfo} connect_timeout=5"
        try:
            psycopg.connect(conninfo).close()
        except psycopg.errors.ConnectionTimeout:
            return pq.Ping.NO_RESPONSE
        except psycopg.OperationalError:
            return pq.PGconn.ping(conninfo.encode())
        return pq.Ping.OK

    def _recorded_pid(self) -> int | None:
        try:
            first_line = (self.folder / "postmaster.pid").read_bytes().partition(b"\n")[0]
        except FileNotFoundError:
            return None
        return int(first_line) if first_line.isdigit() else None

    def _rotated_log_size(self) -> int:
        size = self.log.stat().st_size if self.log.exists() else 0
        if size <= _LOG_BYTES:
            return size
        self.log.replace(self.log.with_suffix(".log.old"))
        return 0

    def _start_if_gone(self) -> subprocess.Popen[bytes] | None:
        appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        with opened(self.folder, os.O_RDONLY) as handle, opened(self.log, appending) as log:
            if not try_lock(handle):
                return None
            major, account = self._major(), account_for(self.environment, self.folder)
            # A copy or a mounted volume may have lost its owner and its mode.
            account.give(self.folder)
            self.folder.chmod(0o700)
            programs = installation(account, major).folder
            options = [f"--{name}={value}" for name, value in _FIXED.items()]
            server = account.spawn(
                [programs / "postgres", "-D", account.path_to(self.folder, handle), *options],
                output=log,
                inherit=[handle],
                environment=self._disown_dead_server(),
            )
        # Collects its exit status, so that it leaves no zombie.
        threading.Thread(target=server.wait, name="postgres", daemon=True).start()
        return server

    def _disown_dead_server(self) -> dict[str, str]:
        """Has PostgreSQL pass over the recorded id, as pg_ctl does. Its check of shared memory stays."""
        (self.folder / f"{SOCKET}.lock").unlink(missing_ok=True)
        if pid := self._recorded_pid():
            return {"PG_GRANDPARENT_PID": str(pid)}
        (self.folder / "postmaster.pid").unlink(missing_ok=True)
        return {}

    def _major(self) -> int:
        version = self.folder / "PG_VERSION"
        try:
            return int(version.read_text())
        except (FileNotFoundError, ValueError):
            raise TryLater(f"The database is damaged: {version} is missing or unreadable.") from None

    def _create(self) -> None:
        """Built aside and moved in whole, so a folder under the real name is never half made."""
        for abandoned in self.folder.parent.glob("unfinished-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        account = account_for(self.environment)
        programs = installation(account, None).folder
        draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=self.folder.parent))
        account.give(draft)
        _initialize(draft, programs, account)
        draft.rename(self.folder)
        sync_folder(self.folder.parent)


def _initialize(draft: Path, programs: Path, account: Account) -> None:
    with opened(draft, os.O_RDONLY) as handle:
        place = ("-D", account.path_to(draft, handle))

        def run(name: str, *arguments: str, sql: str = "") -> None:
            done = account.run(programs / name, *arguments, stdin=sql, inherit=[handle])
            if done.returncode != 0:
                raise TryLater(f"Could not create the database: {_cause(done.stdout)}")

        # Byte order is fast and survives upgrades of the C library. Letter case still follows Unicode.
        letters = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        locale = ("--encoding=UTF8", "--locale=C", f"--lc-ctype={letters}")
        access = (f"--username={NAME}", "--auth-local=trust", "--auth-host=reject")
        run("initdb", *place, *locale, *access, "--no-sync")
        alone = ("--single", *place, "--fsync=off")
        run("postgres", *alone, "--exit_on_error=on", "postgres", sql=f"CREATE DATABASE {NAME}\n")
        # A build without lz4 refuses these two statements and carries on.
        compression = ("default_toast_compression", "wal_compression")
        run("postgres", *alone, "postgres", sql="".join(f"ALTER SYSTEM SET {c} = lz4\n" for c in compression))
        with (draft / "postgresql.conf").open("a") as settings:
            settings.writelines(f"{name} = '{value}'\n" for name, value in (_FIXED | _TUNING).items())
        run("initdb", *place, "--sync-only")


def _cause(output: str) -> str:
    found = re.search(r"(?:FATAL|PANIC|error): +(.+)", output)
    return one_line(found[1] if found else output[-300:], 300) or "it gave no reason"
