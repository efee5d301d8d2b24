"""Holds, charges and settlements, and what they do to admission."""

from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve
from psycopg.conninfo import make_conninfo

from mailward.domain.accounts.identities import AuditEntry
from mailward.domain.agents.model import Completion, FailureKind, Usage
from mailward.domain.agents.run import Run, RunState
from mailward.domain.errors import Code
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import Attempt, ChargeReason, SpendingHour, Task, dollars, input_bound
from mailward.domain.money.ledger import EntryKind
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.money import spending
from mailward.domain.usecases.operations import housekeeping
from tests.support.agents import details_of, reason_of, refused
from tests.support.money import (
    CALL_COST,
    RESERVATION,
    entries,
    fails,
    figures,
    in_turn,
    only,
    pass_time,
    standing,
    start_run,
)
from tests.support.world import World, calls, says


async def failed_run(world, desk, failure=None):
    in_turn(world, failure or fails())
    mail = await world.receive(desk)
    await world.run_jobs()
    return mail


def accounting(task):
    return task.live, task.actual_cost, task.budget_charge, task.budget_charge_reason


async def test_a_run_holds_its_reservation_and_then_counts_its_proven_cost(world):
    desk = await world.desk()
    await world.receive(desk)
    assert figures((await standing(world, desk)).day) == (0, 0, 0), "a backlog holds nothing"

    call = await start_run(world)
    during = await standing(world, desk)
    assert figures(during.day) == figures(during.month) == (0, 0, RESERVATION)
    assert not (await only(world, Attempt)).complete

    await call.finish(says("Nothing to do."))
    after = await standing(world, desk)
    assert figures(after.day) == figures(after.month) == (CALL_COST, 0, 0)
    assert accounting(await only(world, Task)) == (False, CALL_COST, None, None)


async def test_a_reservation_is_the_most_that_the_first_call_can_cost_and_grows_with_each_call(world):
    desk = await world.desk()
    await world.receive(desk)
    held = []

    async def looks_once(prompt):
        most = 3 * input_bound(prompt) + 15 * world.model.output_caps[-1]
        held.append((most, (await only(world, Task)).reservation))
        return says("Done.") if len(prompt.turns) > 1 else calls("arinova_email_list_inbound")

    world.model.respond = looks_once
    await world.run_jobs()

    (first, after_first), (second, after_second) = held
    assert (after_first, after_second) == (first, first + second) == (RESERVATION, RESERVATION + second)
    assert RESERVATION < 100_000


async def test_a_run_that_outgrows_the_day_gives_its_hold_back_and_waits_for_room_to_finish(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=3 * RESERVATION + 100)
    await failed_run(world, desk)
    await failed_run(world, desk)
    in_turn(world, calls("arinova_email_list_inbound"))
    mail = await world.receive(desk)

    for _ in range(3):
        await pass_time(world, minutes=1)
    assert (await reason_of(world, mail), len(world.model.prompts)) == (Reason.BUDGET, 3)
    assert figures((await standing(world, desk)).day) == (CALL_COST, 2 * RESERVATION, 0)

    await pass_time(world, days=1)
    assert (await world.fresh(mail)).answered


async def test_a_new_terminal_failure_is_charged_its_reservation_and_keeps_its_evidence(world):
    desk = await world.desk()
    mail = await failed_run(world, desk, fails(FailureKind.TIMEOUT, tokens=(100, 1)))

    task, attempt = await only(world, Task), await only(world, Attempt)
    assert accounting(task) == (False, None, RESERVATION, ChargeReason.USAGE_UNKNOWN)
    assert task.reservation == RESERVATION
    assert (attempt.failure, attempt.usage, attempt.cost) == (FailureKind.TIMEOUT, Usage(100, 1), 315)
    assert figures((await standing(world, desk)).day) == (0, RESERVATION, 0)
    assert await reason_of(world, mail) is Reason.MODEL_FAILURE


async def test_an_old_terminal_failure_is_closed_in_its_own_day_before_the_next_admission(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=RESERVATION)
    await world.receive(desk)
    await (await start_run(world)).die()
    old = await only(world, Run)
    async with world.core.locked(desk.owner.owner_id) as work:  # over, but with its hold still open
        work.tx.save(evolve(old, state=RunState.FAILED, lease_until=None))
    world.advance(days=2)

    mail = await world.receive(desk)
    await world.run_jobs()

    assert (await world.fresh(mail)).answered
    assert len(world.model.prompts) == 2, "recovery asks the model nothing"
    assert accounting(await world.get(Task, old.id)) == (False, None, RESERVATION, ChargeReason.USAGE_UNKNOWN)
    now = await standing(world, desk)
    assert (figures(now.day), figures(now.month)) == ((CALL_COST, 0, 0), (CALL_COST, RESERVATION, 0))


