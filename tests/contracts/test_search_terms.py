"""What a search finds, on both stores, and that PostgreSQL's short cuts lose nothing."""

import asyncio
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from uuid import uuid4

import pytest

from mailward.adapters.postgres import indexing
from mailward.adapters.postgres.backup import restore
from mailward.adapters.postgres.periods import periods_covering, periods_of
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.mail.search import is_met, parse_query, sender_text, spaced_words, words
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.conversations import chat
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.mailbox.mail_lists import MailQuery, StatusFilter
from mailward.domain.usecases.shared.paging import PageRequest
from tests.contracts.test_mail_index import assert_finds, indexed, search
from tests.support.postgres import sql
from tests.support.world import World


@pytest.fixture(params=[1, 10**30], ids=["looked_up", "read_through"])
def either_way(request, monkeypatch):
    """Without landmarks every term counts as common, and is tested on each mail."""
    monkeypatch.setattr(indexing, "MAILS_PER_LANDMARK", request.param)


async def test_each_term_is_met_by_the_words_or_by_the_sender(world, either_way):
    desk = await world.desk("mcp")
    bob = await world.receive(desk, "Bob Stone <bob@example.com>", text="I want a refund.")
    chloe = await world.receive(desk, "Chloé Dupont <cd@example.com>", text="Ask Bob about refunds, A-1234.")
    wang = await world.receive(desk, "王伟 <w@example.com>", text="A refund, please")
    for _ in range(32):
        await world.receive(desk)

    await assert_finds(
        world,
        desk,
        {
            **dict.fromkeys(
                ("bob refund", "from:bob", "FROM: Bob", "from:“bob stone”", "from:ston*"), (bob,)
            ),
            **dict.fromkeys(("dupont chloe", "CHLOÉ", "from:cd bob", "a-12*", '"about ref"*'), (chloe,)),
            **dict.fromkeys(("王伟", "伟", "from:王 refund"), (wang,)),
            **dict.fromkeys(("bob", "bob ref*", "bob from:"), (bob, chloe)),
            **dict.fromkeys(("refun", "efund*", "from:refund", "stone dupont", "from:bob from:cd", "*"), ()),
            "ref*": [bob, chloe, wang],
        },
    )


async def test_a_mail_is_found_by_its_attachments_and_by_the_replies_that_stand(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, files=[("Rechnung_März.pdf", "application/pdf", b"%PDF")])
    await assert_finds(world, desk, {"rechnung_marz.pdf": [mail], "voucher": []})

    await world.act(desk.key, "reply", inboundId=mail.id, text="Here is a voucher.")
    await assert_finds(world, desk, {"voucher": [mail], "order voucher märz": [mail]})
    page = await world.services.lists.page(desk.owner.owner_id, desk.agent.id, MailQuery(q="vouch*"))
    (found,) = page.items
    assert [found.snippet[each.start : each.end] for each in found.snippet_highlights] == ["voucher"]

    (draft,) = await world.all(Reply)
    await world.services.replies.reject(desk.owner, desk.agent.id, draft.id, False)
    await assert_finds(world, desk, {"voucher": [], "rechnung": [mail]})


async def test_a_quoted_line_finds_the_mail_that_said_it_unless_the_thread_lacks_it(world):
    desk = await world.desk("mcp")
    first = await world.receive(desk, text="The lamp flickers.")
    second = await world.receive(
        desk, after=first, text="Any news?\n\n> The lamp flickers.\n> So does the fan."
    )

    await assert_finds(world, desk, {"flickers": [first], "fan": [second], "news": [second]})


async def test_an_erased_correspondent_leaves_the_index_and_others_stay(postgres_world):
    world, desk = postgres_world, await postgres_world.desk("mcp")
    await world.receive(desk, "gone@example.com")
    first, _ = [await world.receive(desk, "stays@example.com") for _ in range(2)]
    await indexed(world)

    await deletion.erase_correspondent(world.core, desk.owner, "gone@example.com")
    await deletion.delete_thread(world.core, desk.owner, desk.agent.id, first.thread_key)

    senders = sql(world.database_url, "SELECT sender FROM mail_senders WHERE inbox_id = %s", desk.inbox.id)
    assert senders == [("stays@example.com",)]


async def test_the_index_finds_what_reading_every_mail_would(postgres_world, monkeypatch):
    monkeypatch.setattr(indexing, "MAILS_PER_LANDMARK", 2)
    world, desk, random = postgres_world, await postgres_world.desk("mcp"), Random(1)
    names = ["".join(random.choices("abcdé王", k=4)) for _ in range(40)]
    mails = []
    for _ in range(90):
        world.advance(seconds=random.choice((-1, -0.99, 0, 300, 9e4, 4e6)))
        text = " ".join(random.choices(names, k=3))
        mails.append(
            await world.receive(desk, f"{random.choice(names)} <x@example.com>", subject="", text=text)
        )
    mails.sort(key=lambda mail: (mail.created_at, mail.id), reverse=True)

    hits = 0
    for _ in range(150):
        forms = ("{}", "{}", "{:.2}*", "{:.3}*", "{:.2}", "from:{:.3}", "example")
        typed = " ".join(
            random.choice(forms).format(each) for each in random.sample(names, random.randint(1, 2))
        )
        expected = [
            mail.id
            for mail in mails
            if is_met(
                parse_query(typed), sender_text(mail.sender_name, mail.sender), [spaced_words(mail.preview)]
            )
        ]
        assert [match.id for match in await search(world, desk, typed)] == expected, typed
        hits += bool(expected)
    assert hits > 50


