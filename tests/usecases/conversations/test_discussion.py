import asyncio
from functools import partial

import pytest
from attrs import evolve

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.conversations import (
    MAX_WAITING_MESSAGES,
    Conversation,
    EventOrigin,
    Message,
    ThreadSession,
)
from mailward.domain.agents.events import EventType
from mailward.domain.agents.run import Run, RunState
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import Hold
from mailward.domain.usecases.conversations import chat, discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import catch_up
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.agents import details_of
from tests.support.polling import until
from tests.support.world import FORGED, answers_the_mail, says


async def code_of(attempt):
    with pytest.raises(Refusal) as refused:
        await attempt
    return refused.value.code


async def quiet_thread(world, desk=None, **parts):
    """A thread whose mail the agent has looked at. From here on the agent only talks."""
    world.model.respond = lambda prompt: says("Noted.")
    desk = desk or await world.desk()
    mail = await world.receive(desk, **parts)
    await world.run_jobs()
    world.advance(seconds=1)
    return desk, mail


async def balance(world, desk):
    return (await world.get(Owner, desk.owner.owner_id)).paid_points


async def test_the_timeline_says_who_wrote_what_and_pages_through_it(world):
    desk = await world.desk()
    mail = await world.receive(desk, text="mail-words")
    await world.run_jobs()
    world.advance(seconds=1)
    world.model.respond = lambda prompt: says("It was late.")
    await discussion.post(world.core, desk.thread(mail), Posting("Why?"))
    world.advance(seconds=1)
    await world.run_jobs()

    entries, cursor = [], None
    while not entries or cursor:
        page = await discussion.timeline(world.core, desk.thread(mail), PageRequest(cursor, 2))
        entries, cursor = [*page.items[::-1], *entries], page.next_cursor

    said = [(message.origin, message.text) for message, _ in entries]
    assert said[0] == (EventOrigin.INBOUND_EMAIL, "")
    assert said[-2:] == [(EventOrigin.OWNER, "Why?"), (EventOrigin.AGENT, "It was late.")]
    assert [(message.origin, reply.inbound_id) for message, reply in entries if reply] == [
        (EventOrigin.EMAIL_REPLY, mail.id)
    ]
    assert len(entries) == len(await world.all(Message))
    assert len(world.transport.sent) == 1


async def test_a_reply_after_private_notes_waits_for_the_owner(world):
    desk, mail = await quiet_thread(world)
    world.model.respond = answers_the_mail

    await discussion.post(world.core, desk.thread(mail), Posting("Offer at most 10% off."))
    await world.run_jobs()

    assert ([reply.hold for reply in await world.all(Reply)], world.transport.sent) == (
        [Hold.PRIVATE_NOTES],
        [],
    )


@pytest.mark.parametrize("key", ["idempotency_key", "client_message_id"])
async def test_a_repeated_message_is_stored_charged_and_answered_once(world, key):
    desk, mail = await quiet_thread(world)
    _, elsewhere = await quiet_thread(world, desk)
    post, before = partial(discussion.post, world.core), await balance(world, desk)

    same = await asyncio.gather(*(post(desk.thread(mail), Posting("Hi\r\n", **{key: "k"})) for _ in range(4)))
    await world.run_jobs()

    assert len({message.id for message in same}) == before - await balance(world, desk) == 1
    assert len(await world.all(Run, message_id=same[0].id)) == 1
    assert await code_of(post(desk.thread(mail), Posting("Other", **{key: "k"}))) is Code.CONFLICT
    assert (await post(desk.thread(elsewhere), Posting("Hi", **{key: "k"}))).id != same[0].id


async def test_a_refused_message_leaves_no_trace(world):
    desk, mail = await quiet_thread(world, await world.desk(owner=await world.owner(2)))
    _, elsewhere = await quiet_thread(world, desk)
    post = partial(discussion.post, world.core, desk.thread(mail))

    assert await code_of(post(Posting(" \n"))) is Code.INVALID
    assert await code_of(post(Posting("Hi", elsewhere.id))) is Code.NOT_FOUND
    assert await code_of(post(Posting("Hi"))) is Code.INSUFFICIENT_CREDIT
    assert await world.all(Message, origin=EventOrigin.OWNER) == []
    assert not (await world.get(ThreadSession, mail.thread_key)).has_private_notes


