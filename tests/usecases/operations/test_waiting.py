"""Nothing waits unseen, and when a cause goes, its mail moves."""

from datetime import UTC, datetime, timedelta

import pytest

from mailward.domain.agents.callbacks import CallResult
from mailward.domain.errors import QuarantineFull
from mailward.domain.inboxes.inbox import ReplyPolicy, Tally
from mailward.domain.inboxes.mail_states import Condition
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox.backlogs import QUARANTINE_FULL
from mailward.domain.usecases.shared import paging
from tests.support.agents import reason_of
from tests.support.decisions import backlogs, from_many, hosted_reply, in_bulk, needing_a_person, rows
from tests.support.mails import CUSTOMER, compose
from tests.support.money import PERMANENT, RESERVATION, balance, fails, grant, in_turn, pass_time
from tests.support.world import FORGED, says


def recipients(world):
    return [sent.recipient for sent in world.transport.sent]


async def test_failures_need_a_person_and_leave_in_bulk(world):
    desk = await world.desk()
    in_turn(world, fails(), fails())
    world.transport.results.append(PERMANENT)
    first, second, refused_by_relay, fine = await from_many(world, desk, 4)
    await world.run_jobs()
    assert await needing_a_person(world, desk) == {first.id, second.id, refused_by_relay.id}
    assert (await world.get(Tally, desk.inbox.id)).needs_owner == 3
    assert [row.id for row in await rows(world, desk, reason=Reason.DELIVERY_FAILED)] == [refused_by_relay.id]

    assert (await in_bulk(world, desk, "dismiss", ids=(first.id, fine.id))).done == 1
    threads = tuple(mail.thread_key for mail in (first, second, refused_by_relay, fine))
    assert [(await in_bulk(world, desk, "retry", thread_keys=threads)).done for _ in range(2)] == [2, 0]
    await world.run_jobs()

    assert sorted(recipients(world)) == sorted(mail.sender for mail in (second, refused_by_relay, fine))
    assert (await needing_a_person(world, desk), await reason_of(world, first)) == (set(), Reason.DISMISSED)


async def test_a_threads_row_shows_its_worst_open_mail(world):
    desk = await world.desk()
    in_turn(world, fails())
    failed = await world.receive(desk)
    await world.run_jobs()
    answered, _ = await hosted_reply(world, desk, after=failed)

    (row,) = await rows(world, desk)

    assert (row.id, row.open_mail_id) == (answered.id, failed.id)
    assert (row.reason, row.answered, row.condition) == (Reason.MODEL_FAILURE, False, Condition.NEEDS_PERSON)


