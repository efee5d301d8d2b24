import asyncio
from collections.abc import Mapping

from mailward.domain.shared.jobs import Job, JobKind
from mailward.ports.clock import Clock
from mailward.ports.jobs import JobHandler


class MemoryJobs:
    def __init__(self, clock: Clock) -> None:
        self.waiting: list[Job] = []
        self._clock = clock

    def due(self) -> list[Job]:
        now = self._clock.now()
        return [job for job in self.waiting if (job.not_before or now) <= now]

    async def run(self, handlers: Mapping[JobKind, JobHandler]) -> None:
        while True:
            while due := self.due():
                job = max(due, key=lambda job: job.priority)
                self.waiting.remove(job)
                await handlers[job.kind](job.owner_id, job.subject_id)
            await asyncio.sleep(0.01)

    async def oldest_wait_seconds(self) -> float:
        now = self._clock.now()
        return max(((now - (job.not_before or now)).total_seconds() for job in self.due()), default=0.0)
