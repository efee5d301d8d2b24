"""Databases for tests, in one embedded cluster for each test process."""

import os
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from mailward.adapters.postgres.embedded.lifetime import embedded_database
from mailward.adapters.postgres.migrate import migrate


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    """Call it for the URL of an empty database."""
    with embedded_database(tmp_path_factory.mktemp("cluster"), os.environ) as admin_url:

        def create():
            name = f"test_{uuid4().hex}"
            sql(admin_url, f"CREATE DATABASE {name}")
            return make_conninfo(admin_url, dbname=name)

        yield create


@pytest.fixture(scope="session")
def _reused_database(new_database):
    url = new_database()
    migrate(url)
    return url


@pytest.fixture
def database_url(_reused_database):
    """Migrated and without rows. Emptying one is much quicker than making one."""
    tables = (
        "owners",
        "settings",
        "memos",
        "model_health",
        "alert_recipients",
        "unindexed_mails",
        "procrastinate_jobs",
    )
    sql(_reused_database, "; ".join(f"DELETE FROM {table}" for table in tables))
    return _reused_database
