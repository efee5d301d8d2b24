"""Where a source with no checkpoint of its own begins, so that correcting its URL loses no mail."""

from hashlib import sha256

from mailward.adapters.providers.services.imap_checkpoint import Checkpoint
from mailward.ports.sources import Checkpoints


class Beginning:
    def __init__(self, host: str, user: str, folder: str, inbox: str) -> None:
        self._last_reader = _key("last", host, user, folder)
        # Whichever part of the URL was mistyped, one of these survives its correction.
        self._owed = (_key("owed", user), _key("owed", inbox))

    async def note_failure(self, memory: Checkpoints, tried_at: float) -> None:
        """Mail is owed from the first try on."""
        for key in self._owed:
            if not await memory.recall(key):
                await memory.remember(key, repr(tried_at))

    async def note_success(self, memory: Checkpoints, checkpoint_key: str) -> None:
        await memory.remember(self._last_reader, checkpoint_key)
        for key in self._owed:
            if await memory.recall(key):
                await memory.remember(key, "")

    async def owed_since(self, memory: Checkpoints) -> float | None:
        return min([float(text) for key in self._owed if (text := await memory.recall(key))], default=None)

    async def inherited(self, memory: Checkpoints) -> Checkpoint | None:
        """How far the same folder was read under another `inbox=`."""
        key = await memory.recall(self._last_reader)
        stored = await memory.recall(key) if key else None
        return Checkpoint.load(stored) if stored else None


def _key(kind: str, *parts: str) -> str:
    return f"imap-{kind}:{sha256(repr(parts).encode()).hexdigest()}"