def test_a_span_is_covered_by_the_periods_of_its_own_moments_and_inbox_alone():
    random, inbox_id, slack = Random(1), uuid4(), timedelta(milliseconds=64)
    for _ in range(300):
        start = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=random.uniform(-1e9, 1e9))
        end = start + timedelta(seconds=10 ** random.uniform(-3, 9))
        cover = set(periods_covering(inbox_id, start, end).split("|"))
        moments = (start - slack, start, start + (end - start) * random.random(), end, end + slack)

        assert [len(cover & set(periods_of(inbox_id, at).split())) for at in moments] == [0, 1, 1, 1, 0]
        assert cover.isdisjoint(periods_of(uuid4(), start).split())


def test_the_quick_way_to_space_words_agrees_with_the_slow_one():
    random = Random(1)
    for _ in range(300):
        text = "".join(random.choices(["a", "Z9", " ", "_", "\n", "-", "\x7f", "x" * 20], k=12))
        assert spaced_words(text).split() == words(text) == words(text + " é")[:-1]


async def test_chats_are_searched_as_mail_is(world):
    desk = await world.desk()
    owner_id = desk.owner.owner_id
    one, other = [await chat.create(world.core, owner_id, desk.agent.id, title) for title in ("Stock", "Tea")]
    await chat.post(world.core, owner_id, one.conversation.id, Posting("Did Chloé get her refund?"))

    for typed, expected in {
        "refund chloe": [one],
        "stock ref*": [one],
        "from:support tea": [other],
        "refun": [],
        "tea refund": [],
    }.items():
        found = await chat.page(world.core, owner_id, typed, PageRequest())
        assert [each.conversation.id for each in found.items] == [
            each.conversation.id for each in expected
        ], typed


async def test_indexing_gives_way_to_a_deletion_that_waits_for_it(postgres_world):
    world, desk = postgres_world, await postgres_world.desk("mcp")
    await world.receive(desk)
    await indexed(world)
    going, kept = await world.receive(desk), await world.receive(desk, "other@example.com")

    async with world.core.locked(desk.owner.owner_id) as work:
        await work.tx.delete(InboundEmail, id=going.id)
        indexing_it = asyncio.create_task(indexed(world))
        await asyncio.sleep(0.05)
        await work.tx.delete(InboundEmail, sender=going.sender)
    await indexing_it

    await assert_finds(world, desk, {"order": [kept], "from:customer": []})


async def test_any_query_is_taken_as_text(postgres_world, either_way):
    world, desk, random = postgres_world, await postgres_world.desk("mcp"), Random(1)
    await world.receive(desk, From=None, subject="", text="")
    await indexed(world)
    pieces = ["from:", *"\"*'\\:&|!(){}%_ -\u0301\u200b", "zq", "é", "ß", "確", "½", "😀", "न्"]
    longest = " ".join(chr(0x4E00 + at) for at in range(128))

    for typed in (longest, *("".join(random.choices(pieces, k=6)) + " zz" for _ in range(80))):
        page = await world.services.lists.page(
            desk.owner.owner_id, desk.agent.id, MailQuery(q=typed, status=StatusFilter.ALL)
        )
        assert page.items == (), typed


async def test_mail_of_the_first_release_is_found_in_the_new_ways(new_database):
    url = new_database()
    restore(url, Path(__file__).parents[1] / "fixtures" / "0.1.0.zip")

    async with World(url).open() as world:
        reply = (await world.all(Reply))[0]
        inbox = await world.get(Inbox, reply.inbox_id)
        typed = f"from:{reply.recipient} {max(words(reply.text), key=len)[:-1]}*"
        early = await world.services.lists.page(inbox.owner_id, inbox.agent_id, MailQuery(q=typed))
        await indexed(world)
        page = await world.services.lists.page(inbox.owner_id, inbox.agent_id, MailQuery(q=typed))

    assert (early.items, early.indexing, page.indexing) == ((), True, False)
    assert reply.thread_key in [each.listed.mail.thread_key for each in page.items]


@pytest.mark.parametrize("written", ["'", "\u2019"])
@pytest.mark.parametrize("typed", ["'", "\u2019"])
def test_a_name_is_found_with_either_apostrophe(written, typed):
    assert is_met(parse_query(f"o{typed}brien"), sender_text(f"Pat O{written}Brien", "pat@example.com"), ())
