"""A hosted run's states and retries, and the reason that it leaves on its mail."""

import asyncio

import pytest

from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.events import EventType
from mailward.domain.agents.model import Completion, FailureKind, Usage
from mailward.domain.agents.run import LEASE, MAX_MODEL_CALLS, MAX_RUNS_LOST, Run, RunState
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import Attempt, ChargeReason, Task
from mailward.domain.money.ledger import EntryKind
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.agents import hosted_agent
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations import housekeeping
from tests.support.agents import reason_of
from tests.support.mails import CUSTOMER
from tests.support.money import (
    CALL_COST,
    RESERVATION,
    RUN_LIMIT,
    entries,
    fails,
    figures,
    in_turn,
    only,
    pass_time,
    standing,
    start_run,
    start_send,
)
from tests.support.polling import until
from tests.support.world import USAGE, calls, says

BUSY = fails(FailureKind.OVERLOADED, after_output=False)


async def state_and_hold(world, desk):
    return (await only(world, Run)).state, (await standing(world, desk)).day.reserved


async def test_a_run_keeps_its_hold_in_every_live_state_however_old_it_gets(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    assert await reason_of(world, mail) is Reason.QUEUED
    call = await start_run(world)
    assert await state_and_hold(world, desk) == (RunState.RUNNING, RESERVATION)
    assert await reason_of(world, mail) is Reason.RUNNING

    await world.change(desk, paused=True)
    await call.finish(calls("arinova_email_reply", inboundId=mail.id, text="It ships today."))
    await pass_time(world, days=45)
    assert await state_and_hold(world, desk) == (RunState.SUSPENDED, RESERVATION)
    assert (await reason_of(world, mail), world.transport.attempts) == (Reason.PAUSED, [])

    await world.change(desk, paused=False)
    world.advance(days=45)
    assert await state_and_hold(world, desk) == (RunState.QUEUED, RESERVATION)

    call = await start_run(world)
    second_call = (await world.all(Attempt))[-1].ceiling
    assert await state_and_hold(world, desk) == (RunState.RESUMED, RESERVATION + second_call)
    assert world.model.prompts[-1] == world.model.prompts[0], "it is asked what it was asked before the pause"

    await call.finish(calls("arinova_email_reply", inboundId=mail.id, text="It ships today."))
    await world.run_jobs()
    assert await state_and_hold(world, desk) == (RunState.COMPLETED, 0)
    assert (await only(world, Task)).actual_cost == 2 * CALL_COST
    assert (await reason_of(world, mail), len(world.transport.sent)) == (None, 1)


async def test_a_failure_before_output_is_retried_inside_the_same_reservation(world):
    desk = await world.desk()
    in_turn(world, fails(FailureKind.OVERLOADED, after_output=False, retry_after=30))
    mail = await world.receive(desk)
    await world.run_jobs()
    await pass_time(world, seconds=29)
    assert await state_and_hold(world, desk) == (RunState.SUSPENDED, RESERVATION)

    await pass_time(world, seconds=1)

    assert (await world.fresh(mail)).answered
    assert [(each.failure, each.complete) for each in await world.all(Attempt)] == [
        (FailureKind.OVERLOADED, False),
        (None, True),
    ]
    task = await only(world, Task)
    assert (task.actual_cost, task.budget_charge) == (None, RESERVATION), "the first attempt proved nothing"


@pytest.mark.parametrize(
    ("failure", "calls_made"),
    [
        pytest.param(fails(FailureKind.CONNECTION, after_output=True), 1, id="after output"),
        pytest.param(fails(FailureKind.REJECTED, after_output=False), 1, id="rejected"),
        pytest.param(Completion("Half a", (), USAGE, truncated=True), 1, id="truncated"),
    ],
)
async def test_how_often_a_failing_model_is_called(world, failure, calls_made):
    desk = await world.desk()
    world.model.respond = lambda _: failure
    mail = await world.receive(desk)

    for _ in range(4):
        await pass_time(world, minutes=5)

    assert len(world.model.prompts) == calls_made
    assert await state_and_hold(world, desk) == (RunState.FAILED, 0)
    assert await reason_of(world, mail) is Reason.MODEL_FAILURE


async def test_the_retry_of_an_unanswered_call_needs_room_of_its_own(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_run=50_000)
    in_turn(world, fails(FailureKind.TIMEOUT, after_output=False))
    mail = await world.receive(desk)
    await world.run_jobs()

    await pass_time(world, minutes=1)

    (cap,) = world.model.output_caps
    ceiling = (await only(world, Attempt)).ceiling
    assert cap * 15 < ceiling <= 50_000
    assert await reason_of(world, mail) is Reason.MODEL_FAILURE
    assert figures((await standing(world, desk)).day) == (0, ceiling, 0)


async def test_a_run_that_cannot_afford_one_call_costs_nothing_and_can_be_tried_again(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_run=100)
    mail = await world.receive(desk)
    await world.run_jobs()
    assert (await reason_of(world, mail), world.model.prompts) == (Reason.RUN_LIMIT, [])
    assert figures((await standing(world, desk)).day) == (0, 0, 0)

    await world.set_limits(desk, budget_run=None)
    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    await world.run_jobs()

    assert (await world.fresh(mail)).answered
    assert len(await entries(world, EntryKind.INBOUND)) == 1


@pytest.mark.parametrize(
    ("usage", "why"), [(USAGE, Reason.MODEL_FAILURE), (Usage(1_000, 4_000), Reason.RUN_LIMIT)]
)
async def test_a_model_that_never_stops_is_stopped_within_its_reservation(world, usage, why):
    desk = await world.desk()
    world.model.respond = lambda _: calls(
        "arinova_email_list_inbound",
        Usage(usage.input_tokens, min(usage.output_tokens, world.model.output_caps[-1])),
    )
    mail = await world.receive(desk)
    await world.run_jobs()

    assert 1 < len(world.model.prompts) <= MAX_MODEL_CALLS
    assert (await only(world, Task)).actual_cost <= (await only(world, Task)).reservation <= RUN_LIMIT
    assert await reason_of(world, mail) is why


async def test_a_cancelled_run_that_waited_to_retry_is_not_resumed(world):
    desk = await world.desk()
    in_turn(world, BUSY)
    mail = await world.receive(desk)
    await world.run_jobs()

    await discussion.cancel(world.core, desk.owner, desk.thread(mail))
    await pass_time(world, minutes=1)

    assert (len(world.model.prompts), await reason_of(world, mail)) == (1, Reason.CANCELLED)
    assert (await only(world, Task)).budget_charge_reason is ChargeReason.CANCELLED


async def test_a_retry_and_the_mail_behind_it_wait_for_a_paused_inbox(world):
    desk = await world.desk()
    in_turn(world, BUSY)
    mail = await world.receive(desk)
    behind = await world.receive(desk, after=mail)
    await world.run_jobs()
    await world.change(desk, paused=True)

    await pass_time(world, hours=1)
    assert len(world.model.prompts) == 1
    assert await reason_of(world, mail) is await reason_of(world, behind) is Reason.PAUSED

    await world.change(desk, paused=False)
    await world.run_jobs()
    assert [each.inbound_id for each in await world.all(Reply)] == [behind.id]
    assert (await world.fresh(mail)).answered
    assert len(await world.all(Task, live=False)) == len(await world.all(Run)) == 1


async def test_resuming_one_inbox_leaves_what_waits_in_another(world):
    desk = await world.desk()
    other = await world.desk(owner=desk.owner)
    mail = await world.receive(desk)
    await world.run_jobs()
    note = await discussion.post(world.core, desk.thread(mail), Posting("Look again."))
    call = await start_run(world)
    for each in (desk, other):
        await world.change(each, paused=True)
    await call.finish(calls("arinova_email_list_inbound"))

    await world.change(other, paused=False)
    await world.run_jobs()
    assert await reason_of(world, note) is Reason.PAUSED

    await world.change(desk, paused=False)
    await world.run_jobs()
    assert await reason_of(world, note) is None


async def test_mail_that_was_queued_when_the_inbox_paused_waits_without_a_hold(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    await world.change(desk, paused=True)
    await world.run_jobs()
    assert (await reason_of(world, mail), await world.all(Task)) == (Reason.PAUSED, [])

    await world.change(desk, paused=False)
    await world.run_jobs()
    assert (await world.fresh(mail)).answered


async def test_a_lost_run_is_made_again_under_a_new_reservation_but_not_for_ever(world):
    desk = await world.desk()
    mail = await world.receive(desk)

    for _ in range(MAX_RUNS_LOST):
        await (await start_run(world)).die()
        world.advance(seconds=19)
        await housekeeping.recover(world.core)
        assert await reason_of(world, mail) is Reason.RUNNING
        world.advance(seconds=1)
        await housekeeping.recover(world.core)

    assert await start_run(world) is None
    assert await reason_of(world, mail) is Reason.INTERRUPTED
    assert figures((await standing(world, desk)).day) == (0, MAX_RUNS_LOST * RESERVATION, 0)


async def test_a_slow_call_keeps_its_lease(world, monkeypatch):
    monkeypatch.setattr(hosted_agent, "_RENEW_SECONDS", 0.01)
    desk = await world.desk()
    await world.receive(desk)
    call = await start_run(world)

    for _ in range(3):
        world.advance(seconds=15)
        async with asyncio.timeout(20):
            while (await only(world, Run)).lease_until != world.clock.now() + LEASE:
                await asyncio.sleep(0.01)
        assert await state_and_hold(world, desk) == (RunState.RUNNING, RESERVATION)

    await call.finish(says("Nothing to do."))
    assert await state_and_hold(world, desk) == (RunState.COMPLETED, 0)


async def test_a_run_that_lost_its_lease_cannot_reply(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    late = await start_run(world)
    await pass_time(world, minutes=1)

    await late.finish(calls("arinova_email_reply", inboundId=mail.id, text="Other words."))

    assert [sent.text for sent in world.transport.sent] == ["It ships today."]


async def test_a_run_that_died_after_replying_is_not_made_again(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    await (await start_send(world, world.run_jobs())).die()

    await pass_time(world, minutes=1)

    assert len(world.model.prompts) == len(world.transport.attempts) == 1
    assert await state_and_hold(world, desk) == (RunState.LOST, 0)
    assert await reason_of(world, mail) is Reason.DELIVERY_UNKNOWN


async def test_a_repeated_wakeup_starts_no_second_run(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    call = await start_run(world)
    run = await only(world, Run)

    await world.services.wakeups.wake(run.owner_id, mail.thread_key)
    await world.services.wakeups.resume(run.owner_id, run.id)
    await call.finish(says("Nothing to do."))
    await world.services.wakeups.wake(run.owner_id, mail.thread_key)

    assert len(world.model.prompts) == len(await world.all(Task)) == 1
    assert await reason_of(world, mail) is Reason.AGENT_SILENT


async def test_mail_behind_a_run_in_its_thread_is_woken_when_that_run_ends(world):
    desk = await world.desk()
    first = await world.receive(desk)
    call = await start_run(world)
    second = await world.receive(desk, after=first)
    await world.run_jobs()
    assert await reason_of(world, second) is Reason.QUEUED

    await call.finish(fails())
    await world.run_jobs()

    assert (await only(world, Reply)).inbound_id == second.id


async def test_a_stranger_over_the_cap_waits_and_nobody_else_does(world):
    desk = await world.desk(allowlist=("*", "friend@example.com"))
    await world.set_limits(desk, runs_per_sender_day=2)
    senders = [CUSTOMER, "Customer+a@example.com", "customer+b@example.com", "other@example.com"]
    mails = []
    for sender in [*senders, *["friend@example.com"] * 3]:
        mails.append(await world.receive(desk, sender))
        await world.run_jobs()
    capped = mails[2]
    assert [await reason_of(world, mail) for mail in mails] == [None, None, Reason.SENDER_CAP, *[None] * 4]

    await pass_time(world, days=1, seconds=-7)
    assert await reason_of(world, capped) is Reason.SENDER_CAP
    await pass_time(world, seconds=1)
    assert (await world.fresh(capped)).answered
    assert len(await entries(world, EntryKind.INBOUND)) == 7


async def test_made_up_addresses_and_subdomains_share_their_domains_cap(world):
    desk = await world.desk(allowlist=("*",))
    await world.set_limits(desk, runs_per_domain_day=2)
    one_stranger = ["a@example.co.uk", "b@one.example.co.uk", "c@two.example.co.uk"]
    others = ["a@example.net", "a@example.org.uk", *(f"example.{number}@gmail.com" for number in range(3))]
    mails = []
    for sender in [*one_stranger, *others]:
        mails.append(await world.receive(desk, sender))
        await world.run_jobs()

    assert [await reason_of(world, mail) for mail in mails] == [None, None, Reason.SENDER_CAP, *[None] * 5]
    await pass_time(world, days=1)
    assert (await world.fresh(mails[2])).answered


async def test_a_capped_thread_is_still_open_to_its_owner_and_is_woken_again(world):
    desk = await world.desk(allowlist=("*",))
    await world.set_limits(desk, runs_per_sender_day=0)
    world.model.respond = lambda _: says("Seen.")
    mail = await world.receive(desk)
    await world.run_jobs()

    note = await discussion.post(world.core, desk.thread(mail), Posting("What is this?"))
    await world.run_jobs()

    assert (await reason_of(world, note), await reason_of(world, mail)) == (None, Reason.SENDER_CAP)
    world.advance(days=1)
    assert world.take_job().kind is JobKind.WAKE


async def test_an_escalation_an_outside_agent_and_automatic_mail_each_have_their_reason(world):
    desk, polled = await world.desk(allowlist=(CUSTOMER,)), await world.desk("mcp")
    escalated = await world.receive(desk)
    in_turn(
        world, calls("arinova_email_escalate", inboundId=escalated.id, reason="A refund."), says("Noted.")
    )
    automatic = await world.receive(desk, Auto_Submitted="auto-replied")
    waiting = await world.receive(polled)
    await world.run_jobs()

    assert [await reason_of(world, mail) for mail in (escalated, automatic, waiting)] == [
        Reason.ESCALATED,
        Reason.AUTOMATIC,
        Reason.AWAITING_AGENT,
    ]


async def test_the_agents_words_are_streamed_in_pieces_and_then_stored(world):
    desk, words, pieces = await world.desk(), "é\x01" * 1_300, []
    in_turn(world, says(words))
    await world.receive(desk)

    def notice(event):
        if event.type is EventType.STREAM:
            pieces.append(event.data)

    with world.services.events.subscribe(desk.owner.owner_id, notice):
        await world.run_jobs()
        await until(lambda: len(pieces) == 3)

    assert [piece["offset"] for piece in pieces] == [0, 1_000, 2_000]
    assert "".join(piece["text"] for piece in pieces) == words
    assert (await only(world, Message, origin=EventOrigin.AGENT)).text == words
