from collections.abc import Sequence
from datetime import datetime
from typing import Protocol
from uuid import UUID

from mailward.domain.reports.figures import Facts


class ReportFacts(Protocol):
    async def read(self, inbox_id: UUID, day_starts: Sequence[datetime]) -> Facts:
        """Of the days between these moments, without imported mail. It changes nothing."""
