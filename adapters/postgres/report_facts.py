import asyncio
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

import orjson

from mailward.adapters.postgres.database import Database, statement
from mailward.adapters.postgres.sessions import Statement
from mailward.domain.inboxes.inbound import Answerer, Status
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.reports.figures import DayCost, DraftGroup, Facts, MailGroup


class PostgresReportFacts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def read(self, inbox_id: UUID, day_starts: Sequence[datetime]) -> Facts:
        starts, span = list(day_starts), (day_starts[0], day_starts[-1])
        mails, costs, drafts = await asyncio.gather(
            self._rows("report_mails", inbox_id, starts, *span),
            self._rows("report_costs", inbox_id, starts, *span),
            self._rows("report_drafts", inbox_id, *span),
        )
        return Facts(
            [
                MailGroup(day, *_likeness(*alike), count, seconds or ())
                for day, *alike, count, seconds in mails
            ],
            list(map(DayCost._make, costs)),
            [DraftGroup(ReplyState(state), attempted, count) for state, attempted, count in drafts],
        )

    async def _rows(self, name: str, *values: object) -> list[Any]:
        async with self._database.connection() as connection:
            # The best plan depends on how long the range is.
            return (await connection.run(Statement(statement(name), values, is_planned_anew=True)))[0]


@lru_cache(maxsize=1_000)
def _likeness(
    status: str, reason: str | None, automatic: bool, answered_by: str | None, waited_for: str
) -> tuple[Status, Reason | None, bool, Answerer | None, tuple[Reason, ...]]:
    return (
        Status(status),
        Reason(reason) if reason else None,
        automatic,
        Answerer(answered_by) if answered_by else None,
        tuple(map(Reason, orjson.loads(waited_for))),
    )
