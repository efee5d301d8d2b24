import pytest

from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import mail_lists
from mailward.domain.usecases.mailbox.mail_lists import MailQuery
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.world import FORGED

GROUPINGS = pytest.mark.parametrize("group_by", ["message", "conversation"])
CURSOR_KINDS = pytest.mark.parametrize("q", ["", "order"], ids=["keyset", "offset"])


async def page(world, desk, **filters):
    while await world.services.mail_index.index():
        pass
    return await world.services.lists.page(desk.owner.owner_id, desk.agent.id, from_wire(MailQuery, filters))


async def listed(world, desk, between_pages=None, **filters):
    mails, cursor = [], None
    while True:
        found = await page(world, desk, cursor=cursor, **filters)
        assert found.items or cursor is None
        mails += [each.listed.mail for each in found.items]
        if not (cursor := found.next_cursor):
            return mails
        assert len(found.items) == filters["limit"]
        if between_pages:
            await between_pages()


def ids(mails):
    return [mail.id for mail in mails]


@GROUPINGS
@CURSOR_KINDS
async def test_each_filter_selects_its_mail(world, group_by, q):
    desk = await world.desk()
    answered = await world.receive(desk)
    await world.run_jobs()
    world.advance(days=1)
    attached = await world.receive(desk, files=[("a.pdf", "application/pdf", b"%PDF")])
    await world.act(desk.key, "reply", inboundId=attached.id, text="A draft")
    world.advance(days=1)
    read, held, discarded = [
        await world.receive(desk, sender) for sender in ("a@example.com", FORGED, FORGED)
    ]
    await triage.mark_read(world.core, desk.owner.owner_id, desk.agent.id, True, mail_ids=[read.id])
    await triage.discard(world.core, desk.owner, desk.agent.id, discarded.id)
    world.advance(seconds=1)
    failed = await world.deliver(b"X: " + b"x" * 300_000, desk.address)
    failed = [] if q else failed

    for filters, expected in [
        ({}, [read, attached, answered]),
        ({"folder": "inbox"}, [read, attached, answered]),
        ({"folder": "sent"}, [answered]),
        ({"folder": "needs_you"}, [attached]),
        ({"folder": " Quarantine"}, [*failed, held]),
        ({"status": "quarantined"}, [held]),
        ({"status": "discarded"}, [discarded]),
        ({"status": "failed"}, failed),
        ({"status": "all"}, [*failed, discarded, held, read, attached, answered]),
        ({"unread": True}, [attached, answered]),
        ({"unread": False}, [read]),
        ({"hasAttachment": True}, [attached]),
        ({"hasAttachment": False}, [read, answered]),
        ({"from": "2030-01-16"}, [read, attached]),
        ({"to": "2030-01-16"}, [attached, answered]),
        ({"from": "2030-01-16", "to": "2030-01-16"}, [attached]),
        ({"from": "2030-01-16", "unread": True, "hasAttachment": False}, []),
    ]:
        found = await listed(world, desk, groupBy=group_by, q=q, limit=2, **filters)
        assert ids(found) == ids(expected), filters


async def test_mail_is_grouped_by_conversation_unless_asked_otherwise(world):
    desk = await world.desk("mcp")
    first, other = await world.receive(desk), await world.receive(desk)
    second = await world.receive(desk, after=first)

    assert ids(await listed(world, desk)) == ids([second, other])
    assert ids(await listed(world, desk, groupBy="message")) == ids([second, other, first])


