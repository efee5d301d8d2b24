"""The system account that PostgreSQL runs under. It refuses to be root, so root picks another."""

import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import field, frozen

from mailward.domain.errors import Code, Refusal

_UNPRIVILEGED = ("mailward", "postgres", "nobody")


@frozen
class Account:
    uid: int
    gid: int
    # Ours, from which its programs are found.
    environment: Mapping[str, str] = field(repr=False)

    @property
    def is_ours(self) -> bool:
        return self.uid == os.geteuid()

    def give(self, folder: Path) -> None:
        """Only for folders of our own making. The top goes last, so an interrupted call is repeated."""
        if self.is_ours or folder.stat().st_uid == self.uid:
            return
        for path in [*folder.rglob("*"), folder]:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def path_to(self, folder: Path, handle: int) -> str:
        """How a child that inherits the open folder names it, even below one that only root may enter."""
        return str(folder) if self.is_ours else f"/proc/self/fd/{handle}"

    def spawn(
        self,
        command: Sequence[str | Path],
        *,
        output: int,
        stdin: int = subprocess.DEVNULL,
        inherit: Sequence[int] = (),
        environment: dict[str, str] | None = None,
    ) -> subprocess.Popen[bytes]:
        """In a session of its own, out of reach of Ctrl-C, and without the secrets in our environment."""
        kept = {
            name: self.environment[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in self.environment
        }
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd="/",
            env={**kept, "LC_ALL": "C", "TZ": "UTC", **(environment or {})},
            pass_fds=inherit,
            start_new_session=True,
            user=None if self.is_ours else self.uid,
            group=None if self.is_ours else self.gid,
            extra_groups=None if self.is_ours else [],
        )

    def run(
        self, *command: str | Path, stdin: str = "", inherit: Sequence[int] = ()
    ) -> subprocess.CompletedProcess[str]:
        with self.spawn(command, output=subprocess.PIPE, stdin=subprocess.PIPE, inherit=inherit) as process:
            output, _ = process.communicate(stdin.encode())
        return subprocess.CompletedProcess(command, process.returncode, output.decode(errors="replace"))

    def can_enter(self, folder: Path) -> bool:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        return self.run("/bin/sh", "-c", 'cd "$0"', nearest).returncode == 0


def account_for(environment: Mapping[str, str], cluster: Path | None = None) -> Account:
    """Ourselves. For root, the owner of the cluster if it has one, or else an unprivileged account."""
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid(), environment)
    if cluster is not None and cluster.exists() and (found := cluster.stat()).st_uid != 0:
        return Account(found.st_uid, found.st_gid, environment)
    if Path("/proc/self/fd").is_dir():
        for name in _UNPRIVILEGED:
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return Account(entry.pw_uid, entry.pw_gid, environment)
    raise Refusal(
        Code.NOT_CONFIGURED,
        "PostgreSQL cannot run as root here. Use an ordinary user or set MAILWARD_DATABASE_URL.",
    )
