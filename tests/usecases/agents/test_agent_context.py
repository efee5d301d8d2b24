"""What a run is shown, what it may look up, and how it gives a thread up."""

import pytest

from mailward.domain.agents.callbacks import CallResult
from mailward.domain.agents.catalog import MAX_RESULT_LENGTH, RUN_TOOLS
from mailward.domain.agents.conversations import Surface, surface_of
from mailward.domain.agents.untrusted import tool_result
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.conversations import chat, messages
from mailward.domain.usecases.replies.escalation import hand_back
from tests.support.agents import reason_of, refused, release, tell, woken
from tests.support.mails import CUSTOMER
from tests.support.world import FORGED, answers_the_mail, calls, says, selected_id


def last_context(world):
    return world.model.prompts[-1].turns[0].text


async def test_a_run_is_shown_its_own_thread_and_nothing_else(world):
    desk = await world.desk(instructions="standing-words")
    world.model.respond = lambda prompt: says("Noted.")
    talk = await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "")
    await chat.post(world.core, desk.owner.owner_id, talk.conversation.id, messages.Posting("foreign chat"))
    first = await world.receive(desk, text="first-words")
    await tell(world, desk, await world.receive(desk, text="foreign thread"), "foreign note")
    await world.receive(desk, "other@example.com", after=first, text="foreign sender")
    await world.receive(await world.desk(owner=desk.owner), after=first, text="foreign inbox")
    held = await world.receive(desk, after=first, text="foreign and held", Auto_Submitted="auto-replied")
    await world.run_jobs()

    second = await world.receive(desk, f"Customer <{CUSTOMER}>", after=first, text="second-words")
    await world.run_jobs()

    prompt = world.model.prompts[-1]
    assert held.thread_key == second.thread_key == first.thread_key
    assert "foreign" not in repr(prompt)
    assert last_context(world).index("first-words") < last_context(world).index("second-words")
    assert "<owner_instructions>\nstanding-words\n</owner_instructions>" in prompt.system
    assert "second-words" not in prompt.system and "standing-words" not in last_context(world)
    assert prompt.tools == RUN_TOOLS


async def test_an_old_selected_mail_stays_in_a_long_thread(world):
    desk = await world.desk("webhook")
    first = await world.receive(desk, text="first-words")
    for number in range(27):
        await world.receive(desk, after=first, text=f"Mail {number}.")
    await tell(world, desk, first, "What was this about?")

    run, _ = await world.services.webhook_agent.context(await woken(world, desk))

    assert run.context.count("<untrusted_email ") == 23
    assert all(words in run.context for words in ("first-words", "Mail 26.", "older entries are left out"))
    assert '<owner_message eventOrigin="owner" ownerAuthored="true">\nWhat was this about?' in run.context


async def test_a_huge_mail_is_cut_and_crowds_out_older_ones(world):
    desk = await world.desk()
    first = await world.receive(desk, text="first-words")
    await world.run_jobs()
    await world.receive(desk, after=first, text="Many words.\n" * 30_000)
    await world.run_jobs()

    assert 17_900 < len(last_context(world)) <= 18_000
    assert "cut here" in last_context(world) and "first-words" not in last_context(world)


async def test_hidden_text_stays_out_and_a_quote_from_outside_the_thread_stays_in(world):
    desk = await world.desk()
    await world.receive(desk, text="", html="<p>shown-words</p><p style='font-size:0'>hidden-words</p>")
    await world.receive(
        desk, text="new-words\n\nOn 1 Jan 2030, 10:00, <help@example.com> wrote:\n> old-words"
    )
    await world.run_jobs()

    shown = repr(world.model.prompts)
    assert "shown-words" in shown and "new-words" in shown
    assert "hidden-words" not in shown and "old-words" in shown


def test_a_conversation_that_cannot_be_found_counts_as_mail():
    assert surface_of(None) is Surface.EMAIL


@pytest.fixture
async def shop(world):
    desk = await world.desk("webhook")
    await world.services.lookups.create(
        desk.owner, desk.agent.id, "My Orders", "Orders.", "https://shop.example"
    )
    return desk


async def look_up(world, caller, mail, **more):
    return await world.services.actions.call(caller, "lookup_my_orders", {"inboundId": str(mail.id), **more})


def asked(world):
    return [payload["data"] for _, _, payload in world.callbacks.posted if payload["type"] == "tool.lookup"]


