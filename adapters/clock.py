import secrets
import time
from datetime import UTC, datetime
from uuid import UUID

_VERSION_AND_VARIANT = (0x7 << 76) | (0b10 << 62)


class SystemClock:
    def __init__(self) -> None:
        self._last_tick = 0

    def now(self) -> datetime:
        return datetime.now(UTC)

    def new_id(self) -> UUID:
        """RFC 9562 version 7, with the twelve bits after the millisecond as a counter."""
        tick = self._last_tick = max(self._last_tick + 1, (time.time_ns() // 1_000_000) << 12)
        return UUID(
            int=(tick >> 12) << 80 | (tick & 0xFFF) << 64 | _VERSION_AND_VARIANT | secrets.randbits(62)
        )
