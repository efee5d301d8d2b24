import asyncio
import random
from collections import Counter

import pytest
from attrs import evolve

from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.run import Run
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations import housekeeping
from tests.support.agents import claimed, holder, ids, listed, new_key, reason_of, refused, tell
from tests.support.decisions import from_many, needing_a_person, reject
from tests.support.knowledge import MONEY_BACK, SHOP, stock
from tests.support.mails import CUSTOMER

OTHER = "other@example.com"


async def nothing_for(world, key):
    return (await world.act(key, "claim"))["inboundId"] is None


async def let_pass(world, **span):
    world.advance(**span)
    await housekeeping.recover(world.core)
    await world.run_jobs()


async def with_orders(world, desk):
    await world.services.lookups.create(
        desk.owner, desk.agent.id, "orders", "Orders.", "https://shop.example"
    )


def look_up(world, caller, mail):
    return world.services.actions.call(caller, "lookup_orders", {"inboundId": str(mail.id)})


async def test_a_claim_gives_the_oldest_thread_with_all_that_a_run_has(world):
    desk = await world.desk("mcp", instructions="Sign as Bo.")
    await stock(world, desk)
    await with_orders(world, desk)
    first, second = await world.receive(desk, text=MONEY_BACK), await world.receive(desk, OTHER)
    key = await new_key(world, desk)

    claim, agent = await claimed(world, key)
    assert claim["inboundId"] == str(first.id)
    run, tools = await world.services.webhook_agent.context(agent)
    assert (run.system, run.context) == (claim["system"], claim["context"])
    assert "Sign as Bo." in run.system and SHOP["Returns"] in run.context
    assert tools[-1].name == "lookup_orders" and not any("claim" in tool.name for tool in tools)
    assert await listed(world, agent) == ids(first)
    await look_up(world, agent, first)
    assert (await world.act(agent, "reply", inboundId=first.id, text="Yes."))["state"] == "sent"
    with refused("forbidden", "not with the token"):
        await world.act(agent, "claim")

    assert (await world.act(key, "claim"))["inboundId"] == str(second.id)
    assert set((await world.act(key, "claim")).values()) == {None}


async def test_a_key_that_can_only_claim_reads_nothing(world):
    desk = await world.desk("mcp")
    mail, key = await world.receive(desk), await new_key(world, desk)
    await world.act(key, "claim")
    for action, arguments in (
        ("list_inbound", {}),
        ("get_inbound", {"inboundId": mail.id}),
        ("reply", {"inboundId": mail.id, "text": "Hi"}),
        ("escalate", {"inboundId": mail.id, "reason": "Hard"}),
        ("no_reply", {"inboundId": mail.id, "reason": "Spam"}),
        ("search_knowledge", {"query": "returns"}),
    ):
        with refused("forbidden", "can only claim"):
            await world.act(key, action, **arguments)


async def test_an_agent_that_is_woken_cannot_claim(world):
    desk = await world.desk("webhook")
    with refused("resource_conflict", "runtime 'mcp'"):
        await new_key(world, desk)
    with refused("resource_conflict", "runtime 'mcp'"):
        await world.act(await new_key(world, desk, claims_only=False), "claim")


async def test_a_lease_that_runs_out_returns_the_thread_and_the_third_needs_a_person(world):
    desk = await world.desk("mcp")
    mail, key = await world.receive(desk), await new_key(world, desk)
    for _ in range(3):
        assert await reason_of(world, mail) is Reason.AWAITING_AGENT
        _, agent = await claimed(world, key, leaseSeconds=30)
        await let_pass(world, seconds=29)
        assert await nothing_for(world, key)
        await let_pass(world, seconds=1)
        with refused("unauthorized"):
            await world.act(agent, "reply", inboundId=mail.id, text="Late.")
    assert await nothing_for(world, key)
    assert await needing_a_person(world, desk) == {mail.id}
    assert "3 claims" in (await world.fresh(mail)).reason_detail

    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    await world.run_jobs()
    assert not await nothing_for(world, key)


async def test_only_the_agents_own_word_closes_a_claim_without_a_reply(world):
    desk = await world.desk("mcp")
    (thanks, dropped), key = await from_many(world, desk, 2), await new_key(world, desk)
    _, agent = await claimed(world, key)
    assert await world.act(agent, "no_reply", inboundId=thanks.id, reason="Only thanks.") == {"closed": True}
    _, agent = await claimed(world, key)
    await world.services.webhook_agent.finish(agent, "")
    await let_pass(world, seconds=10)

    closed = await world.fresh(thanks)
    assert (closed.reason, closed.reason_detail) == (Reason.AGENT_DECLINED, "Only thanks.")
    assert await needing_a_person(world, desk) == {dropped.id}
    assert all(run.ended_at for run in await world.all(Run))


