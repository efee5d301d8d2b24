import math
from datetime import timedelta

from mailward.domain.errors import Code, Refusal
from mailward.domain.shared.memos import Memo
from mailward.domain.shared.text import time_span
from mailward.domain.usecases.shared.core import Core

_PREFIX = "throttle:"


async def throttle(core: Core, key: str, limit: int, window: timedelta) -> None:
    """Counts one use, in every process alike, and refuses past the limit until the window ends."""
    name = _PREFIX + key
    async with core.store.transaction() as tx:
        await tx.lock_names([name])
        now, memo = core.clock.now(), await tx.get(Memo, name)
        if memo is None or memo.expires_at is None or memo.expires_at <= now:
            tx.save(Memo(name, "1", now + window))
        elif int(memo.value) < limit:
            tx.save(Memo(name, str(int(memo.value) + 1), memo.expires_at))
        else:
            seconds = math.ceil((memo.expires_at - now).total_seconds())
            message = f"Too many attempts. Try again in {time_span(seconds)}."
            raise Refusal(Code.RATE_LIMITED, message, {"retry_after_seconds": seconds})


async def uncount(core: Core, key: str) -> None:
    async with core.store.transaction() as tx:
        await tx.lock_names([_PREFIX + key])
        if memo := await tx.get(Memo, _PREFIX + key):
            tx.save(Memo(memo.key, str(max(0, int(memo.value) - 1)), memo.expires_at))


async def forgive(core: Core, key: str) -> None:
    async with core.store.transaction() as tx:
        await tx.delete(Memo, key=_PREFIX + key)
