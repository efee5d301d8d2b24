"""The lists say what is so, and a slip can be taken back."""

import pytest

from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.mail_states import MailAction, actions_for, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.conversations import chat, messages
from mailward.domain.usecases.intake import triage
from tests.support.agents import ids, listed, woken
from tests.support.world import FORGED
from tests.usecases.mailbox.test_mail_lists import page


async def decide(verdict, world, desk, mail, *more):
    await verdict(world.core, desk.owner, desk.agent.id, mail.id, *more)
    return await world.fresh(mail)


async def test_a_conversation_stands_for_its_thread_in_all_mail(world):
    desk = await world.desk("mcp")
    first = await world.receive(desk)
    last = await world.receive(desk, after=first)
    away = await world.receive(desk, after=last, subject="Out of office", Auto_Submitted="auto-replied")
    spam = await decide(triage.discard, world, desk, await world.receive(desk, FORGED))

    for _ in ("held", "discarded"):
        rows = [each.listed for each in (await page(world, desk, status="all")).items]
        assert [(row.mail, row.inbound_count, row.mail_count) for row in rows] == [(spam, 1, 1), (last, 2, 3)]
        await decide(triage.discard, world, desk, away)


async def test_a_discard_is_taken_back_or_the_mail_released_and_twice_is_once(world):
    desk = await world.desk("mcp")
    held = await world.receive(desk, FORGED)
    (unreadable,) = await world.deliver(b"X: " + b"x" * 300_000, desk.address)
    tally, entries = await world.all(Tally), await world.all(Entry)

    for mail, offered in ((held, {MailAction.RELEASE, MailAction.ALLOW_SENDER}), (unreadable, set())):
        discarded = await decide(triage.discard, world, desk, mail)
        assert {*actions_for(discarded, paused=False)} == {MailAction.RESTORE, *offered}
        assert [await decide(triage.restore, world, desk, mail) for _ in range(2)] == [mail, mail]
    assert await world.all(Tally) == tally
    for mail in (held, unreadable):
        await decide(triage.discard, world, desk, mail)
    with pytest.raises(Refusal, match="could not be read"):
        await decide(triage.release, world, desk, unreadable, False)
    for _ in range(2):
        released = await decide(triage.release, world, desk, held, False)

    assert (released.status, released.discarded_at) == (Status.DISPATCHED, None)
    assert len(await world.all(Entry)) == len(entries) + 1
    assert (await world.fresh(unreadable)).status is Status.DISCARDED


async def test_restored_mail_meets_what_changed_while_it_was_discarded(world):
    desk = await world.desk("mcp")
    stranger = await decide(triage.discard, world, desk, await world.receive(desk, "a@example.org"))
    await world.change(desk, paused=True)
    waiting = await decide(triage.discard, world, desk, await world.receive(desk))
    await world.change(desk, paused=False, allowlist=("example.com", "example.org"))
    await world.run_jobs()

    assert (await decide(triage.restore, world, desk, stranger)).reason is Reason.NOW_ALLOWED
    assert (await decide(triage.restore, world, desk, waiting)).status is Status.DISPATCHED


async def test_sent_goes_by_the_last_reply_of_each_thread(world):
    desk = await world.desk("mcp", reply_policy="auto")
    first, second, third = [await world.receive(desk) for _ in range(3)]
    follow_up = await world.receive(desk, after=second)

    async def answer(mail, text, **more):
        world.advance(days=1)
        await world.act(desk.key, "reply", inboundId=mail.id, text=text, **more)
        await world.run_jobs()

    async def shown(**filters):
        found = await page(world, desk, folder="sent", **filters)
        return [each.snippet for each in found.items], found.next_cursor

    for mail, text in ((follow_up, "One"), (third, "Two"), (first, "Three\n\nlines")):
        await answer(mail, text)
    snippets, cursor = await shown(limit=2)
    await answer(follow_up, "Four", followUp=True)

    assert (snippets, await shown(limit=2, cursor=cursor)) == (["Three lines", "Two"], (["One"], None))
    assert await shown() == (["Four", "Three lines", "Two"], None)
    assert await shown(**{"from": "2030-01-16", "to": "2030-01-17"}) == (["Two", "One"], None)
    assert await shown(hasAttachment=True) == ([], None)
    newest = (await page(world, desk, folder="sent")).items[0]
    assert newest.replied_at == max(reply.sent_at for reply in await world.all(Reply))


async def test_a_thread_is_read_only_as_far_as_it_was_seen(world):
    desk = await world.desk("mcp")
    first = await world.receive(desk)
    seen, later = [await world.receive(desk, after=first) for _ in range(2)]

    await triage.mark_read(
        world.core, desk.owner.owner_id, desk.agent.id, True, thread_keys=[first.thread_key], up_to=seen.id
    )

    assert await world.all(InboundEmail, read_at=None) == [later]


async def test_a_chat_lists_as_unanswered_whatever_has_no_answer(world):
    desk, mails = await world.desk("webhook"), []
    waiting = (Reason.PENDING_APPROVAL, Reason.ESCALATED, Reason.AGENT_DECLINED, Reason.DELIVERY_FAILED)
    for reason in (*waiting, None, Reason.DISMISSED, Reason.RESOLVED):
        mails.append(await world.receive(desk))
        async with world.core.locked(desk.owner.owner_id) as work:
            work.save_mail(set_state(mails[-1], reason))
    talk = await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "")
    await chat.post(world.core, desk.owner.owner_id, talk.conversation.id, messages.Posting("What is open?"))

    assert await listed(world, await woken(world, desk), unanswered=True) == ids(*mails[: len(waiting)])
    assert await listed(world, desk.key, unanswered=True) == []
