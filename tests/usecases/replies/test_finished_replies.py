"""Formatting, the signature, what the agent is told, and the note that comes with an escalation."""

from datetime import timedelta, timezone

import pytest

from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import Hold, ReplyAction, ReplyState
from mailward.domain.usecases.replies.escalation import hand_back
from mailward.entrypoints.views.mail import reply_view
from tests.support.decisions import approve, needing_a_person, reject
from tests.support.money import TRANSIENT, auto_desk, in_turn, only, pass_time, reply
from tests.support.world import calls


async def test_a_draft_leaves_as_its_owner_saw_it_whatever_becomes_of_the_signature(world):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.REVIEW, signature="Lamp Shop")
    mail = await world.receive(desk)
    draft = await reply(world, desk, mail, "It ships **today**.")
    seen = reply_view(draft, False).body
    await world.change(desk, signature="Chair Shop")

    assert await reply(world, desk, mail, "It ships **today**.") == draft
    await approve(world, desk, draft)
    (sent,) = world.transport.sent
    assert (sent.text, sent.html) == (seen.text, seen.html)
    assert sent.text == "It ships today.\n\n-- \nLamp Shop"
    assert "<strong>today</strong>" in sent.html


async def test_a_retry_is_the_same_mail_and_the_next_reply_has_the_new_signature(world):
    desk = await auto_desk(world, signature="Lamp Shop")
    mail = await world.receive(desk)
    world.transport.results.append(TRANSIENT)
    first = await reply(world, desk, mail)
    await world.change(desk, signature="Chair Shop")
    await pass_time(world, minutes=1)

    assert (await reply(world, desk, mail)).id == first.id
    await reply(world, desk, await world.receive(desk))
    assert [each.text.rpartition("\n")[2] for each in world.transport.sent] == ["Lamp Shop", "Chair Shop"]
    assert len(await world.all(Reply)) == 2


async def test_the_agent_is_told_the_local_time_and_how_its_text_is_shown(world):
    for desk in (await world.desk(), await world.desk(time_zone="pacific/kiritimati", signature="Shop")):
        await world.receive(desk)
        await world.run_jobs()

    plain, signed = (prompt.system for prompt in world.model.prompts)
    there = world.clock.now().astimezone(timezone(timedelta(hours=14)))
    assert signed.endswith(f"It is now {there:%a, %Y-%m-%d %H:%M}+14:00 (Pacific/Kiritimati).")
    assert "in their language" in plain and "Markdown" in plain
    assert "signature" in signed and "signature" not in plain


async def test_an_agent_with_a_key_reads_the_time_with_its_mail(world):
    desk = await world.desk("mcp", time_zone="Asia/Kolkata", signature="Shop")
    page = await world.act(desk.key, "get_inbound", inboundId=(await world.receive(desk)).id)
    assert page["now"].endswith("+05:30 (Asia/Kolkata)") and page["signatureAdded"]


NOTE = "A colleague will **write** to you."


def escalates(mail):
    return calls("arinova_email_escalate", inboundId=mail.id, reason="A refund.", note=NOTE)


async def test_a_note_reaches_the_sender_and_the_thread_still_needs_a_person(world):
    desk = await world.desk(signature="Shop")
    mail, later = await world.receive(desk), []

    async def respond(prompt):
        later.append(await world.receive(desk, after=mail, text="Hello?"))
        return escalates(mail)

    world.model.respond = respond
    await world.run_jobs()

    assert [sent.text for sent in world.transport.sent] == ["A colleague will write to you.\n\n-- \nShop"]
    assert len(world.model.prompts) == 1
    assert await needing_a_person(world, desk) == {mail.id, later[0].id}


@pytest.mark.parametrize("approved", [True, False])
async def test_a_note_waits_like_any_reply_and_the_escalation_outlasts_the_decision(world, approved):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail = await world.receive(desk)
    in_turn(world, escalates(mail))
    await world.run_jobs()

    note = await only(world, Reply)
    assert (note.state, world.transport.sent) == (ReplyState.PENDING_APPROVAL, [])
    assert reply_view(note, False).actions == (ReplyAction.APPROVE, ReplyAction.REJECT)
    await (approve if approved else reject)(world, desk, note)
    assert len(world.transport.sent) == approved
    assert (await world.fresh(mail)).reason is Reason.ESCALATED


async def test_a_repeated_escalation_sends_one_note(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)

    def call(key):
        return world.act(desk.key, "escalate", key=key, inboundId=mail.id, reason="A refund.", note=NOTE)

    first = await call("once")
    assert first["note"]["state"] == "sent" and await call(None) == first
    await hand_back(world.core, desk.owner, desk.agent.id, mail.thread_key)
    assert await call("once") == first
    assert (len(world.transport.sent), await needing_a_person(world, desk)) == (1, set())


async def test_a_refused_note_does_not_stop_the_escalation(world):
    desk = await auto_desk(world)
    answered, limited = await world.receive(desk), await world.receive(desk)
    await reply(world, desk, answered)
    await world.set_limits(desk, replies_per_recipient_day=1)

    for mail, why in ((answered, "answered already"), (limited, "Try again in")):
        result = await world.act(desk.key, "escalate", inboundId=mail.id, reason="A refund.", note=NOTE)
        assert why in result["noteRefused"]
    assert len(world.transport.sent) == 1
    assert await needing_a_person(world, desk) == {answered.id, limited.id}


async def test_a_note_under_an_agents_key_is_held_and_reaches_no_other_inbox(world):
    desk, other = await world.desk("mcp"), await world.desk("mcp")
    mail = await world.receive(desk)
    with pytest.raises(Refusal, match="mail"):
        await world.act(other.key, "escalate", inboundId=mail.id, reason="A refund.", note=NOTE)
    await world.act(desk.key, "escalate", inboundId=mail.id, reason="A refund.", note=NOTE)
    assert ((await only(world, Reply)).hold, world.transport.sent) == (Hold.AGENT_KEY, [])
