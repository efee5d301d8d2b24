"""Several people, and a customer who keeps writing, in one thread."""

import asyncio

import pytest

from mailward.domain.errors import BadArgument, Risk, Unconfirmed
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.replies.escalation import hand_back, resolve, take_over
from mailward.domain.usecases.team import members
from tests.support.agents import reason_of
from tests.support.people import escalated, shown, step
from tests.usecases.team.test_sharing import assign, colleague


async def held_by_a_colleague(world):
    desk = await world.desk()
    day, mail = await colleague(world, desk, "day"), await world.receive(desk)
    await take_over(world.core, day, desk.agent.id, mail.thread_key)
    return desk, day, mail


@pytest.mark.parametrize(
    ("action", "then"),
    [(take_over, Reason.TAKEN_OVER), (resolve, Reason.RESOLVED), (hand_back, Reason.QUEUED)],
)
async def test_a_colleagues_thread_needs_a_confirmation(world, action, then):
    desk, _, mail = await held_by_a_colleague(world)
    with pytest.raises(Unconfirmed, match=r"day@shop\.example") as refusal:
        await step(action, world, desk, mail)
    assert refusal.value.risk is Risk.COLLEAGUE
    assert (await shown(world, desk, mail)).taken_over_by == "day@shop.example"

    await action(world.core, desk.owner, desk.agent.id, mail.thread_key, confirmed=True)
    assert await reason_of(world, mail) is then
    assert (await shown(world, desk, mail)).taken_over_by != "day@shop.example"


async def test_of_two_who_take_over_at_once_one_is_asked(world):
    desk = await world.desk()
    mail, both = await world.receive(desk), [await colleague(world, desk, each) for each in ("day", "night")]
    results = await asyncio.gather(
        *(take_over(world.core, each, desk.agent.id, mail.thread_key) for each in both),
        return_exceptions=True,
    )

    assert {type(each) for each in results} == {type(None), Unconfirmed}
    assert (await shown(world, desk, mail)).taken_over_by == both[results.index(None)].member.email


async def test_a_thread_that_is_taken_over_is_its_assignees_and_outlasts_them(world):
    desk, _, mail = await held_by_a_colleague(world)
    night = await colleague(world, desk, "night")
    await assign(world, desk, mail, night)
    assert (await shown(world, desk, mail)).taken_over_by == "night@shop.example"

    await members.remove(world.core, desk.owner, night.member_id)
    later = await world.receive(desk, after=mail)
    thread = await shown(world, desk, mail)
    assert (thread.taken_over, thread.taken_over_by, later.reason) == (True, None, Reason.TAKEN_OVER)
    await step(hand_back, world, desk, mail)
    assert await reason_of(world, later) is Reason.QUEUED


@pytest.mark.parametrize("then", [Reason.ESCALATED, Reason.TAKEN_OVER, Reason.PENDING_APPROVAL])
async def test_resolving_leaves_mail_that_was_not_shown(world, then):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    first = await escalated(world, desk) if then is Reason.ESCALATED else await world.receive(desk)
    await world.run_jobs()
    if then is Reason.TAKEN_OVER:
        await step(take_over, world, desk, first)
    second, at = (
        await world.receive(desk, after=first),
        (world.core, desk.owner, desk.agent.id, first.thread_key),
    )
    for _ in range(2):
        await resolve(*at, up_to=first.id)
        await world.run_jobs()
        assert (await reason_of(world, first), await reason_of(world, second)) == (Reason.RESOLVED, then)

    with pytest.raises(BadArgument, match="not a mail of this thread"):
        await resolve(*at, up_to=desk.agent.id)
    await resolve(*at, up_to=second.id)
    assert await reason_of(world, second) is Reason.RESOLVED
    assert (await world.receive(desk, after=second)).reason is Reason.QUEUED
