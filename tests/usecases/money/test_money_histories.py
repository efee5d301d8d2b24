"""Random histories of runs, checked after every step against books kept the slow and obvious way."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime, timedelta

from attrs import define
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mailward.domain.agents import model_health
from mailward.domain.agents.model import FailureKind, Usage
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.errors import Code
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.money.budget import Task
from mailward.domain.usecases.agents import hosted_agent
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.money import spending
from mailward.domain.usecases.operations import housekeeping
from tests.support.agents import refused
from tests.support.money import (
    ACCEPTED,
    PERMANENT,
    RESERVATION,
    Halted,
    balance,
    fails,
    figures,
    grant,
    start_call,
)
from tests.support.world import World, calls, says

DAY_LIMIT, MONTH_LIMIT = 12 * RESERVATION, 22 * RESERVATION
PICK = st.integers(0, 20)
ENDINGS = st.sampled_from(["cut", "sent", "bounced", "uncounted", "busy"])
TOKENS = st.sampled_from([250_000, 100])
MOVES = [20, 5, 19, 1_800, 43_200, 86_400]


@define
class Expected:
    """One run, as the books should have it."""

    mail: InboundEmail
    admitted_at: datetime
    reservation: int
    call: Halted | None
    # None while it waits to retry.
    lease_until: datetime | None
    id: object = None
    live: bool = True
    deleted: bool = False
    unproven_calls: int = 1
    recorded: int = 0
    actual: int | None = None
    charge: int | None = None

    def close(self):
        self.live = False
        if self.unproven_calls or self.deleted:
            self.charge = max(self.reservation, self.recorded)
        else:
            self.actual = self.recorded

    def record(self, cost, proven):
        self.recorded += cost
        self.unproven_calls -= proven
        if not self.live and self.actual is None:
            if self.unproven_calls:
                self.charge = max(self.charge, self.recorded)
            else:
                self.actual = self.recorded


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.do = self.runner.run
        self.world = world = self.do(self.stack.enter_async_context(World(None).open()))
        self.core, self.runs, self.points = world.core, [], 8
        self.desk = self.do(world.desk(owner=self.do(world.owner(self.points))))
        self.owner = self.desk.owner
        limits = {"budget_day": DAY_LIMIT, "budget_month": MONTH_LIMIT, "replies_per_recipient_day": 99}
        self.do(world.set_limits(self.desk, **limits))

    def teardown(self):
        self.do(self.stack.aclose())
        self.runner.close()

    @property
    def now(self):
        return self.world.clock.now()

    def those(self, test):
        return [run for run in self.runs if test(run)]

    def one(self, pick, test):
        found = self.those(test)
        return found[pick % len(found)]

    def totals(self, in_period):
        closed = self.those(lambda run: not run.live and in_period(run.admitted_at))
        return (
            sum(run.actual for run in closed if run.actual is not None),
            sum(run.charge for run in closed if run.actual is None),
            sum(run.reservation for run in self.runs if run.live),
        )

    def day(self):
        return self.totals(lambda moment: moment.date() == self.now.date())

    def month(self):
        return self.totals(lambda moment: self.now - moment < timedelta(days=30))

    def expect_reconciliation(self):
        for run in self.runs:
            if run.live and (run.deleted or (run.lease_until and run.lease_until <= self.now)):
                run.close()

    @initialize(how=ENDINGS, tokens=TOKENS, late=st.booleans())
    def start_with_a_retry(self, how, tokens, late):
        """Random steps alone seldom get this far before the lease is lost."""
        self.admit()
        self.admit()
        self.answer(0, "busy", 0)
        self.resume(0)
        self.move_the_clock(20 * late, recover=True)
        self.answer(0, how, tokens)

    @rule()
    def admit(self):
        mail = self.do(self.world.receive(self.desk))
        if not self.points:
            return
        self.points -= 1
        self.expect_reconciliation()
        room = min(DAY_LIMIT - sum(self.day()), MONTH_LIMIT - sum(self.month()))
        call = self.do(
            start_call(self.world, self.world.services.wakeups.wake(mail.owner_id, mail.thread_key))
        )
        assert (call is not None) == (room >= RESERVATION)
        if call:
            (stored,) = self.do(self.world.all(Run, inbound_id=mail.id))
            lease_until = self.now + timedelta(seconds=20)
            self.runs.append(Expected(mail, self.now, RESERVATION, call, lease_until, stored.id))

    @precondition(lambda self: self.those(lambda run: run.call))
    @rule(pick=PICK, how=ENDINGS, tokens=TOKENS)
    def answer(self, pick, how, tokens):
        run = self.one(pick, lambda run: run.call)
        acting, call, run.call = run.live and run.lease_until > self.now, run.call, None
        replying = calls("arinova_email_reply", Usage(tokens, 20), inboundId=run.mail.id, text="Yes.")
        outcome, cost = {
            "uncounted": (says("Hello.", Usage()), 0),
            "cut": (fails(tokens=(tokens, None)), tokens * 3),
            "busy": (fails(FailureKind.OVERLOADED, after_output=False), 0),
        }.get(how, (replying, tokens * 3 + 300))
        self.world.transport.results[:] = [PERMANENT if how == "bounced" else ACCEPTED]
        self.do(call.finish(outcome))

        run.record(cost, proven=outcome is replying)
        if acting and how == "busy":
            run.lease_until = None
        elif acting:
            run.close()
            self.points -= how == "sent" and self.points > 0

    @precondition(lambda self: self.those(lambda run: run.live and not run.lease_until))
    @rule(pick=PICK)
    def resume(self, pick):
        run = self.one(pick, lambda run: run.live and not run.lease_until)
        run.call = self.do(
            start_call(self.world, self.world.services.wakeups.resume(run.mail.owner_id, run.id))
        )
        run.lease_until = self.now + timedelta(seconds=20)
        run.unproven_calls += 1

    @precondition(lambda self: self.those(lambda run: run.call))
    @rule(pick=PICK)
    def crash(self, pick):
        run = self.one(pick, lambda run: run.call)
        self.do(run.call.die())
        run.call = None

    @precondition(lambda self: self.those(lambda run: not run.deleted))
    @rule(pick=PICK)
    def cancel(self, pick):
        run = self.one(pick, lambda run: not run.deleted)
        assert self.do(discussion.cancel(self.core, self.owner, self.desk.thread(run.mail))) == run.live
        if run.live:
            run.close()
            if run.call:
                self.do(asyncio.wait_for(run.call.task, 20))
                run.call = None

    @precondition(lambda self: self.those(lambda run: not run.deleted))
    @rule(pick=PICK)
    def delete(self, pick):
        run = self.one(pick, lambda run: not run.deleted)
        self.do(deletion.delete_thread(self.core, self.owner, self.desk.agent.id, run.mail.thread_key))
        run.deleted = True
        self.expect_reconciliation()

    @rule(pick=PICK, cost=st.sampled_from([0, 900, 800_000]))
    def settle(self, pick, cost):
        run = self.one(pick, bool)
        settling = spending.settle(self.core, self.owner, run.id, cost)
        if run.live or run.actual not in (None, cost):
            with refused(Code.CONFLICT):
                self.do(settling)
        else:
            self.do(settling)
            run.actual = cost

    @rule(seconds=st.sampled_from(MOVES), recover=st.booleans())
    def move_the_clock(self, seconds, recover):
        self.world.advance(seconds=seconds)
        if recover:
            self.do(housekeeping.recover(self.core))
            self.expect_reconciliation()

    @rule(pick=PICK, early=st.sampled_from([1, 0]))
    def move_to_where_a_run_leaves_the_month(self, pick, early):
        edge = self.one(pick, bool).admitted_at + timedelta(days=30, seconds=-early)
        self.world.clock.advance(max(edge - self.now, timedelta()))

    @rule(free=st.booleans(), run_limit=st.sampled_from([300_000, None]))
    def top_up_and_change_the_run_limit(self, free, run_limit):
        self.do(grant(self.world, self.desk, paid=3 * (not free), free=3 * free))
        self.do(self.world.set_limits(self.desk, budget_run=run_limit))
        self.points += 3

    @invariant()
    def the_books_agree(self):
        self.do(self._compare())

    async def _compare(self):
        tasks, runs = await self.world.all(Task), await self.world.all(Run)
        assert {task.id for task in tasks if task.live} == {run.id for run in runs if run.state in LIVE}
        assert [(t.id, t.live, t.reservation, t.actual_cost, t.budget_charge) for t in tasks] == [
            (run.id, run.live, run.reservation, run.actual, run.charge) for run in self.runs
        ]
        assert all(t.live or t.actual_cost is not None or t.budget_charge >= t.reservation for t in tasks)
        async with self.core.locked(self.owner.owner_id) as work:
            standing = await spending.budget_status(work)
        assert (figures(standing.day), figures(standing.month)) == (self.day(), self.month())
        assert await balance(self.world, self.desk) == self.points


def test_no_hold_outlives_its_run_nothing_uncertain_is_zero_and_the_ledger_adds_up(monkeypatch):
    # Leases are renewed by real time, which must play no part here.
    monkeypatch.setattr(hosted_agent, "_RENEW_SECONDS", 3_600)
    # The pause has tests of its own, and would keep these runs from their calls.
    monkeypatch.setattr(model_health, "FAILURES_TO_PAUSE", 1_000)
    run_state_machine_as_test(Histories, settings=settings(max_examples=80, stateful_step_count=25))
