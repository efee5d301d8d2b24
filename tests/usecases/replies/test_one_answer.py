"""One answer for each of the sender's turns, and no dead end in the life of a reply."""

import asyncio

import pytest
from attrs import evolve

from mailward.adapters.memory.transport import MemoryTransport
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import Hold, ReplyState
from mailward.domain.usecases.intake import triage
from tests.support.agents import details_of, ids, listed, reason_of, refused, tell
from tests.support.decisions import approve, from_many, hosted_reply, in_bulk, needing_a_person, reject, retry
from tests.support.money import (
    PERMANENT,
    TRANSIENT,
    UNKNOWN,
    auto_desk,
    balance,
    in_turn,
    only,
    pass_time,
    reply,
    start_run,
)
from tests.support.world import World, calls, says


async def a_turn(world, desk, count):
    first = await world.receive(desk, text="Question 0")
    return [first, *[await world.receive(desk, after=first, text=f"Question {n}") for n in range(1, count)]]


async def test_quick_mails_in_a_thread_get_one_run_and_one_reply(world):
    desk = await world.desk()
    mails = await a_turn(world, desk, 6)
    await world.run_jobs()

    (prompt,), (sent,) = world.model.prompts, world.transport.sent
    assert all(f"Question {n}" in prompt.turns[0].text for n in range(6))
    assert "6 mails in this thread have no answer" in prompt.turns[0].text
    assert sent.in_reply_to == mails[-1].header_id
    assert {(each.answered, each.reason) for each in await world.all(InboundEmail)} == {(True, None)}


