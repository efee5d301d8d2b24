"""What both mailboxes promise. Ranking is PostgreSQL's alone."""

from random import Random

import pytest
from attrs import evolve

from mailward.adapters.postgres import indexing, matching
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.mail.search import INDEXED_CHARACTERS, parse_query
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import deletion
from mailward.ports.mail_index import Selection
from mailward.ports.store import Between, Not, OneOf, where
from tests.support.mails import compose
from tests.support.world import FORGED


def place(mail):
    return (mail.created_at, mail.id)


async def indexed(world):
    while await world.services.mail_index.index():
        pass
    return world.services.mail_index


async def search(world, desk, typed):
    selection = Selection(where(InboundEmail, inbox_id=desk.inbox.id), by_thread=False)
    return await (await indexed(world)).matches(selection, parse_query(typed), 100)


async def assert_finds(world, desk, expected):
    found = {typed: {match.id for match in await search(world, desk, typed)} for typed in expected}
    assert found == {typed: {mail.id for mail in mails} for typed, mails in expected.items()}


async def mixed_inbox(world, random):
    """Threads of mixed state, with equal times among them, beside another inbox with the same words."""
    desk, other = await world.desk("mcp"), await world.desk("mcp")
    await world.receive(other, text="apple pear")
    mails = []
    for _ in range(40):
        world.advance(seconds=random.choice((0, 0, 1)))
        parent = random.choice([None, *mails[-2:], *mails[:1]])
        raw = compose(
            desk.address,
            parent.sender if parent else random.choice(("a@example.com", "pear@example.com", FORGED)),
            text=random.choice(("apple", "pear", "apple pear", "plum")),
            In_Reply_To=parent and parent.header_id,
            files=[("a.bin", "application/pdf", b"x")] * (random.random() < 0.3),
        )
        mails += await world.deliver(raw, desk.address)
    async with world.core.locked(desk.owner.owner_id) as work:
        for at, mail in enumerate(mails):
            held = {"status": Status.QUARANTINED} if random.random() < 0.2 else {}
            read_at = work.now if random.random() < 0.5 else None
            mails[at] = evolve(mail, read_at=read_at, answered=random.random() < 0.3, **held)
        work.tx.save(*mails)
    return desk, sorted(mails, key=place, reverse=True)


def selections(desk, mails):
    """Each with the mail that its conditions and `up_to` let through, newest first."""
    start, end = mails[30].created_at, mails[8].created_at
    conditions = [
        ({}, lambda m: True),
        ({"status": Status.DISPATCHED}, lambda m: m.status is Status.DISPATCHED),
        ({"status": OneOf((Status.QUARANTINED, Status.FAILED))}, lambda m: m.status is Status.QUARANTINED),
        ({"read_at": None}, lambda m: m.read_at is None),
        ({"read_at": Not(None), "answered": True}, lambda m: m.read_at and m.answered),
        ({"attachment_count": Not(0)}, lambda m: m.attachment_count),
        ({"created_at": Between(start, end)}, lambda m: start <= m.created_at < end),
    ]
    for wanted, fits in conditions:
        for up_to, before in ((None, None), (place(mails[5]), None), (place(mails[5]), place(mails[17]))):
            chosen = [mail for mail in mails if fits(mail) and (up_to is None or place(mail) <= up_to)]
            for by_thread in (False, True):
                yield (
                    Selection(
                        where(InboundEmail, inbox_id=desk.inbox.id, **wanted), by_thread, up_to, before
                    ),
                    chosen,
                )


def is_past(mail, selection):
    return selection.before is None or place(mail) < selection.before


@pytest.mark.parametrize("seed", [1, 2])
async def test_recent_gives_the_selected_mail_or_the_newest_of_each_thread(world, seed):
    desk, mails = await mixed_inbox(world, Random(seed))

    for selection, chosen in selections(desk, mails):
        dispatched_first = sorted(chosen, key=lambda mail: mail.status is not Status.DISPATCHED)
        heads = {mail.thread_key: mail for mail in reversed(dispatched_first)}
        shown = [mail for mail in chosen if not selection.by_thread or heads[mail.thread_key] is mail]
        expected = [mail for mail in shown if is_past(mail, selection)]
        for limit in (3, 100):
            listed = await world.services.mail_index.recent(selection, limit)
            assert [each.mail for each in listed] == expected[:limit], selection


