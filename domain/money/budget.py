"""Model spending, in millionths of a dollar. What cannot be proved is never counted as zero."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import UUID

from attrs import asdict, evolve, frozen

from mailward.domain.agents.model import (
    TURNED_DOWN,
    Abilities,
    Completion,
    FailureKind,
    ModelFailure,
    Prompt,
    Rates,
    Usage,
)
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import digest
from mailward.domain.shared.limits import DOLLAR
from mailward.domain.shared.windows import DAY, HOUR

MONTH = timedelta(days=30)
MAX_OUTPUT_TOKENS = 4_096
MIN_OUTPUT_TOKENS = 256
# A run with a failed call is charged its reservation, so a dear model gets less room to think.
_THINKING_ROOM = DOLLAR // 8
_LEAST_THINKING_TOKENS = 2 * MAX_OUTPUT_TOKENS
_MOST_THINKING_TOKENS = 4 * MAX_OUTPUT_TOKENS
# Chat templates and the vendors' own tool instructions.
_FRAMING_TOKENS = 1_000
_CLOSING_TOKENS = 16
# The bound of a prompt that has only our rules, the catalog and a line of text.
_SHORT_PROMPT_TOKENS = 6_000
# With no connection or an error status, the model wrote nothing that could be billed.
_NEVER_BEGUN = (FailureKind.CONNECTION, FailureKind.OVERLOADED, *TURNED_DOWN)


class ChargeReason(StrEnum):
    USAGE_UNKNOWN = "usage_unknown"
    CANCELLED = "cancelled"
    LEASE_LOST = "lease_lost"
    RUN_MISSING = "run_missing"


@frozen
class Task:
    """The budget's record of a run. It shares the run's id, holds no content, and outlives it."""

    id: UUID
    owner_id: UUID
    admitted_at: datetime
    reservation: int
    live: bool = True
    actual_cost: int | None = None
    budget_charge: int | None = None
    budget_charge_reason: ChargeReason | None = None
    # Of the mail that its run was for, until that is deleted. The report counts its cost there.
    inbox_id: UUID | None = None
    mail_received_at: datetime | None = None


@frozen
class Attempt:
    """Committed before its request leaves."""

    id: UUID
    task_id: UUID
    created_at: datetime
    ceiling: int
    usage: Usage = Usage()
    # Of the counts seen. It is the whole cost only when `complete`.
    cost: int | None = None
    complete: bool = False
    failure: FailureKind | None = None


@frozen
class SpendingHour:
    """The sum of an owner's closed tasks admitted in one hour, so that admission need not read them."""

    id: UUID
    owner_id: UUID
    hour: datetime
    actual: int = 0
    estimated: int = 0


@frozen
class Period:
    limit: int
    actual: int
    estimated: int
    reserved: int

    @property
    def left(self) -> int:
        return self.limit - self.actual - self.estimated - self.reserved


@frozen
class BudgetStatus:
    day: Period
    month: Period
    run_limit: int

    @property
    def left(self) -> int:
        return min(self.day.left, self.month.left)

    @property
    def most_for_a_run(self) -> int:
        return min(self.run_limit, self.day.limit, self.month.limit)


@frozen
class PlannedCall:
    output_cap: int
    # The most that it can cost, and that the whole run can have cost once it is over.
    ceiling: int
    run_ceiling: int


def refusal(status: BudgetStatus, needed: int, *, to_operator: bool) -> Refusal:
    details = {"day": asdict(status.day), "month": asdict(status.month), "run_limit": status.run_limit}
    own_remedy = "Raise the budget under Settings, Prices and limits"
    remedy = own_remedy if to_operator else "Ask the operator to raise the budget"
    waiting = "" if _too_small(status, needed) else ", or try again later"
    message = f"The model budget has no room for a run. {shortfall(status, needed)} {remedy}{waiting}."
    return Refusal(Code.BUDGET_EXCEEDED, message, details)