async def test_only_so_many_messages_can_wait(world):
    desk, mail = await quiet_thread(world)
    for _ in range(MAX_WAITING_MESSAGES):
        await discussion.post(world.core, desk.thread(mail), Posting("Hi"))

    assert await code_of(discussion.post(world.core, desk.thread(mail), Posting("Hi"))) is Code.CONFLICT


@pytest.mark.parametrize("status", [Status.QUARANTINED, Status.DISCARDED, Status.FAILED])
async def test_a_thread_without_dispatched_mail_has_no_discussion(world, status):
    desk = await world.desk()
    if status is Status.FAILED:
        (mail,) = await world.deliver(b"X: " + b"x" * 300_000, desk.address)
    else:
        mail = await world.receive(desk, FORGED)
    if status is Status.DISCARDED:
        await triage.discard(world.core, desk.owner, desk.agent.id, mail.id)

    assert (await world.fresh(mail)).status is status
    assert await code_of(discussion.ensure_session(world.core, desk.thread(mail))) is Code.CONFLICT
    assert await code_of(discussion.post(world.core, desk.thread(mail), Posting("Hi"))) is Code.CONFLICT
    assert await code_of(discussion.get_session(world.core, desk.thread(mail))) is Code.NOT_FOUND
    assert await world.all(Conversation) == []


async def test_newly_quarantined_mail_stays_out_of_a_discussion_that_goes_on(world):
    desk, mail = await quiet_thread(world, text="honest-words")
    await world.change(desk, allowlist=())
    held = await world.receive(desk, after=mail, text="held-words")
    thread = desk.thread(held)

    assert (held.status, held.thread_key) == (Status.QUARANTINED, mail.thread_key)
    assert await code_of(discussion.post(world.core, thread, Posting("Hi", held.id))) is Code.NOT_FOUND
    await discussion.ensure_session(world.core, thread)
    assert (await discussion.post(world.core, thread, Posting("Hi"))).inbound_id == mail.id
    await world.run_jobs()

    shown = world.model.prompts[-1].turns[0].text
    assert ("honest-words" in shown, "held-words" in shown) == (True, False)
    assert len(await world.all(ThreadSession)) == 1


async def test_a_thread_is_reached_only_through_its_own_owner_and_agent(world):
    desk, mail = await quiet_thread(world)
    sibling, stranger = await world.desk(owner=desk.owner), await world.desk()
    borrowed = evolve(desk.thread(mail), owner_id=stranger.owner.owner_id)
    # A matching value inside a message of the caller's own opens nothing.
    _, own = await quiet_thread(world, stranger, In_Reply_To=mail.header_id, subject=str(mail.thread_key))
    await discussion.post(world.core, stranger.thread(own), Posting("Hi", None, str(mail.thread_key)))

    for thread in (sibling.thread(mail), stranger.thread(mail), borrowed):
        for attempt in (
            partial(discussion.get_session, world.core, thread),
            partial(discussion.ensure_session, world.core, thread),
            partial(discussion.timeline, world.core, thread, PageRequest()),
            partial(discussion.post, world.core, thread, Posting("Hi")),
            partial(discussion.cancel, world.core, desk.owner, thread),
            partial(
                world.services.reading.thread,
                thread.owner_id,
                thread.agent_id,
                mail.thread_key,
                PageRequest(),
            ),
        ):
            assert await code_of(attempt()) is Code.NOT_FOUND


async def test_cancel_stops_that_threads_run_and_nothing_else(world):
    desk, mail = await quiet_thread(world)
    _, other = await quiet_thread(world, desk)
    go_on, asked_before = asyncio.Event(), len(world.model.prompts)

    async def slowly(prompt):
        await go_on.wait()
        return says("Late words.")

    world.model.respond = slowly
    first, beside = [await discussion.post(world.core, desk.thread(m), Posting("Hi")) for m in (mail, other)]
    running = [asyncio.create_task(world.run_job(world.take_job())) for _ in range(2)]
    await until(lambda: len(world.model.prompts) == asked_before + 2)
    since = world.clock.now()

    cancelled = [await discussion.cancel(world.core, desk.owner, desk.thread(mail)) for _ in range(2)]
    replayed = await catch_up.missed(world.core, desk.owner.owner_id, since)
    go_on.set()
    await asyncio.gather(*running)

    assert cancelled == [True, False]
    (stopped,), (finished,) = [await world.all(Run, message_id=each.id) for each in (first, beside)]
    assert (stopped.state, finished.state) == (RunState.CANCELLED, RunState.COMPLETED)
    assert (await world.fresh(first)).reason is Reason.CANCELLED
    assert [each.conversation_id for each in await world.all(Message, text="Late words.")] == [
        other.thread_key
    ]
    states = {each.data.get("runId"): (each.type, each.data.get("state")) for each in replayed}
    assert states[str(stopped.id)] == (EventType.CANCELLED, "cancelled")
    assert states[str(finished.id)] == (EventType.RUN, "running")


