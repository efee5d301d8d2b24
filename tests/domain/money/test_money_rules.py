"""Properties of the pure rules for points, budget, limits and replies."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from attrs import evolve, fields_dict
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.model import TURNED_DOWN, FailureKind, ModelFailure, Rates, Usage
from mailward.domain.agents.run import retry_delay
from mailward.domain.errors import Refusal
from mailward.domain.mail import Trouble
from mailward.domain.money import budget, ledger
from mailward.domain.money.budget import Attempt, BudgetStatus, Period, SpendingHour, Task
from mailward.domain.money.ledger import EntryKind
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies import reply as replies
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.limits import Limits, setting_name
from mailward.domain.shared.windows import HOUR, next_opening
from mailward.domain.shared.wire import camel

NOW = datetime(2030, 1, 15, 12, tzinfo=UTC)
ID = UUID(int=1)
AMOUNTS = st.integers(0, 2_000_000)
PRICES = st.decimals(0, 100, places=4)
SENT = Reply(*[ID] * 6, NOW, ReplyState.SENT, *"abcdefg", None, ())


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 45), st.booleans())
def test_a_debit_takes_its_price_or_nothing_and_its_refund_restores_both_balances(
    paid, free, price, paid_only
):
    owner = Owner(ID, "owner@example.com", NOW, paid_points=paid, free_points=free)
    kind = EntryKind.VANITY_ADDRESS if paid_only else EntryKind.REPLY
    spendable = paid if paid_only else paid + free
    if price > spendable:
        with pytest.raises(Refusal) as caught:
            ledger.debit(owner, ID, kind, price, NOW)
        assert caught.value.details["difference"] == price - spendable
        return
    debit = ledger.debit(owner, ID, kind, price, NOW)
    poorer = ledger.posted(owner, debit)
    assert ledger.balance(poorer) == paid + free - price
    assert poorer.free_points == (free if paid_only else max(0, free - price))
    assert ledger.posted(poorer, ledger.undoing(debit, EntryKind.REFUND, NOW)) == owner


@given(st.lists(st.integers(0, 90), max_size=8), st.integers(1, 4))
def test_the_next_opening_is_the_first_moment_at_which_a_use_fits(minutes_ago, limit):
    uses = [NOW - timedelta(minutes=each) for each in minutes_ago]
    moments = (NOW + timedelta(minutes=each) for each in range(61))
    first = next(moment for moment in moments if sum(moment - use < HOUR for use in uses) < limit)

    assert next_opening(uses, limit, HOUR, NOW) == (None if first == NOW else first)


@given(
    AMOUNTS, AMOUNTS, PRICES, PRICES, st.lists(st.tuples(st.integers(1, 50_000), st.booleans()), max_size=12)
)
def test_calls_within_their_caps_never_cost_more_than_a_reservation_that_stays_within_the_limits(
    run_limit, day_limit, cost_in, cost_out, calls
):
    task, rates, attempts, worst = Task(ID, ID, NOW, 0), Rates(cost_in, cost_out), [], Decimal(0)
    for tokens, proven in calls:
        period = Period(day_limit, 0, 0, task.reservation)
        status = BudgetStatus(period, period, run_limit)
        call = budget.plan_call(attempts, tokens, rates, status.most_for_a_run)
        if call and (larger := budget.grown(task, attempts, call, status)):
            assert larger.reservation >= task.reservation
            task, cheap = larger, call.ceiling // 3
            attempts.append(Attempt(ID, ID, NOW, call.ceiling, cost=cheap, complete=proven))
            worst += cheap if proven else tokens * cost_in + call.output_cap * cost_out

    assert worst <= task.reservation <= min(run_limit, day_limit)


@given(AMOUNTS, st.lists(st.tuples(st.none() | AMOUNTS, st.booleans()), max_size=4))
def test_a_missing_run_is_charged_once_and_at_least_its_reservation(reservation, outcomes):
    attempts = [Attempt(ID, ID, NOW, 0, cost=cost, complete=complete) for cost, complete in outcomes]

    task = budget.closed(Task(ID, ID, NOW, reservation), None, attempts)

    assert budget.counted(task) == (0, max(reservation, sum(cost or 0 for cost, _ in outcomes)))
    assert budget.closed(task, None, []) == task
    assert budget.settled(budget.settled(task, 5), 6) == evolve(task, actual_cost=5)


@given(
    st.lists(st.tuples(st.integers(0, 719), st.integers(0, 20)), max_size=8),
    st.integers(1, 60),
    st.integers(1, 70),
)
def test_the_month_has_room_by_the_time_that_is_given_for_it(spending, limit, needed):
    hours = [SpendingHour(ID, ID, budget.hour_of(NOW) - ago * HOUR, spent) for ago, spent in spending]
    status = BudgetStatus(Period(99, 0, 0, 0), Period(limit, sum(each.actual for each in hours), 0, 0), 99)

    moment = budget.room_at(status, needed, hours, NOW)

    assert (moment is None) == (needed > limit)
    if moment:
        assert (
            sum(each.actual for each in hours if each.hour + HOUR + budget.MONTH > moment) + needed <= limit
        )


@given(st.integers(0, 10**15))
def test_dollars_are_written_exactly(amount):
    assert Decimal(budget.dollars(amount).removeprefix("$")) * 10**6 == amount


@given(st.sampled_from(FailureKind), st.booleans(), st.integers(0, 9), st.none() | st.floats(0, 1e9))
def test_a_model_call_is_retried_soon_and_never_after_output(kind, after_output, earlier, wait):
    delay = retry_delay(ModelFailure(kind, "", Usage(), after_output, wait), earlier)

    assert (delay is None) == (after_output or kind in TURNED_DOWN)
    assert delay is None or timedelta(seconds=1) <= delay <= timedelta(minutes=2)


@given(
    st.lists(
        st.builds(SendResult, st.sampled_from(Outcome), retry_after_seconds=st.none() | st.floats(0, 1e9))
    ),
    st.booleans(),
)
def test_automatic_attempts_end_within_a_day_and_never_risk_a_copy_or_a_wrong_refund(results, deduplicates):
    reply, outcomes = evolve(SENT, first_attempt_at=NOW, due_at=NOW), []
    while now := reply.due_at:
        assert now < NOW + timedelta(hours=24)
        assert deduplicates or Outcome.UNKNOWN not in outcomes
        result = results.pop() if results else SendResult(Outcome.TRANSIENT)
        outcomes.append(result.outcome)
        reply = evolve(reply, attempts=len(outcomes), state=ReplyState.SENDING)
        reply = reply_states.after_attempt(reply, result, now, delivers=True, deduplicates=deduplicates)

    if Outcome.ACCEPTED in outcomes:
        assert (reply.state, reply.outcome_unknown, outcomes.count(Outcome.ACCEPTED)) == ("sent", False, 1)
    elif Outcome.UNKNOWN in outcomes:
        assert (reply.state, reply.outcome_unknown) == ("transient_error", True)
    else:
        assert reply.state is ReplyState.PERMANENT_ERROR


@given(st.lists(st.sampled_from(Trouble), min_size=1, max_size=5), st.booleans())
def test_neither_order_nor_repeats_change_what_reports_say(troubles, unknown):
    def after(sequence):
        reply = evolve(SENT, state=ReplyState.TRANSIENT_ERROR, outcome_unknown=True) if unknown else SENT
        for trouble in sequence:
            reply = reply_states.after_report(reply, trouble, trouble.value, NOW)
        return reply.state, reply.trouble, reply.detail, reply.outcome_unknown

    assert after(troubles) == after(sorted(set(troubles)))


@given(st.integers(0, 40))
def test_references_are_short_and_keep_the_root_our_id_and_the_parent(length):
    earlier = [f"<{number}@example.com>" for number in range(length)]

    chain = replies.references_for(earlier, "<parent>", "<ours>")

    assert chain[-2:] == ("<ours>", "<parent>")
    assert len(set(chain)) == len(chain) <= 13
    assert chain[0] == (*earlier, "<ours>")[0]


def test_every_setting_is_found_as_people_type_it():
    for name in fields_dict(Limits):
        assert {
            setting_name(each) for each in (camel(name), name.upper(), f" {name.replace('_', '-')} ")
        } == {name}
