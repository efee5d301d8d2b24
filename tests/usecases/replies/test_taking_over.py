"""A person takes a thread over, resolves it or hands it back."""

import pytest

from mailward.domain.agents.run import Run, RunState
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.team.assignments import Assignment
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.replies.escalation import hand_back, resolve, take_over
from tests.support.agents import listed, reason_of, refused, tell
from tests.support.decisions import approve, hosted_reply, needing_a_person, reject, retry
from tests.support.money import (
    ACCEPTED,
    TRANSIENT,
    UNKNOWN,
    auto_desk,
    balance,
    in_turn,
    only,
    pass_time,
    start_run,
    start_send,
)
from tests.support.people import escalated, step
from tests.support.world import FORGED, calls, says
from tests.usecases.agents.test_claims import claimed, new_key, nothing_for
from tests.usecases.workflows.test_workflows import AGENT, delivering, hook


async def test_taking_over_ends_the_run_and_its_late_reply_goes_nowhere(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    running = await start_run(world)
    await step(take_over, world, desk, mail)
    await running.finish(calls("arinova_email_reply", inboundId=mail.id, text="Too late."))
    await pass_time(world, hours=1)

    assert (await only(world, Run)).state is RunState.CANCELLED
    assert world.transport.attempts == []
    assert await needing_a_person(world, desk) == {mail.id}
    assert not (await world.fresh(mail)).unnoticed
    assert (await only(world, Assignment)).person_id == desk.owner.owner_id


async def test_taking_over_ends_a_claim_and_handing_back_offers_the_thread_again(world):
    desk = await world.desk("mcp")
    mail, key = await world.receive(desk), await new_key(world, desk)
    _, holder = await claimed(world, key)
    await step(take_over, world, desk, mail)

    with refused("unauthorized"):
        await world.act(holder, "reply", inboundId=mail.id, text="Too late.")
    assert await nothing_for(world, key)
    await step(hand_back, world, desk, mail)
    await world.run_jobs()
    assert (await claimed(world, key))[0]["inboundId"] == str(mail.id)


async def test_a_workflow_goes_on_in_a_taken_over_thread_but_its_agent_step_waits(world):
    desk, _ = await delivering(world, hook("crm"), AGENT)
    first = await world.receive(desk)
    await step(take_over, world, desk, first)
    second = await world.receive(desk, after=first)
    await pass_time(world, hours=1)

    assert (len(world.callbacks.posted), world.model.prompts) == (2, [])
    assert await needing_a_person(world, desk) == {first.id, second.id}
    await step(hand_back, world, desk, first)
    await pass_time(world, hours=1)
    assert (len(world.transport.sent), await needing_a_person(world, desk)) == (1, set())


async def test_new_mail_waits_for_the_person_until_one_run_answers_it_all(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    first, draft = await hosted_reply(world, desk)
    for _ in range(2):
        await step(take_over, world, desk, first)
    second = await world.receive(desk, after=first)
    await world.run_jobs()

    assert [await reason_of(world, each) for each in (first, second)] == [Reason.TAKEN_OVER] * 2
    assert len(world.model.prompts) == 1
    with refused("resource_conflict", "withdrawn"):
        await approve(world, desk, draft, even_if_stale=True)
    with refused("resource_conflict", "taken this thread over"):
        await world.act(desk.key, "reply", inboundId=second.id, text="Let me.")

    await step(hand_back, world, desk, first)
    await world.run_jobs()
    await approve(world, desk, await only(world, Reply, state=ReplyState.PENDING_APPROVAL))
    assert len(world.transport.sent) == 1
    assert [await reason_of(world, each) for each in (first, second)] == [None, None]


async def test_a_delayed_reply_is_withdrawn_and_refunded(world):
    desk = await world.desk()
    world.transport.results.append(TRANSIENT)
    mail, delayed = await hosted_reply(world, desk)
    before = await balance(world, desk)
    await step(take_over, world, desk, mail)
    await pass_time(world, hours=1)

    assert (len(world.transport.attempts), await balance(world, desk)) == (1, before + 1)
    with refused("resource_conflict", "withdrawn"):
        await retry(world, desk, delayed)


@pytest.mark.parametrize(
    ("outcome", "state", "answers_again"),
    [
        (ACCEPTED, ReplyState.SENT, False),
        (TRANSIENT, ReplyState.REJECTED, True),
        (UNKNOWN, ReplyState.UNRESOLVED, False),
    ],
)
async def test_a_send_in_flight_gets_its_outcome_and_no_second_try(world, outcome, state, answers_again):
    desk = await auto_desk(world)
    world.transport.deduplicates = True
    mail = await world.receive(desk)
    sending = await start_send(world, world.act(desk.key, "reply", inboundId=mail.id, text="On its way."))
    await step(take_over, world, desk, mail)
    await sending.finish(outcome)
    await pass_time(world, hours=1)

    assert ((await only(world, Reply)).state, len(world.transport.attempts)) == (state, 1)
    assert await reason_of(world, mail) is Reason.TAKEN_OVER

    await step(hand_back, world, desk, mail)
    await world.run_jobs()
    assert bool(await listed(world, desk.key, unanswered=True)) is answers_again


async def test_the_agent_still_drafts_when_the_person_asks_it_to(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    await step(take_over, world, desk, mail)
    await tell(world, desk, mail, "Draft something.")
    await world.run_jobs()
    await reject(world, desk, await only(world, Reply, state=ReplyState.PENDING_APPROVAL))

    assert await reason_of(world, mail) is Reason.TAKEN_OVER


@pytest.mark.parametrize("note", ["", "A colleague will write."])
async def test_handing_an_escalation_back_runs_the_agent(world, note):
    desk = await world.desk()
    mail = await escalated(world, desk, note)
    await step(hand_back, world, desk, mail)
    assert await reason_of(world, mail) is Reason.QUEUED
    await world.run_jobs()

    assert "has handed this thread back" in world.model.prompts[-1].turns[0].text
    assert world.transport.sent[-1].text == "It ships today."
    assert await reason_of(world, mail) is None


async def test_a_note_alone_does_not_close_mail_that_was_handed_back(world):
    desk = await world.desk()
    mail = await escalated(world, desk, "A colleague will write.")
    await step(hand_back, world, desk, mail)
    in_turn(world, says("I still cannot help."))
    await world.run_jobs()

    assert await needing_a_person(world, desk) == {mail.id}


async def test_resolving_closes_all_that_waits_and_the_next_mail_is_the_agents(world):
    desk = await world.desk()
    first = await escalated(world, desk)
    second = await world.receive(desk, after=first)
    for _ in range(2):
        await step(resolve, world, desk, first)

    assert [await reason_of(world, each) for each in (first, second)] == [Reason.RESOLVED] * 2
    with refused("resource_conflict", "resolved"):
        await world.act(desk.key, "reply", inboundId=second.id, text="One more thing.")
    third = await world.receive(desk, after=second)
    await world.run_jobs()
    assert [each.in_reply_to for each in world.transport.sent] == [third.header_id]


async def test_a_thread_that_was_resolved_by_mistake_can_be_tried_again(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    await step(resolve, world, desk, mail)
    await world.run_jobs()
    assert world.model.prompts == []

    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    await world.run_jobs()
    assert (await reason_of(world, mail), len(world.transport.sent)) == (None, 1)


@pytest.mark.parametrize("action", [take_over, resolve, hand_back])
async def test_only_a_thread_of_ones_own_that_the_agent_had(world, action):
    desk, other = await world.desk(), await world.desk()
    with refused("resource_not_found"):
        await step(action, world, desk, await world.receive(other))
    with refused("resource_not_found", "held"):
        await step(action, world, desk, await world.receive(desk, FORGED))