async def test_cancellation_leaves_usage_unknown_and_stops_the_call(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    call = await start_run(world)

    assert await discussion.cancel(world.core, desk.owner, desk.thread(mail))
    await call.task
    assert not await discussion.cancel(world.core, desk.owner, desk.thread(mail))

    assert accounting(await only(world, Task)) == (False, None, RESERVATION, ChargeReason.CANCELLED)
    assert figures((await standing(world, desk)).day) == (0, RESERVATION, 0)
    assert await reason_of(world, mail) is Reason.CANCELLED
    assert world.transport.attempts == []


@pytest.mark.parametrize("deleted", ["thread", "inbox", "agent"])
async def test_a_missing_run_is_charged_in_full_and_the_charge_outlives_it(world, deleted):
    desk = await world.desk()
    mail = await world.receive(desk)
    await (await start_run(world)).die()

    more = [mail.thread_key] if deleted == "thread" else []
    await getattr(deletion, f"delete_{deleted}")(world.core, desk.owner, desk.agent.id, *more)

    assert await world.all(Run) == []
    assert accounting(await only(world, Task)) == (False, None, RESERVATION, ChargeReason.RUN_MISSING)
    assert figures((await standing(world, desk)).month) == (0, RESERVATION, 0)
    assert len(await entries(world, EntryKind.INBOUND)) == len(await world.all(Attempt)) == 1


async def test_recorded_cost_above_the_reservation_is_the_charge(world):
    desk = await world.desk()
    await failed_run(world, desk, fails(tokens=(300_000, None)))

    assert accounting(await only(world, Task)) == (False, None, 900_000, ChargeReason.USAGE_UNKNOWN)
    assert figures((await standing(world, desk)).day) == (0, 900_000, 0)


@pytest.mark.parametrize(
    "outcome",
    [
        pytest.param(says("Hello.", Usage()), id="missing"),
        pytest.param(says("Hello.", Usage(100, None)), id="half missing"),
        pytest.param(says("Hello.", Usage(0, 0)), id="zeros"),
        pytest.param(says("Hello.", Usage(100, 0)), id="uncounted output"),
        pytest.param(fails(FailureKind.MALFORMED), id="malformed"),
        pytest.param(fails(FailureKind.REJECTED, after_output=False, tokens=(0, 0)), id="failed"),
    ],
)
async def test_an_outcome_without_proof_is_never_a_settlement(world, outcome):
    await failed_run(world, await world.desk(), outcome)

    assert accounting(await only(world, Task)) == (False, None, RESERVATION, ChargeReason.USAGE_UNKNOWN)


async def test_same_day_exhaustion_ends_at_utc_midnight_with_no_second_debit(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=2 * RESERVATION)
    await failed_run(world, desk)
    await failed_run(world, desk)
    mail = await world.receive(desk)
    await world.run_jobs()

    waiting = await world.fresh(mail)
    assert waiting.reason is Reason.BUDGET
    spent = 2 * RESERVATION
    assert waiting.reason_detail.endswith(
        f"Nothing was left of the {dollars(spent)} for a day. Runs whose real cost is unknown, "
        f"such as failed ones, were counted as {dollars(round(spent, -2))}."
    )
    midnight = datetime(2030, 1, 16, tzinfo=UTC)
    await pass_time(world, seconds=(midnight - world.clock.now()).total_seconds() - 0.001)
    assert (await reason_of(world, mail), len(world.model.prompts)) == (Reason.BUDGET, 2)

    await pass_time(world, milliseconds=1)
    assert (await world.fresh(mail)).answered
    assert len(await entries(world, EntryKind.INBOUND)) == 3
    now = await standing(world, desk)
    assert (figures(now.day), now.day.limit) == ((CALL_COST, 0, 0), 2 * RESERVATION)


async def test_rolling_month_exhaustion_lasts_until_the_window_expires(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_month=2 * RESERVATION)
    world.advance(minutes=20)
    await failed_run(world, desk)
    expiry = world.clock.now() + timedelta(days=30)
    world.advance(minutes=20)  # in the same hour, and so in the same stored sum
    await failed_run(world, desk)
    world.advance(days=10)
    mail = await world.receive(desk)

    await pass_time(world, seconds=(expiry - world.clock.now()).total_seconds() - 0.001)
    before = await standing(world, desk)
    assert (figures(before.day), figures(before.month)) == ((0, 0, 0), (0, 2 * RESERVATION, 0))
    assert await reason_of(world, mail) is Reason.BUDGET

    await pass_time(world, milliseconds=1)
    assert figures((await standing(world, desk)).month) == (CALL_COST, RESERVATION, 0)
    assert (await world.fresh(mail)).answered


async def test_repeated_reconciliation_changes_nothing(world):
    desk = await world.desk()
    await world.receive(desk)
    await (await start_run(world)).die()
    world.advance(minutes=1)

    books = []
    for _ in range(3):
        await housekeeping.recover(world.core)
        books.append((await standing(world, desk), await world.all(Task), await world.all(SpendingHour)))

    assert books[0] == books[1] == books[2]
    assert figures(books[0][0].day) == (0, RESERVATION, 0)
    assert accounting(await only(world, Task)) == (False, None, RESERVATION, ChargeReason.LEASE_LOST)
    assert len(world.model.prompts) == 1


async def written_off(world, desk):
    """A call that is still under way when its run has been charged."""
    await world.receive(desk)
    call = await start_run(world)
    world.advance(days=1)
    await housekeeping.recover(world.core)
    return call


async def test_later_proven_usage_replaces_the_charge_in_its_original_day(world):
    desk = await world.desk()
    call = await written_off(world, desk)

    await call.finish(says("Too late."))

    assert accounting(await only(world, Task)) == (False, CALL_COST, RESERVATION, ChargeReason.LEASE_LOST)
    now = await standing(world, desk)
    assert (figures(now.day), figures(now.month)) == ((0, 0, 0), (CALL_COST, 0, 0))
    *_, yesterday, today = await spending.daily_spending(world.core, desk.owner.owner_id)
    assert (yesterday.actual, yesterday.estimated, today.actual) == (CALL_COST, 0, 0)


@pytest.mark.parametrize(("tokens", "charge"), [(100, RESERVATION), (300_000, 900_000)])
async def test_later_partial_usage_can_only_raise_the_charge(world, tokens, charge):
    desk = await world.desk()
    call = await written_off(world, desk)

    await call.finish(fails(tokens=(tokens, None)))

    assert accounting(await only(world, Task)) == (False, None, charge, ChargeReason.LEASE_LOST)
    assert figures((await standing(world, desk)).month) == (0, charge, 0)


async def test_the_operators_settlement_frees_allowance_and_the_first_one_wins(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_month=RESERVATION + 1_000)
    call = await written_off(world, desk)
    await world.run_jobs()
    task, mail = await only(world, Task), await world.receive(desk)
    await world.run_jobs()
    assert await reason_of(world, mail) is Reason.BUDGET

    for _ in range(2):
        await spending.settle(world.core, desk.owner, task.id, 7)
    with refused(Code.CONFLICT):
        await spending.settle(world.core, desk.owner, task.id, 8)
    await call.finish(says("Too late."))

    assert accounting(await world.fresh(task)) == (False, 7, RESERVATION, ChargeReason.LEASE_LOST)
    assert len(await world.all(AuditEntry, action="budget.settled")) == 1
    await pass_time(world)
    assert (await world.fresh(mail)).answered


async def test_a_live_run_cannot_be_settled(world):
    desk = await world.desk()
    await world.receive(desk)
    await (await start_run(world)).die()

    with refused(Code.CONFLICT):
        await spending.settle(world.core, desk.owner, (await only(world, Task)).id, 0)


async def test_an_active_run_holds_across_midnight_and_its_end_lets_the_next_in(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=RESERVATION)
    world.advance(hours=12, seconds=-5)
    await world.receive(desk)
    call = await start_run(world)
    world.advance(seconds=10)
    second = await world.receive(desk)
    await pass_time(world)

    assert figures((await standing(world, desk)).day) == (0, 0, RESERVATION)
    assert await reason_of(world, second) is Reason.BUDGET

    await call.finish(fails())
    await world.run_jobs()
    assert (await world.fresh(second)).answered
    assert figures((await standing(world, desk)).day) == (CALL_COST, 0, 0)


async def test_only_as_much_refused_mail_as_fits_is_taken_up_oldest_first(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=0)
    mails = [await world.receive(desk) for _ in range(3)]
    await world.run_jobs()
    world.model.respond = lambda _: fails()

    await world.set_limits(desk, budget_day=2 * RESERVATION)
    await pass_time(world)

    reasons = [await reason_of(world, mail) for mail in mails]
    assert reasons == [Reason.MODEL_FAILURE, Reason.MODEL_FAILURE, Reason.BUDGET]


async def test_the_budget_error_gives_the_estimated_part_of_each_period(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_day=RESERVATION + 1_000)
    await failed_run(world, desk)
    world.advance(days=1)
    await failed_run(world, desk, Completion("", (), Usage(100, 20)))
    mail = await failed_run(world, desk)

    with refused(Code.BUDGET_EXCEEDED) as caught:
        await discussion.post(world.core, desk.thread(mail), Posting("Try again."))

    details = details_of(caught.value)
    assert (details["day"]["actual"], details["day"]["estimated"]) == (CALL_COST, RESERVATION)
    assert (details["month"]["actual"], details["month"]["estimated"]) == (CALL_COST, 2 * RESERVATION)
    assert await entries(world, EntryKind.MESSAGE) == []


async def test_each_owner_has_a_budget_of_their_own(world):
    spender, other = await world.desk(), await world.desk()
    await world.set_limits(spender, budget_day=RESERVATION)
    await failed_run(world, spender)

    mail = await world.receive(other)
    await world.run_jobs()

    assert (await world.fresh(mail)).answered


async def test_days_are_utc_in_a_database_with_another_time_zone(database_url):
    async with World(make_conninfo(database_url, options="-c TimeZone=Asia/Kolkata")).open() as world:
        desk = await world.desk()
        world.advance(hours=12, minutes=10)
        await failed_run(world, desk)

        assert figures((await standing(world, desk)).day) == (0, RESERVATION, 0)
