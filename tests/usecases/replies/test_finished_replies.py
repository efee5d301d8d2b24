"""Formatting, the signature, what the agent is told, and the note that comes with an escalation."""

from datetime import timedelta, timezone

from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.replies.reply import Reply
from mailward.entrypoints.views.mail import reply_view
from tests.support.decisions import approve
from tests.support.money import TRANSIENT, auto_desk, pass_time, reply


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
    assert signed.endswith(f"It is now {there:%A, %Y-%m-%d %H:%M}+14:00 (Pacific/Kiritimati).")
    assert "in their language" in plain and "Markdown" in plain
    assert "signature" in signed and "signature" not in plain
