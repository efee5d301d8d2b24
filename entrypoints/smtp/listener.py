"""The SMTP listener. It answers 250 only once intake has committed the mail, and never relays."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from ipaddress import IPv4Network, IPv6Network
from time import monotonic

from mailward.entrypoints.smtp.limits import SmtpLimits
from mailward.entrypoints.smtp.session import LINGER_SECONDS, Session
from mailward.entrypoints.smtp.shared import Intake, Shared

_STOP_POLL_SECONDS = 0.01


class SmtpListener:
    def __init__(
        self,
        intake: Intake,
        *,
        hostname: str,
        tls: ssl.SSLContext | None,
        trusted_relays: Sequence[tuple[IPv4Network | IPv6Network, str]],
        limits: SmtpLimits = SmtpLimits(),  # noqa: B008 (frozen)
    ) -> None:
        """`trusted_relays` pairs a network with the authserv-id that its receivers write."""
        self._shared = Shared(intake, hostname, tls, trusted_relays, limits)
        self._running: tuple[asyncio.Server, asyncio.Task[None]] | None = None

    async def start(self, host: str, port: int) -> int:
        """Returns the bound port. Raises OSError."""
        shared = self._shared
        server = await asyncio.get_running_loop().create_server(
            lambda: Session(shared), host, port, backlog=max(shared.limits.connections, 100)
        )
        shared.stopping = False
        self._running = server, asyncio.create_task(self._expire_sessions())
        return int(server.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        """Mail in flight has `stop_seconds` to get its answer. Every other session is told 421."""
        if self._running is None:
            return
        (server, expiry), self._running = self._running, None
        server.close()
        expiry.cancel()
        self._shared.stopping = True
        sessions = self._shared.sessions
        for session in list(sessions):
            if not session.mail_in_flight:
                session.shut_down()
        await _wait_while(lambda: any(s.mail_in_flight for s in sessions), self._shared.limits.stop_seconds)
        for session in list(sessions):
            session.shut_down()
        await _wait_while(lambda: bool(sessions), 2 * LINGER_SECONDS)

    async def _expire_sessions(self) -> None:
        """One sweep for all, which costs less than a timer for each command."""
        limits = self._shared.limits
        while True:
            await asyncio.sleep(min(limits.idle_seconds, limits.data_seconds, limits.pace_seconds, 10) / 10)
            now = monotonic()
            for session in list(self._shared.sessions):
                session.expire(now)


async def _wait_while(condition: Callable[[], bool], seconds: float) -> None:
    deadline = monotonic() + seconds
    while condition() and monotonic() < deadline:
        await asyncio.sleep(_STOP_POLL_SECONDS)
