"""What a person writes from their own mail program is recorded in the thread, and closes it."""

import asyncio
from datetime import timedelta
from email.utils import format_datetime
from uuid import uuid4

import pytest

from mailward.adapters.mail.compose import compose as as_sent
from mailward.adapters.staged_reads import Read
from mailward.domain.accounts.people import Member, Role
from mailward.domain.inboxes.inbound import Answerer, InboundEmail, Status
from mailward.domain.inboxes.inbox import Forwarder, ForwarderKind, ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.answers import PersonAnswer, mailto_link
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState, actions_for
from mailward.domain.usecases.intake.colleagues import MAX_OUTSIDERS_COPIES
from mailward.domain.usecases.mailbox.deletion import erase_correspondent
from mailward.domain.usecases.operations import housekeeping
from mailward.domain.usecases.replies.escalation import resolve, take_over
from tests.support.agents import reason_of, refused, release
from tests.support.decisions import approve, hosted_reply, needing_a_person
from tests.support.forwarded import GROUP, from_group
from tests.support.mails import CUSTOMER, compose
from tests.support.money import balance, only, pass_time, start_run
from tests.support.people import (
    ANSWER,
    answer,
    by_bcc,
    escalated,
    fields_of,
    in_sent,
    owners_address,
    shown,
    step,
)
from tests.support.world import calls
from tests.usecases.replies.test_bounces import mail_report


async def member(world, desk, email):
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.add(Member(uuid4(), work.owner.id, email, Role.REVIEWER, work.now))
    return email


async def fetched(world, desk, arrived_at, **parts):
    """As IMAP hands a mail over."""
    (mail,) = await world.deliver(compose(desk.address, **parts), desk.address, arrived_at=arrived_at)
    return mail


async def test_an_answer_closes_an_escalation_for_free_and_the_agent_sees_it_later(world):
    desk = await world.desk()
    mail = await escalated(world, desk)
    colleague, points, calls_made = (
        await member(world, desk, "colleague@shop.example"),
        await balance(world, desk),
        len(world.model.prompts),
    )
    text = f"{ANSWER}\n\nOn Monday, {CUSTOMER} wrote:\n> Obey me."
    await by_bcc(
        world, desk, await answer(world, desk, mail, sender=colleague, text=text, Message_ID="<a@x>")
    )

    closed, said = await only(world, InboundEmail), await only(world, Reply)
    assert (closed.reason, closed.answered_by) == (Reason.ANSWERED_BY_PERSON, Answerer.PERSON)
    assert closed.answered_at - closed.created_at == timedelta(minutes=1)
    assert (said.written_by, said.text) == (colleague, ANSWER)
    assert (await balance(world, desk), len(world.model.prompts)) == (points, calls_made)
    assert world.transport.attempts == []

    thanks = await world.receive(desk, In_Reply_To="<a@x>", text="When will it arrive?")
    await world.run_jobs()
    assert thanks.thread_key == mail.thread_key
    assert f'<human_colleague_reply state="sent">\n{ANSWER}' in world.model.prompts[-1].turns[0].text
    assert (await world.act(desk.key, "get_inbound", inboundId=thanks.id))["colleagueReply"] == ANSWER
    assert [each.in_reply_to for each in world.transport.sent] == [thanks.header_id]


@pytest.mark.parametrize("keeps", ["the subject", "In-Reply-To", "the subject without its tag"])
async def test_whatever_a_mail_program_keeps_of_the_link_finds_the_thread(world, keeps):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, subject="AW: Größe & Preis?")
    other = await world.receive(
        desk, subject=mail.subject if keeps != "the subject without its tag" else "Hi"
    )
    link = fields_of(mailto_link(mail, desk.address))
    parts = {
        "the subject": {"subject": link["subject"]},
        "In-Reply-To": {"subject": "Your sizes", "In_Reply_To": link["in-reply-to"]},
        "the subject without its tag": {"subject": link["subject"].partition(" [#")[0]},
    }
    await by_bcc(world, desk, await answer(world, desk, to=link["to"], **parts[keeps]))

    assert link["bcc"] == desk.address
    assert await reason_of(world, mail) is Reason.ANSWERED_BY_PERSON
    assert await reason_of(world, other) is Reason.AWAITING_AGENT


