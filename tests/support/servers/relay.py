"""A real SMTP relay on loopback, in a thread of its own, that can be told to fail."""

import asyncio
import email
import email.policy
import logging
import threading
import time
from base64 import b64decode
from urllib.parse import quote

from aiosmtpd.smtp import SMTP, AuthResult
from attrs import frozen

# aiosmtpd warns about its own use of an old attribute at each login.
logging.getLogger("mail.log").addFilter(lambda record: "login_data" not in str(record.msg))

# The relay keeps the mail, and then never answers or hangs up.
STALL = "stall"
DROP = "drop"


@frozen
class Relayed:
    sender: str
    recipients: tuple[str, ...]
    raw: bytes
    secured: bool = False

    @property
    def message(self):
        return email.message_from_string(self.raw.decode(), policy=email.policy.default)


class Relay:
    """`with Relay() as relay:` gives `.port`, `.url` and `.received`.

    Each entry of `faults` spoils one attempt after its final dot: a reply such as "451 4.3.0 Busy" or
    "550 5.7.1 No", or STALL, or DROP. `sender_faults`, `recipient_faults` and `data_faults` do the same
    at MAIL, RCPT and DATA. `attempts` counts final dots. Alerts come at times of their own, so they are kept
    apart in `alerts`, and use up none of `faults`.
    """

    def __init__(self, *, port=0, login=None, tls=None, implicit_tls=False, smtputf8=True):
        self.port = port
        self.received, self.alerts = [], []
        self.attempts = self.goodbyes = 0
        self.logins = []
        self.takes_token, self.login_refusal = lambda user, token: False, None
        self.faults, self.sender_faults, self.recipient_faults, self.data_faults = [], [], [], []
        self.login, self._tls, self._implicit_tls, self._smtputf8 = login, tls, implicit_tls, smtputf8

    @property
    def url(self):
        login = "{}:{}@".format(*(quote(part, safe="") for part in self.login)) if self.login else ""
        return f"{'smtps' if self._implicit_tls else 'smtp'}://{login}127.0.0.1:{self.port}"

    def wait_for(self, count=1, timeout=20):
        """Blocks until that many mails have arrived, and gives all of them."""
        deadline = time.monotonic() + timeout
        while len(self.received) < count:
            assert time.monotonic() < deadline, f"The relay got {len(self.received)} of {count} mails."
            time.sleep(0.01)
        return list(self.received)

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listening)), daemon=True)
        self._thread.start()
        assert listening.wait(10), "The relay did not start."
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    async def _serve(self, listening):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await self._loop.create_server(
            self._session, "127.0.0.1", self.port, ssl=self._tls if self._implicit_tls else None
        )
        self.port = server.sockets[0].getsockname()[1]
        listening.set()
        await self._stop.wait()
        server.close()

    def _session(self):
        return _Session(
            self,
            hostname="relay.test",
            enable_SMTPUTF8=self._smtputf8,
            tls_context=None if self._implicit_tls else self._tls,
            authenticator=self._authenticate,
            auth_require_tls=False,
        )

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), given.password.decode()))
        if self.login_refusal:
            return AuthResult(success=False, handled=False, message=self.login_refusal)
        return AuthResult(success=self.logins[-1] == self.login, handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        """As Google answers: a refusal comes after a challenge. `takes_token(user, token)` decides."""
        user, bearer = b64decode(arguments[1]).decode().removesuffix("\x01\x01").split("\x01")
        if self.takes_token(user.removeprefix("user="), bearer.removeprefix("auth=Bearer ")):
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"400","schemes":"Bearer"}')
        return AuthResult(success=False, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if self.sender_faults:
            return await server.fail(self.sender_faults.pop(0))
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.recipient_faults:
            return await server.fail(self.recipient_faults.pop(0))
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        self.goodbyes += 1
        return "221 Bye"

    async def handle_DATA(self, server, session, envelope):
        if b"Auto-Submitted: auto-generated" in envelope.original_content:
            self.alerts.append(
                Relayed(envelope.mail_from, tuple(envelope.rcpt_tos), envelope.original_content)
            )
            return "250 2.0.0 Queued"
        self.attempts += 1
        fault = self.faults.pop(0) if self.faults else None
        if fault in (None, STALL, DROP):
            secured = server.transport.get_extra_info("ssl_object") is not None
            recipients = tuple(envelope.rcpt_tos)
            self.received.append(Relayed(envelope.mail_from, recipients, envelope.original_content, secured))
        return await server.fail(fault) if fault else "250 2.0.0 Queued"


class _Session(SMTP):
    async def fail(self, fault):
        if fault == DROP:
            self.transport.abort()
        if fault in (STALL, DROP):
            await asyncio.Future()  # Cancelled when the connection ends.
        return fault

    async def smtp_DATA(self, arg):
        if faults := self.event_handler.data_faults:
            await self.push(await self.fail(faults.pop(0)))
        else:
            await super().smtp_DATA(arg)
