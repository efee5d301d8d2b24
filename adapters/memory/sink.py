from datetime import datetime

from attrs import define, field

from mailward.domain.errors import TryLater
from mailward.domain.mail import Delivery, DeliveryReport


@define
class MemorySink:
    """Keeps every call, repeats included. While `down`, it fails as an unreachable database does."""

    down: bool = False
    # How many more deliveries it turns away.
    refusals: int = 0
    deliveries: list[Delivery] = field(factory=list)
    sent_mail: list[Delivery] = field(factory=list)
    reports: list[DeliveryReport] = field(factory=list)
    checkpoints: dict[str, str] = field(factory=dict)
    bindings: dict[str, tuple[str, datetime]] = field(factory=dict)
    # By source: the problem of its last look, or None.
    notes: dict[str, str | None] = field(factory=dict)

    def _reach(self) -> None:
        if self.down:
            raise TryLater("The store is down.")

    async def deliver(self, delivery: Delivery) -> None:
        self._reach()
        if self.refusals:
            self.refusals -= 1
            raise TryLater("Not now.")
        self.deliveries.append(delivery)

    async def sent(self, delivery: Delivery) -> None:
        self._reach()
        self.sent_mail.append(delivery)

    async def report(self, report: DeliveryReport) -> None:
        self._reach()
        self.reports.append(report)

    async def hosts(self, address: str) -> bool:
        self._reach()
        return True

    async def note(self, source: str, problem: str | None = None) -> None:
        self.notes[source] = problem

    async def recall(self, key: str) -> str | None:
        self._reach()
        return self.checkpoints.get(key)

    async def remember(self, key: str, value: str) -> None:
        self._reach()
        self.checkpoints[key] = value

    async def bind(self, key: str, value: str, until: datetime) -> bool:
        self._reach()
        return self.bindings.setdefault(key, (value, until))[0] == value
