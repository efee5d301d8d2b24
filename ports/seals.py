from typing import Protocol


class SealCheck(Protocol):
    async def vouch_for(self, raw: bytes, author: str, *, whole_address: bool) -> bool:
        """Whether a sealer that the operator trusts saw `author`'s domain proved, before it passed this on.

        Where From no longer names the author, the seal must name the `whole_address`. Raises TryLater.
        """
