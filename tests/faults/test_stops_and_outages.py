"""A server and a worker that are told to stop, or that lose their database."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from psycopg.conninfo import make_conninfo

from mailward.adapters.postgres.embedded.lifetime import embedded_database
from tests.faults.checks import failures, gather, logged_errors
from tests.faults.fleet import Fleet, kill
from tests.faults.traffic import Letter, Traffic, connect, offer
from tests.support.postgres import sql
from tests.support.product import wait_for


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("outage"), servers=1, workers=0) as running:
        yield running


@contextmanager
def database_closed(fleet):
    """For as long as the test likes, which a kill would not be: the product restarts PostgreSQL."""
    beside = make_conninfo(fleet.database_url, dbname="postgres")
    sql(beside, "ALTER DATABASE mailward ALLOW_CONNECTIONS false")
    try:
        sql(beside, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'mailward'")
        yield
    finally:
        sql(beside, "ALTER DATABASE mailward ALLOW_CONNECTIONS true")


def test_mail_that_a_crash_of_the_database_interrupts_gets_451_and_its_retry_is_answered(fleet):
    (server,), desk = fleet.servers, fleet.new_desk()
    letter, postgres = Letter(desk), fleet.postgres_processes()[0]
    with ThreadPoolExecutor(1) as pool, fleet.connect() as blocker:
        blocker.execute("BEGIN; LOCK TABLE raw_mails")
        answer = pool.submit(offer, server, letter)
        wait_for(
            lambda: fleet.sql("SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'raw_mails'::regclass")
        )
        kill([postgres, *reversed(postgres.children())])
        blocker.close()
        assert answer.result() == 451

    assert offer(server, letter) == 250
    fleet.settle()
    assert [mail["answered"] for mail in desk.mails()] == [True]
    assert logged_errors(fleet) == []


def test_a_long_outage_defers_mail_and_costs_a_running_agent_nothing(fleet):
    (server,), desk = fleet.servers, fleet.new_desk()
    before, during = Letter(desk), Letter(desk)
    fleet.model.requests.clear()
    with fleet.model.held():
        assert offer(server, before) == 250
        wait_for(lambda: fleet.model.asked)

        with database_closed(fleet), ThreadPoolExecutor(1) as pool:
            readiness = pool.submit(desk.api.get, "/readyz")
            assert offer(server, during) == 451
            assert (desk.api.get("/healthz").status_code, readiness.result().status_code) == (200, 503)

    assert offer(server, during) == 250
    fleet.settle()
    assert [mail["answered"] for mail in desk.mails()] == [True, True]
    assert fleet.model.asked == [*fleet.stored(before), *fleet.stored(during)]
    assert desk.api.ok("GET", "/api/budget")["day"]["estimated"] == 0
    assert logged_errors(fleet) == []


def test_sigterm_under_load_lets_mail_and_agents_finish_and_then_stops_the_database(tmp_path):
    with Fleet(tmp_path, servers=1, workers=1, worker_concurrency=4) as fleet:
        (server,), desk = fleet.servers, fleet.new_desk()
        postgres, slow = fleet.postgres_processes()[0], Letter(desk)
        fleet.leave_database_to_the_product()

        with Traffic([server], [desk], 1, pause=0.1, patience=0) as traffic, connect(server) as smtp:
            wait_for(lambda: len(fleet.relay.received) >= 10)
            with fleet.model.held():
                wait_for(lambda: len(fleet.model.waiting) == 8)
                smtp.ehlo()
                smtp.mail(slow.sender)
                smtp.rcpt(desk.address)
                assert smtp.docmd("DATA")[0] == 354
                smtp.send(slow.raw[:100])

                for member in fleet.members:
                    member.process.terminate()
                wait_for(lambda: None in traffic.answers)
                smtp.send(slow.raw[100:] + b".\r\n")
                assert smtp.getreply()[0] == 250
                assert all(member.alive for member in fleet.members)

        assert [member.process.wait(45) for member in fleet.members] == [0, 0]
        assert not fleet.database_is_up()
        assert not postgres.is_running() or postgres.status() == "zombie"

        with embedded_database(fleet.data_dir, os.environ) as fleet.database_url:
            written = dict(fleet.sql("SELECT state, count(*) FROM replies GROUP BY 1"))
            assert written.pop("sent") == len(fleet.relay.received)
            assert written.pop("superseded", 0) + len(fleet.relay.received) == len(fleet.model.asked)
            assert fleet.sql("SELECT DISTINCT state FROM agent_runs") == [("completed",)]
            assert fleet.sql("SELECT DISTINCT status::text FROM procrastinate_jobs") == [("todo",)]
            assert fleet.sql("SELECT 1 FROM procrastinate_workers") == []

            server.launch()
            server.wait_until_ready()
            traffic.acknowledged.append(slow)
            while traffic.given_up:
                traffic.acknowledged.append(letter := traffic.given_up.pop())
                assert offer(server, letter) == 250
            fleet.settle()
            with fleet.connect() as database:
                assert failures(database, gather(fleet, [desk], traffic)) == {}


@pytest.mark.parametrize("table", ["model_attempts", "replies", "spending_hours"])
def test_a_connection_lost_after_the_model_answered_costs_no_second_call(fleet, table):
    """At each of the writes that follow: the usage, the reply, and the end of the run."""
    (server,), desk = fleet.servers, fleet.new_desk()
    fleet.model.requests.clear()
    with fleet.connect() as blocker:
        with fleet.model.held():
            assert offer(server, Letter(desk)) == 250
            wait_for(lambda: fleet.model.asked)
            blocker.execute(f"BEGIN; LOCK TABLE {table} IN SHARE MODE")
        blocked = f"FROM pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
        wait_for(lambda: fleet.sql(f"SELECT pg_terminate_backend(pid, 5000) {blocked}"))
    fleet.settle()

    assert [mail["answered"] for mail in desk.mails()] == [True]
    assert len(fleet.model.asked) == 1
    assert fleet.sql("SELECT state FROM agent_runs WHERE agent_id = %s", desk.agent_id) == [("completed",)]
