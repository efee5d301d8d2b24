from typing import Protocol


class Passwords(Protocol):
    async def hash(self, password: str) -> str: ...

    async def verify(self, stored: str | None, password: str) -> bool:
        """With nothing stored it is false, and takes as long as a wrong password does."""
