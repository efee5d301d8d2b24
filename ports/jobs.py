from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol
from uuid import UUID

from mailward.domain.shared.jobs import JobKind

# Takes the owner's id and the subject's.
JobHandler = Callable[[UUID, UUID], Awaitable[None]]


class JobRunner(Protocol):
    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        """Runs each due job at least once. When cancelled, it first lets running jobs finish."""

    async def oldest_wait_seconds(self) -> float:
        """How long the oldest due job has waited."""
