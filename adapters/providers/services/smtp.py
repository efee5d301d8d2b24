"""Replies through an SMTP relay."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException

from mailward.adapters.mail.compose import Unsendable, compose, wire_address
from mailward.adapters.providers.deadline import send_timeout
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.services.oauth import Tokens
from mailward.adapters.providers.services.smtp_connections import Connection, IdleConnections, leave
from mailward.adapters.providers.tls import Tls
from mailward.adapters.providers.urls import ProviderUrl
from mailward.domain.addresses.spelling import normal_domain
from mailward.domain.errors import Refusal, TryLater
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult
from mailward.domain.shared.text import one_line, storable
from mailward.ports.sources import Checkpoints

_FAILURES = (SMTPException, OSError, ValueError, Refusal)
_LEADING_DOT = re.compile(rb"^\.", re.MULTILINE)
_LOGIN_CODES = (530, 534, 535, 538)  # RFC 4954
# Relays report these with a 5xx at any step, though they pass once the operator has acted.
_OPERATOR_FAULT = re.compile(
    r"relay(ing)? (access )?(denied|not permitted)|unable to relay|sender address rejected"
    r"|authentication (is )?required|^5\.4\.5 |SendAsDenied|SubmissionQuotaExceeded|address is not verified"
    r"|^5\.1\.[78] |^5\.7\.(30|57|60|139) |not authori[sz]ed to send|not allowed to send|sender identity"
    r"|sender signature|domain is not verified|not owned by"
    r"|(sender|from)( address)? (is )?not (allowed|permitted)",
    re.IGNORECASE,
)
# Microsoft 365, where password login is switched off.
_NO_PASSWORDS = re.compile(r"5\.7\.(30|139) ")


def _describe(error: Exception) -> str:
    if isinstance(error, SMTPResponseException):
        said = one_line(storable(f"The relay answered {error.code} {error.message}"), 340)
        return (
            f"{said} `mailward oauth` gets a token instead." if _NO_PASSWORDS.match(error.message) else said
        )
    if isinstance(error, Refusal):
        return error.message
    if isinstance(error, TimeoutError):
        return "The relay did not answer in time."
    return one_line(storable(f"The connection to the relay failed: {error}"), 400)


def _refusal(response: SMTPResponse) -> SendResult:
    # This is how Fastmail refuses a sender address that the account does not have.
    foreign_sender = response.code == 551 and response.message.startswith("5.7.1")
    final = response.code >= 500 and not (
        response.code in _LOGIN_CODES or foreign_sender or _OPERATOR_FAULT.search(response.message)
    )
    detail = _describe(SMTPResponseException(response.code, response.message))
    return SendResult(Outcome.PERMANENT if final else Outcome.TRANSIENT, detail)


class SmtpTransport:
    name = "smtp"
    delivers = True
    deduplicates = False

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        url.allow(*Tls.OPTIONS, *Tokens.OPTIONS, "timeout")
        self._server = url.server()
        if self._server.password and not self._server.user:
            raise url.error("needs both USER and PASSWORD, or neither.")
        self._tokens = Tokens.of(url, self._server)
        self._checkpoints: Checkpoints | None = None
        self._tls = Tls(url, self._server)
        self._port = self._server.port or (465 if self._tls.implicit else 587 if self._server.user else 25)
        self._timeout = send_timeout(url)
        self._origin = origin
        self._idle = IdleConnections()

    def remember_in(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints

    def _client(self) -> SMTP:
        return SMTP(
            hostname=self._server.host,
            port=self._port,
            local_hostname=normal_domain(self._origin.domain) or "localhost",
            use_tls=self._tls.implicit,
            start_tls=False,
            timeout=None,
        )

    async def _open(self, client: SMTP) -> None:
        await client.connect(tls_context=self._tls.context if self._tls.implicit else None)
        await client.ehlo()
        if self._tls.upgrades(offered=client.supports_extension("starttls")):
            await client.starttls(tls_context=self._tls.context)
            await client.ehlo()
        if self._tokens:
            try:
                await client.auth_xoauth2(self._server.user, await self._tokens.recent(self._checkpoints))
            except SMTPResponseException:
                self._tokens.forget()
                raise
        elif self._server.user:
            await client.login(self._server.user, self._server.password)

    async def _begin(self, connection: Connection, mail: OutgoingMail, message: bytes) -> None:
        if connection.mails:
            # The relay may have hung up since, or take no more on this connection.
            with suppress(SMTPException, OSError):
                await _name_sender(connection.client, mail, message)
                return
            connection.client.close()
            connection.client, connection.mails = self._client(), 0
        await self._open(connection.client)
        await _name_sender(connection.client, mail, message)

    async def _offer(self, client: SMTP, mail: OutgoingMail, message: bytes) -> SendResult | None:
        """The rest, short of the final dot. A result means that the relay refused the mail."""
        response = await client.execute_command(f"RCPT TO:<{wire_address(mail.recipient)}>".encode())
        if response.code not in (250, 251):
            return _refusal(response)
        response = await client.execute_command(b"DATA")
        if response.code != 354 or client.protocol is None:
            return _refusal(response)
        client.protocol.write(_LEADING_DOT.sub(b"..", message))
        return None

    async def send(self, mail: OutgoingMail) -> SendResult:
        return await self.send_staged(mail, None)

    async def send_staged(
        self, mail: OutgoingMail, may_leave: Callable[[], Awaitable[bool]] | None
    ) -> SendResult:
        connection = self._idle.take() or Connection(self._client())
        try:
            result = await self._attempt(connection, mail, may_leave)
        except BaseException:
            connection.client.close()
            raise
        if result.outcome is Outcome.ACCEPTED:
            self._idle.keep(connection)
        else:
            connection.client.close()
        return result

    async def _attempt(
        self, connection: Connection, mail: OutgoingMail, may_leave: Callable[[], Awaitable[bool]] | None
    ) -> SendResult:
        failure = Outcome.TRANSIENT
        try:
            async with asyncio.timeout(self._timeout):
                message = compose(mail)
                if self._origin.signer is not None:
                    message = await asyncio.to_thread(self._origin.signer.sign, message)
                await self._begin(connection, mail, message)
                if refused := await self._offer(connection.client, mail, message):
                    return refused
                # A relay drops a mail whose connection closes before the final dot.
                if may_leave and not await may_leave():
                    return SendResult(Outcome.TRANSIENT, "It was stopped before it left.")
                failure = Outcome.UNKNOWN
                response = await connection.client.execute_command(b".")
        except Unsendable as error:
            return SendResult(Outcome.PERMANENT, str(error))
        except _FAILURES as error:
            return SendResult(failure, _describe(error))
        if 400 <= response.code < 600:
            return _refusal(response)
        if 200 <= response.code < 300:
            return SendResult(Outcome.ACCEPTED)
        return SendResult(Outcome.UNKNOWN, f"The relay answered the mail with {response.code}.")

    async def check(self) -> str:
        client = self._client()
        try:
            async with asyncio.timeout(self._timeout):
                await self._open(client)
            secured = client.get_transport_info("sslcontext") is not None
            await leave(client)
        except _FAILURES as error:
            raise TryLater(_describe(error)) from None
        finally:
            client.close()
        login = ", and takes the login" if self._server.user else ""
        return (
            f"{self._server.host}:{self._port} answers {'with' if secured else 'without'} TLS{login}. "
            "Only a reply shows whether it takes your sender address."
        )

    async def close(self) -> None:
        await self._idle.close()


async def _name_sender(client: SMTP, mail: OutgoingMail, message: bytes) -> None:
    """Raises if refused: the sender is ours, so that is the operator's to put right."""
    international = not message.isascii()
    if international and not client.supports_extension("smtputf8"):
        raise Unsendable("The address is international, and the relay does not offer SMTPUTF8.")
    options = ["SMTPUTF8", "BODY=8BITMIME"] if international else []
    await client.mail(wire_address(mail.sender.address), options=options, encoding="utf-8")