@pytest.mark.parametrize(("seed", "spacing"), [(1, 256), (2, 2)])
async def test_matches_come_newest_first_and_never_from_a_thread_already_shown(
    world, monkeypatch, seed, spacing
):
    monkeypatch.setattr(indexing, "MAILS_PER_LANDMARK", spacing)
    monkeypatch.setattr(matching, "READ_DIRECTLY", spacing)
    desk, mails = await mixed_inbox(world, Random(seed))
    mailbox = await indexed(world)

    for selection, chosen in selections(desk, mails):
        hits = [mail for mail in chosen if "pear" in mail.preview or "pear" in mail.sender]
        shown = {mail.thread_key for mail in hits if selection.by_thread and not is_past(mail, selection)}
        expected = [mail for mail in hits if is_past(mail, selection) and mail.thread_key not in shown]
        for limit in (3, 100):
            matches = await mailbox.matches(selection, parse_query("pear"), limit)
            assert [match[:3] for match in matches] == [
                (*place(mail), mail.thread_key) for mail in expected[:limit]
            ], selection


async def test_a_thread_counts_its_mail_of_that_status_and_its_replies(world):
    desk = await world.desk()
    first = await world.receive(desk)
    await world.run_jobs()
    second = await world.receive(desk, after=first)
    draft = await world.act(desk.key, "reply", inboundId=second.id, text="A draft")
    await triage.mark_read(world.core, desk.owner.owner_id, desk.agent.id, True, mail_ids=[first.id])
    await world.change(desk, paused=True)
    await world.receive(desk, after=second)

    async def counts(status):
        selection = Selection(where(InboundEmail, inbox_id=desk.inbox.id, status=status), by_thread=True)
        (listed,) = await world.services.mail_index.recent(selection, 10)
        assert [each for each, _ in await world.services.mail_index.with_text([listed.mail.id])] == [listed]
        return listed.inbound_count, listed.unread_count, listed.reply_count

    assert draft["state"] == "pending_approval"
    assert await counts(Status.DISPATCHED) == (2, 1, 2)
    assert (await counts(Status.QUARANTINED))[:2] == (1, 1)
    (waiting,) = await world.all(Reply, inbound_id=second.id)
    await world.services.replies.reject(desk.owner, desk.agent.id, waiting.id, False)
    assert await counts(Status.DISPATCHED) == (2, 1, 1)


async def test_words_are_matched_whole_unstemmed_and_without_regard_to_case_or_accents(world):
    desk = await world.desk("mcp")
    one = await world.receive(desk, subject="Refund", text="The running CAFÉ in Straße 5, привет, नमस्ते.")
    two = await world.receive(desk, subject="Other", text="We run a cafeteria, and want a refund.")

    await assert_finds(
        world,
        desk,
        {
            "REFUND": [one, two],
            "running": [one],
            "run": [two],
            "the": [one],
            "cafe": [one],
            "ｃａｆé": [one],
            "strasse": [one],
            "ПРИВЕТ": [one],
            "नमस्ते": [one],
            "refund cafeteria": [two],
            "running cafeteria": [],
            '"want a refund"': [two],
            '"refund a want"': [],
        },
    )


async def test_order_numbers_links_and_long_tokens_are_found(world):
    desk, token = await world.desk("mcp"), "f3" * 40
    one = await world.receive(desk, text=f"Größe: order A-1234 (#99.5e3), https://shop.example/x_y {token}")
    two = await world.receive(desk, text=f"A note on 1234, A-12345 and INV/2024/07, {token}")

    expected = {"A-1234": [one], "a-12345": [two], "1234": [one, two], "inv/2024/07": [two], "A-123": []}
    await assert_finds(
        world, desk, {**expected, "#99.5e3": [one], "shop.example/x_y": [one], token: [one, two]}
    )


