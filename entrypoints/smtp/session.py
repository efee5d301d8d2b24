"""One SMTP dialogue (RFC 5321), as a bare protocol because it is the hot path of intake."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv6Address, ip_address
from time import monotonic
from typing import ClassVar, cast

from mailward.domain.errors import QuarantineFull, TryLater
from mailward.domain.mail import Client, Delivery
from mailward.entrypoints.smtp.arguments import MAIL_PARAMETER, printable, read_path
from mailward.entrypoints.smtp.data import DataReader
from mailward.entrypoints.smtp.shared import Shared
from mailward.entrypoints.smtp.trace import received_header
from mailward.entrypoints.telemetry.meters import METERS, Deferral

log = logging.getLogger(__name__)

_OK = b"250 2.0.0 OK\r\n"
_SYNTAX = b"501 5.5.4 Syntax error in the arguments\r\n"
_UNKNOWN_PARAMETER = b"555 5.5.4 Parameter not supported\r\n"
_NO_MAILBOX = b"550 5.1.1 No such mailbox\r\n"
_TOO_LARGE = b"552 5.3.4 The message is too large\r\n"
_NO_ROOM = b"452 4.3.1 Too much mail is arriving; try again later\r\n"
_TRY_LATER = b"451 4.3.0 Temporary failure; try again later\r\n"
_NOT_HTTP = b"421 4.7.0 This is not a web server\r\n"
_SHUTTING_DOWN = b"421 4.3.2 Shutting down; try again later\r\n"

# What a client may send ahead while it waits for an answer, before we stop reading.
_READ_AHEAD_BYTES = 64 * 1024
LINGER_SECONDS = 1.0


class Session(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._limits = shared.limits
        self._ip, self._network = "", b""
        self._trusted_receiver: str | None = None
        self._client: Client | None = None
        self._return_path: str | None = None
        self._recipients: list[str] = []
        self._data: DataReader | None = None
        self._data_refusal: bytes | None = None
        self._held_bytes = 0
        self._pace_mark = 0.0, 0
        self._input = b""
        # While a task works out an answer, later commands wait, so that answers keep their order.
        self._task: asyncio.Task[None] | None = None
        self._commands = self._errors = 0
        self._heard_at = self._phase_began = monotonic()
        self._extended = self._secure = self._closed = self._lost = self._input_ended = False
        self._reading = self._writing = True

    # The connection

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        shared = self._shared
        if not (peer := transport.get_extra_info("peername")):
            return self.close()
        address = _peer_address(peer[0])
        self._ip, self._network = str(address), address.packed[:8]
        neighbours = shared.per_address.get(self._network, 0)
        if shared.stopping:
            return self.close(_SHUTTING_DOWN)
        full = len(shared.sessions) >= self._limits.connections
        if full or neighbours >= self._limits.connections_per_address:
            METERS.defer(Deferral.CONNECTIONS, self._ip)
            return self.close(b"421 4.7.0 Too many connections; try again later\r\n")
        shared.sessions.add(self)
        shared.per_address[self._network] = neighbours + 1
        self._trusted_receiver = next((name for net, name in shared.trusted_relays if address in net), None)
        return self._reply(f"220 {shared.hostname} ESMTP\r\n".encode())

    def data_received(self, data: bytes) -> None:
        if not self._closed:
            self._heard_at = monotonic()
            self._input += data
            self._advance()

    def eof_received(self) -> bool:
        """A client may stop sending and still wait for its answers, except under TLS."""
        self._input_ended = True
        self._advance()
        return not self._secure

    def pause_writing(self) -> None:
        self._writing = False

    def resume_writing(self) -> None:
        self._writing = True
        asyncio.get_running_loop().call_soon(self._advance)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed = self._lost = True
        shared = self._shared
        # Work in progress keeps its place in the limits, and calls this again when it ends.
        if self._task is None and self in shared.sessions:
            self._reset()
            shared.sessions.remove(self)
            if others := shared.per_address.pop(self._network) - 1:
                shared.per_address[self._network] = others

    def close(self, farewell: bytes = b"") -> None:
        if not self._closed:
            self._closed = True
            if not self._transport.is_closing():
                self._transport.write(farewell)
                self._transport.close()
            # A polite close waits for the client, which may never read.
            asyncio.get_running_loop().call_later(LINGER_SECONDS, self._abort)

    def _abort(self) -> None:
        if not self._lost:
            self._transport.abort()

    def shut_down(self) -> None:
        """Ends the session even if intake has not answered."""
        self.close(_SHUTTING_DOWN)
        if self._task:
            # Not at once: a task that is cancelled before its first step never cleans up.
            asyncio.get_running_loop().call_soon(self._task.cancel)

    @property
    def mail_in_flight(self) -> bool:
        return self._return_path is not None

    def expire(self, now: float) -> None:
        idle = now - self._heard_at > self._limits.idle_seconds
        if self._task is None and (idle or now - self._phase_began > self._limits.data_seconds):
            self.close(b"421 4.4.2 Timed out\r\n")
        elif self._data and self._task is None and not self._closed:
            self._keep_pace(self._data.size, now)

    def _keep_pace(self, size: int, now: float) -> None:
        """A stalled upload holds memory that other mail needs."""
        since, size_then = self._pace_mark
        if now - since < self._limits.pace_seconds:
            return
        self._pace_mark = now, size
        if size - size_then < max(self._limits.pace_bytes, self._held_bytes // 100):
            METERS.defer(Deferral.TOO_SLOW, self._ip)
            self.close(b"421 4.4.2 The mail is arriving too slowly; try again later\r\n")

    # Reading and answering

    def _advance(self) -> None:
        while self._task is None and self._writing and not self._closed:
            if self._shared.stopping and not self.mail_in_flight:
                self.close(_SHUTTING_DOWN)
            elif not (self._input and (self._read_data(self._data) if self._data else self._read_command())):
                if self._input_ended:
                    self.close()
                break
        has_room = len(self._input) < _READ_AHEAD_BYTES
        if self._reading != has_room and not self._closed:
            self._reading = has_room
            if has_room:
                self._transport.resume_reading()
            else:
                self._transport.pause_reading()

    def _read_command(self) -> bool:
        end = self._input.find(b"\n", 0, self._limits.command_bytes)
        if end < 0:
            if len(self._input) >= self._limits.command_bytes:
                self.close(b"500 5.5.2 The line is too long\r\n")
            return False
        line, self._input = self._input[:end], self._input[end + 1 :]
        verb, _, argument = line.strip().partition(b" ")
        self._commands += 1
        if self._commands > self._limits.commands:
            self.close(b"421 4.7.0 Too many commands without a mail\r\n")
        elif (command := self._COMMANDS.get(verb.upper())) is None:
            self._reply(b"502 5.5.1 Command not implemented\r\n")
        elif (text := printable(argument)) is None:
            self._reply(_SYNTAX)
        elif answer := command(self, text):
            self._reply(answer)
        return True

    def _read_data(self, data: DataReader) -> bool:
        rest = data.feed(self._input)
        self._input = rest or b""
        self._give_room_back()
        if data.size > self._limits.mail_bytes:
            self._data_refusal = _TOO_LARGE
        elif not self._data_refusal and data.size > 0:
            self._take_room(data.size)
        if self._data_refusal:
            data.discard()
        if rest is None:
            return False
        self._data = None
        if self._data_refusal:
            self._reply(self._data_refusal)
            self._reset()
            self._phase_began = monotonic()
        else:
            self._start(self._deliver(data.mail()))
        return True

    def _take_room(self, size: int) -> None:
        if lack := self._shared.room.take(self._network, size, self._limits):
            METERS.defer(lack, self._ip)
            self._data_refusal = _NO_ROOM
        else:
            self._held_bytes = size

    def _give_room_back(self) -> None:
        if self._held_bytes:
            self._shared.room.give_back(self._network, self._held_bytes, self._limits)
            self._held_bytes = 0

    def _reset(self) -> None:
        self._give_room_back()
        self._return_path = self._data = self._data_refusal = None
        self._recipients = []

    def _reply(self, answer: bytes) -> None:
        if self._closed or self._transport.is_closing():
            return
        self._transport.write(answer)
        if answer.startswith(b"5"):
            self._errors += 1
            if self._errors > self._limits.errors:
                self.close(b"421 4.7.0 Too many errors\r\n")

    def _start(self, work: Coroutine[None, None, bytes]) -> None:
        self._task = asyncio.create_task(self._answer_with(work))

    async def _answer_with(self, work: Coroutine[None, None, bytes]) -> None:
        try:
            if answer := await work:
                self._reply(answer)
        except QuarantineFull:
            self._reply(b"452 4.2.2 The mailbox is full\r\n")
        except TryLater as reason:
            log.warning("Mail was deferred: %s", reason.message)
            self._reply(_TRY_LATER)
        except Exception:
            log.exception("Intake failed")
            self._reply(_TRY_LATER)
        except asyncio.CancelledError:
            self.close(_TRY_LATER)
            raise
        finally:
            self._task = None
            if self._lost:
                self.connection_lost(None)
        self._heard_at = monotonic()
        self._advance()

    # Commands. Each returns its answer, or None if the answer is given elsewhere.

    def _helo(self, name: str, extensions: Sequence[str] = ()) -> bytes:
        if not name:
            return _SYNTAX
        self._reset()
        self._client = Client(self._ip, name.split()[0])
        self._extended = bool(extensions)
        *lines, last = self._shared.hostname, *extensions
        return "".join([*(f"250-{line}\r\n" for line in lines), f"250 {last}\r\n"]).encode()

    def _ehlo(self, name: str) -> bytes:
        offered = [f"SIZE {self._limits.mail_bytes}", "8BITMIME", "SMTPUTF8", "PIPELINING"]
        if self._shared.tls and not self._secure:
            offered.append("STARTTLS")
        return self._helo(name, [*offered, "ENHANCEDSTATUSCODES"])

    def _mail(self, argument: str) -> bytes:
        if self._client is None:
            return b"503 5.5.1 Send EHLO first\r\n"
        if self._return_path is not None:
            return b"503 5.5.1 A mail is already under way\r\n"
        if (path := read_path(argument, "FROM")) is None:
            return _SYNTAX
        address, parameters = path
        for parameter in parameters.upper().split():
            if not (known := MAIL_PARAMETER.fullmatch(parameter)):
                return _UNKNOWN_PARAMETER
            if known[1] and int(known[1]) > self._limits.mail_bytes:
                return _TOO_LARGE
        self._return_path = address
        return _OK

    def _rcpt(self, argument: str) -> bytes | None:
        if self._return_path is None:
            return b"503 5.5.1 Send MAIL first\r\n"
        address, parameters = read_path(argument, "TO") or ("", "")
        if not address:
            return _SYNTAX
        if parameters:
            return _UNKNOWN_PARAMETER
        if len(self._recipients) >= self._limits.recipients:
            return b"452 4.5.3 Too many recipients\r\n"
        self._start(self._add_recipient(address))
        return None

    async def _add_recipient(self, address: str) -> bytes:
        if not await self._shared.intake.hosts(address):
            return _NO_MAILBOX
        self._recipients.append(address)
        return _OK

    def _begin_data(self, argument: str) -> bytes:
        if not self._recipients:
            return b"503 5.5.1 No recipient was accepted\r\n"
        if argument:
            return _SYNTAX
        self._data, self._phase_began = DataReader(), monotonic()
        self._pace_mark = self._phase_began, 0
        return b"354 End with <CRLF>.<CRLF>\r\n"

    async def _deliver(self, raw: bytes) -> bytes:
        delivery = Delivery(
            source="smtp",
            raw=raw,
            recipients=tuple(dict.fromkeys(self._recipients)),
            return_path=self._return_path,
            client=self._client,
            trusted_receiver=self._trusted_receiver,
            trace=self._trace(raw),
        )
        try:
            if not await self._shared.intake.deliver(delivery):
                return _NO_MAILBOX
        finally:
            self._reset()
            self._phase_began = monotonic()
        self._commands = 0
        return _OK

    def _trace(self, raw: bytes) -> bytes:
        assert self._client is not None
        protocol = "ESMTPS" if self._secure else "ESMTP" if self._extended else "SMTP"  # RFC 3848
        header = received_header(raw, self._client, self._shared.hostname, protocol, datetime.now(UTC))
        # What is stored must be small enough to be read again.
        return header if len(header) + len(raw) <= self._limits.mail_bytes else b""

    def _starttls(self, argument: str) -> bytes | None:
        if self._shared.tls is None or self._secure:
            return b"502 5.5.1 TLS is not on offer\r\n"
        if argument:
            return _SYNTAX
        self._reply(b"220 2.0.0 Ready for TLS\r\n")
        # Nothing said in the clear may count afterwards (RFC 3207 4.2).
        self._input, self._client = b"", None
        self._reset()
        # The handshake resumes reading itself.
        self._transport.pause_reading()
        self._secure = self._reading = True
        self._start(self._handshake(self._shared.tls))
        return None

    async def _handshake(self, tls: ssl.SSLContext) -> bytes:
        secured = None
        try:
            if not self._transport.is_closing():
                secured = await asyncio.get_running_loop().start_tls(
                    self._transport,
                    self,
                    tls,
                    server_side=True,
                    ssl_handshake_timeout=min(self._limits.idle_seconds, 60),
                )
        except OSError as error:
            log.info("A TLS handshake failed: %s", type(error).__name__)
        finally:
            if secured is None:
                # The transport now reports to the TLS layer, which tells us nothing.
                self._closed = self._lost = True
                self._transport.abort()
            else:
                self._transport = secured
        return b""

    def _rset(self, _: str) -> bytes:
        self._reset()
        return _OK

    _COMMANDS: ClassVar[dict[bytes, Callable[["Session", str], bytes | None]]] = {
        b"HELO": _helo,
        b"EHLO": _ehlo,
        b"MAIL": _mail,
        b"RCPT": _rcpt,
        b"DATA": _begin_data,
        b"STARTTLS": _starttls,
        b"RSET": _rset,
        b"NOOP": lambda *_: _OK,
        b"VRFY": lambda *_: b"252 2.5.0 Addresses are not verified\r\n",
        b"QUIT": lambda session, _: session.close(b"221 2.0.0 Bye\r\n"),
        # A web page can make a browser post SMTP commands to a port on its own machine.
        b"POST": lambda session, _: session.close(_NOT_HTTP),
        b"GET": lambda session, _: session.close(_NOT_HTTP),
    }


def _peer_address(host: str) -> IPv4Address | IPv6Address:
    address = ip_address(host.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