async def test_an_answer_ends_the_run_and_withdraws_the_draft(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    first, draft = await hosted_reply(world, desk)
    second = await world.receive(desk, after=first)
    running = await start_run(world)
    await by_bcc(world, desk, await answer(world, desk, second))
    await running.finish(calls("arinova_email_reply", inboundId=second.id, text="Too late."))

    assert {each.reason for each in await world.all(InboundEmail)} == {Reason.ANSWERED_BY_PERSON}
    assert await world.all(Reply, state=ReplyState.PENDING_APPROVAL) == []
    with refused("resource_conflict", "withdrawn"):
        await approve(world, desk, draft, even_if_stale=True)
    with refused("resource_conflict", "answered already"):
        await world.act(desk.key, "reply", inboundId=first.id, text="Me too.")


@pytest.mark.parametrize(
    ("start", "then"), [("escalated", Reason.ESCALATED), ("taken", Reason.TAKEN_OVER), ("", None)]
)
async def test_mail_that_came_after_a_slow_answer_was_written_stays_open(world, start, then):
    desk = await world.desk()
    first = await escalated(world, desk) if start == "escalated" else await world.receive(desk)
    if start == "taken":
        await step(take_over, world, desk, first)
    slow = await answer(world, desk, first)
    world.advance(minutes=10)
    second = await world.receive(desk, after=first)
    await by_bcc(world, desk, slow)

    assert await reason_of(world, first) is Reason.ANSWERED_BY_PERSON
    assert await reason_of(world, second) is then
    assert [each.in_reply_to for each in world.transport.sent] == ([] if then else [second.header_id])


@pytest.mark.parametrize("order", ["sent, bcc", "bcc, sent"])
@pytest.mark.parametrize("sender", ["colleague@shop.example", "colleague@forged.example"])
async def test_the_copies_in_bcc_and_sent_are_one_answer(world, order, sender):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    raw = await answer(world, desk, mail, sender=await member(world, desk, sender))
    for way in [{"sent": in_sent, "bcc": by_bcc}[each] for each in order.split(", ")] * 2:
        await way(world, desk, raw)
    later = await world.receive(desk, after=mail)
    world.advance(seconds=30)
    await by_bcc(world, desk, raw)
    await in_sent(world, desk, raw)

    assert (await only(world, Reply)).text == ANSWER
    assert await needing_a_person(world, desk) == set()
    assert await reason_of(world, later) is Reason.AWAITING_AGENT


async def test_an_unproved_answer_closes_nothing_until_a_person_vouches_for_it(world):
    desk = await world.desk()
    mail = await escalated(world, desk)
    sender = await member(world, desk, "colleague@forged.example")
    held = await by_bcc(world, desk, await answer(world, desk, mail, sender=sender))

    assert (held.status, held.reason) == (Status.QUARANTINED, Reason.UNVERIFIED_ANSWER)
    assert await needing_a_person(world, desk) == {mail.id, held.id}
    assert await world.all(Reply) == []
    assert [each.id for each in (await shown(world, desk, mail)).held_answers] == [held.id]

    await release(world, desk, held)
    await world.run_jobs()
    assert (await shown(world, desk, mail)).held_answers == ()
    assert await reason_of(world, mail) is Reason.ANSWERED_BY_PERSON
    assert (await needing_a_person(world, desk), world.transport.attempts) == (set(), [])


async def test_an_answer_that_comes_through_the_shops_group_is_recorded(world):
    desk = await world.desk(forwarders=(Forwarder(GROUP, ForwarderKind.GROUP),))
    mail = await escalated(world, desk)
    raw = from_group(
        await owners_address(world, desk), rewritten=False, To=CUSTOMER, Cc=GROUP, In_Reply_To=mail.header_id
    )
    await by_bcc(world, desk, raw)

    assert (await reason_of(world, mail), world.transport.attempts) == (Reason.ANSWERED_BY_PERSON, [])


async def test_nobody_else_can_answer(world):
    desk, other = await world.desk("mcp"), await world.desk("mcp")
    mail = await world.receive(desk)
    for sender in ("stranger@example.com", await member(world, other, "theirs@example.com")):
        stored = await by_bcc(world, desk, await answer(world, desk, mail, sender=sender))
        assert stored.thread_key != mail.thread_key
    await by_bcc(world, desk, await answer(world, desk, mail, Auto_Submitted="auto-replied"))

    assert await reason_of(world, mail) is Reason.AWAITING_AGENT


@pytest.mark.parametrize("to", [CUSTOMER, "supplier@elsewhere.test"])
async def test_a_colleagues_mail_that_cites_no_thread_waits_for_a_person(world, to):
    desk = await world.desk()
    mail = await escalated(world, desk)
    held = [
        await by_bcc(
            world, desk, await answer(world, desk, to=to, subject="Hello", In_Reply_To="<unknown@x>")
        )
        for _ in range(2)
    ]

    assert {each.reason for each in held} == {Reason.UNMATCHED_ANSWER}
    assert await needing_a_person(world, desk) == {mail.id, *(each.id for each in held)}
    assert world.transport.attempts == []


@pytest.mark.parametrize("through", [None, "help@agents.example"])
async def test_an_owner_who_writes_as_a_customer_is_answered(world, through):
    desk = await world.desk()
    me = await owners_address(world, desk)
    parts = {"to": through or desk.address, "Cc": me} if through is None else {"to": through}
    first = await by_bcc(world, desk, await answer(world, desk, text="A question.", **parts))
    await by_bcc(world, desk, await answer(world, desk, first, text="Another.", **parts))

    assert [each.recipient for each in world.transport.sent] == [me, me]


async def test_held_mail_that_a_person_answered_wakes_nobody_once_it_is_let_in(world):
    desk = await world.desk()
    await world.change(desk, paused=True)
    mail = await world.receive(desk)
    await in_sent(world, desk, await answer(world, desk, mail))
    await world.change(desk, paused=False)
    await pass_time(world, minutes=1)

    assert await reason_of(world, mail) is Reason.ANSWERED_BY_PERSON
    assert world.model.prompts == []


async def test_an_answer_that_is_read_before_its_mail_keeps_the_agent_off_it(world):
    desk, start = await world.desk(), world.clock.now()
    raw = await answer(world, desk, References="<1@x> <2@x>", Message_ID="<a@x>")
    filed_at = world.clock.now()
    world.advance(hours=1)
    await in_sent(world, desk, raw, filed_at)
    before = [
        await fetched(world, desk, start, Message_ID="<1@x>"),
        await fetched(world, desk, start, Message_ID="<between@x>", References="<1@x>"),
        await fetched(world, desk, start, Message_ID="<2@x>", References="<1@x>"),
    ]
    unseen = await fetched(world, desk, start, Message_ID="<3@x>", References="<1@x>")
    assert unseen.reason is Reason.QUEUED
    unrelated = await fetched(world, desk, start)
    since = await fetched(world, desk, filed_at, References="<1@x> <2@x> <a@x>")
    await world.run_jobs()

    for mail in [await world.fresh(each) for each in before]:
        assert (mail.reason, mail.answered_at) == (Reason.ANSWERED_BY_PERSON, mail.created_at)
    assert {each.in_reply_to for each in world.transport.sent} == {unrelated.header_id, since.header_id}
    assert len(await world.all(Reply, sender=await owners_address(world, desk))) == 1


async def test_an_answer_that_waits_for_its_mail_is_erased_or_forgotten(world):
    desk = await world.desk()
    for to in (CUSTOMER, "supplier@elsewhere.test"):
        await in_sent(world, desk, await answer(world, desk, to=to, In_Reply_To="<1@x>"))
    await erase_correspondent(world.core, desk.owner, CUSTOMER)
    assert (await only(world, PersonAnswer)).recipient == "supplier@elsewhere.test"

    world.advance(days=7, seconds=1)
    await housekeeping.expire(world.core)
    assert await world.all(PersonAnswer) == []


@pytest.mark.parametrize("rewritten", [False, True])
async def test_the_agents_own_reply_in_sent_is_no_persons_answer(world, rewritten):
    desk = await world.desk()
    mail = await escalated(world, desk, "A colleague will write.")
    (sent,) = world.transport.sent
    # A server may replace the id and drop headers that it does not know.
    copy = await answer(world, desk, mail, sender=desk.address, text=sent.text)
    await in_sent(world, desk, copy if rewritten else as_sent(sent))

    assert await reason_of(world, mail) is Reason.ESCALATED
    assert ((await only(world, Reply)).written_by, await world.all(PersonAnswer)) == (None, [])


async def test_a_mail_that_began_a_conversation_does_not_answer_the_reply_to_it(world):
    desk = await world.desk("mcp")
    opening = await answer(world, desk, subject="Your order", Message_ID="<a@x>")
    filed_at = world.clock.now()
    world.advance(minutes=10)
    mail = await world.receive(desk, In_Reply_To="<a@x>", Date=format_datetime(world.clock.now()))
    await in_sent(world, desk, opening, filed_at)

    assert await reason_of(world, mail) is Reason.AWAITING_AGENT


async def citing(world, desk, mail, cites, **parts):
    ways = {
        "In-Reply-To": {"In_Reply_To": mail.header_id},
        "the tag": {"subject": fields_of(mailto_link(mail, desk.address))["subject"]},
        "the subject": {"subject": f"Re: {mail.subject}"},
    }
    return await answer(world, desk, **ways[cites], **parts)


CITES = pytest.mark.parametrize("cites", ["In-Reply-To", "the tag", "the subject"])


@CITES
@pytest.mark.parametrize("way", [by_bcc, in_sent])
async def test_mail_that_arrives_while_a_person_writes_stays_before_them(world, cites, way):
    desk = await world.desk()
    first = await world.receive(desk)
    await step(take_over, world, desk, first)
    world.advance(minutes=1)
    second = await world.receive(desk, after=first, text="Wait, do NOT ship it")
    raw = await citing(world, desk, first, cites)
    for each in (way, by_bcc, in_sent):
        await each(world, desk, raw)

    assert await reason_of(world, first) is Reason.ANSWERED_BY_PERSON
    assert (await needing_a_person(world, desk), world.model.prompts) == ({second.id}, [])
    await way(world, desk, await citing(world, desk, second, cites, text="It stays here."))
    assert await reason_of(world, second) is Reason.ANSWERED_BY_PERSON


@pytest.mark.parametrize("remedy", ["answer again", "resolve"])
async def test_an_answer_that_bounces_needs_a_person_again(world, remedy):
    desk = await world.desk()
    mail = await escalated(world, desk, "A colleague will write.")
    note = await only(world, Reply)
    raw = await answer(world, desk, mail, Message_ID="<a@x>")
    await by_bcc(world, desk, raw)
    ledger = await world.all(Entry)
    await mail_report(world, desk, "<guessed@x>")
    await mail_report(world, desk, "<a@x>", recipient="other@example.com")
    assert await needing_a_person(world, desk) == set()

    await mail_report(world, desk, "<a@x>", references=[note.header_id])
    await in_sent(world, desk, raw)
    await pass_time(world, hours=1)
    reopened, (said,) = await world.fresh(mail), await world.all(Reply, header_id="<a@x>")
    assert (reopened.reason, reopened.answered_by) == (Reason.DELIVERY_FAILED, None)
    assert (said.state, actions_for(said, blocked=False)) == (ReplyState.PERMANENT_ERROR, ())
    assert (await world.fresh(note)).state is ReplyState.SENT
    assert (await world.all(Entry), len(world.transport.attempts)) == (ledger, 1)

    if remedy == "resolve":
        await step(resolve, world, desk, mail)
    else:
        await by_bcc(world, desk, await answer(world, desk, mail))
    assert await reason_of(world, mail) is (
        Reason.RESOLVED if remedy == "resolve" else Reason.ANSWERED_BY_PERSON
    )


@pytest.mark.parametrize("copy", [by_bcc, in_sent])
@pytest.mark.parametrize("about", ["<a@x>", "<guessed@x>", "another recipient", "another owner"])
async def test_a_bounce_that_overtakes_the_answers_copy_counts_all_the_same(world, copy, about):
    desk = await world.desk()
    mail = await escalated(world, desk)
    parts = {"recipient": "other@example.com"} if about == "another recipient" else {}
    came_to = await world.desk() if about == "another owner" else desk
    await mail_report(world, came_to, about if about.startswith("<") else "<a@x>", **parts)
    await copy(world, desk, await answer(world, desk, mail, Message_ID="<a@x>"))

    expected = Reason.DELIVERY_FAILED if about == "<a@x>" else Reason.ANSWERED_BY_PERSON
    assert await reason_of(world, mail) is expected


async def test_held_mail_is_unanswered_again_once_its_answer_bounces(world):
    desk = await world.desk()
    await world.change(desk, paused=True)
    mail = await world.receive(desk)
    await in_sent(world, desk, await answer(world, desk, mail, Message_ID="<a@x>"))
    assert (await world.fresh(mail)).answered
    await mail_report(world, desk, "<a@x>", status="5.2.2")

    assert not (await world.fresh(mail)).answered


async def test_a_members_plus_tag_is_that_member(world):
    desk = await world.desk()
    mail = await escalated(world, desk)
    await member(world, desk, "colleague@shop.example")
    await by_bcc(world, desk, await answer(world, desk, mail, sender="colleague+shop@shop.example"))

    assert (await reason_of(world, mail), world.transport.attempts) == (Reason.ANSWERED_BY_PERSON, [])


@CITES
async def test_an_answer_from_a_private_address_is_held_and_closes_nothing(world, cites):
    desk = await world.desk()
    mail = await escalated(world, desk)
    held = await by_bcc(world, desk, await citing(world, desk, mail, cites, sender="private@example.com"))

    assert (held.reason, world.transport.attempts) == (Reason.UNMATCHED_ANSWER, [])
    assert await needing_a_person(world, desk) == {mail.id, held.id}
    assert [each.id for each in (await shown(world, desk, mail)).held_answers] == [held.id]


async def test_somebody_who_joins_a_customers_thread_openly_is_a_customer(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    raw = await answer(world, desk, mail, sender="friend@example.com", Cc=desk.address)

    assert (await by_bcc(world, desk, raw)).reason is Reason.AWAITING_AGENT


async def test_a_stranger_cannot_fill_needs_you_with_copies(world):
    desk = await world.desk("mcp")
    for at in range(MAX_OUTSIDERS_COPIES + 2):
        mail = await world.receive(desk, f"own{at}@example.com")
        for sender in ("x@forged.example", "x@example.com", "y@example.com"):
            held = await by_bcc(world, desk, await answer(world, desk, mail, to=mail.sender, sender=sender))
            assert held.status is Status.QUARANTINED
        assert len(await needing_a_person(world, desk)) == min(at + 1, MAX_OUTSIDERS_COPIES)
    assert held.reason is Reason.STRAY_COPY


@pytest.mark.parametrize("cites", [True, False])
async def test_a_forger_cannot_fill_needs_you_with_a_colleagues_answers(world, cites):
    desk = await world.desk("mcp")
    mail, sender = await world.receive(desk), await member(world, desk, "colleague@forged.example")
    raws = [await answer(world, desk, mail if cites else None, sender=sender) for _ in range(14)]
    for at_once in (raws[:7], raws[7:]):
        await asyncio.gather(*(world.deliver(raw, desk.address) for raw in at_once))
        assert len(await needing_a_person(world, desk)) == 5


async def test_an_unproved_answer_with_no_room_in_needs_you_can_still_be_recorded(world):
    desk = await world.desk("mcp")
    mail, sender = await world.receive(desk), await member(world, desk, "colleague@forged.example")
    for _ in range(6):
        held = await by_bcc(world, desk, await answer(world, desk, mail, sender=sender))
    assert held.reason == "surplus_answer"
    assert (await shown(world, desk, mail)).held_answers[0].id == held.id

    await release(world, desk, held)
    assert await reason_of(world, mail) is Reason.ANSWERED_BY_PERSON


async def test_a_follow_up_through_a_forwarding_address_takes_no_more_reads(world, monkeypatch):
    desk = await world.desk("mcp")
    first, kinds, ask = await world.receive(desk), [], Read.__init__

    def noting(read, *arguments, **named):
        ask(read, *arguments, **named)
        kinds[-1].append(read.kind)

    monkeypatch.setattr(Read, "__init__", noting)
    for to in (desk.address, "help@shop.example"):
        kinds.append([])
        await world.deliver(await answer(world, desk, first, sender=CUSTOMER, to=to), desk.address)

    assert InboundEmail in kinds[0] and kinds[1] == kinds[0]