async def test_a_paused_inbox_holds_new_mail_and_takes_up_waiting_work_on_resume(world):
    desk, mail = await quiet_thread(world)
    waiting = await world.receive(desk)
    await world.change(desk, paused=True)
    message = await discussion.post(world.core, desk.thread(mail), Posting("Hi"))
    held = await world.receive(desk)
    await world.run_jobs()

    assert [(await world.fresh(each)).reason for each in (waiting, message, held)] == [Reason.PAUSED] * 3
    assert len(world.model.prompts) == 1
    await world.change(desk, paused=False)
    await world.run_jobs()
    assert len(world.model.prompts) == 4
    assert (await world.fresh(held)).status is Status.DISPATCHED


async def test_a_client_too_far_behind_is_told_to_look_again(world, monkeypatch):
    since = world.clock.now()
    desk, _ = await quiet_thread(world)
    monkeypatch.setattr(catch_up, "MAX_REPLAYED", 1)

    events = await catch_up.missed(world.core, desk.owner.owner_id, since)

    assert [event.type for event in events] == [EventType.UNREAD_COUNT, EventType.RESYNC]


async def test_a_chat_is_answered_counted_unread_searched_and_exported(world):
    desk, _ = await quiet_thread(world)
    owner_id = desk.owner.owner_id
    made, _ = [(await chat.create(world.core, owner_id, desk.agent.id, "")).conversation for _ in range(2)]
    await chat.post(world.core, owner_id, made.id, Posting("Is 100% in stock?"))
    world.advance(seconds=1)
    await world.run_jobs()

    for words in ("NOTED", "100%"):
        (found,) = (await chat.page(world.core, owner_id, words, PageRequest())).items
        assert (found.conversation.title, found.unread) == ("Is 100% in stock?", 1)
    await chat.mark_read(world.core, owner_id, made.id)
    assert (await chat.get(world.core, owner_id, made.id)).unread == 0
    assert [each.text for each in await chat.transcript(world.core, owner_id, made.id)] == [
        "Is 100% in stock?",
        "Noted.",
    ]
    await chat.delete(world.core, desk.owner, made.id)
    assert await world.all(Message, conversation_id=made.id) == []


async def test_a_chat_search_can_be_paged_while_chats_are_added(world):
    desk = await world.desk()
    create = partial(chat.create, world.core, desk.owner.owner_id, desk.agent.id, "Stock")
    search = partial(chat.page, world.core, desk.owner.owner_id, "stock")
    oldest, _ = await create(), await create()

    first_page = await search(PageRequest(limit=1))
    await create()

    assert (await search(PageRequest(first_page.next_cursor))).items == (oldest,)


async def test_a_mail_discussion_is_no_chat_and_points_only_its_owner_to_the_mail(world):
    desk, mail = await quiet_thread(world)
    await discussion.post(world.core, desk.thread(mail), Posting("private-words"))
    core, key, stranger = world.core, mail.thread_key, await world.owner()
    location = f"/email?tab=inbox&inbox={desk.inbox.id}&email={mail.id}&view=agent"

    for words in ("", "private-words"):
        assert (await chat.page(core, desk.owner.owner_id, words, PageRequest())).items == ()
    for caller, details in ((desk.owner, {"location": location}), (stranger, {})):
        for attempt in (
            *(
                partial(use, core, caller.owner_id, key)
                for use in (chat.get, chat.transcript, chat.mark_read, chat.cancel)
            ),
            partial(chat.timeline, core, caller.owner_id, key, PageRequest()),
            partial(chat.post, core, caller.owner_id, key, Posting("Hi")),
            partial(chat.delete, core, caller, key),
        ):
            with pytest.raises(Refusal) as refused:
                await attempt()
            assert (refused.value.code, details_of(refused.value)) == (Code.NOT_FOUND, details)
