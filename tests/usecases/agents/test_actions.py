"""What an agent can find and read, and from where it can reply."""

import asyncio
from uuid import uuid4

import pytest
from attrs import evolve

from mailward.domain.agents.catalog import (
    ACTIONS,
    BY_NAME,
    MAX_RESULT_LENGTH,
    PROMPT_XML,
    RUN_TOOLS,
    TOOLS,
    ActionCall,
)
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.events import EventType
from mailward.domain.agents.untrusted import tool_result
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.conversations import chat, discussion, messages
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.replies.escalation import hand_back
from tests.adapters.test_reader_html import pdf
from tests.support.agents import ids, listed, refused, release, woken
from tests.support.mails import CUSTOMER
from tests.support.polling import until
from tests.support.world import FORGED

STRANGER = "stranger@example.net"


def test_the_catalog_is_flat_small_and_cannot_be_changed():
    names = [
        f"arinova.email.{name}"
        for name in (
            "list_inbound",
            "get_inbound",
            "reply",
            "escalate",
            "search_knowledge",
            "no_reply",
            "claim",
        )
    ]
    assert [action.name for action in ACTIONS] == names
    assert [BY_NAME[tool.name] for tool in TOOLS] == [BY_NAME[name] for name in names]
    assert all(tool.name in PROMPT_XML for tool in RUN_TOOLS)
    assert len(PROMPT_XML) < 300
    assert set(BY_NAME["arinova_email_reply"].tool.parameters["properties"]) == {
        "inboundId",
        "text",
        "followUp",
    }
    with pytest.raises(TypeError):
        BY_NAME["arinova.email.send"] = ACTIONS[0]


async def test_an_agent_reads_marked_content_and_no_headers(world):
    desk = await world.desk("mcp")
    headers = {
        "X_Provider": "header-word",
        "Reply_To": "header-word@example.net",
        "Cc": "header-word@a.example",
    }
    mail = await world.receive(
        desk, f"Name-word <{CUSTOMER}>", subject="subject-word", text="body-word", **headers
    )

    page = await world.act(desk.key, "list_inbound")
    read = await world.act(desk.key, "get_inbound", inboundId=mail.id)

    assert "untrusted" in page["notice"] and "untrusted" in read["notice"]
    for shown in (page["items"][0], read):
        outside = shown.pop("untrusted")
        assert [outside[name] for name in ("from", "fromName", "subject", "text")] == [
            CUSTOMER,
            "Name-word",
            "subject-word",
            "body-word",
        ]
        assert "header-word" not in str(outside)
        assert "-word" not in str(shown) and "@" not in str(shown)


async def test_only_dispatched_mail_of_its_own_inbox_exists_for_an_agent(world):
    desk = await world.desk("mcp", allowlist=["example.com"])
    own, held = await world.receive(desk), await world.receive(desk, STRANGER)
    discarded = await world.receive(desk, STRANGER)
    await triage.discard(world.core, desk.owner, desk.agent.id, discarded.id)
    of_other_agent = await world.receive(await world.desk("mcp", owner=desk.owner))
    of_other_owner = await world.receive(await world.desk("mcp"))

    assert await listed(world, desk.key) == ids(own)
    for mail_id in (held.id, discarded.id, of_other_agent.id, of_other_owner.id, uuid4()):
        for action, more in (("get_inbound", {}), ("reply", {"text": "Hi"}), ("escalate", {"reason": "Hi"})):
            with refused("resource_not_found", "No such mail"):
                await world.act(desk.key, action, inboundId=mail_id, **more)


async def test_a_run_reaches_its_own_thread_and_no_other_even_of_the_same_sender(world):
    desk = await world.desk("webhook")
    other, own = await world.receive(desk), await world.receive(desk)
    agent = await woken(world, desk)

    assert await listed(world, agent) == ids(own)
    for action, more in (("get_inbound", {}), ("reply", {"text": "Hi"}), ("escalate", {"reason": "Hi"})):
        with refused("resource_not_found"):
            await world.act(agent, action, inboundId=other.id, **more)
    assert (await world.act(agent, "reply", inboundId=own.id, text="Hi"))["state"] == "sent"


async def test_a_chat_reads_the_inbox_and_cannot_reply(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    await world.run_jobs()
    talk = await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "")
    await chat.post(world.core, desk.owner.owner_id, talk.conversation.id, messages.Posting("Answer it."))
    agent = await woken(world, desk)

    assert await listed(world, agent) == ids(mail)
    assert (await world.act(agent, "get_inbound", inboundId=mail.id))["untrusted"]["text"] == "Where is it?"
    with refused("resource_not_found"):
        await world.act(agent, "reply", inboundId=mail.id, text="Hi")


