from datetime import UTC, datetime, timedelta

from typing_extensions import override

from mailward.adapters.clock import SystemClock


class MemoryClock(SystemClock):
    """Stands still until it is moved."""

    def __init__(self, start: datetime = datetime(2030, 1, 15, 12, tzinfo=UTC)) -> None:
        self._now = start

    @override
    def now(self) -> datetime:
        return self._now

    def advance(self, by: timedelta) -> None:
        self._now += by


class MovableClock(SystemClock):
    """Runs as the real one does, so that short waits end by themselves, and can be put forward."""

    def __init__(self) -> None:
        self._ahead = timedelta()

    @override
    def now(self) -> datetime:
        return super().now() + self._ahead

    def advance(self, by: timedelta) -> None:
        self._ahead += by
