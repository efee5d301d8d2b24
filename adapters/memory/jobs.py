import asyncio
import logging
from collections.abc import Mapping

from mailward.domain.shared.jobs import Job, JobKind
from mailward.ports.clock import Clock
from mailward.ports.jobs import JobHandler

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.01


class MemoryJobs:
    def __init__(self, clock: Clock) -> None:
        self.waiting: list[Job] = []
        self._clock = clock
        self._busy = False

    def due(self) -> list[Job]:
        now = self._clock.now()
        return [job for job in self.waiting if (job.not_before or now) <= now]

    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        while True:
            while due := self.due():
                job = max(due, key=lambda job: job.priority)
                self.waiting.remove(job)
                self._busy = True
                try:
                    await handlers[job.kind](job.owner_id, job.subject_id)
                except Exception:
                    log.exception("a job failed")
                finally:
                    self._busy = False
            await asyncio.sleep(_PAUSE_SECONDS)

    async def until_idle(self) -> None:
        """While `run` runs."""
        while self._busy or self.due():
            await asyncio.sleep(_PAUSE_SECONDS)

    async def oldest_wait_seconds(self) -> float:
        now = self._clock.now()
        return max(((now - (job.not_before or now)).total_seconds() for job in self.due()), default=0.0)