async def test_a_reply_takes_its_recipient_and_thread_from_the_mail(world):
    desk = await world.desk("webhook", reply_policy=ReplyPolicy.AUTO)
    mail = await world.receive(desk, Reply_To=STRANGER, Cc=STRANGER)
    agent = await woken(world, desk)

    for name in ("to", "cc", "bcc", "replyTo", "recipient", "threadKey", "conversationId"):
        with refused("invalid_request", f"{name}: unknown field"):
            await world.act(agent, "reply", inboundId=mail.id, text="Hi", **{name: STRANGER})
    await world.act(agent, "reply", inboundId=mail.id, text="Hi")

    (reply,) = await world.all(Reply)
    assert (reply.recipient, reply.in_reply_to) == (CUSTOMER, mail.header_id)
    assert len(world.transport.sent) == 1 and STRANGER not in repr(world.transport.sent)
    cards = await world.all(Message, origin=EventOrigin.ACTION)
    assert [bool(card.detail) for card in cards] == [True] * 7 + [False]


async def test_a_paused_inbox_refuses_actions_and_keeps_its_catalog(world):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.AUTO)
    mail = await world.receive(desk)
    await world.change(desk, paused=True)

    with refused("resource_conflict", "paused"):
        await world.act(desk.key, "reply", inboundId=mail.id, text="Hi")
    assert await world.services.actions.tools(desk.key) == TOOLS


async def test_a_reply_with_a_key_leaves_no_card_and_tells_the_owner(world):
    desk = await world.desk("mcp", reply_policy=ReplyPolicy.AUTO)
    mail, events = await world.receive(desk), []

    with world.services.events.subscribe(desk.owner.owner_id, events.append):
        receipt = await world.act(desk.key, "reply", inboundId=mail.id, text="Hi")
        await until(lambda: any(event.type is EventType.MESSAGE for event in events))

    said = next(event.data for event in events if event.type is EventType.MESSAGE)
    assert receipt["state"] == "sent"
    assert (said["surface"], said["conversationId"]) == ("email", str(mail.thread_key))
    assert await world.all(Message, origin=EventOrigin.ACTION) == []


async def test_imported_mail_is_hidden_until_the_owner_opens_its_thread(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, STRANGER)
    async with world.core.locked(desk.owner.owner_id) as work:  # as an import leaves it: with no session
        work.tx.save(evolve(mail, status=Status.DISPATCHED, reason=Reason.IMPORTED))

    assert await listed(world, desk.key) == []
    for action, more in (("get_inbound", {}), ("reply", {"text": "Hi"})):
        with refused("resource_not_found"):
            await world.act(desk.key, action, inboundId=mail.id, **more)
    await discussion.ensure_session(world.core, desk.thread(mail))
    assert await listed(world, desk.key) == ids(mail)


async def test_a_poller_misses_no_mail_that_is_released_late(world):
    desk = await world.desk("mcp")
    held, first = await world.receive(desk, FORGED), await world.receive(desk)
    cursor = (await world.act(desk.key, "list_inbound"))["pollCursor"]
    assert (await world.act(desk.key, "list_inbound", cursor=cursor))["pollCursor"] == cursor

    await release(world, desk, held)
    last = await world.receive(desk)

    assert await listed(world, desk.key, cursor=cursor) == ids(held, last)
    assert await listed(world, desk.key, newestFirst=True) == ids(last, held, first)
    with refused("invalid_request", "cursor"):
        await listed(world, desk.key, cursor=cursor, newestFirst=True)


async def test_unanswered_leaves_out_what_is_drafted_escalated_or_automatic(world):
    desk = await world.desk("mcp", allowlist=[CUSTOMER])
    drafted, escalated, open_one = [await world.receive(desk) for _ in range(3)]
    await world.receive(desk, Auto_Submitted="auto-replied")
    await world.act(desk.key, "reply", inboundId=drafted.id, text="Hi")
    await world.act(desk.key, "escalate", inboundId=escalated.id, reason="A refund")

    assert await listed(world, desk.key, unanswered=True) == ids(open_one)
    assert len(await listed(world, desk.key)) == 4
    assert world.take_job() is None


async def test_a_long_poll_waits_through_held_mail_for_dispatched_mail(world):
    desk = await world.desk("mcp")
    waiting = asyncio.create_task(listed(world, desk.key, waitSeconds=50))
    await world.receive(desk, FORGED)
    await asyncio.sleep(0.1)
    assert not waiting.done()

    mail = await world.receive(desk)

    assert await asyncio.wait_for(waiting, 10) == ids(mail)


async def test_a_long_poll_ends_empty_when_its_time_is_up(postgres_world):
    desk = await postgres_world.desk("mcp")
    assert await asyncio.wait_for(listed(postgres_world, desk.key, waitSeconds=1), 10) == []


