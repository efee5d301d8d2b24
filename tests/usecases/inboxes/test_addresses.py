import asyncio

import pytest

from mailward.domain.accounts.identities import Owner
from mailward.domain.addresses.slugs import RetiredAddress, Unavailable
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.address_changes import CHECKS_PER_MINUTE
from mailward.domain.usecases.money import points
from mailward.entrypoints.settings.environment import load_settings
from tests.support.agents import details_of
from tests.support.mails import compose
from tests.support.world import DOMAIN, World


async def rich_desk(world, runtime="mcp"):
    return await world.desk(runtime, owner=await world.owner(100_000))


async def claim(world, desk, slug):
    world.advance(seconds=1)
    return await world.services.addresses.claim(desk.owner, desk.agent.id, slug)


async def rotate(world, desk, confirm=True):
    world.advance(seconds=1)
    return await world.services.addresses.rotate(desk.owner, desk.agent.id, confirm)


async def check(world, desk, slug):
    offer = await world.services.addresses.check(desk.owner.owner_id, desk.agent.id, slug)
    return offer.available, offer.reason, offer.price


async def purchases(world):
    return [entry.paid for entry in await world.all(Entry) if entry.kind is EntryKind.VANITY_ADDRESS]


async def refusal(attempt):
    with pytest.raises(Refusal) as refused:
        await attempt
    return refused.value


async def test_a_claim_is_paid_once_and_retires_the_old_address_at_once(world):
    desk = await rich_desk(world)
    assert await world.services.intake.hosts(desk.address)

    await claim(world, desk, " Lamp_Shop ")
    inbox = await claim(world, desk, "lamp_shop")

    assert (inbox.slug, inbox.is_custom, await purchases(world)) == ("lamp_shop", True, [-2_000])
    assert [old.slug for old in await world.all(RetiredAddress)] == [desk.inbox.slug]
    try:
        stored = await world.deliver(compose(desk.address), desk.address)
    except Refusal:  # the news of the change was still on its way, and the sender tries again
        stored = await world.deliver(compose(desk.address), desk.address)
    assert stored == await world.all(InboundEmail) == []
    assert len(await world.deliver(compose(desk.address), f"Lamp_Shop@{DOMAIN}")) == 1


async def test_the_preflight_gives_a_reason_and_the_price(world):
    desk, other = await rich_desk(world), await rich_desk(world)
    await claim(world, other, "was_in_use")
    await claim(world, other, "now_in_use")
    await world.set_limits(desk, vanity_address_price=30)

    assert await check(world, desk, "lamp_shop") == (True, None, 30)
    for slug, reason, code in [
        ("short", Unavailable.INVALID, Code.INVALID),
        ("postmaster", Unavailable.RESERVED, Code.INVALID),
        ("was_in_use", Unavailable.TAKEN, Code.CONFLICT),
        ("now_in_use", Unavailable.TAKEN, Code.CONFLICT),
    ]:
        assert await check(world, desk, slug) == (False, reason, 30)
        refused = await refusal(claim(world, desk, slug))
        assert (refused.code, details_of(refused)["reason"]) == (code, reason)
    assert len(await purchases(world)) == 2


async def test_the_operator_can_reserve_more_names():
    async with World(None).open(reserved_names=("Lamp-Shop",)) as world:
        assert (await check(world, await rich_desk(world), "lamp_shop"))[1] is Unavailable.RESERVED


def test_the_price_has_its_own_setting():
    settings = load_settings({"AGENT_EMAIL_VANITY_ADDRESS_PRICE_POINTS": "75"})

    assert settings.default_limits.vanity_address_price == 75


async def test_checks_and_claims_share_a_limit_for_each_owner(world):
    desk, other = await rich_desk(world), await rich_desk(world)
    for _ in range(CHECKS_PER_MINUTE):
        await check(world, desk, "x")

    refused = await refusal(check(world, desk, "lamp_shop"))
    assert (refused.code, details_of(refused)) == (Code.RATE_LIMITED, {"retryAfterSeconds": 60})
    assert (await refusal(claim(world, desk, "lamp_shop"))).code is Code.RATE_LIMITED
    assert (await check(world, other, "lamp_shop"))[0]
    world.advance(minutes=1)
    assert (await check(world, desk, "lamp_shop"))[0]


async def test_free_points_cannot_buy_an_address(world):
    desk = await world.desk("mcp", owner=await world.owner(1_500))
    await points.grant(world.core, desk.owner, desk.owner.owner_id, paid=0, free=5_000, note="", key=None)

    refused = await refusal(claim(world, desk, "lamp_shop"))

    assert refused.code is Code.PAID_POINTS_REQUIRED
    assert details_of(refused) == {"balance": 6_500, "paidBalance": 1_500, "price": 2_000, "difference": 500}
    assert (await world.fresh(desk.inbox), await world.all(RetiredAddress)) == (desk.inbox, [])