def shortfall(status: BudgetStatus, needed: int) -> str:
    """Of the period that has the least left. It is in the past tense, since a waiting mail keeps it."""
    need = f"A run first reserves the most that it could cost, here {_rounded(needed)}. " if needed else ""
    if whole := _too_small(status, needed):
        return f"{need}That was more than the whole budget of {whole}."
    period, name = min(_periods(status), key=lambda each: each[0].left)
    left = f"Only {_rounded(period.left)}" if period.left > 0 else "Nothing"
    unproved = {
        "Runs whose real cost is unknown, such as failed ones, were counted as": period.estimated,
        "Runs under way had reserved": period.reserved,
    }
    rest = "".join(f" {what} {_rounded(amount)}." for what, amount in unproved.items() if amount)
    return f"{need}{left} was left of the {dollars(period.limit)} for {name}.{rest}"


def _periods(status: BudgetStatus) -> tuple[tuple[Period, str], ...]:
    return (status.day, "a day"), (status.month, "30 days")


def _too_small(status: BudgetStatus, needed: int) -> str | None:
    """The limit, in words, that would be short even with nothing spent."""
    period, name = min(_periods(status), key=lambda each: each[0].limit)
    return f"{dollars(period.limit)} for {name}" if needed > period.limit else None


def _rounded(amount: int) -> str:
    return dollars(round(amount, -2) or amount)


def dollars(amount: int) -> str:
    whole, fraction = divmod(amount, DOLLAR)
    return f"${whole}.{f'{fraction:06d}'.rstrip('0'):0<2}"


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def day_of(moment: datetime) -> datetime:
    return hour_of(moment).replace(hour=0)


def empty_hour(task: Task) -> SpendingHour:
    hour = hour_of(task.admitted_at)
    return SpendingHour(digest(task.owner_id.hex, str(hour.timestamp())), task.owner_id, hour)


def counted(task: Task) -> tuple[int, int]:
    """(actual, estimated). A settlement wins over a charge, and both stay on the task."""
    return (0, task.budget_charge or 0) if task.actual_cost is None else (task.actual_cost, 0)


def recounted(hour: SpendingHour, before: Task, after: Task) -> SpendingHour:
    (old_actual, old_estimated), (actual, estimated) = counted(before), counted(after)
    return evolve(
        hour, actual=hour.actual + actual - old_actual, estimated=hour.estimated + estimated - old_estimated
    )


def input_bound(prompt: Prompt, picture_tokens: int = Abilities().picture_tokens) -> int:
    """No tokenizer makes more than one token of a byte. Pictures and reasoning have their own bounds."""
    words = json.dumps(prompt, ensure_ascii=False, default=_words_of)
    pictures = sum(len(turn.pictures) for turn in prompt.turns) * picture_tokens
    reasoning = sum(turn.reasoning.tokens for turn in prompt.turns if turn.reasoning)
    return len(words.encode()) + pictures + reasoning + _FRAMING_TOKENS


def _words_of(part: Any) -> dict[str, object]:
    if isinstance(part, Mapping):
        return dict(part)
    return asdict(part, recurse=False, filter=lambda field, _: field.name not in ("pictures", "reasoning"))


def output_cap(rates: Rates, abilities: Abilities, attempts: Sequence[Attempt] = ()) -> int:
    """A server with a short context refuses a cap that does not fit in it, and then gets the plain one."""
    if not abilities.thinks or any(each.failure is FailureKind.TOO_LONG for each in attempts):
        return MAX_OUTPUT_TOKENS
    affordable = int(_THINKING_ROOM / rates.output) if rates.output else _MOST_THINKING_TOKENS
    return min(max(affordable, _LEAST_THINKING_TOKENS), _MOST_THINKING_TOKENS)


def plan_call(
    attempts: Sequence[Attempt], input_tokens: int, rates: Rates, most: int, wanted: int = MAX_OUTPUT_TOKENS
) -> PlannedCall | None:
    """One more call, with as much output as keeps the run within `most`. None if no useful call fits."""
    used = sum(map(_most_spent, attempts))
    left = most - used - input_tokens * rates.input
    cap = min(wanted, int(left / rates.output)) if rates.output else wanted
    if left < 0 or cap < MIN_OUTPUT_TOKENS:
        return None
    cost = ceiling(input_tokens, cap, rates)
    return PlannedCall(cap, cost, used + cost)


def _most_spent(attempt: Attempt) -> int:
    if attempt.complete or attempt.failure in _NEVER_BEGUN:
        return attempt.cost or 0
    return max(attempt.ceiling, attempt.cost or 0)


