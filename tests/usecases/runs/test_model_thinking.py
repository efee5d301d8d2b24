"""Room for thinking, answers that may not be acted on, and what a bad day is charged."""

import pytest
from attrs import evolve

from mailward.domain.agents.model import Abilities, FailureKind, Reasoning
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import MAX_OUTPUT_TOKENS, input_bound
from mailward.domain.shared.limits import DOLLAR
from mailward.domain.usecases.runs.model_gate import current_health
from tests.support.decisions import from_many
from tests.support.money import CALL_COST, fails, figures, in_turn, pass_time, standing
from tests.support.world import World, answers_the_mail, calls

BUSY = evolve(fails(FailureKind.OVERLOADED, after_output=False), status=429)
DOWN = fails(FailureKind.CONNECTION, after_output=False)
TOO_LONG = evolve(fails(FailureKind.TOO_LONG, after_output=False), status=400)


async def test_reasoning_outlasts_a_suspension_and_is_reserved_by_its_tokens(world):
    desk, reasoning = await world.desk(), Reasoning("memory", '["%s"]' % ("x" * 50_000), 900)
    mail = await world.receive(desk)
    in_turn(world, evolve(calls("arinova_email_list_inbound"), reasoning=reasoning), DOWN)
    await world.run_jobs()
    assert (await world.fresh(mail)).reason is Reason.MODEL_DOWN
    await pass_time(world, seconds=5)

    _, before, after = world.model.prompts
    assert (after, after.turns[1].reasoning) == (before, reasoning)
    bare = evolve(after, turns=tuple(evolve(turn, reasoning=None) for turn in after.turns))
    assert input_bound(after) == input_bound(bare) + 900


async def test_only_a_model_that_thinks_gets_the_larger_cap_and_only_where_it_fits(world):
    desk = await world.desk()
    await world.receive(desk)
    await world.run_jobs()
    world.model.abilities = Abilities(thinks=True)
    in_turn(world, TOO_LONG)
    mail = await world.receive(desk)
    await world.run_jobs()

    assert world.model.output_caps == [MAX_OUTPUT_TOKENS, 8_333, MAX_OUTPUT_TOKENS]
    assert (await world.fresh(mail)).answered

    world.model.respond = lambda _: TOO_LONG
    mail = await world.receive(desk)
    await world.run_jobs()
    assert ((await world.fresh(mail)).reason, len(world.model.prompts)) == (Reason.MODEL_FAILURE, 5)


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"refusal": "Not this."}, "refused to handle this. Not this."),
        ({"prompt_cut": True}, "cut the prompt"),
    ],
    ids=["refusal", "cut prompt"],
)
async def test_a_flawed_answer_sends_nothing_costs_what_it_cost_and_pauses_nothing(world, flaw, words):
    desk = await world.desk()
    world.model.respond = lambda prompt: evolve(answers_the_mail(prompt), **flaw)
    mails = await from_many(world, desk, 4)
    await world.run_jobs()

    for mail in [await world.fresh(each) for each in mails]:
        assert mail.reason is Reason.MODEL_FAILURE
        assert words in mail.reason_detail
    assert (world.transport.sent, (await current_health(world.core)).pause) == ([], None)
    assert figures((await standing(world, desk)).day) == (4 * CALL_COST, 0, 0)


@pytest.mark.parametrize(("thinks", "most_dollars"), [(False, 2.5), (True, 4.5)])
async def test_a_bad_day_is_charged_a_small_part_of_the_default_budget(thinks, most_dollars):
    """Every twelfth or thirteenth call is refused, and the model is away for 20 seconds."""
    async with World(None).open() as world:
        desk, made, away = await world.desk(), iter(range(1, 10_000)), False
        await world.set_limits(desk, replies_per_inbox_hour=1_000)
        world.model.abilities = Abilities(thinks=thinks)

        def respond(prompt):
            if away or next(made) % 25 in (0, 12):
                return DOWN if away else BUSY
            return answers_the_mail(prompt)

        world.model.respond = respond
        for number in range(300):
            away = 100 <= number < 120
            await world.receive(desk, f"customer{number}@example.com")
            await (pass_time(world, seconds=0) if 100 <= number < 150 else world.run_jobs())
        for _ in range(5):
            await pass_time(world, minutes=1)

        estimated = (await standing(world, desk)).day.estimated
        assert len(world.transport.sent) == 300
        assert 0 < estimated < most_dollars * DOLLAR