async def test_a_model_answer_with_four_reply_calls_sends_one_mail(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    four = [
        calls("arinova_email_reply", inboundId=mail.id, text=f"Answer {n}").tool_calls[0] for n in range(4)
    ]
    in_turn(world, evolve(says(""), tool_calls=tuple(four)))
    await world.run_jobs()

    assert [sent.text for sent in world.transport.sent] == ["Answer 0"]


async def test_a_reply_is_withheld_when_the_sender_writes_again_but_at_most_twice_in_a_row(world):
    desk = await world.desk(allowlist=("*",))
    await world.set_limits(desk, runs_per_sender_day=2)
    mails = [await world.receive(desk)]
    for sent_by_then in (0, 0, 1):
        call = await start_run(world)
        mails.append(await world.receive(desk, after=mails[0]))
        await call.finish(calls("arinova_email_reply", inboundId=mails[-2].id, text="The same words."))
        assert len(world.transport.sent) == sent_by_then

    assert [(await world.fresh(mail)).answered for mail in mails] == [True, True, True, False]
    await world.run_jobs()
    assert (len(world.transport.sent), await balance(world, desk)) == (2, 1_000 - 4 - 2)


async def test_pollers_answer_each_mail_once_unless_they_say_that_it_is_a_follow_up(world):
    desk = await auto_desk(world)
    mails = await from_many(world, desk, 5)

    writing = [reply(world, desk, mail, f"From poller {n}.") for mail in mails for n in range(3)]
    refusals = [
        each for each in await asyncio.gather(*writing, return_exceptions=True) if isinstance(each, Refusal)
    ]

    assert (len(world.transport.sent), len(refusals)) == (5, 10)
    assert {(each.code, details_of(each)["field"]) for each in refusals} == {(Code.CONFLICT, "followUp")}
    await reply(world, desk, mails[0], "One more thing.", followUp=True)
    assert len(world.transport.sent) == 6


async def test_coaching_replaces_the_disliked_draft(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail, disliked = await hosted_reply(world, desk)
    in_turn(world, calls("arinova_email_reply", inboundId=mail.id, text="Warmer words."), says("Done."))
    await tell(world, desk, mail, "Be warmer.")
    await world.run_jobs()

    await approve(world, desk, await only(world, Reply, state=ReplyState.PENDING_APPROVAL))
    with refused(Code.CONFLICT, "replaced"):
        await approve(world, desk, disliked, even_if_stale=True)

    assert [sent.text for sent in world.transport.sent] == ["Warmer words."]
    assert await needing_a_person(world, desk) == set()


async def test_the_reply_to_newer_mail_replaces_a_waiting_draft_and_answers_both(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    first, early = await hosted_reply(world, desk)
    second, late = await hosted_reply(world, desk, after=first)

    assert (await world.fresh(early)).state is ReplyState.SUPERSEDED
    assert await needing_a_person(world, desk) == {first.id, second.id}
    await approve(world, desk, late)
    assert {(each.answered, each.reason) for each in await world.all(InboundEmail)} == {(True, None)}


async def test_a_failed_reply_cannot_follow_the_one_that_replaced_it(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.results.append(PERMANENT)
    failed = await reply(world, desk, mail, "One.")
    await reply(world, desk, mail, "Two.")

    with refused(Code.CONFLICT, "replaced"):
        await retry(world, desk, failed)
    assert (await reason_of(world, mail), len(world.transport.sent)) == (None, 1)


async def test_a_delayed_reply_can_be_withdrawn_and_is_refunded(world):
    desk = await world.desk()
    world.transport.results.append(TRANSIENT)
    mail, delayed = await hosted_reply(world, desk)

    assert (await reject(world, desk, delayed)).refunded
    await pass_time(world, hours=1)

    assert (world.transport.sent, await balance(world, desk)) == ([], 999)
    assert await reason_of(world, mail) is Reason.REPLY_REJECTED


async def test_a_redraft_sees_the_draft_and_the_note_and_waits_under_any_policy(world):
    desk = await world.desk(reply_policy=ReplyPolicy.AUTO)
    world.transport.results.append(TRANSIENT)
    mail, delayed = await hosted_reply(world, desk)

    await reject(world, desk, delayed, redraft=True, note="Say <sorry> first.")
    await world.run_jobs()

    shown = world.model.prompts[-1].turns[0].text
    assert "It ships today." in shown.partition("turned this draft down")[2]
    assert "Say &lt;sorry&gt; first." in shown
    await approve(world, desk, await only(world, Reply, hold=Hold.REDRAFT))
    _, later = await hosted_reply(world, desk, after=mail)
    assert later.state is ReplyState.SENT
    assert "sorry" not in world.model.prompts[-1].turns[0].text


async def test_a_polling_agent_is_told_of_a_redraft_and_may_repeat_its_words(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    await reject(world, desk, await reply(world, desk, mail), redraft=True, note="Shorter.")
    await world.run_jobs()

    assert await listed(world, desk.key, unanswered=True) == ids(mail)
    told = (await world.act(desk.key, "get_inbound", inboundId=mail.id))["redraft"]
    assert told == {"draft": "It ships today.", "ownerNote": "Shorter."}
    assert (await reply(world, desk, mail)).state is ReplyState.PENDING_APPROVAL


async def test_an_unknown_outcome_that_is_left_says_so_and_goes_again_only_after_the_warning(world):
    desk = await world.desk()
    world.transport.results.append(UNKNOWN)
    mail, unknown = await hosted_reply(world, desk)

    assert (await reject(world, desk, unknown)).state is ReplyState.UNRESOLVED
    assert (await reason_of(world, mail), await needing_a_person(world, desk)) == (
        Reason.DELIVERY_UNRESOLVED,
        set(),
    )
    with refused(Code.CONFLICT):
        await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    with refused(Code.CONFLICT, "confirmDuplicate"):
        await retry(world, desk, unknown)
    assert (await retry(world, desk, unknown, even_if_unknown=True)).state is ReplyState.SENT


class StagedMemoryTransport(MemoryTransport):
    """Its first send stalls before it asks whether the mail may leave."""

    def __init__(self):
        super().__init__()
        self.stalled, self.go_on = asyncio.Event(), asyncio.Event()

    async def send_staged(self, mail, may_leave):
        if not self.stalled.is_set():
            self.stalled.set()
            await self.go_on.wait()
        return await self.send(mail) if await may_leave() else TRANSIENT


@pytest.mark.parametrize("database", [None, "database_url"])
async def test_a_sender_that_stalled_before_the_hand_over_is_replaced_and_cannot_send_a_copy(
    request, database
):
    world = World(database and request.getfixturevalue(database))
    world.transport = StagedMemoryTransport()
    async with world.open():
        desk = await auto_desk(world)
        mail = await world.receive(desk)
        stalled = asyncio.create_task(reply(world, desk, mail))
        await world.transport.stalled.wait()

        await pass_time(world, minutes=1)
        assert (await world.fresh(mail)).answered
        world.transport.go_on.set()

        assert ((await stalled).state, len(world.transport.sent)) == (ReplyState.SENT, 1)


async def test_a_withheld_reply_is_offered_when_no_later_one_comes(world):
    desk = await world.desk()
    question = await world.receive(desk)
    call = await start_run(world)
    await world.receive(desk, after=question, text="Thanks!")
    in_turn(world, calls("arinova_email_no_reply", inboundId=question.id, reason="It only says thanks."))
    await call.finish(calls("arinova_email_reply", inboundId=question.id, text="On Friday."))
    await world.run_jobs()

    draft = await only(world, Reply)
    assert (draft.state, draft.replaced, draft.stale) == (ReplyState.PENDING_APPROVAL, False, True)
    assert await needing_a_person(world, desk) == {question.id}
    await approve(world, desk, draft, even_if_stale=True)
    assert [sent.text for sent in world.transport.sent] == ["On Friday."]


@pytest.mark.parametrize(
    ("answers", "why"),
    [
        ([says("")], "empty answer"),
        ([calls("arinova_email_reply", text="To nobody."), says("Done.")], "refused: inboundId"),
    ],
)
async def test_a_run_that_ends_without_a_choice_needs_a_person(world, answers, why):
    desk = await world.desk()
    in_turn(world, *answers)
    mail = await world.receive(desk)
    await world.run_jobs()

    assert await needing_a_person(world, desk) == {mail.id}
    assert why in (await world.fresh(mail)).reason_detail


async def test_a_pause_while_the_model_writes_only_delays_the_answer(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    call = await start_run(world)
    await world.change(desk, paused=True)
    await call.finish(calls("arinova_email_reply", inboundId=mail.id, text="On Friday."))
    await world.run_jobs()
    assert (await reason_of(world, mail), world.transport.sent) == (Reason.PAUSED, [])

    await world.change(desk, paused=False)
    await world.run_jobs()

    assert len(world.transport.sent) == 1
    assert "paused" not in str([turn.text for turn in world.model.prompts[-1].turns[1:]])


async def test_a_failed_reply_that_a_later_one_followed_is_left_out_of_a_bulk_retry(world):
    desk = await world.desk()
    world.transport.results.append(PERMANENT)
    first, failed = await hosted_reply(world, desk)
    await hosted_reply(world, desk, after=first)

    result = await in_bulk(world, desk, "retry", reason=Reason.DELIVERY_FAILED)

    assert (result.done, result.skipped, (await world.fresh(failed)).stale) == (0, 1, True)


async def test_a_coached_draft_is_stale_if_the_old_one_was_approved_meanwhile(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail, draft = await hosted_reply(world, desk)
    await tell(world, desk, mail, "Make it nicer.")
    call = await start_run(world)
    world.advance(seconds=1)
    await approve(world, desk, draft)
    in_turn(world, says("Done."))
    await call.finish(calls("arinova_email_reply", inboundId=mail.id, text="Dear customer, on Friday."))

    result = await in_bulk(world, desk, "approve", reason=Reason.PENDING_APPROVAL)
    await world.run_jobs()

    assert (result.skipped, len(world.transport.sent)) == (1, 1)


async def test_dismissing_a_mail_dismisses_the_earlier_ones_of_its_turn(world):
    desk = await world.desk()
    in_turn(world, says(""))
    first, second, third = await a_turn(world, desk, 3)
    await world.run_jobs()

    await triage.dismiss(world.core, desk.owner, desk.agent.id, second.id)

    assert await needing_a_person(world, desk) == {third.id}
    assert await reason_of(world, first) is Reason.DISMISSED
