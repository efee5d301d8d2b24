from datetime import datetime
from typing import Protocol
from uuid import UUID


class Clock(Protocol):
    def now(self) -> datetime:
        """In UTC."""

    def new_id(self) -> UUID:
        """Sorts after every id that this clock gave before."""
