"""Ways for mail to reach us other than our own SMTP listener."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol, runtime_checkable

from attrs import field, frozen

from mailward.domain.mail import Delivery, DeliveryReport


class Checkpoints(Protocol):
    """What a source or a transport must still know after a restart."""

    async def recall(self, key: str) -> str | None: ...

    async def remember(self, key: str, value: str) -> None: ...


class Sink(Checkpoints, Protocol):
    """Where a source puts what it gets. Each call is durable on return, and may raise TryLater."""

    async def deliver(self, delivery: Delivery) -> object:
        """Safe to repeat. Mail for an address that we do not host is dropped, and gives an empty list."""

    async def sent(self, delivery: Delivery) -> None:
        """Mail from the Sent folder of the mailbox in `recipients`. Safe to repeat.

        Hand it over before the received mail of the same time, so that no agent answers that first.
        """

    async def report(self, report: DeliveryReport) -> None: ...

    async def hosts(self, address: str) -> bool:
        """Whether an inbox has this address."""

    async def note(self, source: str, problem: str | None = None) -> None:
        """Tells the operator how a polling source's last look for mail went. It never raises."""

    async def bind(self, key: str, value: str, until: datetime) -> bool:
        """Ties a key to the first value seen with it. False when it is tied to another."""


@frozen
class WebhookRequest:
    headers: Mapping[str, str]  # names in lower case
    body: bytes = field(repr=False)
    received_at: datetime


@runtime_checkable
class WebhookSource(Protocol):
    @property
    def name(self) -> str: ...

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        """Proves the request before anything is stored. Raises Refusal: unauthorized or invalid."""

    async def close(self) -> None: ...


@runtime_checkable
class PollingSource(Protocol):
    @property
    def name(self) -> str: ...

    async def run(self, sink: Sink) -> None:
        """Fetches until cancelled, and reconnects by itself. Several processes may run it at once."""


@runtime_checkable
class CheckedSource(Protocol):
    """A source that `doctor` can try."""

    async def check(self, sink: Sink | None) -> str:
        """Logs in, takes no mail, and says what it found. Without a database there is no sink.

        Raises Refusal.
        """


Sources = list[WebhookSource | PollingSource]