async def test_a_look_up_names_the_proved_sender_whatever_the_model_says(world, shop):
    other, mail = await world.receive(shop, "other@example.com"), await world.receive(shop)
    agent = await woken(world, shop)
    world.callbacks.results.append(CallResult(200, "Order 7\U000e0041"))

    result = await look_up(world, agent, mail, query="other@example.com")

    assert result["untrusted"] == {"text": "Order 7[invisible characters removed]"}
    assert not result["truncated"]
    with refused("invalid_request", "sender: unknown field"):
        await look_up(world, agent, mail, sender="other@example.com")
    with refused("resource_not_found"):
        await look_up(world, agent, other)
    with refused("forbidden", "needs a claim"):
        await look_up(world, shop.key, other)
    assert [(each["sender"], each["query"]) for each in asked(world)] == [(CUSTOMER, "other@example.com")]
    assert (await world.services.actions.tools(agent))[-1].name == "lookup_my_orders"


async def test_a_released_forgery_gets_no_look_up_even_through_a_real_mail_in_its_thread(world, shop):
    real = await world.receive(shop)
    await world.services.webhook_agent.finish(await woken(world, shop), "")
    world.sender_check.forged.add("example.com")
    forged = await world.receive(shop, after=real)
    await release(world, shop, forged)
    agent = await woken(world, shop)

    assert forged.thread_key == real.thread_key
    for mail in (forged, real):
        with refused("forbidden", "not authenticated"):
            await look_up(world, agent, mail)
    assert asked(world) == []


async def test_a_look_up_that_fails_or_says_too_much_is_reported(world, shop):
    mail = await world.receive(shop)
    agent = await woken(world, shop)
    world.callbacks.results += [CallResult(500, "a stack trace"), CallResult(200, "<" * 16_000)]

    with refused("resource_conflict", r"^The look-up failed\. It answered HTTP 500\.$"):
        await look_up(world, agent, mail)
    result = await look_up(world, agent, mail)
    assert result["truncated"] and len(tool_result(result)) <= MAX_RESULT_LENGTH


async def test_a_look_up_belongs_to_one_inbox(world, shop):
    neighbour, lookups = await world.desk("webhook", owner=shop.owner), world.services.lookups
    mail = await world.receive(neighbour)
    (tool,) = await lookups.all(shop.owner.owner_id, shop.agent.id)

    with refused("resource_not_found", "action"):
        await look_up(world, await woken(world, neighbour), mail)
    with refused("resource_not_found"):
        await lookups.delete(await world.owner(), shop.agent.id, tool.id)
    with refused("resource_conflict"):
        await lookups.create(shop.owner, shop.agent.id, "my-orders", "", "https://shop.example")
    await lookups.delete(shop.owner, shop.agent.id, tool.id)
    assert await lookups.all(shop.owner.owner_id, shop.agent.id) == []


def gives_up(prompt):
    return calls("arinova_email_escalate", inboundId=selected_id(prompt.turns[0].text), reason="A refund")


async def test_an_escalated_thread_runs_nothing_until_it_is_handed_back(world):
    desk = await world.desk()
    world.model.respond = gives_up
    first = await world.receive(desk)
    queued = await world.receive(desk, after=first)
    await world.run_jobs()
    later = await world.receive(desk, after=first)
    forged_elsewhere = await world.receive(desk, FORGED)
    await world.run_jobs()

    assert len(world.model.prompts) == 1
    assert {await reason_of(world, mail) for mail in (first, queued, later)} == {Reason.ESCALATED}
    assert (await world.fresh(queued)).reason_detail == "A refund"
    with refused("resource_not_found"):
        await hand_back(world.core, desk.owner, desk.agent.id, forged_elsewhere.thread_key)

    world.model.respond = answers_the_mail
    for _ in range(2):
        await hand_back(world.core, desk.owner, desk.agent.id, first.thread_key)
        await world.run_jobs()

    assert [(await world.fresh(mail)).answered for mail in (first, queued, later)] == [True] * 3
    assert await reason_of(world, queued) is None
    assert len(world.transport.sent) == 1


async def test_the_owner_can_still_direct_the_agent_in_an_escalated_thread(world):
    desk = await world.desk()
    world.model.respond = gives_up
    mail = await world.receive(desk)
    await world.run_jobs()

    world.model.respond = answers_the_mail
    await tell(world, desk, mail, "Offer the refund.")
    await world.run_jobs()

    assert await reason_of(world, mail) is Reason.PENDING_APPROVAL
    assert world.transport.sent == []


async def test_an_escalation_needs_a_reason(world):
    desk = await world.desk("mcp")
    with refused("invalid_request", "reason"):
        await world.act(desk.key, "escalate", inboundId=(await world.receive(desk)).id, reason=" \n")
