"""A transaction answers some reads by itself, and those for one owner share commits. Neither may show."""

import asyncio
import random
from contextlib import suppress
from datetime import timedelta
from uuid import UUID, uuid4

import psycopg
import pytest
from attrs import evolve

from mailward.adapters.filters import selected
from mailward.adapters.postgres import group_commits
from mailward.domain.accounts.identities import Owner
from mailward.domain.errors import TryLater
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.money.budget import Task
from mailward.domain.shared.memos import Memo
from mailward.ports.store import Between, Not, OneOf, ordered_by, where
from tests.support.polling import until
from tests.support.postgres import sql
from tests.support.world import World


@pytest.fixture
async def world(database_url, monkeypatch):
    monkeypatch.setattr(group_commits, "_OPEN_SECONDS", 60)
    async with World(database_url).open() as opened:
        yield opened


@pytest.fixture
async def owner_id(world):
    return (await world.owner()).owner_id


def kept(world):
    """The memos, each with the transaction that wrote it."""
    return dict(sql(world.database_url, "SELECT key, xmin::text FROM memos"))


async def together(world, owner_id, *steps, ahead=lambda: ()):
    async def run(step):
        async with world.core.locked(owner_id, *ahead()) as work:
            return await step(work)

    return await asyncio.gather(*map(run, steps), return_exceptions=True)


def note(key):
    async def step(work):
        work.tx.add(Memo(key, ""))

    return step


async def check_a_read(tx, truth, dice, keys, start):
    conditions = dice.sample(
        [
            ("id", dice.choice([dice.choice(keys), OneOf(dice.sample(keys, dice.randint(1, 3)))])),
            ("reservation", dice.choice([1, 2, Not(1), OneOf([1, 3]), Between(2)])),
            ("admitted_at", Between(start + timedelta(hours=dice.randrange(3)))),
        ],
        dice.randrange(3),
    )
    wanted = dict(conditions)
    after = dice.choice([None, None, (2, dice.choice(keys))])
    order = ordered_by(
        Task, "reservation", "id", limit=dice.randint(1, 9), descending=dice.random() < 0.5, after=after
    )
    found, page = selected(truth.values(), wanted), selected(truth.values(), wanted, order)
    match dice.randrange(7):
        case 0:
            assert sorted(await tx.find(Task, **wanted), key=str) == sorted(found, key=str)
        case 1:
            assert await tx.find(Task, order, **wanted) == page
        case 2:
            assert await tx.first(Task, order, **wanted) == next(iter(page), None)
        case 3:
            assert await tx.first(Task, **wanted) in (found or [None])
        case 4:
            assert await tx.count(Task, **wanted) == len(found)
        case 5:
            assert await tx.total(Task, "reservation", **wanted) == sum(each.reservation for each in found)
        case 6:
            assert await tx.ids(Task, "id", **wanted) == sorted(each.id for each in found)


@pytest.mark.parametrize("seed", range(5))
async def test_every_read_sees_just_the_writes_that_stand(world, owner_id, seed):
    dice, start = random.Random(seed), world.clock.now()
    keys, stands = [UUID(int=dice.getrandbits(128)) for _ in range(8)], {}

    async def step(work):
        truth = dict(stands)
        for _ in range(12):
            key, roll = dice.choice(keys), dice.random()
            if roll < 0.25:
                write = work.tx.save if key in truth or roll < 0.1 else work.tx.add
                truth[key] = Task(
                    key, owner_id, start + timedelta(hours=dice.randrange(3)), dice.randint(1, 3)
                )
                write(truth[key])
            elif roll > 0.9:
                work.tx.read_ahead(*ahead())
            elif roll < 0.3:
                assert await work.tx.delete(Task, id=key) == bool(truth.pop(key, None))
            else:
                await check_a_read(work.tx, truth, dice, keys, start)
        if dice.random() < 0.3:
            raise ZeroDivisionError
        stands.clear()
        stands.update(truth)

    def ahead():
        return dice.sample([where(Task, id=dice.choice(keys)), where(Task, reservation=2)], dice.randrange(3))

    for _ in range(15):
        for error in filter(None, await together(world, owner_id, *[step] * 4, ahead=ahead)):
            with suppress(ZeroDivisionError):
                raise error
        assert {task.id: task for task in await world.all(Task)} == stands


async def test_those_who_wait_together_commit_together_and_none_returns_before(world, owner_id):
    async def first():
        async with world.core.locked(owner_id) as work:
            await note("a")(work)
        return kept(world)

    at_return, _ = await asyncio.gather(first(), together(world, owner_id, note("b"), note("c")))
    await together(world, owner_id, note("later"))

    assert "a" in at_return
    writers = kept(world)
    assert writers["b"] == writers["c"] != writers["later"]


