"""What pictures add to a run's reservation, and a run that goes on without those that cannot be shown."""

import json

from attrs import evolve

from mailward.domain.agents.model import Abilities, FailureKind
from mailward.domain.agents.model_input import MAX_PICTURES_IN_A_RUN
from mailward.domain.money.budget import Attempt, Task, input_bound
from mailward.domain.usecases.runs.model_gate import current_health
from tests.support.money import fails, in_turn, only, pass_time, replies_with
from tests.support.pictures import photo, scan
from tests.support.world import calls


async def looked_at(world, content, *then, offsets=(0,), **limits):
    """The model reads the attachment, gives the outcomes `then`, and replies."""
    desk = await world.desk()
    await world.set_limits(desk, **limits)
    mail = await world.receive(desk, files=[("file", "application/octet-stream", content)])
    world.model.respond = replies_with("We will replace it.")
    looks = [
        calls("arinova_email_get_inbound", inboundId=mail.id, attachmentId="1", offset=at) for at in offsets
    ]
    in_turn(world, *looks, *then)
    await world.run_jobs()
    await pass_time(world, seconds=5)
    assert (await world.fresh(mail)).answered
    return world.model.prompts[-1]


async def test_a_picture_is_reserved_for_and_outlasts_a_suspension(world):
    prompt = await looked_at(world, photo(), fails(FailureKind.CONNECTION, after_output=False))

    assert (len(prompt.turns[-1].pictures), prompt) == (1, world.model.prompts[1])
    first, second, _ = await world.all(Attempt)
    assert second.ceiling == 3 * (input_bound(prompt, 0) + 5_000) + 15 * 4_096
    assert (await only(world, Task)).reservation == first.ceiling + second.ceiling


async def test_pictures_that_the_runs_budget_has_no_room_for_are_left_out(world):
    prompt = await looked_at(world, scan(4), budget_run=85_000)
    answer = prompt.turns[-1]
    assert 0 < len(answer.pictures) < 4
    assert f"[{4 - len(answer.pictures)} of this attachment's images cannot be shown" in answer.text
    assert (await only(world, Task)).reservation <= 85_000


async def test_a_long_scan_comes_in_parts_up_to_a_runs_number(world):
    prompt = await looked_at(world, scan(14), offsets=(0, 4, 8, 12))
    answers = prompt.turns[2::2]
    assert [len(turn.pictures) for turn in answers] == [4, 4, 4, 0]
    assert sum(len(turn.pictures) for turn in answers) == MAX_PICTURES_IN_A_RUN
    assert [json.loads(turn.text.splitlines()[0])["nextOffset"] for turn in answers] == [4, 8, 12, None]
    assert "no room" in answers[-1].text


async def test_a_model_known_to_take_no_images_is_told_of_one(world):
    world.model.abilities = Abilities(sees=False)
    answer = (await looked_at(world, photo())).turns[-1]
    assert (answer.pictures, "does not take them" in answer.text, len(world.model.prompts)) == ((), True, 2)


async def test_a_server_that_turns_a_picture_down_in_unknown_words_pauses_nothing(world):
    not_found = evolve(fails(FailureKind.REJECTED, after_output=False), status=404, about_setup=True)
    answer = (await looked_at(world, photo(), not_found)).turns[-1]
    assert (answer.pictures, "does not take them" in answer.text) == ((), True)
    health = await current_health(world.core)
    assert (health.failures, health.resumed_at) == (0, None)
