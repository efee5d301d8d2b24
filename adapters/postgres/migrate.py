"""Brings a database up to this version's schema. Safe when several processes start at once."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import psycopg

from mailward.adapters.postgres.database import CONNECTION_OPTIONS, cause_of
from mailward.domain.errors import misconfigured

_SETTING = "MAILWARD_DATABASE_URL"
_OLDEST_SERVER = 150000
_LOCK = int.from_bytes(b"mailward")
_JOBS = "procrastinate/"


def migrate(url: str) -> None:
    try:
        with psycopg.connect(url, **CONNECTION_OPTIONS) as connection:
            lock_schema(connection)
            apply_missing(connection)
    except psycopg.OperationalError as error:
        raise misconfigured(_SETTING, f"cannot reach the database: {cause_of(error)}") from error
    except psycopg.Error as error:
        # An error in the URL itself would quote its password.
        problem = cause_of(error) if error.sqlstate else "it is not a PostgreSQL URL"
        raise misconfigured(_SETTING, f"cannot set up the database: {problem}") from error


def lock_schema(connection: psycopg.Connection) -> None:
    """Until the transaction ends. A server that we cannot run on is refused."""
    if connection.info.server_version < _OLDEST_SERVER:
        raise misconfigured(_SETTING, "PostgreSQL 15 or later is needed")
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise misconfigured(_SETTING, "the database must have the encoding UTF8")
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])


def known_migrations() -> dict[str, Path]:
    """In order: the job engine's, then ours."""
    theirs = sorted((_job_engine_sql() / "migrations").glob("*.sql"))
    ours = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return {_JOBS + path.name: path for path in theirs} | {path.name: path for path in ours}


def applied_migrations(connection: psycopg.Connection) -> set[str]:
    # Not to_regclass, whose cache may predate the wait for the lock.
    exists = "SELECT FROM pg_tables WHERE tablename = 'schema_migrations' AND schemaname = current_schema()"
    if connection.execute(exists).fetchone() is None:
        return set()
    return {name for (name,) in connection.execute("SELECT name FROM schema_migrations")}


def apply_missing(connection: psycopg.Connection, only: Collection[str] | None = None) -> None:
    """`only` holds back our other migrations. The job engine's schema is always the current one."""
    applied, known = applied_migrations(connection), known_migrations()
    if unknown := applied - known.keys():
        raise misconfigured(_SETTING, f"a later version of Mailward wrote this database ({max(unknown)})")
    if not applied:
        connection.execute((_job_engine_sql() / "schema.sql").read_bytes())
        connection.execute(
            "CREATE TABLE schema_migrations "
            "(name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
    for name, path in known.items():
        ours = not name.startswith(_JOBS)
        if name in applied or (ours and only is not None and name not in only):
            continue
        # The job engine's whole schema already includes its migrations so far.
        if ours or applied:
            connection.execute(path.read_bytes())
        connection.execute("INSERT INTO schema_migrations (name) VALUES (%s)", [name])


def _job_engine_sql() -> Path:
    """Found without importing it, which a short command has no time for."""
    spec = find_spec("procrastinate")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).with_name("sql")
