"""Running a polling source, which may be a plug-in that lets its errors out."""

from datetime import datetime, timedelta

from attrs import define, field, frozen

from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.shared.channel_health import note_source_error
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.telemetry.meters import MeteredSink
from mailward.ports.sources import PollingSource

_PROBATION = timedelta(seconds=30)


@frozen
class _DoubtingSink(MeteredSink):
    """A source that reports a success and then raises, at every start, must not clear its own failures."""

    believes_from: datetime

    async def note(self, source: str, problem: str | None = None) -> None:
        if problem or self.core.clock.now() >= self.believes_from:
            await super().note(source, problem)


@define
class PolledSource:
    _core: Core
    _intake: Intake
    _source: PollingSource
    _has_raised: bool = field(default=False, init=False)

    async def run(self) -> None:
        probation = _PROBATION if self._has_raised else timedelta()
        try:
            await self._source.run(
                _DoubtingSink(self._core, self._intake, self._core.clock.now() + probation)
            )
        except Exception as error:
            self._has_raised = True
            await note_source_error(self._core, self._source.name, error)
            raise
