from datetime import date, datetime

import pytest

from mailward.domain.agents.model import Usage
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.money.budget import Task
from mailward.domain.replies.reply import Reply
from mailward.domain.reports.figures import Shares
from mailward.domain.usecases.mailbox.deletion import delete_thread
from mailward.domain.usecases.replies.escalation import resolve
from mailward.domain.usecases.reports.reporting import ReportRequest
from tests.support.decisions import approve, hosted_reply, reject
from tests.support.mails import compose
from tests.support.money import only, reply
from tests.support.people import answer, by_bcc, escalated
from tests.support.world import FORGED, calls, says, selected_id

# Every run below makes one call of 100 tokens in and 20 out, at $3 and $15 a million.
RUN = 600


def stats(world, desk, first=None, last=None):
    return world.services.reports.of_inbox(desk.owner.owner_id, desk.agent.id, ReportRequest(first, last))


def model_calls(world, tool, usage=Usage(100, 20), **arguments):  # noqa: B008
    def respond(prompt):
        if len(prompt.turns) > 1:
            return says("Done.", Usage(0, 0))
        return calls(f"arinova_email_{tool}", usage, inboundId=selected_id(prompt.turns[0].text), **arguments)

    world.model.respond = respond


def go_to(world, moment):
    world.clock.advance(datetime.fromisoformat(f"2030-{moment}Z") - world.clock.now())


async def arrives(world, desk, moment, sender, *, run_after=0):
    go_to(world, moment)
    (mail,) = await world.deliver(compose(desk.address, sender), desk.address)
    world.advance(seconds=run_after)
    await world.run_jobs()
    return mail


def draft_of(world, mail):
    return only(world, Reply, inbound_id=mail.id, state="pending_approval")


def fates(counts):
    names = ("received", "by_agent", "after_approval", "by_person", "open", "closed", "set_aside")
    return [getattr(counts, name) for name in names]


async def test_the_figures_match_a_history_worked_out_by_hand(world):
    """In Berlin, 31 March 2030 has 23 hours: from 23:00 UTC on the 30th to 22:00 UTC on the 31st."""
    desk = await world.desk(time_zone="Europe/Berlin")
    model_calls(world, "reply", text="It ships today.")
    # The 30th in Berlin: two answers by the agent alone, one of them after midnight, and one forged mail.
    await arrives(world, desk, "03-30T09:00:00", "a@example.com", run_after=10)
    await arrives(world, desk, "03-30T10:00:00", FORGED)
    await arrives(world, desk, "03-30T22:59:59", "b@example.com", run_after=30)
    # The 31st: a draft approved, one approved after a redraft, one rejected, and an escalation with a note.
    await world.change(desk, reply_policy=ReplyPolicy.REVIEW)
    mail = await arrives(world, desk, "03-30T23:01:00", "c@example.com")
    go_to(world, "03-30T23:11:00")
    await approve(world, desk, await draft_of(world, mail))
    mail = await arrives(world, desk, "03-31T00:30:00", "d@example.com")
    await reject(world, desk, await draft_of(world, mail), redraft=True)
    await world.run_jobs()
    go_to(world, "03-31T01:30:00")  # One hour, in which Berlin's clocks show two.
    await approve(world, desk, await draft_of(world, mail))
    mail = await arrives(world, desk, "03-31T12:00:00", "e@example.com")
    await reject(world, desk, await draft_of(world, mail))
    await world.change(desk, reply_policy=ReplyPolicy.GUARDED)
    model_calls(world, "escalate", reason="A refund.", note="A colleague will write.")
    await arrives(world, desk, "03-31T21:59:59", "f@example.com")
    assert "A colleague will write." in world.transport.sent[-1].text
    # 1 April: one answer by the agent alone.
    model_calls(world, "reply", text="It ships today.")
    await arrives(world, desk, "03-31T22:00:00", "g@example.com", run_after=20)

    whole = await stats(world, desk)
    assert (whole.from_, whole.to) == (date(2030, 3, 3), date(2030, 4, 1))
    assert fates(whole) == [8, 3, 2, 0, 1, 1, 1]
    assert (whole.answered, whole.shares) == (5, Shares(3 / 7, 2 / 7, 0, 1 / 7, 1 / 7))
    # 10, 20, 30, 600 and 3,600 seconds.
    assert (whole.median_seconds_to_answer, whole.p90_seconds_to_answer) == (30, 3_600)
    assert (whole.drafts_approved_unchanged, whole.drafts_decided) == (2, 4)
    assert (whole.cost, whole.estimated_cost, whole.cost_per_answer) == (8 * RUN, 0, 8 * RUN / 5)
    waits = [(each.reason, each.mails) for each in whole.reasons_for_waiting]
    assert waits == [("pending_approval", 3), ("escalated", 1)]
    assert [(str(day.day), fates(day), day.median_seconds_to_answer) for day in whole.days] == [
        ("2030-03-30", [3, 2, 0, 0, 0, 0, 1], 20),
        ("2030-03-31", [4, 0, 2, 0, 1, 1, 0], 2_100),
        ("2030-04-01", [1, 1, 0, 0, 0, 0, 0], 20),
    ]
    short_day = await stats(world, desk, "31 March 2030", "31.3.2030")
    assert (short_day.received, short_day.cost, short_day.cost_per_answer) == (4, 5 * RUN, 5 * RUN / 2)

    await world.change(desk, time_zone="America/Los_Angeles")
    elsewhere = await stats(world, desk, "1970-01-01", "2200-12-31")
    assert [(day.day.day, day.received) for day in elsewhere.days] == [(30, 5), (31, 3)]
    assert (elsewhere.median_seconds_to_answer, elsewhere.cost) == (30, 8 * RUN)


