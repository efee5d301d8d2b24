"""Connections to PostgreSQL. Any failure to reach it becomes TryLater here."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import orjson
import psycopg
from psycopg.types.json import set_json_loads
from psycopg_pool import AsyncConnectionPool

from mailward.domain.errors import TryLater

log = logging.getLogger(__name__)

Connection = psycopg.AsyncConnection[Any]

CONNECT_SECONDS = 5
# Keepalives notice a server that vanished without closing the connection.
CONNECTION_OPTIONS: dict[str, Any] = {
    "connect_timeout": CONNECT_SECONDS,
    "client_encoding": "UTF8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "fallback_application_name": "mailward",
}


@cache
def statement(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def cause_of(error: BaseException) -> str:
    """The first line only: later ones can quote the values of a row."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


class Database:
    def __init__(self, url: str, pool_size: int = 10) -> None:
        self.url = url
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            url,
            kwargs={**CONNECTION_OPTIONS, "cursor_factory": psycopg.AsyncRawCursor, "prepare_threshold": 1},
            configure=configure,
            min_size=1,
            max_size=pool_size,
            timeout=CONNECT_SECONDS * 2,
            # Giving up soon lets the next caller start afresh, instead of waiting out a long back-off.
            reconnect_timeout=1,
            open=False,
        )

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            connection = await self._pool.getconn()
            if not _is_alive(connection):
                await self._pool.putconn(connection)
                await self._pool.drain()
                connection = await self._pool.getconn()
            try:
                yield connection
            finally:
                await self._pool.putconn(connection)
        except psycopg.OperationalError as error:
            log.warning("the database did not answer: %s", cause_of(error))
            raise TryLater("The database is not available.") from error


async def configure(connection: Connection) -> None:
    await connection.set_autocommit(True)
    connection.prepared_max = 500
    set_json_loads(orjson.loads, connection)
    await connection.execute(statement("session"), prepare=False)


def _is_alive(connection: Connection) -> bool:
    """Costs no round trip: a server that closed the connection has left a farewell and then EOF."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return True
