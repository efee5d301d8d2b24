"""A thread's replies leave in the order in which they were written."""

from mailward.domain.replies.reply_states import ReplyState
from tests.support.decisions import reject
from tests.support.money import PERMANENT, TRANSIENT, UNKNOWN, auto_desk, balance, pass_time, reply


async def two_turns(world, *results):
    desk = await auto_desk(world)
    world.transport.results += results
    mail = await world.receive(desk)
    first = await reply(world, desk, mail, "It ships on Monday.")
    later = await world.receive(desk, after=mail, text="Could it come sooner?")
    return desk, first, await reply(world, desk, later, "Yes, on Friday.")


def arrived(world):
    return [sent.text for sent in world.transport.sent]


async def test_a_new_reply_has_the_delayed_one_tried_at_once_and_follows_it(world):
    await two_turns(world, TRANSIENT)
    await pass_time(world, seconds=1)
    await pass_time(world, seconds=1)

    assert arrived(world) == ["It ships on Monday.", "Yes, on Friday."]


async def test_waiting_behind_a_reply_makes_no_attempts_and_is_charged_once(world):
    desk, first, second = await two_turns(world, *[TRANSIENT] * 4)
    charged = await balance(world, desk)
    for _ in range(20):
        await pass_time(world, seconds=10)
    assert ((await world.fresh(first)).attempts, (await world.fresh(second)).attempts) == (4, 0)
    assert "earlier reply" in (await world.fresh(second)).detail

    for _ in range(5):
        await pass_time(world, minutes=1)
    assert arrived(world) == ["It ships on Monday.", "Yes, on Friday."]
    assert await balance(world, desk) == charged


async def test_a_reply_goes_once_the_one_ahead_is_withdrawn(world):
    desk, first, _ = await two_turns(world, TRANSIENT)
    await reject(world, desk, first)
    await pass_time(world, minutes=1)

    assert arrived(world) == ["Yes, on Friday."]


async def test_a_reply_that_waits_for_a_person_or_is_in_another_thread_holds_nothing_up(world):
    for outcome in (UNKNOWN, PERMANENT):
        assert (await two_turns(world, outcome))[2].state is ReplyState.SENT

    desk, _, _ = await two_turns(world, TRANSIENT)
    assert (
        await reply(world, desk, await world.receive(desk, text="Another matter"))
    ).state is ReplyState.SENT