async def test_a_change_that_the_database_refuses_is_soon_told_from_its_neighbours(world, owner_id):
    async def orphan(work):
        work.tx.add(Task(uuid4(), uuid4(), work.now, 1))

    assert [type(each) for each in await together(world, owner_id, note("a"), orphan)] == [TryLater] * 2
    assert kept(world) == {}

    innocent, guilty = await together(world, owner_id, note("a"), orphan)
    assert (innocent, type(guilty), [*kept(world)]) == (None, psycopg.errors.ForeignKeyViolation, ["a"])


async def test_a_lost_connection_fails_the_turns_that_were_taken_and_no_other(world, owner_id):
    async def cut_off(work):
        ours = "FROM pg_stat_activity WHERE state = 'idle in transaction'"
        sql(world.database_url, f"SELECT pg_terminate_backend(pid, 5000) {ours}")
        await work.tx.count(Task)

    before, during, later = await together(world, owner_id, note("a"), cut_off, note("b"))
    assert (type(before), type(during), later, [*kept(world)]) == (TryLater, TryLater, None, ["b"])


async def test_a_turn_that_is_cancelled_in_a_statement_lets_no_other_believe_in_a_commit(world, owner_id):
    async def sent_already(work):
        await note("a")(work)
        await work.tx.delete(Task)

    async def stuck():
        async with world.core.locked(owner_id) as work:
            await work.tx.lock_names(["held"])

    async with world.core.store.transaction() as holder:
        await holder.lock_names(["held"])
        earlier = asyncio.create_task(together(world, owner_id, sent_already))
        await asyncio.sleep(0)
        waiting = asyncio.create_task(stuck())
        await until(lambda: sql(world.database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        waiting.cancel()
        (outcome,) = await earlier
    assert (type(outcome), kept(world)) == (TryLater, {})


async def test_a_turn_sees_what_another_process_committed_before_it_came(world, owner_id):
    looked, may_end = asyncio.Event(), asyncio.Event()

    async def look(work):
        seen = await work.tx.get(Memo, "key")
        looked.set()
        await may_end.wait()
        return seen

    first = asyncio.create_task(together(world, owner_id, look))
    await looked.wait()
    sql(world.database_url, "INSERT INTO memos VALUES ('key', 'new')")
    second = asyncio.create_task(together(world, owner_id, look))
    await asyncio.sleep(0.01)
    may_end.set()
    assert (await first, await second) == ([None], [Memo("key", "new")])


async def test_a_tally_follows_mail_that_is_not_committed_yet(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    async with world.core.locked(desk.owner.owner_id) as work:
        assert (await work.tx.get(Tally, desk.inbox.id)).unread == 1
        work.tx.save(evolve(mail, read_at=work.now))
        assert (await work.tx.get(Tally, desk.inbox.id)).unread == 0


async def test_two_processes_still_take_turns_on_one_owner(world, owner_id):
    async def spend(work):
        work.tx.save(evolve(work.owner, paid_points=work.owner.paid_points - 1))

    async with World(world.database_url).open() as other:
        for _ in range(5):
            await asyncio.gather(*(together(each, owner_id, *[spend] * 4) for each in (world, other)))
    assert (await world.get(Owner, owner_id)).paid_points == 960


async def test_limits_that_changed_during_the_wait_for_the_lock_hold(world, owner_id):
    async def price(work):
        return work.limits.inbound_price

    async with world.core.store.transaction() as holder:
        await holder.lock_owners([owner_id])
        waiting = asyncio.create_task(together(world, owner_id, price))
        await until(lambda: sql(world.database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        sql(world.database_url, "INSERT INTO settings VALUES ('inbound_price', 7)")
    assert await waiting == [7]


async def test_a_value_that_cannot_be_sent_lets_no_other_turn_believe_in_a_commit(world, owner_id):
    async def sent_already(work):
        await note("a")(work)
        await work.tx.delete(Task)

    async def unsendable(work):
        await note("\ud800")(work)
        await work.tx.delete(Task)

    assert [type(each) for each in await together(world, owner_id, sent_already, unsendable)] == [
        TryLater
    ] * 2
    assert kept(world) == {}
    outcomes = await together(world, owner_id, sent_already, unsendable)
    assert ([type(each) for each in outcomes], [*kept(world)]) == ([type(None), UnicodeEncodeError], ["a"])
