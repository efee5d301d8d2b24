"""What became of an inbox's mail. Every figure but the drafts' counts on the day when its mail arrived."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from attrs import field, frozen

from mailward.domain.inboxes.inbound import Answerer, Status
from mailward.domain.inboxes.mail_states import OPEN, TRUSTED_BUT_HELD
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.windows import DAY
from mailward.domain.shared.wire import spec


class MailGroup(NamedTuple):
    """The mails of one day that are alike in these ways. Days count from 0."""

    day: int
    status: Status
    reason: Reason | None
    automatic: bool
    answered_by: Answerer | None
    waited_for: tuple[Reason, ...]
    mails: int
    # From the arrival of each that has an answer.
    seconds: Sequence[float]


class DayCost(NamedTuple):
    day: int
    actual: int
    # The charges of runs whose cost is not proved, and the reservations of those under way.
    estimated: int


class DraftGroup(NamedTuple):
    """Replies that were held for approval, without those withdrawn untried when a person took the thread."""

    state: ReplyState
    attempted: bool
    drafts: int


@frozen
class Facts:
    mails: Sequence[MailGroup] = ()
    costs: Sequence[DayCost] = ()
    drafts: Sequence[DraftGroup] = ()


class Fate(StrEnum):
    BY_AGENT = "by_agent"
    AFTER_APPROVAL = "after_approval"
    BY_PERSON = "by_person"
    OPEN = "open"
    CLOSED = "closed"
    SET_ASIDE = "set_aside"


_ANSWERED = {
    Answerer.AGENT: Fate.BY_AGENT,
    Answerer.APPROVAL: Fate.AFTER_APPROVAL,
    Answerer.PERSON: Fate.BY_PERSON,
}


@frozen
class Counts:
    received: int = field(metadata=spec("The sum of the six below. Imported history is left out."))
    by_agent: int = field(metadata=spec("Answered by the agent alone."))
    after_approval: int
    by_person: int
    open: int
    closed: int = field(metadata=spec("Closed without an answer."))
    set_aside: int = field(metadata=spec("Quarantined, discarded, unreadable or automatic."))


@frozen
class ReportDay(Counts):
    day: date
    median_seconds_to_answer: float | None


@frozen
class Shares:
    """Of the mail that was not set aside. They add up to 1."""

    by_agent: float
    after_approval: float
    by_person: float
    open: float
    closed: float


@frozen
class Wait:
    reason: Reason
    explanation: str
    mails: int


@frozen
class Report(Counts):
    from_: date
    to: date
    time_zone: str
    answered: int = field(metadata=spec("By the agent alone, after approval, or by a person."))
    shares: Shares | None
    median_seconds_to_answer: float | None
    p90_seconds_to_answer: float | None
    drafts_decided: int = field(metadata=spec("Of the drafts written in the range: approved or rejected."))
    drafts_approved_unchanged: int
    cost: int | None = field(metadata=spec("Millionths of a dollar. Null if no model of ours was called."))
    estimated_cost: int | None = field(metadata=spec("The part of `cost` that is not proved."))
    cost_per_answer: int | None = field(
        metadata=spec("Millionths of a dollar for each mail that it answered.")
    )
    reasons_for_waiting: tuple[Wait, ...] = field(metadata=spec("The commonest first."))
    days: tuple[ReportDay, ...] = field(metadata=spec("Those on which mail arrived."))


def fate_of(group: MailGroup) -> Fate:
    if group.answered_by:
        return _ANSWERED[group.answered_by]
    only_waits = group.status is Status.QUARANTINED and group.reason in TRUSTED_BUT_HELD
    if group.automatic or not (group.status is Status.DISPATCHED or only_waits):
        return Fate.SET_ASIDE
    return Fate.OPEN if group.reason in OPEN else Fate.CLOSED


def median(ordered: Sequence[float]) -> float | None:
    middle = len(ordered) // 2
    return round((ordered[middle] + ordered[~middle]) / 2, 3) if ordered else None


def ninetieth(ordered: Sequence[float]) -> float | None:
    """The least that nine in ten stay within."""
    return round(ordered[math.ceil(len(ordered) * 9 / 10) - 1], 3) if ordered else None


def report(facts: Facts, day_zero: date, first: date, last: date, time_zone: str) -> Report:
    fates: defaultdict[int, Counter[Fate]] = defaultdict(Counter)
    seconds: defaultdict[int, list[float]] = defaultdict(list)
    waits: Counter[Reason] = Counter()
    for group in facts.mails:
        fates[group.day][fate_of(group)] += group.mails
        seconds[group.day] += group.seconds
        for reason in group.waited_for:
            waits[reason] += group.mails
    for each in seconds.values():
        each.sort()
    times = sorted(second for each in seconds.values() for second in each)
    total = sum(fates.values(), Counter[Fate]())
    asking = total.total() - total[Fate.SET_ASIDE]
    shares = {fate.value: total[fate] / asking for fate in Fate if asking and fate is not Fate.SET_ASIDE}
    estimated = sum(each.estimated for each in facts.costs)
    cost = sum(each.actual for each in facts.costs) + estimated
    # An answer on a day with no run of ours came from an outside agent, at a cost that we cannot see.
    paid_for = sum(
        fates[each.day][Fate.BY_AGENT] + fates[each.day][Fate.AFTER_APPROVAL] for each in facts.costs
    )
    approved = sum(each.drafts for each in facts.drafts if _was_approved(each))
    rejected = sum(
        each.drafts for each in facts.drafts if each.state is ReplyState.REJECTED and not each.attempted
    )
    return Report(
        **_counts(total),
        from_=first,
        to=last,
        time_zone=time_zone,
        answered=sum(total[fate] for fate in _ANSWERED.values()),
        shares=Shares(**shares) if shares else None,
        median_seconds_to_answer=median(times),
        p90_seconds_to_answer=ninetieth(times),
        drafts_decided=approved + rejected,
        drafts_approved_unchanged=approved,
        cost=cost if facts.costs else None,
        estimated_cost=estimated if facts.costs else None,
        cost_per_answer=math.ceil(cost / paid_for) if paid_for else None,
        reasons_for_waiting=tuple(
            Wait(reason, EXPLANATIONS[reason], waits[reason])
            for reason in sorted(waits, key=lambda reason: (-waits[reason], reason))
        ),
        days=tuple(
            ReportDay(
                **_counts(fates[at]), day=day_zero + at * DAY, median_seconds_to_answer=median(seconds[at])
            )
            for at in sorted(seconds)
        ),
    )


def _counts(fates: Counter[Fate]) -> dict[str, int]:
    return {"received": fates.total(), **{fate.value: fates[fate] for fate in Fate}}


def _was_approved(group: DraftGroup) -> bool:
    """One that a newer draft replaced while it waited was never judged."""
    never_let_go = (ReplyState.PENDING_APPROVAL, ReplyState.REJECTED, ReplyState.SUPERSEDED)
    return group.attempted or group.state not in never_let_go
