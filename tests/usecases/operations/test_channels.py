"""When a source or the transport counts as failing, and who is told."""

import pytest

from mailward.domain.shared.channels import FORGOTTEN_AFTER, ChannelKind
from mailward.domain.usecases.mailbox.backlogs import FAILING, backlogs_of
from mailward.domain.usecases.shared.channel_health import current_channels, declare_channels, note_attempt
from tests.support.money import TRANSIENT, auto_desk, reply


@pytest.fixture
async def desk(world):
    await declare_channels(world.core, world.transport.name, ["hook"])
    return await auto_desk(world)


async def failing(world, desk):
    backlogs = await backlogs_of(world.core, desk.owner.owner_id, desk.agent.id)
    return [each.cause for each in backlogs if each.cause in FAILING and each.needs_person]


async def fail(world, times, **how):
    for _ in range(times):
        await note_attempt(world.core, ChannelKind.SOURCE, "hook", "No.", **how)


async def test_a_transport_that_keeps_failing_needs_a_person_until_a_reply_leaves(world, desk):
    world.transport.results += [TRANSIENT] * 3
    seen = []
    for number in range(4):
        await reply(world, desk, await world.receive(desk, f"c{number}@example.com"))
        seen.append(await failing(world, desk))
    assert seen == [[], [], ["transport_failing"], []]
    assert [each.last_success_at is not None for each in await current_channels(world.core)] == [False, True]


async def test_strangers_cannot_make_a_working_webhook_look_dead(world, desk):
    await world.services.sink.note("hook")
    await fail(world, 5, proved=False)
    assert await failing(world, desk) == []
    world.advance(days=1)
    await fail(world, 3, proved=False)
    assert await failing(world, desk) == ["source_failing"]


async def test_a_failure_ends_when_nothing_is_tried_any_more_or_the_source_is_removed(world, desk):
    await fail(world, 3)
    world.advance(seconds=FORGOTTEN_AFTER.total_seconds())
    await fail(world, 2)
    assert await failing(world, desk) == []
    await fail(world, 1)
    assert await failing(world, desk) == ["source_failing"]
    await declare_channels(world.core, world.transport.name, [])
    assert await failing(world, desk) == []
