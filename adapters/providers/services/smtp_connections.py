"""Keeps a relay's connections open for a moment, so that a burst of replies shares a few logins."""

import asyncio
from contextlib import suppress

from aiosmtplib import SMTP, SMTPException
from attrs import define

_IDLE_SECONDS = 2.0
# Well below what relays allow on one connection.
_MOST_MAILS = 20
_QUIT_SECONDS = 1.0


@define(eq=False)
class Connection:
    client: SMTP
    mails: int = 0


class IdleConnections:
    def __init__(self) -> None:
        self._idle: dict[Connection, asyncio.TimerHandle] = {}
        self._leaving: set[asyncio.Task[None]] = set()

    def take(self) -> Connection | None:
        """The one that was used last, so that those which a burst no longer needs run out."""
        if not self._idle:
            return None
        connection, timer = self._idle.popitem()
        timer.cancel()
        return connection

    def keep(self, connection: Connection) -> None:
        """After a mail that the relay accepted."""
        connection.mails += 1
        if connection.mails < _MOST_MAILS:
            self._idle[connection] = asyncio.get_running_loop().call_later(
                _IDLE_SECONDS, self._end, connection
            )
        else:
            self._end(connection)

    async def close(self) -> None:
        while connection := self.take():
            self._end(connection)
        await asyncio.gather(*self._leaving)

    def _end(self, connection: Connection) -> None:
        self._idle.pop(connection, None)
        task = asyncio.create_task(leave(connection.client))
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)


async def leave(client: SMTP) -> None:
    try:
        with suppress(SMTPException, OSError, ValueError):
            await client.quit(timeout=_QUIT_SECONDS)
    finally:
        client.close()
