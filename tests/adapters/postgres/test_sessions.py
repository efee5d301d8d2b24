import asyncio

import psycopg
import pytest
import uvloop

from mailward.adapters.postgres import sessions
from mailward.adapters.postgres.database import Database
from mailward.adapters.postgres.sessions import Statement
from mailward.adapters.tables import TABLES, parents_first
from tests.support.polling import until
from tests.support.postgres import sql

PREPARED = Statement("SELECT count(*) FROM pg_prepared_statements", is_planned_anew=True)


@pytest.fixture
async def session(database_url):
    async with await Database(database_url).connect() as connection:
        yield connection


def is_asleep(database_url, backend):
    return sql(
        database_url, "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'", backend
    )


async def asleep(session, database_url, seconds):
    sleeping = asyncio.create_task(session.rows(f"SELECT pg_sleep({seconds})::text"))
    await until(lambda: is_asleep(database_url, session.info.backend_pid))
    return sleeping


async def test_each_statement_gets_its_own_rows_whether_or_not_it_was_prepared_before(session):
    echo, none = "SELECT $1::text", Statement("SELECT 1 WHERE false")
    for _ in range(2):
        found = await session.run(Statement(echo, ["é"]), none, Statement(echo, ["b"]), Statement(echo, [7]))
        assert found == [[("é",)], [], [("b",)], [("7",)]]
    assert await session.run(PREPARED) == [[(3,)]]


async def test_a_failure_stops_the_rest_and_leaves_the_connection_fit(session):
    statements = [Statement("SELECT 1 / $1", [0]), Statement("INSERT INTO memos VALUES ('a', '')")]
    for _ in range(3):
        with pytest.raises(psycopg.errors.DivisionByZero):
            await session.run(*statements)
    assert await session.run(PREPARED) == [[(1,)]]
    await session.run(statements[1])
    assert await session.rows("SELECT key FROM memos") == [("a",)]


async def test_values_larger_than_the_sockets_buffers_pass_each_other(session):
    large = bytes(range(256)) * 20_000
    assert await session.run(*[Statement("SELECT $1", [large])] * 3) == [[(large,)]] * 3


async def test_prepared_statements_do_not_pile_up(session, monkeypatch):
    monkeypatch.setattr(sessions, "_MOST_PREPARED", 5)
    for number in [*range(20), *range(20)]:
        assert await session.rows(f"SELECT {number}") == [(number,)]
    assert (await session.run(PREPARED))[0][0][0] <= 6


async def test_a_cancelled_callers_answer_does_not_go_to_the_next_one(session, database_url, monkeypatch):
    monkeypatch.setattr(sessions, "_GRACE_SECONDS", 60)
    sleeping = await asleep(session, database_url, 0.5)
    sleeping.cancel()
    assert await session.rows("SELECT 1") == [(1,)]
    assert sleeping.cancelled()


async def test_a_cancelled_caller_does_not_wait_long(session, database_url):
    sleeping = await asleep(session, database_url, 20)
    backend = session.info.backend_pid
    sleeping.cancel()
    await asyncio.wait([sleeping])
    sql(database_url, "SELECT pg_terminate_backend(%s)", backend)
    with pytest.raises(psycopg.OperationalError):
        await session.rows("SELECT 1")


async def test_a_connection_that_is_lost_in_a_statement_says_why(session, database_url):
    sleeping = await asleep(session, database_url, 20)
    sql(database_url, "SELECT pg_terminate_backend(%s)", session.info.backend_pid)
    with pytest.raises(psycopg.OperationalError, match="connection"):
        await sleeping


async def test_a_process_that_freezes_in_the_middle_of_its_writes_loses_its_locks(session, database_url):
    await session.rows("SELECT set_config('idle_in_transaction_session_timeout', '500ms', false)")
    large, lock = Statement("SELECT length($1)", [bytes(5_000_000)]), "SELECT pg_advisory_xact_lock(7)::text"
    await session.run(large, Statement("BEGIN"), Statement(lock))
    writing = asyncio.create_task(session.run(Statement("SELECT 1"), large, large, Statement("COMMIT")))
    await asyncio.sleep(0)
    # This holds up the loop until the lock is free.
    sql(database_url, f"SET lock_timeout = '10s'; {lock}")
    with pytest.raises(psycopg.OperationalError):
        await writing


async def test_a_failure_among_large_writes_commits_none_of_them(session, database_url):
    def memo(key):
        return Statement("INSERT INTO memos VALUES ($1, $2)", [key, "x" * 100_000])

    await session.rows("BEGIN")
    with pytest.raises(psycopg.errors.UniqueViolation):
        await session.run(memo("a"), memo("a"), memo("b"), Statement("COMMIT"))
    await session.rollback()
    assert sql(database_url, "SELECT count(*) FROM memos") == [(0,)]


def test_tables_are_written_in_an_order_that_every_foreign_key_allows(database_url):
    places = {TABLES[kind].name: at for at, kind in enumerate(parents_first())}
    keys = sql(database_url, "SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint")
    ours = [(child, parent) for child, parent in keys if child in places and parent != "-"]
    assert len(ours) > 40
    assert [(child, parent) for child, parent in ours if places[parent] >= places[child]] == []


@pytest.mark.parametrize("size", [1, 5_000_000])
def test_on_uvloop_a_server_that_leaves_a_statement_unread_is_noticed(database_url, size):
    async def lose_it():
        async with await Database(database_url).connect() as session:
            backend = session.info.backend_pid
            # The server reads nothing while it is busy with this one.
            session.pgconn.enter_pipeline_mode()
            session.pgconn.send_query_params(b"SELECT pg_sleep(20)", [])
            session.pgconn.send_flush_request()
            session.pgconn.flush()
            await until(lambda: is_asleep(database_url, backend))
            asking = asyncio.create_task(session.rows("SELECT $1", [bytes(size)]))
            await asyncio.sleep(0)
            # This holds up the loop, so that the farewell and the socket's error are found together.
            sql(database_url, "SELECT pg_terminate_backend(%s, 5000)", backend)
            await asyncio.wait_for(asking, 10)

    with pytest.raises(psycopg.OperationalError):
        uvloop.run(lose_it())
