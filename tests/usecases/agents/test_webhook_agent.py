import pytest

from mailward.domain.accounts.identities import CredentialKind
from mailward.domain.agents.callbacks import CallResult
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.run import Run, RunState
from mailward.domain.inboxes.mail_states import CAN_RUN_AGAIN
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.usecases.accounts.credentials import authenticate
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations import housekeeping
from tests.support.agents import listed, reason_of, refused, woken
from tests.support.mails import CUSTOMER

DOWN = CallResult(503, "")


def tokens(world):
    return [payload["data"]["token"] for _, _, payload in world.callbacks.posted]


async def signs_in(world, token):
    return await authenticate(world.core, token, CredentialKind.THREAD)


async def let_pass(world, **span):
    world.advance(**span)
    await housekeeping.recover(world.core)
    await world.run_jobs()


async def test_a_wakeup_has_ids_and_a_token_and_no_mail(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk, subject="private-word", text="private-word")
    agent = await woken(world, desk)

    ((url, message_id, payload),) = world.callbacks.posted
    assert (url, message_id) == ("https://agent.example/wake", str(agent.run_id))
    assert (payload["data"]["inboundId"], payload["data"]["conversationId"]) == (
        str(mail.id),
        str(mail.thread_key),
    )
    assert "private-word" not in str(payload) and CUSTOMER not in str(payload)
    assert (await signs_in(world, tokens(world)[0])).run_id == agent.run_id


async def test_it_gets_the_context_that_the_hosted_agent_gets(world):
    hosted, desk = [await world.desk(runtime, instructions="Be brief.") for runtime in ("model", "webhook")]
    twin, mail = await world.receive(hosted), await world.receive(desk)

    run, tools = await world.services.webhook_agent.context(await woken(world, desk))

    (prompt,) = world.model.prompts
    assert (run.system, tools) == (prompt.system, prompt.tools)
    assert run.context == prompt.turns[0].text.replace(str(twin.id), str(mail.id))
    with refused("forbidden"):
        await world.services.webhook_agent.context(desk.key)


async def test_a_failed_wakeup_is_repeated_under_its_id_with_a_new_token(world):
    desk = await world.desk("webhook")
    world.callbacks.results += [DOWN, CallResult(None, "cannot connect")]
    mail = await world.receive(desk)
    await world.run_jobs()
    assert "HTTP 503" in (await world.fresh(mail)).reason_detail

    for seconds, tries in ((1, 1), (1, 2), (10, 3), (60, 3)):
        await let_pass(world, seconds=seconds)
        assert len(world.callbacks.posted) == tries

    assert len({message_id for _, message_id, _ in world.callbacks.posted}) == 1
    assert await reason_of(world, mail) is Reason.RUNNING
    await signs_in(world, tokens(world)[2])
    with refused("unauthorized"):
        await signs_in(world, tokens(world)[0])


@pytest.mark.parametrize(("results", "tries"), [([DOWN] * 9, 9), ([CallResult(410, "")], 1)])
async def test_a_webhook_that_stays_down_shows_why_and_can_be_tried_again(world, results, tries):
    desk = await world.desk("webhook")
    world.callbacks.results += results
    mail = await world.receive(desk)
    for _ in range(tries + 1):
        await let_pass(world, hours=12)

    assert len(world.callbacks.posted) == tries
    assert await reason_of(world, mail) is Reason.WEBHOOK_FAILURE
    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    assert (await world.act(await woken(world, desk), "reply", inboundId=mail.id, text="Hi"))[
        "state"
    ] == "sent"


async def test_a_worker_that_dies_during_the_request_loses_no_wakeup(world, monkeypatch):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)

    async def dies(*_):
        raise SystemError

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(world.callbacks, "post", dies)
        await world.run_jobs()
    await let_pass(world, seconds=31)

    assert [payload["data"]["inboundId"] for _, _, payload in world.callbacks.posted] == [str(mail.id)]


async def test_mail_escalated_between_two_tries_wakes_nobody(world):
    desk = await world.desk("webhook")
    world.callbacks.results.append(DOWN)
    mail = await world.receive(desk)
    await world.run_jobs()

    await world.act(desk.key, "escalate", inboundId=mail.id, reason="A refund")
    await let_pass(world, minutes=1)

    assert len(world.callbacks.posted) == 1
    assert await reason_of(world, mail) is Reason.ESCALATED


async def test_finishing_ends_the_token_keeps_the_note_and_wakes_for_the_next_mail(world):
    desk = await world.desk("webhook")
    first = await world.receive(desk)
    second = await world.receive(desk, after=first)
    agent = await woken(world, desk)
    assert len(world.callbacks.posted) == 1

    await world.services.webhook_agent.finish(agent, "Nothing to answer.")

    with refused("unauthorized"):
        await signs_in(world, tokens(world)[0])
    with refused("unauthorized"):
        await world.act(agent, "reply", inboundId=first.id, text="Too late")
    assert [note.text for note in await world.all(Message, origin=EventOrigin.AGENT)] == [
        "Nothing to answer."
    ]
    assert await reason_of(world, first) is Reason.AGENT_DECLINED
    assert (await world.get(Run, (await woken(world, desk)).run_id)).inbound_id == second.id


async def test_a_silent_agent_loses_its_token_after_five_minutes(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    agent = await woken(world, desk)
    await let_pass(world, seconds=299)
    assert await listed(world, agent)

    world.advance(seconds=1)

    with refused("unauthorized"):
        await listed(world, agent)
    await let_pass(world)
    assert await reason_of(world, mail) in CAN_RUN_AGAIN
    assert len(world.callbacks.posted) == 1


async def test_a_reply_ends_the_run_soon_and_repeating_it_buys_no_time(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    agent = await woken(world, desk)

    for _ in range(2):
        await world.act(agent, "reply", inboundId=mail.id, text="Hi")
        await let_pass(world, seconds=5)

    assert (await world.get(Run, agent.run_id)).state is RunState.COMPLETED
    assert (await reason_of(world, mail), len(world.transport.sent)) == (None, 1)


async def test_a_reply_that_a_limit_stops_is_kept_for_later(world):
    desk = await world.desk("webhook")
    await world.set_limits(desk, replies_per_recipient_day=1)
    first = await world.receive(desk)
    await world.act(await woken(world, desk), "reply", inboundId=first.id, text="One")
    second = await world.receive(desk)

    with refused("resource_conflict"):
        await world.act(await woken(world, desk), "reply", inboundId=second.id, text="Two")

    (kept,) = await world.all(Reply, inbound_id=second.id)
    assert (kept.state, kept.text) == (ReplyState.LIMITED, "Two")
