"""What the owner tells the agent is never dropped, and reaches it in order."""

import pytest
from attrs import evolve

from mailward.domain.agents.context import MAX_CHARACTERS
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.model import FailureKind, ModelFailure, Usage
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.conversations import chat
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations import housekeeping
from mailward.domain.usecases.replies.escalation import resolve
from tests.support.agents import claimed, new_key, reason_of, refused, tell, woken
from tests.support.decisions import needing_a_person, reject
from tests.support.world import says

WISH = "Wrong! Write to him that it is sold out."


async def coached(world, runtime):
    """A closed mail, the owner's message about it, and a way to get the agent's next run."""
    desk = await world.desk(runtime, reply_policy=ReplyPolicy.AUTO)
    mail = await world.receive(desk)
    await resolve(world.core, desk.owner, desk.agent.id, mail.thread_key)
    key = await new_key(world, desk) if runtime == "mcp" else None

    async def next_run():
        await world.run_jobs()
        return (await claimed(world, key))[1] if key else await woken(world, desk)

    return desk, mail, await tell(world, desk, mail, WISH), next_run


async def let_lapse(world):
    world.advance(minutes=6)
    await housekeeping.recover(world.core)


async def test_a_claimed_message_comes_back_after_a_pause_unless_it_was_carried_out(world):
    desk, mail, message, next_run = await coached(world, "mcp")
    await next_run()
    await world.change(desk, paused=True)
    assert await reason_of(world, message) is Reason.PAUSED
    await world.change(desk, paused=False)
    await world.act(await next_run(), "reply", inboundId=mail.id, text="Sold out.")
    await world.change(desk, paused=True)
    assert (await reason_of(world, message), len(world.transport.sent)) == (None, 1)


@pytest.mark.parametrize("resumed_first", [False, True])
async def test_a_webhook_agent_that_a_pause_refused_gets_the_message_again(world, resumed_first):
    desk, mail, _, next_run = await coached(world, "webhook")
    agent = await next_run()
    await world.change(desk, paused=True)
    with refused("resource_conflict", "paused"):
        await world.act(agent, "reply", inboundId=mail.id, text="Sold out.")
    (card,) = await world.all(Message, origin=EventOrigin.ACTION)
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.save(evolve(card, detail="The words of another release."))
    await world.change(desk, paused=not resumed_first)
    await world.services.webhook_agent.finish(agent, "I could not.")
    await world.change(desk, paused=False)
    assert (await world.act(await next_run(), "reply", inboundId=mail.id, text="Sold out."))[
        "state"
    ] == "sent"


@pytest.mark.parametrize("runtime", ["mcp", "webhook"])
async def test_the_message_of_an_agent_that_died_needs_a_person_who_can_retry(world, runtime):
    desk, mail, _, next_run = await coached(world, runtime)
    await next_run()
    await let_lapse(world)
    assert await needing_a_person(world, desk) == {mail.id}

    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    assert await reason_of(world, mail) is Reason.RESOLVED
    await world.act(await next_run(), "reply", inboundId=mail.id, text="Sold out.")
    await let_lapse(world)
    assert (await needing_a_person(world, desk), len(world.transport.sent)) == (set(), 1)


async def test_a_claim_that_ends_without_a_word_needs_a_person_who_can_dismiss_it(world):
    desk, mail, _, next_run = await coached(world, "mcp")
    await world.services.webhook_agent.finish(await next_run(), "")
    assert await reason_of(world, mail) is Reason.MESSAGE_UNANSWERED
    await triage.dismiss(world.core, desk.owner, desk.agent.id, mail.id)
    assert await reason_of(world, mail) is Reason.RESOLVED


async def test_a_message_that_the_model_failed_at_needs_a_person_until_they_write_again(world):
    desk, mail, _, _ = await coached(world, "model")
    world.model.respond = lambda prompt: ModelFailure(FailureKind.TOO_LONG, "Too long.", Usage(), False)
    await world.run_jobs()
    assert await reason_of(world, mail) is Reason.MESSAGE_UNANSWERED
    world.model.respond = lambda prompt: says("Noted.")
    await tell(world, desk, mail, "Never mind.")
    await world.run_jobs()
    assert await reason_of(world, mail) is Reason.RESOLVED


@pytest.mark.parametrize("text", ["It broke.", "It broke. " * 3_000], ids=["short", "long"])
async def test_the_owners_words_come_in_the_order_that_they_were_written(world, text):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.REVIEW)
    mail, key = await world.receive(desk, text=text), await new_key(world, desk)
    _, agent = await claimed(world, key)
    await world.act(agent, "reply", inboundId=mail.id, text="Sorry.")
    await world.services.webhook_agent.finish(agent, "")
    world.advance(seconds=1)
    await reject(world, desk, *await world.all(Reply), redraft=True, note="Offer a refund.")
    await tell(world, desk, mail, "NO refund.")
    for _ in ("the message", "the redraft"):
        await world.run_jobs()
        claim, agent = await claimed(world, key)
        assert claim["context"].index("Offer a refund.") < claim["context"].index("NO refund.")
        assert len(claim["context"]) <= MAX_CHARACTERS
        assert not (await world.act(agent, "get_inbound", inboundId=mail.id)).get("redraft")
        await world.services.webhook_agent.finish(agent, "Noted.")


async def test_a_chat_message_that_a_polling_agent_could_never_read_is_refused_and_free(world):
    desk = await world.desk("mcp")
    made = await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "")
    entries = await world.all(Entry)

    with refused("resource_conflict", "discussion"):
        await chat.post(world.core, desk.owner.owner_id, made.conversation.id, Posting("Hello?"))

    assert (await world.all(Entry), await world.all(Message)) == (entries, [])