async def test_one_answer_covers_what_the_sender_wrote_during_a_claim(world):
    desk = await world.desk("mcp")
    first, key = await world.receive(desk), await new_key(world, desk)
    _, agent = await claimed(world, key)
    second = await world.receive(desk, after=first)
    assert await nothing_for(world, key)
    assert (await world.act(agent, "reply", inboundId=first.id, text="One."))["state"] == "superseded"
    await let_pass(world, seconds=10)

    claim, agent = await claimed(world, key)
    await world.act(agent, "reply", inboundId=claim["inboundId"], text="Both.")
    assert len(world.transport.sent) == 1
    assert [(await world.fresh(mail)).answered for mail in (first, second)] == [True, True]


async def test_a_claim_brings_the_owners_message_first_and_their_wish_for_another_draft(world):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.REVIEW)
    mail, key = await world.receive(desk), await new_key(world, desk)
    _, agent = await claimed(world, key)
    await world.act(agent, "reply", inboundId=mail.id, text="No.")
    await reject(world, desk, *await world.all(Reply), redraft=True, note="Be kind.")
    await let_pass(world, seconds=10)
    claim, agent = await claimed(world, key)
    assert "Be kind." in claim["context"]
    await world.act(agent, "reply", inboundId=mail.id, text="Sorry, no.")

    await world.receive(desk, OTHER)
    message = await tell(world, desk, mail, "Why not?")
    await let_pass(world, seconds=10)
    claim, agent = await claimed(world, key)
    assert (claim["messageId"], "Why not?" in claim["context"]) == (str(message.id), True)
    await world.act(agent, "no_reply", inboundId=mail.id, reason="It is worn.")
    await let_pass(world, seconds=10)
    assert [each.text for each in await world.all(Message, origin=EventOrigin.AGENT)] == ["It is worn."]
    assert (await reason_of(world, message), await reason_of(world, mail)) == (None, Reason.PENDING_APPROVAL)


async def test_the_cap_on_a_stranger_holds_up_nobody_else(world):
    desk = await world.desk("mcp", allowlist=("*",))
    await world.set_limits(desk, runs_per_sender_day=1)
    key = await new_key(world, desk)
    first = await world.receive(desk)
    capped = [await world.receive(desk) for _ in range(22)]
    other = await world.receive(desk, OTHER)
    for mail in (first, other):
        _, agent = await claimed(world, key)
        await world.act(agent, "reply", inboundId=mail.id, text="Yes.")
    assert {await reason_of(world, mail) for mail in capped} == {Reason.SENDER_CAP}
    await let_pass(world, hours=24, seconds=1)
    assert (await world.act(key, "claim"))["inboundId"] == str(capped[0].id)


async def test_a_pause_a_cancel_and_a_revoked_key_each_stop_a_claim(world):
    desk = await world.desk("mcp")
    (cancelled, returned), key = await from_many(world, desk, 2), await new_key(world, desk)
    await world.change(desk, paused=True)
    assert await nothing_for(world, key)
    await world.change(desk, paused=False)

    claim, _ = await claimed(world, key)
    await discussion.cancel(world.core, desk.owner, desk.thread(cancelled))
    with refused("unauthorized"):
        await holder(world, claim)

    _, agent = await claimed(world, key)
    await credentials.revoke_key(world.core, desk.owner, desk.agent.id, key.key_id)
    with refused("unauthorized"):
        await listed(world, agent)
    await let_pass(world, seconds=1)
    with refused("unauthorized", "revoked"):
        await world.act(key, "claim")
    assert await reason_of(world, returned) is Reason.AWAITING_AGENT


async def test_pauses_return_a_claim_and_count_against_nobody(world):
    desk = await world.desk("mcp", allowlist=("*",))
    await world.set_limits(desk, runs_per_sender_day=1)
    mail, key = await world.receive(desk), await new_key(world, desk)
    for _ in range(4):
        _, agent = await claimed(world, key)
        await world.change(desk, paused=True)
        assert await reason_of(world, mail) is Reason.PAUSED
        with refused("unauthorized"):
            await world.act(agent, "reply", inboundId=mail.id, text="Yes.")
        await world.change(desk, paused=False)
        await world.run_jobs()
    await claimed(world, key)
    await let_pass(world, minutes=5)
    assert await reason_of(world, mail) is Reason.AWAITING_AGENT


async def test_the_token_of_a_claim_made_over_mcp_is_a_thread_credential_like_any_other(world):
    desk = await world.desk("mcp")
    first, second = await from_many(world, desk, 2)
    _, agent = await claimed(world, await new_key(world, desk, fixed_token=True))
    assert (await world.act(agent, "reply", inboundId=first.id, text="Yes."))["state"] == "sent"
    _, agent = await claimed(world, await new_key(world, desk))
    over_mcp = evolve(agent, fixed_token=True)
    assert (await world.act(over_mcp, "reply", inboundId=second.id, text="Yes."))["state"] == "sent"


async def test_a_repeated_call_gets_the_same_claim(world):
    desk = await world.desk("mcp")
    (mail, _), key = await from_many(world, desk, 2), await new_key(world, desk)
    await world.act(key, "claim", key="once")
    assert await listed(world, await holder(world, await world.act(key, "claim", key="once"))) == ids(mail)


