"""Data that a release has stored must open whole in every later one.

Each VERSION.zip in tests/fixtures is the demo's database under one released schema, and is never made again:

    mailward demo --exit --keep demo
    MAILWARD_DATA_DIR=demo mailward backup tests/fixtures/VERSION.zip

0.1.0-open-work.zip was made by that release in the middle of its work. Each mail's subject says how it stood.
"""

import json
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from mailward.adapters.postgres.backup import restore
from mailward.adapters.postgres.migrate import known_migrations
from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Owner, OwnerCaller
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import Task
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.memos import RESTORE_PENDING, Memo
from mailward.domain.usecases.mailbox.mail_lists import MailQuery
from mailward.domain.usecases.operations import housekeeping, limit_settings
from mailward.domain.usecases.operations.bulk import BulkAction, BulkRequest
from mailward.entrypoints.views.mail import mail_detail
from tests.support.mails import compose
from tests.support.world import World

FIXTURES = Path(__file__).parents[1] / "fixtures"
BACKUPS = sorted(FIXTURES.glob("*[0-9].zip"))
OPEN_WORK = FIXTURES / "0.1.0-open-work.zip"
# Each mail's subject, status, reason and number of replies.
MAILS = {
    "0.1.0": [
        ("Where is order A-1234?", "dispatched", "not_delivered", 1),
        ("Re: Where is order A-1234?", "dispatched", "not_delivered", 1),
        ("Urgent: confirm your account", "quarantined", "unauthenticated", 0),
        ("Quick question", "dispatched", "not_delivered", 1),
        ("Out of office", "quarantined", "automatic", 0),
        ("Refund for order A-1180", "dispatched", "escalated", 0),
    ],
    "0.2.0": [
        ("Where is order A-1234?", "dispatched", None, 1),
        ("Re: Where is order A-1234?", "dispatched", None, 1),
        ("Urgent: confirm your account", "quarantined", "unauthenticated", 0),
        ("Quick question", "dispatched", "restored", 1),  # a restore holds its waiting draft
        ("Out of office", "quarantined", "automatic", 0),
        ("Gift cards", "dispatched", "escalated", 1),
        ("Refund for order A-1180", "dispatched", "escalated", 1),
    ],
}


def test_the_current_schema_has_a_fixture():
    manifests = [json.loads(ZipFile(backup).read("mailward-backup.json")) for backup in BACKUPS]
    assert any(list(known_migrations())[-1] in manifest["migrations"] for manifest in manifests)


@pytest.mark.parametrize("backup", BACKUPS, ids=lambda path: path.stem)
async def test_a_released_database_opens_whole_and_goes_on(backup, new_database):
    url = new_database()
    stored = restore(url, backup)

    async with World(url).open() as world:
        for kind, table in TABLES.items():
            noted = kind is Memo  # A restore notes its own time.
            assert len(await world.all(kind)) == stored.get(table.name, 0) + noted, table.name
        (owner,), (inbox,) = await world.all(Owner), await world.all(Inbox)
        assert sum(entry.paid for entry in await world.all(Entry)) == owner.paid_points

        reading, mails = world.services.reading, await world.all(InboundEmail)
        shown = [mail_detail(await reading.mail(owner.id, inbox.agent_id, mail.id)) for mail in mails]
        assert [(each.subject, each.status, each.reason, len(each.replies)) for each in shown] == MAILS[
            backup.stem
        ]
        raws = [await reading.raw(owner.id, inbox.agent_id, mail.id) for mail in mails]
        assert [len(raw) for raw in raws] == [mail.size for mail in mails]
        await world.services.mail_index.index()
        found = await world.services.lists.page(owner.id, inbox.agent_id, MailQuery(q="a-1180"))
        assert [each.listed.mail for each in found.items] == [mails[-1]]

        # The stored keys still mean what they meant.
        address, customer = "support@shop.example", mails[0].sender
        assert await world.deliver(raws[0], address, return_path=customer) == [mails[0]]
        answer = compose(address, customer, In_Reply_To=(await world.all(Reply))[0].header_id)
        (follow_up,) = await world.deliver(answer, address)
        assert follow_up.thread_key == mails[0].thread_key


def put_back_its_jobs(url):
    """Makes a restored database what an upgrade in place leaves: its jobs are there, and nothing is held."""
    columns = json.loads(ZipFile(OPEN_WORK).read("mailward-backup.json"))["columns"]["procrastinate_jobs"]
    (name,) = (each for each in ZipFile(OPEN_WORK).namelist() if "procrastinate_jobs" in each)
    with psycopg.connect(url) as connection:
        connection.execute("DELETE FROM memos WHERE key = %s", [RESTORE_PENDING])
        with connection.cursor().copy(f"COPY procrastinate_jobs ({', '.join(columns)}) FROM STDIN") as copy:
            copy.write(ZipFile(OPEN_WORK).read(name))


async def reasons(world):
    return {mail.subject: mail.reason for mail in await world.all(InboundEmail)}


async def in_bulk(world, owner, action, reason):
    for inbox in await world.all(Inbox):
        await world.services.bulk.apply(owner, inbox.agent_id, BulkRequest(action, reason=reason))
    await world.run_jobs()


@pytest.mark.parametrize("way", ["upgraded in place", "restored"])
async def test_open_work_of_the_first_release_goes_on_and_is_answered_once(way, new_database):
    url = new_database()
    restore(url, OPEN_WORK)
    if way == "upgraded in place":
        put_back_its_jobs(url)
    stay = {"answered": None, "forged": Reason.UNAUTHENTICATED, "unknown": Reason.DELIVERY_UNKNOWN}
    waiting = ("draft", "failed", "limited", "suspended", "budget")

    async with World(url).open() as world:
        owner = OwnerCaller((await world.all(Owner))[0].id, "test")
        charges = [task for task in await world.all(Task) if task.budget_charge]
        assert charges[0].budget_charge == 500_000
        as_by_default = {"budget_day": None, "replies_per_inbox_hour": None}
        await limit_settings.change_limits(world.core, owner, as_by_default, confirmed=True)
        await housekeeping.recover(world.core)
        await world.run_jobs()

        if way == "restored":
            assert await reasons(world) == stay | dict.fromkeys(waiting, Reason.RESTORED)
            assert world.transport.sent == []
            await in_bulk(world, owner, BulkAction.RETRY, Reason.RESTORED)
        else:
            assert await reasons(world) == stay | dict.fromkeys(waiting) | {
                "draft": Reason.PENDING_APPROVAL,
                "failed": Reason.MODEL_FAILURE,
            }
            await in_bulk(world, owner, BulkAction.RETRY, Reason.MODEL_FAILURE)
        await in_bulk(world, owner, BulkAction.APPROVE, Reason.PENDING_APPROVAL)

        assert await reasons(world) == stay | dict.fromkeys(waiting)
        assert sorted(mail.recipient for mail in world.transport.sent) == sorted(
            f"{name}@example.com" for name in waiting
        )
        assert [await world.fresh(task) for task in charges] == charges
        assert not any(task.live for task in await world.all(Task))
        assert sum(entry.paid for entry in await world.all(Entry)) == (await world.all(Owner))[0].paid_points