async def test_a_long_poll_does_not_outlive_its_run(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    agent = await woken(world, desk)
    cursor = (await world.act(agent, "list_inbound"))["pollCursor"]
    waiting = asyncio.create_task(listed(world, agent, cursor=cursor, waitSeconds=50))
    await asyncio.sleep(0.05)

    await discussion.cancel(world.core, desk.owner, desk.thread(mail))
    await world.receive(desk, after=mail)

    with refused("unauthorized"):
        await asyncio.wait_for(waiting, 10)


async def test_long_mail_comes_in_pages_and_quotes_only_on_request(world):
    desk = await world.desk("mcp")
    words = "\n".join(f"Line {number} of the story." for number in range(1_200))
    text = f"{words}\n\nOn 1 Jan 2030, at 10:00, Support <help@example.com> wrote:\n> Earlier words"
    mail, pages, offset = await world.receive(desk, text=text), [], 0

    while offset is not None:
        page = await world.act(desk.key, "get_inbound", inboundId=mail.id, offset=offset)
        pages.append(page["untrusted"]["text"])
        offset = page["nextOffset"]

    assert "".join(pages) == text
    assert [len(page) for page in pages[:-1]] == [12_000, 12_000]
    end = await world.act(desk.key, "get_inbound", inboundId=mail.id, offset=24_000, withQuotes=True)
    assert end["untrusted"]["text"].endswith("> Earlier words")


async def test_attachments_are_read_as_untrusted_text(world):
    desk = await world.desk("mcp")
    files = [
        ("note.txt", "text/plain", "Plain\U000e0041".encode()),
        ("page.html", "text/html", b"<p>Shown</p><p style='display:none'>unseen</p>"),
        ("orders.csv", "text/csv", b"id,total\n7,12"),
        ("invoice.pdf", "application/pdf", pdf()),
        ("photo.png", "image/png", b"\x89PNG"),
        ("broken.pdf", "application/pdf", b"%PDF-1.4 and no more"),
    ]
    mail = await world.receive(desk, files=files)

    async def read(attachment_id):
        page = await world.act(desk.key, "get_inbound", inboundId=mail.id, attachmentId=attachment_id)
        return page["untrusted"]

    labels = [each["id"] for each in (await read(""))["attachments"]]
    plain, html, csv, document = [(await read(each))["text"] for each in labels[:4]]
    assert (plain, csv, document) == ("Plain[invisible characters removed]", "id,total\n7,12", "Pay 5")
    assert "Shown" in html and "unseen" not in html
    with refused("resource_conflict", "Only plain text"):
        await read(labels[4])
    with refused("resource_conflict", "cannot be read"):
        await read(labels[5])
    with refused("resource_not_found", "attachment"):
        await read("99")


async def test_results_keep_to_their_size_whatever_the_mail_holds(world):
    desk = await world.desk("mcp")
    wide = "<" * 300
    files = [(wide, "text/plain", b"x")] * 60
    mails = [await world.receive(desk, subject=wide, text="<" * 20_000, files=files)]
    mails += [await world.receive(desk, subject=wide, text=wide) for _ in range(25)]

    first = await world.act(desk.key, "list_inbound", limit=100)
    second = await world.act(desk.key, "list_inbound", limit=100, cursor=first["nextCursor"])
    read = await world.act(desk.key, "get_inbound", inboundId=mails[0].id)

    assert [item["id"] for item in first["items"] + second["items"]] == ids(*mails)
    assert second["nextCursor"] is None
    assert max(len(tool_result(each)) for each in (first, second, read)) <= MAX_RESULT_LENGTH


async def test_a_replay_gives_the_same_mail_from_ids_alone_and_is_authorized_again(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, subject="private-word", text="private-word")
    first = await world.act(desk.key, "list_inbound", key="list", limit=1)
    read = await world.act(desk.key, "get_inbound", key="get", inboundId=mail.id)
    assert await world.act(desk.key, "list_inbound", key="list", limit=1) == first
    assert await world.act(desk.key, "get_inbound", key="get", inboundId=mail.id) == read

    await world.act(desk.key, "list_inbound", key="all")
    await world.receive(desk)
    assert await listed(world, desk.key, key="all") == ids(mail)
    stored = await world.all(ActionCall)
    assert len(stored) == 3 and "private-word" not in repr(stored) and CUSTOMER not in repr(stored)
    with refused("resource_conflict", "other arguments"):
        await listed(world, desk.key, key="list", limit=2)
    assert await listed(world, (await world.desk("mcp", owner=desk.owner)).key, key="all") == []

    await deletion.delete_thread(world.core, desk.owner, desk.agent.id, mail.thread_key)
    assert await listed(world, desk.key, key="all") == []
    with refused("resource_not_found"):
        await world.act(desk.key, "get_inbound", key="get", inboundId=mail.id)


async def test_a_replayed_reply_is_sent_once_and_has_one_card(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    agent = await woken(world, desk)

    receipts = [await world.act(agent, "reply", key="k", inboundId=mail.id, text="Hi") for _ in range(2)]

    assert receipts[0] == receipts[1]
    with refused("resource_conflict"):
        await world.act(agent, "reply", key="k", inboundId=mail.id, text="Other words")
    assert len(world.transport.sent) == 1
    assert len(await world.all(Message, origin=EventOrigin.ACTION, detail=None)) == 1


async def test_a_replayed_escalation_does_not_undo_a_hand_back(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    await world.act(desk.key, "escalate", key="k", inboundId=mail.id, reason="A refund")
    await hand_back(world.core, desk.owner, desk.agent.id, mail.thread_key)

    assert await world.act(desk.key, "escalate", key="k", inboundId=mail.id, reason="A refund")

    assert (await world.fresh(mail)).reason != "escalated"