async def test_another_name_costs_again_and_a_former_one_is_free(world):
    desk = await rich_desk(world)
    await world.set_limits(desk, vanity_address_price=0)
    await claim(world, desk, "free_name")
    await world.set_limits(desk, vanity_address_price=700)
    await claim(world, desk, "first_name")
    await claim(world, desk, "second_name")

    assert await check(world, desk, "free_name") == (True, None, 0)
    for slug in ("free_name", "first_name"):
        assert (await claim(world, desk, slug)).slug == slug
    assert await purchases(world) == [-700, -700]
    assert {old.slug for old in await world.all(RetiredAddress)} == {
        desk.inbox.slug,
        "free_name",
        "second_name",
    }


async def test_the_history_holds_ten_names_and_the_right_to_a_name_outlives_it(world):
    desk, other = await rich_desk(world), await rich_desk(world)
    await claim(world, desk, "lamp_shop")
    for _ in range(10):
        await rotate(world, desk)
    assert (await check(world, other, "lamp_shop"))[1] is Unavailable.TAKEN

    await rotate(world, desk)

    assert len((await inbox_settings.overview(world.core, desk.owner.owner_id, desk.agent.id)).retired) == 10
    assert await check(world, other, "lamp_shop") == (True, None, 2_000)
    assert await check(world, desk, "lamp_shop") == (True, None, 0)
    await claim(world, other, "lamp_shop")
    assert (await check(world, desk, "lamp_shop"))[1] is Unavailable.TAKEN


async def test_rotation_is_free_and_asks_before_it_gives_up_a_custom_address(world):
    desk = await rich_desk(world)
    assert (await rotate(world, desk, confirm=False)).slug != desk.inbox.slug
    await claim(world, desk, "lamp_shop")

    assert details_of(await refusal(rotate(world, desk, confirm=False))) == {"field": "confirmCustomLoss"}
    assert (await world.fresh(desk.inbox)).slug == "lamp_shop"
    assert not (await rotate(world, desk)).is_custom
    assert (await world.get(Owner, desk.owner.owner_id)).paid_points == 98_000


async def test_an_operator_can_reverse_a_purchase_once(world):
    desk = await rich_desk(world)
    await claim(world, desk, "lamp_shop")
    (purchase,) = await world.all(Entry, paid=-2_000)

    for _ in range(2):
        await points.reverse(world.core, desk.owner, purchase.id, "A mistake")

    assert (await world.get(Owner, desk.owner.owner_id)).paid_points == 100_000


async def test_a_name_both_current_and_retired_reaches_its_current_inbox(world):
    desk, other = await rich_desk(world), await rich_desk(world)
    async with world.core.locked(other.owner.owner_id) as work:
        work.tx.add(RetiredAddress(desk.inbox.slug, other.inbox.id, False, work.now))

    assert (await world.receive(desk)).inbox_id == desk.inbox.id


async def test_an_alias_takes_mail_answers_from_itself_and_is_nobody_elses(world):
    desk, other, addresses = await rich_desk(world, "model"), await rich_desk(world), world.services.addresses
    for typed in (" Support@", "lamp_shop"):
        await addresses.add_alias(other.owner, desk.agent.id, typed)

    await world.deliver(compose(desk.address), f"support@{DOMAIN}")
    await world.run_jobs()

    assert [mail.sender.address for mail in world.transport.sent] == [f"support@{DOMAIN}"]
    assert (await check(world, other, "lamp_shop"))[1] is Unavailable.TAKEN
    for taken in ("support", desk.address):
        assert (await refusal(addresses.add_alias(other.owner, other.agent.id, taken))).code is Code.CONFLICT
    await addresses.remove_alias(other.owner, "LAMP_SHOP")
    assert (await check(world, other, "lamp_shop"))[0]


async def test_owners_racing_for_one_name_give_one_winner_and_one_debit(postgres_world):
    world = postgres_world
    desks = [await rich_desk(world) for _ in range(6)]

    for round_number in range(1, 6):
        racing = (claim(world, desk, f"contested{round_number}") for desk in desks * 2)
        results = await asyncio.gather(*racing, return_exceptions=True)

        lost = [each for each in results if isinstance(each, Exception)]
        assert [details_of(each)["reason"] for each in lost] == ["taken"] * 10
        assert len({each.id for each in results if each not in lost}) == 1
        assert await purchases(world) == [-2_000] * round_number
