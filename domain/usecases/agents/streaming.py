"""Passes an agent's words to the owner's browser while they are being written."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from mailward.domain.agents.events import EventType, conversation_event
from mailward.domain.agents.run import Run
from mailward.domain.errors import TryLater
from mailward.ports.events import Events

# Even with every character escaped, this fits in one notification.
_PIECE_LENGTH = 1_000
_PAUSE_SECONDS = 0.04


@asynccontextmanager
async def streaming(events: Events, run: Run) -> AsyncIterator[Callable[[str], None]]:
    """Each piece carries its offset, so a listener can tell that it missed one."""
    unsent: list[str] = []
    written, finished = asyncio.Event(), asyncio.Event()

    def on_text(text: str) -> None:
        unsent.append(text)
        written.set()

    async def publish() -> None:
        offset = 0
        while unsent or not finished.is_set():
            await written.wait()
            written.clear()
            text = "".join(unsent)
            unsent.clear()
            for start in range(0, len(text), _PIECE_LENGTH):
                words = text[start : start + _PIECE_LENGTH]
                piece = {"runId": str(run.id), "offset": offset + start, "text": words}
                # The whole text is stored at the end, so a lost piece costs nothing.
                with suppress(TryLater):
                    await events.publish(
                        conversation_event(
                            EventType.STREAM, run.owner_id, run.conversation_id, run.surface, **piece
                        )
                    )
            offset += len(text)
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), _PAUSE_SECONDS)

    publishing = asyncio.create_task(publish())
    try:
        yield on_text
        finished.set()
        written.set()
        await publishing
    finally:
        publishing.cancel()
