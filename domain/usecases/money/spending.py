"""Keeping the budget's books. The rules are in domain.money.budget."""

from collections.abc import Sequence
from datetime import date, datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.conversations import Conversation
from mailward.domain.agents.events import Subject, settings_event
from mailward.domain.agents.run import Run
from mailward.domain.errors import conflict
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.money.budget import MONTH, Attempt, BudgetStatus, Period, SpendingHour, Task
from mailward.domain.shared.limits import Limits
from mailward.domain.shared.windows import DAY, HOUR
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import Between, OneOf, StoreReader, after, oldest, ordered_by, where


@frozen
class DaySpending:
    day: date
    actual: int
    estimated: int


@frozen
class Outlook:
    """Whether spending has left room for another run."""

    used_up: bool
    waiting_mails: int
    # When there is room again. None while there is room, and if the limits are too low for any run.
    room_at: datetime | None
    needed: int = field(metadata=spec("What the next run has to reserve, in millionths of a dollar."))
    usual_reservation: int = field(metadata=spec("What a run for a short mail reserves, if limits allow."))


async def budget_status(work: Work) -> BudgetStatus:
    return await read_budget(work.tx, work.owner.id, work.limits, work.now)


async def read_budget(reader: StoreReader, owner_id: UUID, limits: Limits, now: datetime) -> BudgetStatus:
    """Reads 30 days of hourly sums and at most one hour of tasks, however many tasks there are."""
    month_start = now - MONTH
    first_whole_hour = budget.hour_of(month_start) + HOUR
    today, whole_hours = Between(budget.day_of(now)), Between(first_whole_hour)
    edge = Between(after(month_start).start, first_whole_hour)
    reserved = reader.total(Task, "reservation", owner_id=owner_id, live=True)
    day_actual = reader.total(SpendingHour, "actual", owner_id=owner_id, hour=today)
    day_estimated = reader.total(SpendingHour, "estimated", owner_id=owner_id, hour=today)
    hours_actual = reader.total(SpendingHour, "actual", owner_id=owner_id, hour=whole_hours)
    hours_estimated = reader.total(SpendingHour, "estimated", owner_id=owner_id, hour=whole_hours)
    edge_actual = reader.total(Task, "actual_cost", owner_id=owner_id, admitted_at=edge)
    edge_estimated = reader.total(
        Task, "budget_charge", owner_id=owner_id, admitted_at=edge, actual_cost=None
    )
    return BudgetStatus(
        day=Period(
            limit=limits.budget_day,
            actual=await day_actual,
            estimated=await day_estimated,
            reserved=await reserved,
        ),
        month=Period(
            limit=limits.budget_month,
            actual=await hours_actual + await edge_actual,
            estimated=await hours_estimated + await edge_estimated,
            reserved=await reserved,
        ),
        run_limit=limits.budget_run,
    )


async def outlook(core: Core, owner_id: UUID) -> Outlook:
    """Reservations are left out, since most of each comes back within seconds."""
    now, waiting = core.clock.now(), where(InboundEmail, owner_id=owner_id, reason=Reason.BUDGET)
    async with core.store.read() as reader:
        count, first = reader.count(waiting), reader.find(waiting, oldest(1))
        hours = reader.find(SpendingHour, owner_id=owner_id, hour=Between(now - MONTH - HOUR))
        status = await read_budget(reader, owner_id, await core.limits(reader), now)
        threads = OneOf([mail.thread_key for mail in await first])
        awaited = min(await reader.total(Conversation, "awaited_budget", id=threads), status.run_limit)
        needed = awaited or max(1, min(core.usual_reservation, status.most_for_a_run))
        used_up = status.left + status.day.reserved < needed
        room_at = budget.room_at(status, needed, await hours, now) if used_up else None
        return Outlook(used_up, await count, room_at, needed, core.usual_reservation)


async def close_task(work: Work, task_id: UUID, run: Run | None) -> None:
    task, attempts = work.tx.get(Task, task_id), work.tx.find(Attempt, task_id=task_id)
    if before := await task:
        await _rewrite(work, before, budget.closed(before, run, await attempts))


async def record_attempt(work: Work, attempt: Attempt) -> None:
    """Usage that arrives after the run was written off may still settle it."""
    work.tx.save(attempt)
    task, attempts = work.tx.get(Task, attempt.task_id), work.tx.find(Attempt, task_id=attempt.task_id)
    if before := await task:
        await _rewrite(work, before, budget.with_late_usage(before, await attempts))


async def settle(core: Core, operator: OwnerCaller, task_id: UUID, cost: int) -> Task:
    """With a cost that the operator has proof of, such as the provider's bill."""
    async with core.store.read() as reader:
        owner_id = found(await reader.get(Task, task_id), "task").owner_id
    async with core.locked(owner_id) as work:
        before = await work.owned(Task, task_id, "task")
        if before.live:
            raise conflict("The run has not ended yet.")
        task = budget.settled(before, cost)
        if task.actual_cost != cost:
            raise conflict("The task is already settled.", {"actual_cost": task.actual_cost})
        if task != before:
            await _rewrite(work, before, task)
            work.audit(operator, "budget.settled", task.id, budget.dollars(cost))
            work.tx.emit(settings_event(owner_id, Subject.MONEY))
        return task


async def _rewrite(work: Work, before: Task, task: Task) -> None:
    if task != before:
        empty = budget.empty_hour(task)
        hour = await work.tx.get(SpendingHour, empty.id) or empty
        work.tx.save(task, budget.recounted(hour, before, task))


async def daily_spending(core: Core, owner_id: UUID) -> list[DaySpending]:
    """The last 30 UTC days, oldest first."""
    days = [budget.day_of(core.clock.now()) - back * DAY for back in reversed(range(MONTH.days))]
    async with core.store.read() as reader:
        hours = await reader.find(SpendingHour, owner_id=owner_id, hour=Between(days[0]))
    return [_day(day, [hour for hour in hours if day <= hour.hour < day + DAY]) for day in days]


def _day(day: datetime, hours: Sequence[SpendingHour]) -> DaySpending:
    return DaySpending(day.date(), sum(hour.actual for hour in hours), sum(hour.estimated for hour in hours))


async def tasks(
    core: Core, owner_id: UUID, request: PageRequest, *, estimated: bool = False
) -> Page[tuple[Task, list[Attempt]]]:
    mine = where(Task, owner_id=owner_id)
    wanted = mine.also(live=False, actual_cost=None) if estimated else mine
    by_admission = ordered_by(Task, "admitted_at", "id", limit=request.limit, descending=True)
    async with core.store.read() as reader:
        page = await newest_page(reader, wanted, request, newest_by=by_admission)
        attempts = await reader.find(Attempt, task_id=OneOf([task.id for task in page.items]))
    attempts.sort(key=lambda attempt: attempt.id)
    items = tuple((task, [each for each in attempts if each.task_id == task.id]) for task in page.items)
    return Page(items, page.next_cursor)