async def test_an_approved_escalation_note_is_no_draft(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail = await escalated(world, desk, "A colleague will write.")
    await approve(world, desk, await draft_of(world, mail))

    report = await stats(world, desk)

    assert (len(world.transport.sent), report.drafts_approved_unchanged, report.drafts_decided) == (1, 0, 0)


async def test_a_persons_answer_counts_for_them_and_the_withdrawn_draft_for_nobody(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    model_calls(world, "reply", text="It ships today.")
    (answered, _), (resolved, _) = await hosted_reply(world, desk), await hosted_reply(world, desk)
    await by_bcc(world, desk, await answer(world, desk, answered))
    await resolve(world.core, desk.owner, desk.agent.id, resolved.thread_key)

    report = await stats(world, desk)

    assert fates(report) == [2, 0, 0, 1, 0, 1, 0]
    assert (report.answered, report.median_seconds_to_answer, report.drafts_decided) == (1, 61, 0)
    assert (report.cost, report.cost_per_answer) == (2 * RUN, None)


async def test_days_without_mail_have_no_figures(world):
    desk, other = await world.desk(), await world.desk()
    await hosted_reply(world, other)

    empty = await stats(world, desk)

    assert (empty.received, empty.days, empty.reasons_for_waiting) == (0, (), ())
    assert {empty.shares, empty.median_seconds_to_answer, empty.cost, empty.cost_per_answer} == {None}
    with pytest.raises(Refusal, match="No such inbox"):
        await world.services.reports.of_inbox(desk.owner.owner_id, other.agent.id, ReportRequest())


async def test_an_outside_agents_cost_is_unknown_and_an_unproved_one_is_estimated(world):
    outside, hosted = await world.desk("mcp", reply_policy=ReplyPolicy.AUTO), await world.desk()
    await reply(world, outside, await world.receive(outside))
    model_calls(world, "reply", Usage(), text="It ships today.")
    await hosted_reply(world, hosted)

    unseen, unproved = await stats(world, outside), await stats(world, hosted)

    assert (unseen.answered, unseen.cost, unseen.cost_per_answer) == (1, None, None)
    charge = (await only(world, Task)).budget_charge
    assert unproved.cost_per_answer == unproved.estimated_cost == charge > RUN


async def test_a_deleted_thread_takes_its_cost_along(world):
    desk = await world.desk()
    model_calls(world, "reply", text="It ships today.")
    (mail, _), _ = await hosted_reply(world, desk), await hosted_reply(world, desk)

    await delete_thread(world.core, desk.owner, desk.agent.id, mail.thread_key)

    left = await stats(world, desk)
    assert (left.answered, left.cost_per_answer) == (1, RUN)
