"""Expiry, retention, and erasing one correspondent."""

from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Credential, CredentialKind
from mailward.domain.agents.conversations import Conversation
from mailward.domain.errors import Code
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply, ReplySlot, Suppression
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.operations import housekeeping, limit_settings
from mailward.domain.usecases.shared import paging
from tests.support.agents import details_of, refused
from tests.support.mails import CUSTOMER
from tests.support.postgres import sql
from tests.support.world import FORGED

# In the correspondent's address, name and words.
MARK = "zebra"
LEAVING = f"{MARK}@example.com"


async def traces(world):
    """The tables in which the mark can still be read."""
    if url := world.database_url:
        tables = [name for (name,) in sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        seen = " UNION ".join(
            f"SELECT '{name}' FROM {name} t WHERE t::text ~* '{MARK}|{MARK.encode().hex()}'"
            for name in tables
        )
        return {name for (name,) in sql(url, seen)}
    records = {table.name: await world.all(kind) for kind, table in TABLES.items()}
    values = {name: [getattr(r, f) for r in each for f in r.__match_args__] for name, each in records.items()}
    return {name for name, each in values.items() if MARK in repr(each).lower()}


async def marked_thread(world, desk, sender=LEAVING):
    """Answered, discussed and indexed."""
    parts = {"subject": MARK, "text": MARK, "files": [(f"{MARK}.txt", "text/plain", MARK.encode())]}
    mail = await world.receive(
        desk, f"{MARK.title()} <{sender}>", Message_ID=f"<{MARK}.1@example.com>", **parts
    )
    await world.run_jobs()
    await discussion.post(world.core, desk.thread(mail), Posting(f"About {MARK}."))
    await world.run_jobs()
    await world.services.mail_index.index()
    return mail


async def left(world):
    await housekeeping.expire(world.core)
    return [mail.id for mail in await world.all(InboundEmail)]


async def test_by_default_only_discarded_mail_is_deleted_and_30_days_after_its_discarding(world):
    desk = await world.desk("mcp")
    kept = [await world.receive(desk, sender) for sender in (FORGED, "stranger@example.org", CUSTOMER)]
    discarded = await world.receive(desk, FORGED)
    world.advance(days=400)
    await triage.discard(world.core, desk.owner, desk.agent.id, discarded.id)

    world.advance(days=29)
    assert discarded.id in await left(world)
    world.advance(days=1)
    assert await left(world) == [mail.id for mail in kept]


async def test_deleting_sooner_says_how_much_would_go_and_asks(world):
    desk = await world.desk("mcp")
    await world.receive(desk), await world.receive(desk, FORGED)
    world.advance(days=20)
    await world.receive(desk)

    for change, count in (
        ({"retention_days": 10}, 2),
        ({"quarantine_days": 10}, 1),
        ({"discarded_days": 5}, 0),
    ):
        with refused(Code.CONFLICT, "confirmDeletion") as caught:
            await limit_settings.change_limits(world.core, desk.owner, change)
        assert details_of(caught.value)["mails"] == count
    await limit_settings.change_limits(world.core, desk.owner, {"discarded_days": 0})

    assert len(await left(world)) == 3


async def test_untrusted_mail_leaves_quarantine_at_its_set_age_and_trusted_mail_stays(world):
    desk = await world.desk("mcp")
    await world.set_limits(desk, quarantine_days=30, discarded_days=1)
    dispatched = await world.receive(desk)
    forged, released, discarded = [await world.receive(desk, FORGED, text=text) for text in "abc"]
    await triage.release(world.core, desk.owner, desk.agent.id, released.id, allow_sender=False)
    await triage.discard(world.core, desk.owner, desk.agent.id, discarded.id)
    await world.change(desk, paused=True)
    paused = await world.receive(desk)

    world.advance(days=29, hours=23)
    assert forged.id in await left(world)
    world.advance(hours=1)
    assert await left(world) == [dispatched.id, released.id, paused.id]
    assert (await world.get(Tally, desk.inbox.id)).held == 1


async def test_zero_days_keeps_everything(world):
    desk = await world.desk("mcp")
    await world.set_limits(desk, quarantine_days=0)
    mails = [await world.receive(desk), await world.receive(desk, FORGED)]
    world.advance(days=4_000)
    assert await left(world) == [mail.id for mail in mails]


async def test_expired_held_mail_takes_its_thread_along_only_if_nothing_else_is_in_it(world):
    desk = await world.desk("mcp")
    await world.set_limits(desk, quarantine_days=30)
    real = await world.receive(desk)
    await world.receive(desk, after=real, Auto_Submitted="auto-replied")
    links = await world.all(ThreadLink, thread_key=real.thread_key)
    await world.receive(desk, f"{MARK}@example.org", text=MARK)
    await world.services.mail_index.index()

    world.advance(days=31)

    assert await left(world) == [real.id]
    assert await world.all(ThreadLink) == links
    assert await world.get(Conversation, real.thread_key)
    assert await traces(world) == set()


async def test_retention_deletes_whole_idle_threads_and_keeps_the_ledger(world, monkeypatch):
    monkeypatch.setattr(paging, "_LOCKED_BATCH", 2)
    desk = await world.desk()
    await world.set_limits(desk, retention_days=10)
    alive = await world.receive(desk)
    await marked_thread(world, desk)
    for _ in range(3):
        await world.receive(desk, FORGED)
    world.advance(days=9)
    follow_up = await world.receive(desk, after=alive)
    ledger = await world.all(Entry)
    assert len(await left(world)) == 6

    world.advance(days=1)

    assert await left(world) == [alive.id, follow_up.id]
    assert await traces(world) == set()
    assert await world.all(Entry) == ledger


async def test_links_and_reply_slots_go_once_they_count_for_nothing(world):
    desk = await world.desk()
    await credentials.sign_in_token(world.core, desk.owner.owner_id)
    await world.receive(desk)
    await world.run_jobs()

    world.advance(days=1, seconds=-1)
    await housekeeping.expire(world.core)
    assert [each.kind for each in await world.all(Credential)] == [CredentialKind.OWNER]
    assert len(await world.all(ReplySlot)) == 1
    world.advance(seconds=1)
    await housekeeping.expire(world.core)
    assert await world.all(ReplySlot) == []


async def test_erasure_leaves_no_trace_in_any_table_and_spares_everybody_else(world):
    desk = await world.desk()
    second = await world.desk(owner=desk.owner, allowlist=())
    other = await world.receive(desk)
    mail = await marked_thread(world, desk)
    await world.receive(second, LEAVING, text=MARK)
    reply = (await world.all(Reply, inbound_id=mail.id))[0]
    await world.services.sink.report(DeliveryReport(Trouble.COMPLAINT, (reply.header_id,), f"{MARK} objects"))
    assert await world.all(Suppression)
    assert {"inbound_emails", "mail_contents", "replies", "messages", "suppressions"} <= await traces(world)

    assert await deletion.erase_correspondent(world.core, desk.owner, f" {LEAVING.upper()} ") == 2

    assert await traces(world) == set()
    assert await left(world) == [other.id]
    assert [each.inbound_id for each in await world.all(Reply)] == [other.id]


async def test_erasure_takes_the_address_off_allowlists(world):
    desk = await world.desk("mcp", allowlist=("example.org",))
    mail = await world.receive(desk, LEAVING)
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, allow_sender=True)

    await deletion.erase_correspondent(world.core, desk.owner, LEAVING)

    assert await traces(world) == set()
    assert (await world.fresh(desk.inbox)).allowlist == ("*@example.org",)
