from collections.abc import Mapping

from mailward.domain.agents.callbacks import CallResult


class MemoryCallbacks:
    """Keeps each request, and answers with the next of `results`, or 200 when they run out."""

    def __init__(self) -> None:
        self.posted: list[tuple[str, str, Mapping[str, object]]] = []
        self.results: list[CallResult] = []

    def objection(self, url: str) -> str | None:
        return None if url.startswith("https://") else "must start with https://"

    async def post(self, url: str, secret: str, webhook_id: str, payload: Mapping[str, object]) -> CallResult:
        self.posted.append((url, webhook_id, payload))
        return self.results.pop(0) if self.results else CallResult(200, "")

    async def close(self) -> None:
        """There is nothing to release."""