@GROUPINGS
@CURSOR_KINDS
@pytest.mark.parametrize("limit", [2, 5, 7])
async def test_paging_reaches_every_match_once_while_mail_arrives(world, monkeypatch, group_by, q, limit):
    monkeypatch.setattr(mail_lists, "RANKING_WINDOW", 5)
    desk, mails = await world.desk("mcp"), []
    for number in range(20):
        parent = mails[number // 4] if number % 3 == 2 else None
        mails.append(await world.receive(desk, after=parent, text="order " * (number % 4)))
    unshown = iter(mails)

    async def more_arrives():
        await world.receive(desk, subject="order order order", after=next(unshown))

    found = await listed(world, desk, more_arrives, groupBy=group_by, q=q, limit=limit)

    name = "id" if group_by == "message" else "thread_key"
    assert sorted(getattr(mail, name) for mail in found) == sorted({getattr(mail, name) for mail in mails})


async def test_a_search_shows_the_best_match_first(postgres_world):
    world, desk = postgres_world, await postgres_world.desk("mcp")
    best = await world.receive(desk, subject="Lamp")
    weak_in_its_thread = await world.receive(desk, text="The lamp", after=best)
    newest = await world.receive(desk, text="A lamp")

    assert ids(await listed(world, desk, q="lamp", limit=1)) == ids([best, newest])
    by_message = await listed(world, desk, q="lamp", limit=1, groupBy="message")
    assert ids(by_message) == ids([best, newest, weak_in_its_thread])


@pytest.mark.parametrize(
    "change",
    [
        {"q": "where"},
        {"q": ""},
        {"folder": "sent"},
        {"status": "all"},
        {"unread": True},
        {"hasAttachment": False},
        {"from": "2001-01-01"},
        {"to": "2040-01-01"},
        {"groupBy": "message"},
    ],
    ids=str,
)
async def test_a_cursor_fits_only_its_own_filters(world, change):
    desk = await world.desk("mcp")
    await world.receive(desk), await world.receive(desk)

    for q in {"", "order"} - {change.get("q")}:
        cursor = (await page(world, desk, q=q, limit=1)).next_cursor
        assert len((await page(world, desk, q=q, limit=9, cursor=cursor)).items) == 1
        with pytest.raises(Refusal) as refused:
            await page(world, desk, **{"q": q, "cursor": cursor, **change})
        assert (refused.value.code, refused.value.details) == (Code.INVALID, {"field": "cursor"})


async def test_dates_are_read_as_people_type_them(world):
    desk = await world.desk("mcp")
    await world.receive(desk)
    mail = await world.receive(desk)
    await world.receive(desk)

    for moment in (
        "2030-01-15T12:00:02Z",
        " 2030-01-15t12:00:02z ",
        "2030-01-15 12:00:02",
        "2030-01-15  12:00:02 UTC",
        "2030-01-15T12:00:02.000Z",
        "2030-01-15T14:00:02+02:00",
        "2030-01-15T14:00:02 02:00",
        "2030-01-15 14:00:02 +0200",
        "2030-01-15 07:00:02 -0500",
        "2030/1/15 12:00:02",
        "20300115T120002Z",
    ):
        assert ids(await listed(world, desk, **{"from": moment, "to": moment})) == [mail.id], moment
    for day in ("2030-01-15", "2030/01/15", "2030.1.15", "20300115", " "):
        assert len(await listed(world, desk, **{"from": day, "to": day})) == 3
    assert len(await listed(world, desk, **{"from": "0001-01-01", "to": "9999-12-31"})) == 3
    for wrong in ("01/02/2030", "yesterday", "2030-02-30", "0001-01-01T00:00:00+05:00", "2030-01-16"):
        with pytest.raises(Refusal, match=r"^from: "):
            await page(world, desk, **{"from": wrong, "to": "2030-01-15"})


@pytest.mark.parametrize(
    ("q", "marked"),
    [("a-1234", "A-1234"), ("cafe", "Café"), ("cat", "cat"), ("返品", "返品"), ('"the cat"', "the  cat")],
)
async def test_a_snippet_shows_and_marks_the_match(world, q, marked):
    desk = await world.desk("mcp")
    text = "concatenate " * 100 + "Order A-1234 from the Café: the  cat を返品します " + "more " * 100
    await world.receive(desk, subject=f"😀 {marked}", text=text)

    (found,) = (await page(world, desk, q=q)).items

    marked = " ".join(marked.split())
    assert [found.snippet[each.start : each.end] for each in found.snippet_highlights] == [marked]
    assert [(each.start, each.end) for each in found.subject_highlights] == [(2, 2 + len(marked))]
    assert found.snippet.startswith("…")
    assert len(found.snippet) <= 161


async def test_reading_changes_the_read_state_and_nothing_else(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    owner_id = desk.owner.owner_id

    await triage.mark_read(world.core, owner_id, desk.agent.id, True, mail_ids=[mail.id])
    read = await world.fresh(mail)
    world.advance(minutes=1)
    await triage.mark_read(world.core, owner_id, desk.agent.id, True, thread_keys=[mail.thread_key])

    assert (await world.fresh(mail), read.read_at) == (read, mail.created_at)
    await triage.mark_read(world.core, owner_id, desk.agent.id, False, mail_ids=[mail.id])
    assert await world.fresh(mail) == mail

    other = await world.receive(desk)
    await triage.mark_read(world.core, owner_id, desk.agent.id, True, mail_ids=[other.id])
    await world.run_jobs()
    await world.act(desk.key, "get_inbound", inboundId=mail.id)
    assert [(m.answered, m.read_at is None) for m in await world.all(InboundEmail)] == [
        (True, True),
        (True, False),
    ]


async def test_a_page_of_a_thread_ends_early_when_its_text_is_large(world, monkeypatch):
    monkeypatch.setattr("mailward.domain.usecases.mailbox.reading._PAGE_CHARACTERS", 1_500)
    desk = await world.desk("mcp")
    mails = [await world.receive(desk, text="word " * 200)]
    mails += [await world.receive(desk, after=mails[0], text="word " * 200) for _ in range(2)]
    thread = (desk.owner.owner_id, desk.agent.id, mails[0].thread_key)

    newer = (await world.services.reading.thread(*thread, PageRequest())).page
    older = (await world.services.reading.thread(*thread, PageRequest(newer.next_cursor))).page

    assert [[each.mail for each in part.items] for part in (older, newer)] == [mails[:1], mails[1:]]
    assert older.next_cursor is None
