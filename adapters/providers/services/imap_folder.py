"""One read-only IMAP connection, with one folder open. The client blocks, so it has a thread of its own."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from imapclient import IMAPClient, SocketTimeout, exceptions  # type: ignore[import-untyped]

from mailward.adapters.providers.polling import cause
from mailward.adapters.providers.services.imap_checkpoint import MAX_HEAD_BYTES, Summary
from mailward.adapters.providers.tls import Tls
from mailward.adapters.providers.urls import Server
from mailward.domain.errors import TryLater

# Below this level the library logs what it sends and reads.
logging.getLogger("imapclient").setLevel(logging.WARNING)

T = TypeVar("T")
BROKEN = (exceptions.IMAPClientAbortError, OSError)
_TIMEOUT = SocketTimeout(connect=10, read=60)


class Folder:
    def __init__(self, server: Server, tls: Tls) -> None:
        self._server, self._tls = server, tls
        self._thread = ThreadPoolExecutor(1, "imap")
        self._client: Any = None
        self._count = 0

    async def _call(self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def open(self, token: str | None) -> None:
        try:
            await self._call(self._connect)
        except (OSError, exceptions.IMAPClientError) as error:
            raise TryLater(
                f"Cannot connect to the IMAP server {self._server.host} ({cause(error)})."
            ) from None
        await self._call(self._log_in, token)

    def _connect(self) -> None:
        server, tls = self._server, self._tls
        context = tls.context if tls.implicit else None
        self._client = IMAPClient(
            server.host, server.port, ssl=tls.implicit, ssl_context=context, timeout=_TIMEOUT
        )
        self._client.normalise_times = False
        if tls.upgrades(offered=self._client.has_capability("STARTTLS")):
            self._client.starttls(tls.context)

    def _log_in(self, token: str | None) -> None:
        user, password = self._server.user, self._server.password
        try:
            if token is not None:
                self._client.oauth2_login(user, token)
            elif self._client.has_capability("AUTH=PLAIN"):
                self._client.plain_login(user, password)
            else:
                self._client.login(user, password)
        except exceptions.LoginError:
            raise TryLater("The IMAP server refused the login.") from None

    async def find_sent(self) -> str | None:
        """By its mark (RFC 6154), or else by a usual name."""
        name: str | None = await self._call(self._client.find_special_folder, rb"\Sent")
        return name

    async def examine(self, name: str, option: str) -> int:
        """Opens the folder afresh, and gives its UIDVALIDITY. `option` is what names it in the URL."""
        try:
            state = await self._call(self._client.select_folder, name, True)
        except BROKEN:
            raise
        except exceptions.IMAPClientError:
            raise TryLater(f"The IMAP server cannot open the folder {name}. Check {option}=.") from None
        self._count = state[b"EXISTS"]
        return int(state[b"UIDVALIDITY"])

    async def _search(self, *criteria: object) -> list[int]:
        return sorted(await self._call(self._client.search, list(criteria))) if self._count else []

    async def latest(self, count: int) -> list[int]:
        """The last UIDs at the time of `examine`."""
        return await self._search(f"{max(1, self._count - count + 1)}:{self._count}")

    async def after(self, uid: int) -> list[int]:
        # A range that ends in * always holds the last mail (RFC 9051 6.4.9).
        return [found for found in await self._search("UID", f"{uid + 1}:*") if found > uid]

    async def since(self, moment: float) -> list[int]:
        """A few more than asked for: the server compares days, in its own time zone."""
        return await self._search("SINCE", datetime.fromtimestamp(moment, UTC).date() - timedelta(days=1))

    async def summaries(self, uids: Sequence[int]) -> list[Summary]:
        """Of those that still exist."""
        wanted = ["INTERNALDATE", "RFC822.SIZE", f"BODY.PEEK[HEADER]<0.{MAX_HEAD_BYTES}>"]
        found = await self._call(self._client.fetch, uids, wanted)
        return [
            Summary(uid, data[b"INTERNALDATE"].timestamp(), data[b"RFC822.SIZE"], _head(data))
            for uid, data in sorted(found.items())
        ]

    async def raw(self, uid: int) -> bytes:
        found = await self._call(self._client.fetch, [uid], ["BODY.PEEK[]"])
        raw = found.get(uid, {}).get(b"BODY[]")
        if not isinstance(raw, bytes):
            raise TryLater("The IMAP server did not hand over the mail.")
        return raw

    async def wait(self, seconds: float) -> None:
        """Until the folder changes, where the server can tell us, or the time is up."""
        if await self._call(self._client.has_capability, "IDLE"):
            await self._call(self._idle, seconds)
        else:
            await asyncio.sleep(seconds)

    def _idle(self, seconds: float) -> None:
        self._client.idle()
        self._client.idle_check(seconds)
        self._client.idle_done()

    def close(self) -> None:
        if self._client is not None:
            # Wakes the thread. TLS sockets override this method with one that is not safe across threads.
            with suppress(OSError):
                socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)
        self._thread.submit(lambda: self._client and self._client.shutdown())
        self._thread.shutdown(wait=False)


def _head(data: dict[bytes, Any]) -> bytes:
    return next((value or b"" for key, value in data.items() if key.startswith(b"BODY[HEADER]")), b"")