async def test_bulk_approval_skips_a_stale_draft_and_queues_what_passes_the_limit(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    await world.set_limits(desk, replies_per_inbox_hour=2)
    overtaken, *mails = await from_many(world, desk, 6)
    await world.run_jobs()
    in_turn(world, says("Nothing to add."))
    await world.receive(desk, overtaken.sender, after=overtaken)
    await world.run_jobs()

    result = await in_bulk(world, desk, "approve", reason=Reason.PENDING_APPROVAL)
    await world.run_jobs()

    assert (result.done, result.skipped, len(world.transport.sent)) == (5, 1, 2)
    backlog = (await backlogs(world, desk))[Reason.REPLY_LIMIT]
    assert (backlog.count, backlog.clears_at) == (3, world.clock.now() + timedelta(hours=2))
    for sent in (4, 5):
        await pass_time(world, hours=1)
        assert recipients(world) == [mail.sender for mail in mails[:sent]]


async def test_a_raised_reply_limit_sends_the_oldest_first_and_retimes_the_rest(world, monkeypatch):
    monkeypatch.setattr(paging, "_LOCKED_BATCH", 2)
    desk = await world.desk()
    await world.set_limits(desk, replies_per_inbox_hour=1)
    mails = await from_many(world, desk, 7)
    await world.run_jobs()
    assert (await backlogs(world, desk))[Reason.REPLY_LIMIT].clears_at == world.clock.now() + timedelta(
        hours=6
    )

    await world.set_limits(desk, replies_per_inbox_hour=4)
    await world.run_jobs()

    assert recipients(world) == [mail.sender for mail in mails[:4]]
    assert (await backlogs(world, desk))[Reason.REPLY_LIMIT].clears_at == world.clock.now() + timedelta(
        hours=1
    )


@pytest.mark.parametrize("remedy", ["a higher cap", "the sender's name"])
async def test_capped_mail_moves_when_its_cap_goes(world, remedy):
    desk = await world.desk(allowlist=("*",))
    await world.set_limits(desk, runs_per_sender_day=1)
    await hosted_reply(world, desk)
    capped = await world.receive(desk)
    await world.run_jobs()
    assert (await backlogs(world, desk))[Reason.SENDER_CAP].clears_at == (await world.fresh(capped)).due_at

    if remedy == "a higher cap":
        await world.set_limits(desk, runs_per_sender_day=2)
    else:
        await world.change(desk, allowlist=("*", CUSTOMER))
    await world.run_jobs()

    assert (await world.fresh(capped)).answered


async def test_held_mail_meets_the_checks_again_after_a_resume_and_a_top_up(world):
    desk = await world.desk("mcp", owner=await world.owner(1), paused=True)
    first, second, third = await from_many(world, desk, 3)
    dropped = await world.receive(desk, CUSTOMER)
    await world.change(desk, paused=False, allowlist=tuple(mail.sender for mail in (first, second, third)))
    await world.run_jobs()

    async def reasons():
        return [await reason_of(world, mail) for mail in (first, second, third, dropped)]

    waits, short = Reason.AWAITING_AGENT, Reason.INSUFFICIENT_CREDIT
    assert await reasons() == [waits, short, short, Reason.NOT_ALLOWLISTED]
    await grant(world, desk, paid=1)
    await world.run_jobs()
    assert (await reasons(), await balance(world, desk)) == ([waits, waits, short, Reason.NOT_ALLOWLISTED], 0)


async def test_allowing_a_sender_offers_their_other_held_mail(world):
    desk = await world.desk(allowlist=())
    first, second = await world.receive(desk), await world.receive(desk)
    other = await world.receive(desk, "other@example.com")

    await triage.release(world.core, desk.owner, desk.agent.id, first.id, allow_sender=True)
    assert [await reason_of(world, mail) for mail in (second, other)] == [
        Reason.NOW_ALLOWED,
        Reason.NOT_ALLOWLISTED,
    ]
    assert (await backlogs(world, desk))[Reason.NOW_ALLOWED].count == 1
    await world.change(desk, allowlist=())
    assert await reason_of(world, second) is Reason.NOT_ALLOWLISTED

    await world.change(desk, allowlist=("example.com",))
    assert (await in_bulk(world, desk, "release", reason=Reason.NOW_ALLOWED)).done == 2
    await world.run_jobs()
    assert len(world.transport.sent) == 3


async def test_a_raised_run_limit_moves_what_it_stopped(world):
    desk = await world.desk()
    await world.set_limits(desk, budget_run=100)
    mail = await world.receive(desk)
    await world.run_jobs()
    assert await needing_a_person(world, desk) == {mail.id}

    await world.set_limits(desk, budget_run=None)
    await world.run_jobs()

    assert (await world.fresh(mail)).answered


async def test_the_budgets_backlog_says_when_it_clears_and_inboxes_take_turns_at_it(world):
    flooded = await world.desk()
    quiet = await world.desk(owner=flooded.owner)
    await world.set_limits(flooded, budget_day=RESERVATION)
    in_turn(world, fails())
    await from_many(world, flooded, 6)
    (late,) = await from_many(world, quiet, 1)
    await world.run_jobs()
    backlog = (await backlogs(world, flooded))[Reason.BUDGET]
    assert (backlog.count, backlog.clears_at) == (5, datetime(2030, 1, 16, tzinfo=UTC))

    await pass_time(world, days=1)

    assert recipients(world) == [late.sender]


async def test_one_inboxs_queue_does_not_hold_up_its_owners_other_inbox(world):
    flooded = await world.desk()
    quiet = await world.desk(owner=flooded.owner)
    await from_many(world, flooded, 60)
    mail = await world.receive(quiet)

    order = [job.subject_id for job in iter(world.take_job, None)]

    assert order.index(mail.thread_key) <= 16


async def test_a_webhook_that_is_down_shows_and_is_tried_again_when_its_url_is_mended(world):
    desk = await world.desk("webhook")
    world.callbacks.results += [CallResult(500, "")] * 3
    mail = await world.receive(desk)
    await world.run_jobs()
    assert (await backlogs(world, desk))[Reason.WEBHOOK_DOWN].detail == "It answered HTTP 500."
    world.callbacks.results.clear()

    await world.services.agents.change(desk.owner, desk.agent.id, None, "https://agent.example/new", False)
    await world.run_jobs()

    assert (world.callbacks.posted[-1][0], await reason_of(world, mail)) == (
        "https://agent.example/new",
        Reason.RUNNING,
    )


async def test_spam_that_fills_the_quarantine_defers_only_its_own_kind(world):
    desk = await world.desk()
    await world.set_limits(desk, quarantine_mails=2)
    for sender in (FORGED, "stranger@example.org"):
        await world.receive(desk, sender), await world.receive(desk, sender)
        with pytest.raises(QuarantineFull):
            await world.receive(desk, sender)
    await world.change(desk, paused=True)

    assert (await world.receive(desk)).reason is Reason.PAUSED
    assert QUARANTINE_FULL in await backlogs(world, desk)
    await in_bulk(world, desk, "discard", reason=Reason.UNAUTHENTICATED)
    assert (await world.receive(desk, FORGED)).reason is Reason.UNAUTHENTICATED


async def test_a_copy_through_other_hops_is_a_repeat(world):
    desk = await world.desk()
    raw = compose(desk.address, Date="Tue, 15 Jan 2030 11:00:00 +0000")
    (first,) = await world.deliver(raw, desk.address)
    world.advance(days=20)

    through_a_filter = b"X-Filter-Id: 77\r\nX-MS-Exchange-Hop: b\r\n" + raw.replace(
        b"Subject: My", b"SUBJECT:  My\r\n"
    )
    assert await world.deliver(through_a_filter, desk.address, return_path="srs0=a@forwarder.example") == [
        first
    ]
    (other,) = await world.deliver(raw.replace(b"Where", b"What"), desk.address)
    assert other.id != first.id


async def test_the_same_words_with_no_id_and_no_date_are_a_repeat_only_for_hours(world):
    desk = await world.desk()
    raw, seen = compose(desk.address, text="Any news?", Message_ID=None), []
    for hours in (0, 5, 480, 1, 480):
        world.advance(hours=hours)
        seen += [mail.id for mail in await world.deliver(raw, desk.address)]

    assert [seen.index(each) for each in seen] == [0, 0, 2, 2, 4]
