import pytest

from mailward.domain.addresses.slugs import HeldName, Unavailable
from mailward.domain.usecases.mailbox import deletion
from mailward.entrypoints.views.inboxes import shown_inbox
from tests.support.agents import refused
from tests.support.world import DOMAIN
from tests.usecases.inboxes.test_addresses import check, claim, purchases, rich_desk, rotate


@pytest.mark.parametrize("delete", [deletion.delete_agent, deletion.delete_inbox])
async def test_paid_names_stay_held_for_their_owner_who_reuses_them_for_nothing(world, delete):
    desk, other = await rich_desk(world), await rich_desk(world)
    for slug in ("old_lamp_shop", "lamp_shop"):
        await claim(world, desk, slug)

    await delete(world.core, desk.owner, desk.agent.id)

    for slug in ("old_lamp_shop", "lamp_shop"):
        assert (await check(world, other, slug))[1] is Unavailable.TAKEN
        with refused("resource_conflict", "taken"):
            await claim(world, other, slug)
    with refused("resource_conflict", "held"):
        await world.services.addresses.add_alias(other.owner, other.agent.id, "lamp_shop")
    assert not await world.services.intake.hosts(f"lamp_shop@{DOMAIN}")

    heir, sibling = [await world.desk("mcp", owner=desk.owner) for _ in range(2)]
    assert await check(world, heir, "lamp_shop") == (True, None, 0)
    await claim(world, heir, "lamp_shop")
    assert await purchases(world) == [-2_000] * 2
    assert [held.slug for held in await world.all(HeldName)] == ["old_lamp_shop"]
    assert (await check(world, sibling, "lamp_shop"))[1] is Unavailable.TAKEN


async def test_an_inbox_names_the_paid_address_that_its_next_change_frees(world):
    desk, other = await rich_desk(world), await rich_desk(world)
    await claim(world, desk, "lamp_shop")
    warned, free = [], []
    for _ in range(12):
        warned.append((await shown_inbox(world.core, desk.owner, desk.agent.id)).freed_next)
        await rotate(world, desk)
        free.append((await check(world, other, "lamp_shop"))[0])

    assert warned == [None] * 10 + [f"lamp_shop@{DOMAIN}", None]
    assert free == [False] * 10 + [True] * 2
