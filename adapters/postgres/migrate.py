"""Brings a database up to this version's schema. Safe when several processes start at once."""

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
        with psycopg.connect(url, **CONNECTION_OPTIONS) as connection, connection.transaction():
            _check_server(connection)
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            _apply_missing(connection)
    except psycopg.OperationalError as error:
        raise misconfigured(_SETTING, f"cannot reach the database: {cause_of(error)}") from error
    except psycopg.Error as error:
        # An error in the URL itself would quote its password.
        problem = cause_of(error) if error.sqlstate else "it is not a PostgreSQL URL"
        raise misconfigured(_SETTING, f"cannot set up the database: {problem}") from error


def _check_server(connection: psycopg.Connection) -> None:
    if connection.info.server_version < _OLDEST_SERVER:
        raise misconfigured(_SETTING, "PostgreSQL 15 or later is needed")
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise misconfigured(_SETTING, "the database must have the encoding UTF8")


def _apply_missing(connection: psycopg.Connection) -> None:
    connection.execute(
        "CREATE TABLE IF NOT EXISTS schema_migrations "
        "(name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
    )
    applied = {name for (name,) in connection.execute("SELECT name FROM schema_migrations")}
    job_sql = _job_engine_folder() / "sql"
    known = {_JOBS + path.name: path for path in sorted((job_sql / "migrations").glob("*.sql"))}
    known |= {path.name: path for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))}
    if unknown := applied - known.keys():
        raise misconfigured(_SETTING, f"a later version of Mailward wrote this database ({max(unknown)})")
    if not applied:
        connection.execute((job_sql / "schema.sql").read_bytes())
    for name, path in known.items():
        if name in applied:
            continue
        # The job engine's whole schema already includes its migrations so far.
        if applied or not name.startswith(_JOBS):
            connection.execute(path.read_bytes())
        connection.execute("INSERT INTO schema_migrations (name) VALUES (%s)", [name])


def _job_engine_folder() -> Path:
    """Found without importing it, which a short command has no time for."""
    spec = find_spec("procrastinate")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent
