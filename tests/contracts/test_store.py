"""What both stores promise."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from attrs import evolve

from mailward.adapters.staged_reads import Read
from mailward.adapters.tables import TABLES, columns
from mailward.domain.accounts.identities import Agent, AuditEntry, Owner, Runtime
from mailward.domain.accounts.people import Member, Role
from mailward.domain.addresses.slugs import AddressRight, HeldName, RetiredAddress
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.agents.rehearsal import Rehearsal, Take
from mailward.domain.alerts.news import NoticedBacklog
from mailward.domain.alerts.recipients import Recipient
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Alias, Inbox, Tally
from mailward.domain.inboxes.mail_states import BACKLOGS, NEEDS_PERSON, OPEN_TO_AGENT
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.knowledge.gaps import Gap
from mailward.domain.mail import Trouble
from mailward.domain.replies.answers import PersonAnswer
from mailward.domain.replies.reply import Suppression
from mailward.domain.shared.jobs import Job, JobKind
from mailward.domain.shared.memos import Memo
from mailward.domain.team.assignments import Assignment
from mailward.domain.workflows.workflow import ActorType, Workflow, WorkflowRun
from mailward.entrypoints.background import in_background
from mailward.ports.store import (
    Between,
    Containing,
    Not,
    OneOf,
    after,
    newest,
    oldest,
    ordered_by,
    until,
    where,
)
from tests.support.knowledge import stock
from tests.support.polling import until as eventually
from tests.support.postgres import sql
from tests.support.world import FORGED, World


@pytest.fixture(params=["memory", "postgres"])
async def world_with_one_worker(request):
    url = request.getfixturevalue("database_url") if request.param == "postgres" else None
    async with World(url).open(worker_concurrency=1) as opened:
        yield opened


@pytest.fixture
async def owner(world):
    return await world.get(Owner, (await world.owner()).owner_id)


@pytest.fixture
async def entries(world, owner):
    """Five, a minute apart, the last two with a subject."""
    made = [
        AuditEntry(
            id=world.clock.new_id(),
            owner_id=owner.id,
            created_at=world.clock.now() + timedelta(minutes=at),
            actor="test",
            action=f"Action {at}%",
            subject_id=uuid4() if at > 2 else None,
            detail="",
        )
        for at in range(5)
    ]
    async with world.core.store.transaction() as tx:
        await tx.delete(AuditEntry)
        tx.add(*made)
    return made


async def test_a_record_comes_back_as_it_went_in(world):
    desk = await world.desk(instructions='"Quotes", \\, 日本語 and 🙂')
    mail = await world.receive(desk, Cc="Copy <copy@example.com>", files=[("a.pdf", "application/pdf", b"1")])

    assert await world.fresh(desk.inbox) == desk.inbox
    assert await world.fresh(mail) == mail
    content = await world.get(MailContent, mail.id)
    assert (content.cc[0].name, content.attachments[0].name) == ("Copy", "a.pdf")


async def test_conditions(world, entries):
    first, second, third, fourth, fifth = entries
    cases = [
        ({"subject_id": None}, [first, second, third]),
        ({"subject_id": Not(None)}, [fourth, fifth]),
        ({"subject_id": Not(fourth.subject_id)}, [fifth]),
        ({"id": OneOf([fifth.id, first.id, uuid4()])}, [first, fifth]),
        ({"id": OneOf([])}, []),
        ({"action": OneOf(["Action 1%", 'it\'s {not}, "here"'])}, [second]),
        ({"action": Containing("action 2%")}, [third]),
        ({"action": Containing("A_tion")}, []),
        ({"created_at": Between(second.created_at, fourth.created_at)}, [second, third]),
        ({"created_at": after(fourth.created_at)}, [fifth]),
        ({"created_at": until(second.created_at), "actor": "test"}, [first, second]),
    ]
    for wanted, expected in cases:
        assert await world.all(AuditEntry, **wanted) == expected, wanted


async def test_pages_follow_a_position_in_either_direction(world, entries):
    middle = (entries[2].created_at, entries[2].id)
    async with world.core.store.read() as reader:
        assert await reader.find(AuditEntry, newest(2)) == [entries[4], entries[3]]
        assert await reader.find(AuditEntry, newest(9, middle)) == [entries[1], entries[0]]
        assert await reader.find(AuditEntry, oldest(1, middle)) == [entries[3]]
        assert await reader.first(AuditEntry, oldest(1)) == entries[0]


async def test_reads_may_be_asked_for_together_and_awaited_in_any_order(world, owner, entries):
    async with world.core.store.read() as reader:
        count = reader.count(AuditEntry, subject_id=None)
        reader.find(Agent)  # never awaited
        nothing = reader.total(Owner, "paid_points", id=uuid4())
        total, ids = reader.total(Owner, "paid_points"), reader.ids(AuditEntry, "owner_id")
        assert (await ids, await total, await nothing, await count, await count) == (
            [owner.id],
            1_000,
            0,
            3,
            3,
        )


async def test_a_transaction_sees_its_own_writes_and_nobody_else_does(world):
    async with world.core.store.transaction() as tx:
        tx.add(Memo("key", "first"))
        tx.save(Memo("key", "second"))
        assert await tx.get(Memo, "key") == Memo("key", "second")
        tx.save(Memo("key", "third"))
        assert await world.get(Memo, "key") is None
    assert await world.get(Memo, "key") == Memo("key", "third")


async def test_a_failed_transaction_leaves_no_record_job_or_event(world, owner):
    heard = []
    with world.services.events.subscribe(owner.id, heard.append):
        with pytest.raises(ZeroDivisionError):
            async with world.core.store.transaction() as tx:
                tx.save(evolve(owner, paid_points=1))
                tx.enqueue(Job(JobKind.WAKE, owner.id, uuid4()))
                tx.emit(Event(owner.id, EventType.MESSAGE, {"from": "the failed one"}))
                await tx.delete(Owner, id=owner.id)
                raise ZeroDivisionError
        job, event = Job(JobKind.SEND, owner.id, uuid4()), Event(owner.id, EventType.MESSAGE, {})
        async with world.core.store.transaction() as tx:
            tx.enqueue(job)
            tx.emit(event)
        await eventually(lambda: heard)

    assert await world.fresh(owner) == owner
    assert (world.take_job(), world.take_job(), heard) == (job, None, [event])


async def test_a_job_waits_for_its_time_and_the_higher_priority_goes_first(world_with_one_worker):
    world = world_with_one_worker
    owner_id, ran = (await world.owner()).owner_id, []
    # PostgreSQL goes by its own clock, and the in-memory runner by the world's.
    now = datetime.now(UTC) if world.database_url else world.clock.now()
    later = Job(JobKind.WAKE, owner_id, uuid4(), now + timedelta(seconds=1.5), priority=2)
    low, high = (Job(JobKind.WAKE, owner_id, uuid4(), priority=priority) for priority in (-1, 1))
    async with world.core.store.transaction() as tx:
        for job in (later, low, high):
            tx.enqueue(job)

    async def note(_, subject_id):
        ran.append(subject_id)

    async with in_background(world.services.jobs.run({JobKind.WAKE: note})):
        await eventually(lambda: len(ran) >= 2)
        world.advance(seconds=2)
        await eventually(lambda: len(ran) == 3)
    assert ran == [high.subject_id, low.subject_id, later.subject_id]


async def test_outstanding_reads_run_at_the_first_await_and_keep_their_results(world):
    async with world.core.store.transaction() as tx:
        awaited_late, awaited_first = tx.get(Memo, "key"), tx.count(Memo)
        tx.add(Memo("key", "first"))
        assert await awaited_first == 1
        tx.save(Memo("key", "second"), Memo("other", ""))
        assert (await awaited_late, await awaited_first) == (Memo("key", "first"), 1)


async def test_a_reader_sees_what_was_committed_after_it_began(world):
    async with world.core.store.read() as reader:
        assert await reader.count(Memo) == 0
        async with world.core.store.transaction() as tx:
            tx.add(Memo("key", "value"))
        assert await reader.count(Memo) == 1


async def test_a_repeated_unique_value_fails_the_transaction(world, owner):
    for write in ("add", "save"):
        with pytest.raises(Exception, match=r"already exists|duplicate key"):
            async with world.core.store.transaction() as tx:
                getattr(tx, write)(evolve(owner, id=uuid4()))
    assert await world.all(Owner) == [owner]


async def test_a_record_without_its_parent_fails_the_transaction(world, entries):
    with pytest.raises(Exception, match="foreign key"):
        async with world.core.store.transaction() as tx:
            tx.add(evolve(entries[0], id=uuid4(), owner_id=uuid4()))
    assert await world.all(AuditEntry) == entries


async def test_an_unknown_field_is_refused_even_where_nothing_could_match(world):
    async with world.core.store.transaction() as tx:
        for ask in (
            lambda: tx.find(Memo, kye="a"),
            lambda: tx.count(where(Memo, kye="a"), key=OneOf([])),
            lambda: tx.total(Memo, "kye"),
            lambda: tx.find(Memo, ordered_by(Memo, "kye", limit=1)),
            lambda: tx.delete(Memo, kye="a"),
        ):
            with pytest.raises(TypeError, match="Memo has no field kye"):
                await ask()


async def test_first_fetches_one_record_however_many_match(world, entries, monkeypatch):
    fetched = []
    real = Read.answer_from
    monkeypatch.setattr(Read, "answer_from", lambda read, rows: fetched.append(len(rows)) or real(read, rows))

    async with world.core.store.read() as reader:
        assert await reader.first(AuditEntry) in entries
        assert await reader.first(AuditEntry, newest(5)) == entries[-1]
    assert fetched == [1, 1]


async def test_adding_an_existing_key_fails_the_transaction(world, entries):
    with pytest.raises(Exception, match=r"already exists|duplicate key"):
        async with world.core.store.transaction() as tx:
            tx.add(Memo("key", "value"), evolve(entries[0], detail="changed"))

    assert await world.fresh(entries[0]) == entries[0]
    assert await world.get(Memo, "key") is None


async def test_the_owners_lock_serializes_read_then_write(world, owner):
    async def spend_one():
        async with world.core.store.transaction() as tx:
            (locked,) = await tx.lock_owners([owner.id])
            await asyncio.sleep(0)
            tx.save(evolve(locked, paid_points=locked.paid_points - 1))

    await asyncio.gather(*(spend_one() for _ in range(20)))
    assert (await world.fresh(owner)).paid_points == 980


async def one_of_everything(world, desk):
    """Leaves the owner with a record of every kind, and returns their answered mail."""
    await stock(world, desk, {"Orders": "Your order is on its way."})
    await world.services.sites.add(desk.owner, desk.agent.id, "https://shop.example/help")
    mail = await world.receive(desk)
    await world.run_jobs()
    await world.act(desk.key, "list_inbound", key="once")
    async with world.core.locked(desk.owner.owner_id) as work:
        owner_id, inbox_id, now, name = work.owner.id, desk.inbox.id, work.now, desk.inbox.slug
        flow = Workflow(uuid4(), owner_id, now, "Flow", False, (), (), "secret")
        work.tx.add(
            Alias(f"{name}@shop.example", inbox_id, now),
            RetiredAddress(f"old-{name}", inbox_id, False, now),
            AddressRight(uuid4(), inbox_id),
            HeldName(f"held-{name}", owner_id, now),
            LookupTool(uuid4(), inbox_id, now, "orders", "", "https://shop.example", "secret"),
            Suppression(uuid4(), owner_id, "gone@example.com", Trouble.HARD_BOUNCE, "", now),
            flow,
            rehearsal := Rehearsal(uuid4(), owner_id, inbox_id, now),
            Take(uuid4(), rehearsal.id, 0, mail.id, None),
            Member(uuid4(), owner_id, "member@example.com", Role.REVIEWER, now),
            Recipient(owner_id, owner_id),
            NoticedBacklog(uuid4(), owner_id, inbox_id, "budget", 1, None, None, now),
            PersonAnswer(uuid4(), inbox_id, mail.sender, now, "me@shop.example", "", "", "", "<a@x>", ()),
            Assignment(mail.thread_key, inbox_id, owner_id),
            Gap(mail.id, inbox_id, now, "Why?", None, 0),
            WorkflowRun(uuid4(), owner_id, flow.id, mail.id, now, ActorType.EMAIL, "key", {}, ()),
        )
    return mail


async def test_deleting_an_owner_takes_everything_of_theirs_and_nothing_else(world):
    leaving, staying = await world.desk(), await world.desk()
    mails = [await one_of_everything(world, desk) for desk in (leaving, staying)]
    kinds = [kind for kind in TABLES if TABLES[kind].belongs_to]
    before = {kind: len(await world.all(kind)) for kind in kinds}
    assert [kind for kind in kinds if not before[kind]] == []

    async with world.core.store.transaction() as tx:
        assert await tx.delete(Owner, id=leaving.owner.owner_id) == 1

    assert {kind: len(await world.all(kind)) * 2 for kind in kinds} == before
    async with world.core.store.read() as reader:
        assert [await reader.raw_mail(mail.id) is not None for mail in mails] == [False, True]


async def test_tallies_follow_every_change_to_mail(world):
    desk = await world.desk()
    held = await world.receive(desk, FORGED)
    first, second, *rest = [await world.receive(desk) for _ in range(3 + len(NEEDS_PERSON))]
    async with world.core.store.transaction() as tx:
        tx.save(evolve(first, read_at=world.clock.now(), answered=True, reason=None))
        tx.save(*(evolve(mail, reason=reason) for mail, reason in zip(rest, NEEDS_PERSON, strict=False)))
        await tx.delete(InboundEmail, id=rest[-1].id)

    assert second.reason is Reason.QUEUED
    assert await world.get(Tally, desk.inbox.id) == Tally(
        desk.inbox.id,
        desk.owner.owner_id,
        dispatched=2 + len(NEEDS_PERSON),
        unread=1 + len(NEEDS_PERSON),
        queued=1,
        needs_owner=len(NEEDS_PERSON),
        answered=1,
        held=1,
        held_bytes=held.size,
        unproved=1,
        unproved_bytes=held.size,
        last_dispatch=rest[-1].dispatch_seq,
    )


async def test_enumerations_can_be_compared(world):
    polling, _ = await world.desk("mcp"), await world.desk()
    for wanted in (Runtime.MCP, Not(Runtime.MODEL), OneOf([Runtime.MCP, Runtime.WEBHOOK])):
        assert await world.all(Agent, runtime=wanted) == [polling.agent]
    paused = await world.change(polling, paused=True)
    assert await world.all(Inbox, paused=True) == [paused]


def test_the_migrations_add_up_to_the_records(database_url):
    stored = sql(database_url, "SELECT table_name::text, column_name::text FROM information_schema.columns")
    cascades = sql(
        database_url,
        """SELECT conrelid::regclass::text, attname::text, confrelid::regclass::text
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
        WHERE confdeltype = 'c'""",
    )
    unique = sql(
        database_url,
        """SELECT indrelid::regclass::text, array_agg(attname::text ORDER BY attname), indpred IS NOT NULL
        FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
        WHERE indisunique AND NOT indisprimary GROUP BY indexrelid, indrelid, indpred IS NOT NULL""",
    )
    for kind, table in TABLES.items():
        assert sorted((fields, partial) for name, fields, partial in unique if name == table.name) == sorted(
            (sorted(each.fields), bool(each.among)) for each in table.unique
        )
        assert {column for name, column in stored if name == table.name} == set(columns(kind))
        declared = {(field, TABLES[parent].name) for field, parent in table.belongs_to.items()}
        assert {(field, parent) for name, field, parent in cascades if name == table.name} == declared


@pytest.mark.parametrize("reasons", [NEEDS_PERSON, OPEN_TO_AGENT, BACKLOGS])
def test_an_index_lists_the_same_reasons_as_the_rule(database_url, reasons):
    indexes = sql(database_url, "SELECT indexdef FROM pg_indexes WHERE tablename = 'inbound_emails'")
    assert set(reasons) in [set(re.findall(r"'(\w+)'", definition)) for (definition,) in indexes]