def grown(task: Task, attempts: Sequence[Attempt], call: PlannedCall, status: BudgetStatus) -> Task | None:
    """The task with room for a further call, or None if the day or the month has too little left.

    The retry of a call that never began uses that call's part again.
    """
    is_retry = bool(attempts) and max(attempts, key=lambda each: each.id).failure in _NEVER_BEGUN
    most = task.reservation + max(0, min(status.left, status.run_limit - task.reservation))
    if call.run_ceiling > most:
        return None
    wanted = task.reservation if is_retry else min(task.reservation + call.ceiling, most)
    return evolve(task, reservation=max(wanted, call.run_ceiling))


def passed_cap(usage: Usage, cap: int) -> bool:
    """Some servers count a closing token or two beyond it."""
    return (usage.output_tokens or 0) > cap + _CLOSING_TOKENS


def least_call(input_tokens: int, rates: Rates) -> int:
    return ceiling(input_tokens, MIN_OUTPUT_TOKENS, rates)


def usual_reservation(rates: Rates, abilities: Abilities) -> int:
    """Of a run's first call, for a short mail."""
    return ceiling(_SHORT_PROMPT_TOKENS, output_cap(rates, abilities), rates)


def room_at(
    status: BudgetStatus, needed: int, hours: Sequence[SpendingHour], now: datetime
) -> datetime | None:
    """When spending alone will leave that much room, or None if the limits are too low ever to."""
    if needed > min(status.day.limit, status.month.limit):
        return None
    moment = day_of(now) + DAY if status.day.left + status.day.reserved < needed else now
    short = needed - status.month.left - status.month.reserved
    for hour in sorted(hours, key=lambda each: each.hour):
        if short <= 0:
            break
        moment, short = max(moment, hour.hour + HOUR + MONTH), short - hour.actual - hour.estimated
    return moment


def ceiling(input_tokens: int, output_tokens: int, rates: Rates) -> int:
    return math.ceil(input_tokens * rates.input + output_tokens * rates.output)


def with_outcome(attempt: Attempt, outcome: Completion | ModelFailure, cost: int) -> Attempt:
    usage = outcome.usage
    seen = usage.input_tokens is not None or usage.output_tokens is not None
    # Every prompt has tokens, and so has any output. A zero there is a server that does not count.
    wrote = isinstance(outcome, Completion) and bool(outcome.text or outcome.tool_calls)
    final = bool(usage.input_tokens) and (
        bool(usage.output_tokens) if wrote else usage.output_tokens is not None
    )
    failure = outcome.kind if isinstance(outcome, ModelFailure) else None
    return evolve(
        attempt, usage=usage, cost=cost if seen else None, complete=final and not failure, failure=failure
    )


def proven_cost(attempts: Sequence[Attempt]) -> int | None:
    """With no attempt it is zero: a request never leaves before its attempt is committed."""
    return _recorded_cost(attempts) if all(each.complete for each in attempts) else None


def _recorded_cost(attempts: Sequence[Attempt]) -> int:
    return sum(each.cost or 0 for each in attempts)


def closed(task: Task, run: Run | None, attempts: Sequence[Attempt]) -> Task:
    """The task once its run has ended or vanished. Until then it comes back unchanged."""
    if not task.live or (run is not None and run.state in LIVE):
        return task
    cost = proven_cost(attempts)
    if run is not None and cost is not None:
        return evolve(task, live=False, actual_cost=cost)
    reasons = {RunState.CANCELLED: ChargeReason.CANCELLED, RunState.LOST: ChargeReason.LEASE_LOST}
    reason = reasons.get(run.state, ChargeReason.USAGE_UNKNOWN) if run else ChargeReason.RUN_MISSING
    charge = max(task.reservation, _recorded_cost(attempts))
    return evolve(task, live=False, budget_charge=charge, budget_charge_reason=reason)


def settled(task: Task, cost: int) -> Task:
    """The first complete settlement of a closed task wins."""
    return task if task.live or task.actual_cost is not None else evolve(task, actual_cost=cost)


def with_late_usage(task: Task, attempts: Sequence[Attempt]) -> Task:
    """Usage that arrives after the charge settles it if it is complete, and can otherwise only raise it."""
    if task.budget_charge is None or task.actual_cost is not None:
        return task
    if (cost := proven_cost(attempts)) is not None:
        return settled(task, cost)
    return evolve(task, budget_charge=max(task.budget_charge, _recorded_cost(attempts)))
