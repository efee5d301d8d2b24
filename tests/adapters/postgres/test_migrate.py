from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from mailward.adapters.postgres.migrate import apply_missing, migrate
from mailward.domain.errors import Refusal
from tests.support.postgres import sql
from tests.support.world import World


def test_several_processes_can_migrate_at_once_and_again(new_database):
    url = new_database()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(migrate, [url] * 4))
    applied = sql(url, "SELECT name, applied_at FROM schema_migrations ORDER BY name")

    migrate(url)

    assert "0001_initial.sql" in dict(applied)
    assert sql(url, "SELECT name, applied_at FROM schema_migrations ORDER BY name") == applied


def test_a_database_of_a_later_version_is_refused(new_database):
    url = new_database()
    migrate(url)
    sql(url, "INSERT INTO schema_migrations (name) VALUES ('9999_future.sql')")

    with pytest.raises(Refusal, match="a later version of Mailward wrote this database"):
        migrate(url)


def test_a_failed_migration_leaves_nothing_behind(new_database):
    url = new_database()
    sql(url, "CREATE TABLE replies (somebody_elses integer)")

    with pytest.raises(Refusal, match='"replies" already exists'):
        migrate(url)
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("replies",)]


def test_a_malformed_url_does_not_show_its_password():
    with pytest.raises(Refusal, match="not a PostgreSQL URL") as refused:
        migrate("postgres//user:hunter2@127.0.0.1/mail")
    assert "hunter2" not in refused.value.message


async def test_an_operator_who_kept_held_mail_for_ever_keeps_discarded_mail_too(new_database):
    url = new_database()
    with psycopg.connect(url) as connection:
        apply_missing(connection, only=["0001_initial.sql"])
        connection.execute("INSERT INTO settings VALUES ('quarantine_days', 0)")
    migrate(url)

    async with World(url).open() as world, world.core.store.read() as reader:
        assert (await world.core.limits(reader)).discarded_days == 0
