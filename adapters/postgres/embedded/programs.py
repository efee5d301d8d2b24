"""Finding PostgreSQL's programs on this machine, or else installing them."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from mailward.adapters.postgres.embedded.account import Account
from mailward.adapters.postgres.embedded.download import downloaded
from mailward.domain.errors import Code, Refusal, misconfigured

# A folder of programs, or "download" to pass over the machine's own.
SETTING = "MAILWARD_POSTGRES_BIN"
OLDEST_MAJOR = 15
_DOWNLOADED_MAJOR = 17
_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    "usr/local/pgsql/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


@frozen
class Installation:
    folder: Path
    major: int


def installation(account: Account, major: int | None) -> Installation:
    """One that has pg_trgm and that the account can run."""
    chosen = account.environment.get(SETTING, "").strip()
    if chosen and chosen.lower() != "download":
        if found := _usable(Path(chosen).expanduser().absolute(), account, major):
            return found
        wanted = major or f"{OLDEST_MAJOR} or later"
        raise misconfigured(
            SETTING, f"{chosen} holds no PostgreSQL {wanted} with pg_trgm that user {account.uid} can run."
        )
    if not chosen:
        for folder in _machine_folders(account):
            if found := _usable(folder, account, major):
                return found
    major = major or _DOWNLOADED_MAJOR
    folder = downloaded(account, major)
    if found := _usable(folder, account, major):
        return found
    raise Refusal(
        Code.NOT_CONFIGURED,
        f"The PostgreSQL in {folder} does not run. Install version {major} or set MAILWARD_DATABASE_URL.",
    )


def _machine_folders(account: Account) -> Iterator[Path]:
    for entry in os.get_exec_path(account.environment):
        if server := shutil.which("postgres", path=entry):
            yield Path(server).resolve().parent
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    if (pg_config := shutil.which("pg_config")) and (folder := _ask(account, Path(pg_config), "--bindir")):
        yield Path(folder)


def _usable(folder: Path, account: Account, major: int | None) -> Installation | None:
    version = re.search(r"\(PostgreSQL\) (\d+)", _ask(account, folder / "postgres", "--version"))
    if version is None or not (folder / "initdb").exists():
        return None
    found = Installation(folder, int(version[1]))
    fits = found.major == major if major else found.major >= OLDEST_MAJOR
    return found if fits and _has_trigrams(found, account) else None


def _has_trigrams(found: Installation, account: Account) -> bool:
    """Distributions ship pg_trgm in a package of its own, and pg_config in yet another."""
    control = "extension/pg_trgm.control"
    beside = found.folder.parent / "share"
    usual = [beside, beside / "postgresql", beside / "pgsql"]
    if found.folder.is_relative_to("/usr/lib/postgresql"):
        usual.append(Path(f"/usr/share/postgresql/{found.major}"))
    if any((share / control).exists() for share in usual):
        return True
    share = _ask(account, found.folder / "pg_config", "--sharedir")
    return bool(share) and Path(share, control).exists()


def _ask(account: Account, path: Path, option: str) -> str:
    """Empty if the program is missing or the account cannot run it."""
    try:
        answer = account.run(path, option)
    except OSError:
        return ""
    return answer.stdout.strip() if answer.returncode == 0 else ""
