"""Working through a folder's new mail, and keeping our place in it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from attrs import evolve, frozen

from mailward.adapters.providers.polling import cause
from mailward.adapters.providers.services.imap_checkpoint import MAX_MARKS, Checkpoint, Summary, Waiting
from mailward.adapters.providers.services.imap_folder import BROKEN, Folder
from mailward.ports.sources import Checkpoints

log = logging.getLogger(__name__)

_BATCH = 200


@frozen
class Progress:
    """For the folder that the connection has open."""

    folder: Folder
    memory: Checkpoints
    key: str
    # For the log.
    name: str
    first_pause: float

    async def stored(self) -> Checkpoint | None:
        text = await self.memory.recall(self.key)
        return Checkpoint.load(text) if text else None

    async def begin(
        self, validity: int, earlier: Checkpoint | None, owed_since: float | None, *, has_moved: bool
    ) -> Checkpoint:
        """Where no stored checkpoint fits the folder as it is numbered now."""
        if earlier is None:
            first = await _first(self.folder, validity, owed_since)
            checkpoint = first.moved() if has_moved else first
        elif earlier.validity == validity:
            checkpoint = earlier
        else:
            log.warning("Source %s found its folder moved or renumbered, and goes by dates.", self.name)
            checkpoint = await _renumbered(self.folder, validity, earlier.moved())
        await self.memory.remember(self.key, checkpoint.dump())
        return checkpoint

    async def take_new(self, checkpoint: Checkpoint, hand_over: Callable[[Summary], Awaitable[None]]) -> bool:
        """Whether there was any."""
        uids = [*await self.folder.after(checkpoint.uid), *checkpoint.due(time.time())]
        for uid in uids:
            checkpoint = await self._take(uid, checkpoint, hand_over)
        return bool(uids)

    async def _take(
        self, uid: int, checkpoint: Checkpoint, hand_over: Callable[[Summary], Awaitable[None]]
    ) -> Checkpoint:
        """A mail that fails, for whatever reason, waits for another try while the rest go on."""
        mail, failure = None, None
        try:
            mail = next(iter(await self.folder.summaries([uid])), None)
            if mail is None or checkpoint.predates(mail):
                log.info("Source %s left UID %d: it is gone, or it is old mail.", self.name, uid)
                checkpoint = checkpoint.without(uid)
            else:
                await hand_over(mail)
                checkpoint = checkpoint.done(mail, time.time())
        except Exception as error:
            log.warning("Source %s will try UID %d again: %s", self.name, uid, cause(error))
            checkpoint = checkpoint.deferred(
                uid, mail.arrived if mail else None, time.time(), self.first_pause
            )
            failure = error
        await self.memory.remember(self.key, checkpoint.dump())
        if isinstance(failure, BROKEN):
            raise failure
        return checkpoint


async def _first(folder: Folder, validity: int, owed_since: float | None) -> Checkpoint:
    latest, now = await folder.latest(MAX_MARKS), time.time()
    recent = await folder.since(owed_since) if owed_since else []
    # A server gives arrival times in whole seconds.
    started = int(owed_since) if owed_since else now
    waiting = {
        mail.uid: Waiting(mail.arrived)
        async for mails in _summaries(folder, recent)
        for mail in mails
        if mail.arrived >= started
    }
    marks = [
        mail.mark async for mails in _summaries(folder, latest) for mail in mails if mail.uid not in waiting
    ]
    return Checkpoint(validity, max(latest + recent, default=0), started, started, tuple(marks), waiting)


async def _renumbered(folder: Folder, validity: int, earlier: Checkpoint) -> Checkpoint:
    latest, recent = await folder.latest(MAX_MARKS), await folder.since(earlier.settled)
    waiting: dict[int, Waiting] = {}
    async for mails in _summaries(folder, recent):
        waiting |= await asyncio.to_thread(earlier.unread, mails)
    return evolve(earlier, validity=validity, uid=max(latest + recent, default=0), waiting=waiting)


async def _summaries(folder: Folder, uids: list[int]) -> AsyncIterator[list[Summary]]:
    for start in range(0, len(uids), _BATCH):
        yield await folder.summaries(uids[start : start + _BATCH])
