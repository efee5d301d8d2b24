"""What a test holds. The product runs on a thread of its own, so every method is a plain call."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTPUTF8
from email.utils import format_datetime, parseaddr
from http.client import HTTPConnection
from mimetypes import guess_type
from typing import Any, Literal, Self
from uuid import uuid4

from anyio.from_thread import start_blocking_portal

from mailward.domain.mail import Delivery
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult
from mailward.domain.shared.limits import MAX_AMOUNT
from mailward.domain.usecases.accounts.owners import add_owner
from mailward.domain.usecases.operations import housekeeping
from mailward.entrypoints.wiring.in_memory import InMemory
from mailward.testing.serving import DOMAIN, serving

_LIFTED = ("repliesPerInboxHour", "repliesPerRecipientDay", "runsPerSenderDay", "runsPerDomainDay")
_PATIENCE_SECONDS = 60


class Mailward:
    """One owner, one agent and its inbox, served for the length of a `with` block."""

    url: str
    key: str  # the agent's
    claim_key: str  # the polling agent's, which can only claim
    owner_token: str
    address: str
    inbox_path: str

    def __enter__(self) -> Self:
        self._memory = InMemory()
        self._received: dict[str, EmailMessage] = {}
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._services = stack.enter_context(
                self._portal.wrap_async_context_manager(serving(self._memory))
            )
            self.url = self._services.settings.base_url
            core = self._services.core
            self.owner_token = self._portal.call(add_owner, core, f"owner@{DOMAIN}", MAX_AMOUNT // 2).token
            self.api("PATCH", "/api/admin/settings", dict.fromkeys(_LIFTED, MAX_AMOUNT))
            keys = f"/api/agents/{self._add_agent({'runtime': 'mcp'})['id']}/keys"
            self.claim_key = self.api("POST", keys, {"claimsOnly": True})["token"]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def api(self, method: str, path: str, body: object = None) -> Any:
        """Calls the HTTP API as the owner, who is the operator too. A refusal fails the test."""
        __tracebackhide__ = True
        headers = {"Authorization": f"Bearer {self.owner_token}", "Content-Type": "application/json"}
        server = HTTPConnection("127.0.0.1", self._services.settings.http_port, timeout=_PATIENCE_SECONDS)
        with closing(server):
            server.request(method, path, None if body is None else json.dumps(body), headers)
            response = server.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise AssertionError(f"{method} {path} gave {response.status}: {answer.decode()}")
        return json.loads(answer) if answer else None

    def use_webhook(self, url: str) -> str:
        """Puts a webhook agent and a new inbox in place of the polling one, and gives its signing secret."""
        secret: str = self._add_agent({"runtime": "webhook", "webhookUrl": url})["webhookSecret"]
        return secret

    def _add_agent(self, runtime: Mapping[str, str]) -> Any:
        agent = self.api("POST", "/api/agents", {"name": "Support", **runtime})
        path = f"/api/agents/{agent['id']}"
        self.key = self.api("POST", f"{path}/keys", {})["token"]
        self.inbox_path = f"{path}/email-inbox"
        inbox = self.api("POST", self.inbox_path, {"allowlist": ["*"], "replyPolicy": "auto"})
        self.address = inbox["address"]
        return agent

    def receive(
        self,
        text: str,
        sender: str | None = None,
        *,
        subject: str = "A question",
        attachments: Mapping[str, bytes | str] | None = None,
        after: str | None = None,
        authenticated: bool = True,
    ) -> str:
        """Gives the inbound id once the mail is stored. `after` is the id of a mail that it follows up."""
        if after is not None and after not in self._received:
            raise ValueError(f"after must be an id that receive gave, not {after!r}.")
        if sender is None:
            sender = "customer@example.com" if after is None else str(self._received[after]["From"])
        address = parseaddr(sender)[1]
        if "@" not in address:
            raise ValueError(f"sender must be an email address, not {sender!r}.")
        message = _composed(sender, self.address, subject, text, attachments or {}, self._memory.clock.now())
        if after is not None:
            message["In-Reply-To"] = self._received[after]["Message-ID"]
        delivery = Delivery("test", message.as_bytes(), (self.address,), address)
        inbound_id = self._portal.call(self._deliver, delivery, authenticated)
        self._received[inbound_id] = message
        return inbound_id

    async def _deliver(self, delivery: Delivery, authenticated: bool) -> str:
        if not authenticated:
            self._memory.sender_check.unproved.add(delivery.raw)
        stored = await self._services.intake.deliver(delivery)
        if not stored:
            raise AssertionError(f"No inbox has the address {self.address} any more.")
        return str(stored[0].id)

    def mail(self, inbound_id: str) -> Any:
        """The mail as the API shows it to the owner, with its `status`, `reason` and `replies`."""
        return self.api("GET", f"{self.inbox_path}/emails/{inbound_id}")

    @property
    def sent(self) -> list[OutgoingMail]:
        """What has reached a recipient, oldest first. The list grows as replies leave."""
        return self._memory.transport.sent

    def wait_for_sent(self, count: int = 1, *, timeout: float = 10) -> list[OutgoingMail]:
        """For an agent that works beside the test. Gives `sent` once it has this many."""
        __tracebackhide__ = True
        if not _comes_true(lambda: len(self.sent) >= count, timeout):
            mails = self.api("GET", f"{self.inbox_path}/emails?groupBy=message&status=all")["items"]
            states = "".join(f"\n  {each['id']}: {each['status']}, {each['reason']}" for each in mails)
            raise AssertionError(f"{len(self.sent)} of {count} replies left in {timeout:g} s. Mail:{states}")
        return self.sent

    def fail_next_send(self, outcome: Literal["transient", "permanent", "unknown"] = "transient") -> None:
        """Each call spoils one attempt. A reply with an unknown outcome does reach its recipient."""
        self._memory.transport.results.append(SendResult(Outcome(outcome), "The test asked for this."))

    def advance(self, *, seconds: float = 0, minutes: float = 0, hours: float = 0, days: float = 0) -> None:
        """Puts the clock forward, and returns when Mailward has done what fell due."""
        __tracebackhide__ = True
        span = timedelta(seconds=seconds, minutes=minutes, hours=hours, days=days)
        if span < timedelta():
            raise ValueError("The clock moves only forward.")
        self._portal.call(self._advance, span)

    async def _advance(self, span: timedelta) -> None:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await self._memory.jobs.until_idle()
            self._memory.clock.advance(span)
            await housekeeping.recover(self._services.core)
            await housekeeping.expire(self._services.core)
            await self._memory.jobs.until_idle()


def _composed(
    sender: str, to: str, subject: str, text: str, attachments: Mapping[str, bytes | str], now: datetime
) -> EmailMessage:
    message = EmailMessage(SMTPUTF8)
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Date"], message["Message-ID"] = format_datetime(now), f"<{uuid4().hex}@sender.example>"
    message.set_content(text)
    for name, content in attachments.items():
        main, _, sub = (guess_type(name)[0] or "application/octet-stream").partition("/")
        if not isinstance(content, bytes | str):
            raise TypeError(f"attachments[{name!r}] must be bytes or str, not {type(content).__name__}.")
        data = content.encode() if isinstance(content, str) else content
        message.add_attachment(data, maintype=main, subtype=sub, filename=name)
    return message


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