async def test_a_wait_ends_with_new_mail_but_takes_none_for_a_caller_who_left(world):
    desk = await world.desk("mcp")
    key, present = await new_key(world, desk), [True]
    left = asyncio.create_task(
        world.services.actions.call(
            key, "arinova.email.claim", {"waitSeconds": 20}, connected=lambda: present[0]
        )
    )
    await asyncio.sleep(0.05)
    present[0] = False
    await world.receive(desk)
    assert (await left)["inboundId"] is None
    assert not await nothing_for(world, key)

    waiting = asyncio.create_task(world.act(key, "claim", waitSeconds=20))
    await asyncio.sleep(0.05)
    mail = await world.receive(desk, OTHER)
    assert (await waiting)["inboundId"] == str(mail.id)


async def test_listing_and_claiming_mix(world):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.AUTO)
    first, second = await world.receive(desk), await world.receive(desk, OTHER)
    key = await new_key(world, desk, claims_only=False)
    _, agent = await claimed(world, key)
    assert await listed(world, key, unanswered=True) == ids(second)
    for mail in (first, second):
        await world.act(key, "reply", inboundId=mail.id, text="By key.")
    with refused("resource_conflict", "answered already"):
        await world.act(agent, "reply", inboundId=first.id, text="By token.")

    third = await world.receive(desk, after=first)
    assert await nothing_for(world, key)
    await let_pass(world, seconds=10)
    assert (await world.act(key, "claim"))["inboundId"] == str(third.id)


async def test_a_fixed_token_holds_one_thread_at_a_time(world):
    desk = await world.desk("mcp")
    await with_orders(world, desk)
    first, second = await world.receive(desk), await world.receive(desk, OTHER)
    key = await new_key(world, desk, fixed_token=True)
    with refused("forbidden", "Call claim first"):
        await listed(world, key)
    assert [(await world.act(key, "claim"))["inboundId"] for _ in range(2)] == ids(first, first)
    assert await listed(world, key) == ids(first)
    with refused("resource_not_found"):
        await world.act(key, "get_inbound", inboundId=second.id)
    await look_up(world, key, first)
    assert (await world.act(key, "reply", inboundId=first.id, text="Yes."))["hold"] == "agent_wide_key"

    assert (await world.act(key, "claim"))["inboundId"] == str(second.id)
    with refused("resource_not_found"):
        await world.act(key, "reply", inboundId=first.id, text="The next one wrote this.", followUp=True)


async def test_calls_at_one_moment_give_a_fixed_token_no_second_thread(postgres_world):
    world, desk = postgres_world, await postgres_world.desk("mcp")
    await from_many(world, desk, 4)
    key = await new_key(world, desk, fixed_token=True)
    await asyncio.gather(*(world.act(key, "claim") for _ in range(4)), return_exceptions=True)
    assert len(await world.all(Run)) == 1


async def test_a_fixed_token_that_reads_the_inbox_gets_look_ups_but_its_replies_still_wait(world):
    desk = await world.desk("mcp")
    await with_orders(world, desk)
    first, second = await world.receive(desk), await world.receive(desk, OTHER)
    key = await new_key(world, desk, claims_only=False, fixed_token=True)
    assert "through claim" in (await world.services.actions.tools(key))[-1].description
    await world.act(key, "claim")
    await look_up(world, key, first)
    with refused("forbidden", "needs a claim"):
        await look_up(world, key, second)
    assert await listed(world, key) == ids(first, second)
    assert (await world.act(key, "reply", inboundId=first.id, text="Yes."))["hold"] == "agent_wide_key"


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_claimers_do_no_mail_is_answered_twice_or_left_unseen(world, seed):
    desk, chance = await world.desk("mcp"), random.Random(seed)
    await world.set_limits(desk, replies_per_inbox_hour=1_000, replies_per_recipient_day=1_000)
    key, mails, held = await new_key(world, desk), [], []

    async def answer(claim):
        try:
            text = f"Answer {chance.random()}"
            await world.act(await holder(world, claim), "reply", inboundId=claim["inboundId"], text=text)
        except Refusal as refusal:
            assert refusal.code in ("unauthorized", "resource_conflict")

    for _ in range(40):
        step = chance.randrange(5)
        if step == 0:
            mails.append(await world.receive(desk, CUSTOMER, after=chance.choice([None, *mails])))
        elif step == 1:
            await let_pass(world, seconds=chance.choice([5, 40]))
        elif step == 2 and held:
            await answer(chance.choice(held))
        elif (claim := await world.act(key, "claim", leaseSeconds=30))["token"]:
            held.append(claim)
    await let_pass(world, seconds=40)
    while (claim := await world.act(key, "claim"))["token"]:
        await answer(claim)

    sent = Counter(reply.inbound_id for reply in await world.all(Reply) if reply.state == "sent")
    assert set(sent.values()) == {1}
    unanswered = {mail.id for mail in mails if not (await world.fresh(mail)).answered}
    assert unanswered == await needing_a_person(world, desk)
