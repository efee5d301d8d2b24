"""Where a source with no checkpoint of its own begins, so that changing its URL loses no mail."""

from hashlib import sha256

from attrs import evolve

from mailward.adapters.providers.services.imap_checkpoint import Checkpoint
from mailward.ports.sources import Checkpoints


class Beginning:
    def __init__(self, host: str, user: str, folder: str, inbox: str) -> None:
        self._last_reader = _key("last", host, user, folder)
        self._on_any_host = _key("login", user, folder, inbox)
        self._for_inbox = _key("inbox", inbox)
        # Whichever part of the URL was mistyped, one of these survives its correction.
        self._owed = (_key("owed", user), _key("owed", inbox))

    async def note_failure(self, memory: Checkpoints, tried_at: float) -> None:
        """Mail is owed from the first try on."""
        for key in self._owed:
            if not await memory.recall(key):
                await memory.remember(key, repr(tried_at))

    async def note_success(self, memory: Checkpoints, checkpoint_key: str) -> None:
        for key in (self._last_reader, self._on_any_host, self._for_inbox):
            await memory.remember(key, checkpoint_key)
        for key in self._owed:
            if await memory.recall(key):
                await memory.remember(key, "")

    async def owed_since(self, memory: Checkpoints) -> float | None:
        return min([float(text) for key in self._owed if (text := await memory.recall(key))], default=None)

    async def inherited(self, memory: Checkpoints) -> Checkpoint | None:
        """How far the same folder was read under another `inbox=`, or on another host."""
        if same_host := await _named_by(memory, self._last_reader):
            return same_host
        elsewhere = await _named_by(memory, self._on_any_host)
        # Two servers can give the same UIDVALIDITY, but none gives 0.
        return evolve(elsewhere, validity=0) if elsewhere else None

    async def follows_another(self, memory: Checkpoints) -> bool:
        """Whether the inbox has had another mailbox, whose mail may be copied into this one."""
        return bool(await memory.recall(self._for_inbox))


async def _named_by(memory: Checkpoints, pointer: str) -> Checkpoint | None:
    key = await memory.recall(pointer)
    stored = await memory.recall(key) if key else None
    return Checkpoint.load(stored) if stored else None


def _key(kind: str, *parts: str) -> str:
    return f"imap-{kind}:{sha256(repr(parts).encode()).hexdigest()}"
