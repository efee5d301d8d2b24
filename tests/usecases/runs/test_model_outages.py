"""A model that is down ends no runs and starts none, and one mail's failure stops nobody else."""

from datetime import timedelta
from itertools import pairwise

import pytest
from attrs import evolve

from mailward.domain.agents.model import FailureKind, Usage
from mailward.domain.agents.model_health import Pause
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import Attempt
from mailward.domain.usecases.runs import model_gate
from mailward.ports.store import Not
from tests.support.agents import reason_of, tell
from tests.support.decisions import backlogs, from_many, hosted_reply, needing_a_person
from tests.support.money import RESERVATION, fails, figures, in_turn, pass_time, standing
from tests.support.world import answers_the_mail, says

DOWN = fails(FailureKind.CONNECTION, after_output=False)
RATE_LIMITED = evolve(fails(FailureKind.OVERLOADED, after_output=False, retry_after=20), status=429)
BROKEN = evolve(fails(FailureKind.OVERLOADED, after_output=False), status=500)
BAD_KEY = evolve(fails(FailureKind.REJECTED, after_output=False), status=401, about_setup=True)
TOO_LONG = evolve(fails(FailureKind.REJECTED, after_output=False), status=400)


async def wait(world, times, **span):
    for _ in range(times):
        await pass_time(world, **span)


async def all_answered(world, mails):
    return all([(await world.fresh(mail)).answered for mail in mails])


@pytest.mark.parametrize("failure", [DOWN, RATE_LIMITED, BROKEN, BAD_KEY], ids=["down", "429", "500", "401"])
async def test_mail_waits_out_a_long_outage_and_is_then_answered_once(world, failure):
    desk = await world.desk()
    await world.set_limits(desk, replies_per_inbox_hour=100)
    world.model.respond = lambda _: failure
    mails = await from_many(world, desk, 25)
    await wait(world, 40, minutes=20)

    assert {await reason_of(world, mail) for mail in mails} == {Reason.MODEL_DOWN}
    assert await world.all(Run, ended_at=Not(None)) == []
    assert len(await world.all(Run)) <= (12 if failure is BROKEN else 3)
    assert len(world.model.prompts) <= 4 + 40
    (backlog,) = (await backlogs(world, desk)).values()
    assert (backlog.count, backlog.needs_person, backlog.detail) == (25, failure is BAD_KEY, "It broke.")
    assert backlog.next_try_at <= world.clock.now() + timedelta(minutes=1)

    world.model.respond = answers_the_mail
    await wait(world, 2, minutes=1)

    assert await all_answered(world, mails)
    assert (len(world.transport.sent), await backlogs(world, desk)) == (25, {})
    assert (await standing(world, desk)).month.estimated < 13 * RESERVATION


async def test_the_gaps_between_probes_grow_to_a_minute(world):
    desk = await world.desk()
    world.model.respond = lambda _: DOWN
    await from_many(world, desk, 5)
    await world.run_jobs()
    await wait(world, 300, seconds=1)

    times = [attempt.created_at for attempt in await world.all(Attempt)][2:]
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    assert gaps == sorted(gaps)
    assert (gaps[0], gaps[-1]) == (1, 60)


async def test_the_pause_is_shared_by_all_owners_and_covers_their_messages(world):
    desk, other = await world.desk(), await world.desk()
    answered, _ = await hosted_reply(world, other)
    world.model.respond = lambda _: DOWN
    await from_many(world, desk, 3)
    await world.run_jobs()

    message = await tell(world, other, answered, "Anything new?")
    world.clock.advance(timedelta(seconds=-1))
    await world.run_jobs()
    assert (await reason_of(world, message), len(world.model.prompts)) == (Reason.MODEL_DOWN, 4)

    world.model.respond = lambda _: says("No.")
    await wait(world, 3, seconds=5)
    assert await reason_of(world, message) is None


@pytest.mark.parametrize("failure", [TOO_LONG, BROKEN], ids=["400", "500"])
async def test_mail_that_breaks_the_model_ends_before_a_person_and_stops_nobody(world, failure):
    desk = await world.desk()
    world.model.respond = lambda prompt: (
        failure if "poison" in prompt.turns[0].text else answers_the_mail(prompt)
    )
    poisoned = await from_many(world, desk, 4, text="poison")
    await wait(world, 10, minutes=1)

    for _ in range(8):
        honest = await from_many(world, desk, 1)
        await wait(world, 6, minutes=1)
        assert await all_answered(world, honest)

    assert await needing_a_person(world, desk) == {mail.id for mail in poisoned}


@pytest.mark.parametrize(
    "overrun",
    [fails(FailureKind.OVERRUN, tokens=(None, 9_000)), says("Long.", Usage(100, 9_000))],
    ids=["cut off", "counted"],
)
async def test_a_server_that_passes_the_output_cap_is_paused_until_the_operator_resumes_it(world, overrun):
    desk = await world.desk()
    in_turn(world, overrun)
    _, *rest = await from_many(world, desk, 3)
    await wait(world, 3, hours=1)

    assert len(world.model.prompts) == 1
    assert sum(figures((await standing(world, desk)).day)) >= 9_000 * 15
    backlog = (await backlogs(world, desk))[Reason.MODEL_DOWN]
    assert (backlog.count, backlog.pause, backlog.needs_person) == (2, Pause.OVERRUN, True)

    await model_gate.resume_model(world.core, desk.owner)
    await wait(world, 1, seconds=1)
    assert await all_answered(world, rest)
