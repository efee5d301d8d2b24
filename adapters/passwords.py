"""Argon2id, computed off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

# A hash takes 64 MB, so a burst of sign-ins waits its turn.
_THREADS = 2


class Argon2Passwords:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "passwords")

    async def hash(self, password: str) -> str:
        return await asyncio.get_running_loop().run_in_executor(self._pool, _hash, password)

    async def verify(self, stored: str | None, password: str) -> bool:
        if stored is None:
            await self.hash(password)
            return False
        return await asyncio.get_running_loop().run_in_executor(self._pool, _verify, stored, password)


def _hash(password: str) -> str:
    from argon2 import PasswordHasher

    return PasswordHasher().hash(password)


def _verify(stored: str, password: str) -> bool:
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

    try:
        return PasswordHasher().verify(stored, password)
    except VerificationError:
        return False
