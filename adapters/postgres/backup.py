"""A backup is a ZIP file: a manifest, and each table in the text form of COPY.

It holds rows and no SQL, and the schema is built from our migrations. So unlike a pg_dump archive it goes
into any supported PostgreSQL, older or newer, under any role, and needs no program of a matching version.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import psycopg
from attrs import asdict, frozen
from psycopg.sql import SQL, Composed, Identifier

from mailward.adapters.files import whole_file
from mailward.adapters.postgres.database import CONNECTION_OPTIONS, cause_of
from mailward.adapters.postgres.migrate import (
    applied_migrations,
    apply_missing,
    known_migrations,
    lock_schema,
)
from mailward.domain.errors import Code, Refusal, TryLater, conflict, misconfigured
from mailward.domain.shared.memos import RESTORE_PENDING

Connection = psycopg.Connection[Any]

_MANIFEST = "mailward-backup.json"
_CHUNK_BYTES = 1024 * 1024
_SESSION = """
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL client_min_messages = error;
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL synchronous_commit = on
"""
_TABLES = """
SELECT relname, array_agg(attname::text ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname <> 'schema_migrations'
    AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
GROUP BY relname ORDER BY relname
"""
_SEQUENCES = """
SELECT sequencename, last_value FROM pg_sequences
WHERE schemaname = current_schema() AND last_value IS NOT NULL
"""
_FOREIGN_KEYS = """
SELECT relname, conname, pg_get_constraintdef(pg_constraint.oid)
FROM pg_constraint JOIN pg_class ON conrelid = pg_class.oid
WHERE contype = 'f' AND connamespace = current_schema()::regnamespace
ORDER BY pg_constraint.oid
"""


@frozen
class _Manifest:
    migrations: list[str]
    columns: dict[str, list[str]]
    rows: dict[str, int]
    sequences: dict[str, int]


def back_up(url: str, path: Path) -> dict[str, int]:
    """From one snapshot, which blocks no writer. Returns each table's number of rows."""
    with _transaction(url, "back up") as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        if not (migrations := applied_migrations(connection)):
            raise conflict("This database is empty. Check MAILWARD_DATA_DIR and MAILWARD_DATABASE_URL.")
        columns = dict(connection.execute(_TABLES).fetchall())
        # Keeps an upgrade from changing the tables under us.
        connection.execute(SQL("LOCK TABLE {} IN ACCESS SHARE MODE").format(_listed(list(columns))))
        with _writing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            rows = {table: _copy_out(connection, table, names, archive) for table, names in columns.items()}
            manifest = _Manifest(
                sorted(migrations), columns, rows, dict(connection.execute(_SEQUENCES).fetchall())
            )
            archive.writestr(_MANIFEST, json.dumps(asdict(manifest), indent=1))
        return rows


def restore(url: str, path: Path) -> dict[str, int]:
    """In one transaction. The backup of an earlier version is migrated on its way in."""
    with _reading(path) as (archive, manifest), _transaction(url, "restore") as connection:
        lock_schema(connection)
        for table, _ in connection.execute(_TABLES).fetchall():
            connection.execute(SQL("LOCK TABLE {}").format(Identifier(table)))
            if connection.execute(SQL("SELECT 1 FROM {} LIMIT 1").format(Identifier(table))).fetchone():
                raise conflict(
                    f"The database already holds data ({table}), and was left as it is. "
                    "Point MAILWARD_DATA_DIR or MAILWARD_DATABASE_URL at a new one."
                )
        _build_schema(connection, set(manifest.migrations))
        with _loading(connection, list(manifest.columns)):
            for table, names in manifest.columns.items():
                if _copy_in(connection, table, names, archive) != manifest.rows[table]:
                    raise BadZipFile
        for name, value in manifest.sequences.items():
            connection.execute("SELECT setval(quote_ident(%s), %s)", [name, value])
        apply_missing(connection)
        # The work that the jobs stood for may have been done since, so a person decides on it.
        connection.execute("DELETE FROM procrastinate_jobs")
        connection.execute("INSERT INTO memos VALUES (%s, '') ON CONFLICT DO NOTHING", [RESTORE_PENDING])
        connection.execute(
            SQL("ANALYZE {}").format(_listed([name for name, _ in connection.execute(_TABLES)]))
        )
        return manifest.rows


@contextmanager
def _transaction(url: str, job: str) -> Iterator[Connection]:
    try:
        with psycopg.connect(url, **CONNECTION_OPTIONS) as connection:
            connection.execute(_SESSION)
            yield connection
    except psycopg.OperationalError as error:
        raise TryLater(f"Cannot {job} the database: {cause_of(error)}") from error
    except psycopg.Error as error:
        if error.sqlstate:
            raise conflict(f"Cannot {job} the database: {cause_of(error)}") from error
        # An error in the URL itself would quote its password.
        raise misconfigured("MAILWARD_DATABASE_URL", "it is not a PostgreSQL URL") from error


def _build_schema(connection: Connection, wanted: set[str]) -> None:
    """Our tables as they were when the backup was made."""
    if applied_migrations(connection) - wanted:
        raise conflict("The database has a newer schema than this backup. Restore into one never used.")
    if unknown := wanted - known_migrations().keys():
        raise conflict(f"A later version of Mailward made this backup ({max(unknown)}).")
    apply_missing(connection, only=wanted)


@contextmanager
def _loading(connection: Connection, tables: list[str]) -> Iterator[None]:
    """What the triggers would add is in the backup already. Foreign keys are checked at the end."""
    keys = connection.execute(_FOREIGN_KEYS).fetchall()

    def alter(table: str, change: Composed | SQL) -> None:
        connection.execute(SQL("ALTER TABLE {} {}").format(Identifier(table), change))

    for table, name, _ in keys:
        alter(table, SQL("DROP CONSTRAINT {}").format(Identifier(name)))
    for table in tables:
        alter(table, SQL("DISABLE TRIGGER USER"))
    yield
    for table in tables:
        alter(table, SQL("ENABLE TRIGGER USER"))
    for table, name, definition in keys:
        alter(table, SQL("ADD CONSTRAINT {} {}").format(Identifier(name), SQL(definition)))


def _copy_out(connection: Connection, table: str, columns: list[str], archive: ZipFile) -> int:
    command = SQL("COPY {} ({}) TO STDOUT").format(Identifier(table), _listed(columns))
    member: Any = archive.open(table, "w", force_zip64=True)
    with connection.cursor() as cursor, BufferedWriter(member, _CHUNK_BYTES) as buffered:
        with cursor.copy(command) as copy:
            buffered.writelines(copy)
        return cursor.rowcount


def _copy_in(connection: Connection, table: str, columns: list[str], archive: ZipFile) -> int:
    command = SQL("COPY {} ({}) FROM STDIN").format(Identifier(table), _listed(columns))
    with connection.cursor() as cursor, archive.open(table) as member:
        with cursor.copy(command) as copy:
            while chunk := member.read(_CHUNK_BYTES):
                copy.write(chunk)
        return cursor.rowcount


def _listed(names: list[str]) -> Composed:
    return SQL(", ").join(map(Identifier, names))


@contextmanager
def _writing(typed: Path) -> Iterator[IO[bytes]]:
    path = typed.resolve()
    if path.exists() and not path.is_file():
        raise Refusal(Code.INVALID, f"{typed} is not a regular file.")
    try:
        with whole_file(path) as file:
            yield file
    except OSError as error:
        raise Refusal(Code.INVALID, f"Cannot write {typed}: {error.strerror}.") from error


@contextmanager
def _reading(path: Path) -> Iterator[tuple[ZipFile, _Manifest]]:
    damaged = Refusal(Code.INVALID, f"{path} is not a whole Mailward backup. Nothing was restored.")
    try:
        with ZipFile(path) as archive:
            try:
                manifest = _Manifest(**json.loads(archive.read(_MANIFEST)))
            except (TypeError, ValueError):
                raise damaged from None
            yield archive, manifest
    except (BadZipFile, EOFError, KeyError, NotImplementedError, zlib.error) as error:
        raise damaged from error
    except OSError as error:
        raise Refusal(Code.INVALID, f"Cannot read {path}: {error.strerror}.") from error
