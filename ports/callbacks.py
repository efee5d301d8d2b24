from collections.abc import Mapping
from typing import Protocol

from mailward.domain.agents.callbacks import CallResult


class Callbacks(Protocol):
    def objection(self, url: str) -> str | None:
        """What is wrong with the URL on its face. Names are checked when they are resolved."""

    async def post(self, url: str, secret: str, webhook_id: str, payload: Mapping[str, object]) -> CallResult:
        """One Standard Webhooks request, bounded in time and size. It follows no redirect."""

    async def close(self) -> None: ...
