from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from mailward.adapters.memory.store import MemoryStore
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.money.budget import Task
from mailward.domain.replies.reply import Reply
from mailward.domain.reports.figures import DayCost, DraftGroup, Facts, MailGroup
from mailward.ports.store import Between, Not


class MemoryReportFacts:
    """Each mail and each draft is a group of its own."""

    def __init__(self, store: MemoryStore) -> None:
        self._store = store

    async def read(self, inbox_id: UUID, day_starts: Sequence[datetime]) -> Facts:
        select, span = self._store.committed.select, Between(day_starts[0], day_starts[-1])
        ours = {"inbox_id": inbox_id, "created_at": span}
        actual, estimated = Counter[int](), Counter[int]()
        for task in select(Task, None, {"inbox_id": inbox_id, "mail_received_at": span}):
            day = bisect_right(day_starts, task.mail_received_at or task.admitted_at) - 1
            actual[day] += task.actual_cost or 0
            if task.actual_cost is None:
                estimated[day] += task.reservation if task.budget_charge is None else task.budget_charge
        return Facts(
            [_group(mail, day_starts) for mail in select(InboundEmail, None, {**ours, "imported": False})],
            [DayCost(day, actual[day], estimated[day]) for day in actual],
            [
                DraftGroup(each.state, each.attempts > 0, 1)
                for each in select(Reply, None, {**ours, "hold": Not(None), "hands_over": False})
                if each.attempts or not each.withdrawn
            ],
        )


def _group(mail: InboundEmail, day_starts: Sequence[datetime]) -> MailGroup:
    return MailGroup(
        bisect_right(day_starts, mail.created_at) - 1,
        mail.status,
        mail.reason,
        mail.automatic is not None,
        mail.answered_by,
        mail.waited_for,
        1,
        [max((mail.answered_at - mail.created_at).total_seconds(), 0)] if mail.answered_at else [],
    )
