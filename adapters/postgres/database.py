"""Connections to PostgreSQL. Any failure to reach it becomes TryLater here."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import psycopg
from psycopg import sql
from psycopg_pool import AsyncConnectionPool

from mailward.adapters.postgres.sessions import Session
from mailward.domain.errors import TryLater

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5
RECONNECT_SECONDS = 0.5
# Keepalives notice a server that vanished without closing the connection.
CONNECTION_OPTIONS: dict[str, Any] = {
    "connect_timeout": CONNECT_SECONDS,
    "client_encoding": "UTF8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "mailward",
}
# PostgreSQL's class of errors for a value that is too large or too complex. Waiting would not help.
_PAST_A_LIMIT = "54"


@cache
def statement(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def cause_of(error: BaseException) -> str:
    """The first line only: later ones can quote the values of a row."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def new_pool(
    url: str, size: int, prepare: Callable[[Session], Awaitable[None]]
) -> AsyncConnectionPool[Session]:
    return AsyncConnectionPool(
        url,
        connection_class=Session,
        kwargs=CONNECTION_OPTIONS,
        configure=prepare,
        min_size=1,
        max_size=size,
        timeout=CONNECT_SECONDS * 2,
        # Starting afresh keeps the pool's back-off short, so callers resume with the server.
        reconnect_timeout=RECONNECT_SECONDS,
        reconnect_failed=AsyncConnectionPool.check,
        open=False,
    )


class Database:
    def __init__(self, url: str, pool_size: int = 10) -> None:
        self.url = url
        self._pool = new_pool(url, pool_size, configure)

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Session]:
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
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            if (error.sqlstate or "").startswith(_PAST_A_LIMIT):
                raise
            log.warning("the database did not answer: %s", cause_of(error))
            raise TryLater("The database is not available.") from error

    async def connect(self) -> Session:
        """A connection outside the pool, which the caller closes. Raises psycopg's own errors."""
        connection = await Session.connect(self.url, **CONNECTION_OPTIONS)
        try:
            await configure(connection)
        except BaseException:
            await connection.close()
            raise
        return connection

    async def listen(self, channel: str, hear: Callable[[str | None], None]) -> None:
        """Until cancelled. `hear` gets each payload, and None whenever some may have been missed."""
        while True:
            listening = False
            try:
                async with await self.connect() as connection:
                    await connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
                    listening = True
                    hear(None)
                    async for notice in connection.notifies():
                        hear(notice.payload)
            except psycopg.Error as error:
                if listening:
                    log.warning("lost the connection that listens to %s: %s", channel, cause_of(error))
            await asyncio.sleep(RECONNECT_SECONDS)


async def configure(connection: Session) -> None:
    await connection.set_autocommit(True)
    connection.prepare_threshold = None
    await connection.execute(statement("session"))


def _is_alive(connection: Session) -> bool:
    """Costs no round trip: a server that closed the connection has left a farewell and then EOF."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return True