async def test_unspaced_scripts_are_found_by_one_character_or_more(world):
    desk = await world.desk("mcp")
    chinese = await world.receive(desk, subject="订单", text="请问我的包裹什么时候发货？编号B-77号")
    japanese = await world.receive(desk, subject="", text="ご注文のカメラを返品したいです。𠮷田")
    others = await world.receive(desk, subject="", text="주문을 취소하고 싶어요 ต้องการคืนสินค้า")

    await assert_finds(
        world,
        desk,
        {
            **dict.fromkeys(
                ("包", "货", "请", "包裹", "发货", "订单", "什么时候", "b-77", "编号B-77"), (chinese,)
            ),
            **dict.fromkeys(
                ("品", "返品", "カメラ", "ｶﾒﾗ", "ご注文", "ラを返", "です", "𠮷", "注文 返品"), (japanese,)
            ),
            **dict.fromkeys(("주문", "취소", "สินค้า", "คืน"), (others,)),
            **dict.fromkeys(("裹包", "包货", "猫", "こ注文", "包裹 返品"), ()),
        },
    )


async def test_a_sender_is_matched_as_literal_text(world):
    desk = await world.desk("mcp")
    plain = await world.receive(desk, "Head Buyer <axb@example.com>")
    underscore = await world.receive(desk, "a_b@example.com")
    percent = await world.receive(desk, "a%b@example.com")
    backslash = await world.receive(desk, r'"Shop\\Desk" <c@example.com>')

    await assert_finds(
        world,
        desk,
        {
            **dict.fromkeys(("XB@EXAM", "ead buy", '"Head Buyer"', " head   buyer "), (plain,)),
            **dict.fromkeys(("_", "a_b"), (underscore,)),
            **dict.fromkeys(("%", "a%b"), (percent,)),
            **dict.fromkeys(("\\", "p\\d"), (backslash,)),
            **dict.fromkeys(("___", "%%", "\\%", "\\_", "a%com", "'", '"', "!&|:*()", "x' | 'order"), ()),
        },
    )


@pytest.mark.parametrize(
    "word",
    [
        lambda n: f"w{n:039d}",
        lambda n: chr(0x20000 + n % 40_000) + chr(0x4E00 + n % 19_997),
        lambda n: f"ﷺﷲ{n}",
    ],
    ids=["distinct", "unspaced", "expanding"],
)
async def test_a_body_too_large_for_the_index_is_found_by_its_start_and_holds_up_no_other(world, word):
    desk = await world.desk("mcp")
    huge = await world.receive(desk, text="opening\n" + "\n".join(map(word, range(60_000))))
    later = await world.receive(desk, text="later")

    await assert_finds(world, desk, {"opening": [huge], "later": [later]})
    ((_, text),) = await world.services.mail_index.with_text([huge.id])
    assert (text[:7], len(text)) == ("opening", INDEXED_CHARACTERS)


async def test_deleted_mail_is_found_no_more_whether_or_not_it_was_indexed(world):
    desk = await world.desk("mcp")
    first = await world.receive(desk)
    await indexed(world)
    second, kept = await world.receive(desk), await world.receive(desk)
    for mail in (first, second):
        await deletion.delete_thread(world.core, desk.owner, desk.agent.id, mail.thread_key)

    await assert_finds(world, desk, {"order": [kept]})
    assert (
        await world.services.mail_index.with_text([first.id])
        == await world.services.mail_index.with_text([])
        == []
    )


async def test_a_match_follows_its_mails_change_of_state(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, FORGED)
    mailbox, query = await indexed(world), parse_query("order")
    dispatched = Selection(
        where(InboundEmail, inbox_id=desk.inbox.id, status=Status.DISPATCHED), by_thread=True
    )

    assert await mailbox.matches(dispatched, query, 10) == []
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, False)
    assert [match.id for match in await mailbox.matches(dispatched, query, 10)] == [mail.id]


async def test_the_subject_outranks_the_body_and_near_words_outrank_far_ones(postgres_world):
    world, desk = postgres_world, await postgres_world.desk("mcp")
    best_first = [
        await world.receive(desk, subject="Broken lamp", text="Hello"),
        await world.receive(desk, subject="Hello", text="A broken lamp, and another broken lamp"),
        await world.receive(desk, subject="Hello", text="A broken lamp"),
        await world.receive(desk, subject="Hello", text="Broken " + "thing " * 30 + "lamp"),
    ]

    ranks = {match.id: match.rank for match in await search(world, desk, "broken lamp")}

    in_order = [ranks[mail.id] for mail in best_first]
    assert in_order == sorted(set(in_order), reverse=True)
