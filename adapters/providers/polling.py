"""What the sources that fetch their mail have in common."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from mailward.domain.errors import Refusal
from mailward.ports.sources import Sink

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 120.0


def cause(error: Exception) -> str:
    """Fit for the log. The text of other errors may quote a mail or a login."""
    if isinstance(error, Refusal):
        return error.message
    return f"{type(error).__name__}: {error}" if isinstance(error, OSError) else type(error).__name__


async def keep_running(name: str, sink: Sink, session: Callable[[], Awaitable[None]]) -> None:
    """Starts the session again whenever it fails, more slowly while it keeps failing."""
    pause = _FIRST_PAUSE
    while True:
        started = time.monotonic()
        try:
            await session()
        except Exception as error:
            if time.monotonic() - started > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            log.warning("Source %s tries again in %g s: %s", name, pause, cause(error))
            await sink.note(name, cause(error))
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
