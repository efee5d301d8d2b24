import json
import os
import shutil
import stat
import threading
from pathlib import Path
from uuid import uuid4
from zipfile import ZipFile

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from mailward.adapters.postgres import migrate
from mailward.adapters.postgres.embedded.lifetime import embedded_database
from tests.support.cli import Cli
from tests.support.postgres import sql
from tests.support.product import SPOOFED, Api, Desk, Product, wait_for

FILE = bytes(range(256)) * 400


def contents(url):
    """Every row and sequence, and the constraints, indexes and triggers."""
    with psycopg.connect(url) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        queries = {name: f"SELECT t::text FROM {name} t" for (name,) in tables} | {
            # A restore holds what was open, and here that is only the mail of the flood.
            "inbound_emails": "SELECT (to_jsonb(t) - '{reason,unnoticed,waited_for}'::text[])::text "
            "FROM inbound_emails t",
            "inbox_tallies": "SELECT (to_jsonb(t) - 'needs_owner')::text FROM inbox_tallies t",
            "memos": "SELECT t::text FROM memos t WHERE key NOT LIKE 'restore:%'",
            "procrastinate_jobs": "SELECT 1",
            "procrastinate_events": "SELECT 1",
            "schema_migrations": "SELECT name FROM schema_migrations",
            "sequences": "SELECT (sequencename, last_value)::text FROM pg_sequences",
            "indexes": "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            "triggers": "SELECT tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal",
            "constraints": "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'",
        }
        return {name: sorted(connection.execute(query).fetchall()) for name, query in queries.items()}


def rewritten(source, target, change):
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.fixture(scope="module")
def source(product, tmp_path_factory):
    """A used installation, with a backup made under load and one made after it stopped."""
    folder = tmp_path_factory.mktemp("backups")
    product.answered = desk = product.desk()
    odd = {
        "subject": "注文\ttab",
        "text": "back\\slash\n\\.\nnarwhal",
        "files": [("a.bin", "application/zip", FILE)],
    }
    product.mail = product.send(desk, **odd)
    product.send(desk, SPOOFED)
    wait_for(lambda: desk.mail(product.mail["id"])["answered"] and desk.mails(q="narwhal"))

    busy, done = product.desk("mcp", api=product.owner(100_000)), threading.Event()

    def flood():
        while not done.is_set():
            product.send(busy)

    sender = threading.Thread(target=flood)
    sender.start()
    try:
        wait_for(busy.mails)
        Cli(product).text("backup", folder / "busy.zip")
    finally:
        done.set()
        sender.join()
    product.stop()
    Cli(product).text("backup", folder / "still.zip")
    product.busy, product.still = folder / "busy.zip", folder / "still.zip"
    return product


@pytest.fixture
def target(source, new_database):
    """An empty database that belongs to a role with no other rights."""
    url, role = new_database(), f"role_{uuid4().hex}"
    sql(url, f"CREATE ROLE {role} LOGIN")
    sql(url, f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} OWNER TO {role}")
    return make_conninfo(url, user=role)


def test_a_backup_moves_to_an_own_database_and_back_and_the_product_runs_on_it(source, target, tmp_path):
    original = contents(source.settings["database_url"])
    assert all(original[table] for table in ("raw_mails", "replies", "mail_search", "model_attempts"))
    assert stat.S_IMODE(source.still.stat().st_mode) == 0o600

    Cli(source, database_url=target).text("restore", source.still)
    assert contents(target) == original

    Cli(source, database_url=target).text("backup", tmp_path / "back.zip")
    moved = Product(tmp_path / "data", **{**source.settings, "database_url": None})
    with embedded_database(moved.data_dir, os.environ) as embedded:
        assert Cli(moved).json("restore", tmp_path / "back.zip")["mails"] == len(original["inbound_emails"])
        assert contents(embedded) == original

    old = source.answered
    with Product(tmp_path / "own", **{**source.settings, "database_url": target}) as running:
        desk = Desk(Api(running.url, old.api.token), old.agent_id, old.inbox_id, old.address)
        (file,) = desk.mail(source.mail["id"])["attachments"]
        assert (
            desk.api.get(f"{desk.path}/emails/{source.mail['id']}/attachments/{file['id']}").content == FILE
        )
        assert [hit["id"] for hit in desk.mails(q="narwhal")] == [source.mail["id"]]
        later = running.send(desk, In_Reply_To=source.mail["messageId"])
        assert later["threadKey"] == source.mail["threadKey"]
        wait_for(lambda: desk.mail(later["id"])["answered"])
        assert desk.api.ok("GET", desk.path)["counts"]["inbox"] == 2
        assert "first start" not in running.output


def test_a_backup_made_under_load_is_of_one_moment(source, target):
    Cli(source, database_url=target).text("restore", source.busy)
    (counts,) = sql(
        target,
        """SELECT (SELECT count(*) FROM inbound_emails), (SELECT count(*) FROM raw_mails),
            (SELECT sum(dispatched + held) FROM inbox_tallies),
            (SELECT count(*) + 1 FROM point_entries WHERE kind = 'email_inbound')""",
    )
    assert len(set(counts)) == 1 and counts[0] > 2


def test_a_database_that_holds_data_is_left_alone(source, target):
    cli = Cli(source, database_url=target)
    cli.text("owner", "add", "owner@example.com")
    before = contents(target)
    assert "already holds data" in cli.refusal("restore", source.still)
    assert contents(target) == before


def test_a_damaged_or_later_backup_restores_nothing(source, target, tmp_path):
    whole, cli = source.still.read_bytes(), Cli(source, database_url=target)
    with ZipFile(source.still) as archive:
        at = archive.getinfo("raw_mails").header_offset + 500
    for name, data in {
        "cut": whole[:-100],
        "flipped": whole[:at] + b"\0" * 8 + whole[at + 8 :],
        "empty": b"",
    }.items():
        (tmp_path / name).write_bytes(data)
        assert "not a whole Mailward backup" in cli.refusal("restore", tmp_path / name)
    short = rewritten(
        source.still, tmp_path / "short", lambda name, data: b"" if name == "sent_ids" else data
    )
    assert "not a whole Mailward backup" in cli.refusal("restore", short)

    def later(name, data):
        if name.endswith(".json"):
            manifest = json.loads(data)
            return json.dumps({**manifest, "migrations": [*manifest["migrations"], "9999_later.sql"]})
        return data

    assert "later version" in cli.refusal("restore", rewritten(source.still, tmp_path / "later", later))
    assert sql(target, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []

    cli.text("owner", "list")  # a schema without rows is no obstacle
    cli.text("restore", source.still)


def test_an_earlier_versions_backup_is_migrated_on_its_way_in(source, target, tmp_path, monkeypatch):
    shutil.copytree(Path(migrate.__file__).with_name("migrations"), tmp_path / "migrations")
    (tmp_path / "migrations" / "9999_later.sql").write_text(
        "ALTER TABLE raw_mails RENAME raw TO bytes; UPDATE raw_mails SET bytes = '*'::bytea || bytes"
    )
    monkeypatch.setattr(migrate, "__file__", str(tmp_path / "migrate.py"))

    Cli(source, database_url=target).text("restore", source.still)

    assert sql(target, "SELECT 1 FROM raw_mails WHERE substr(bytes, 1, 1) = '*'")
    assert sql(target, "SELECT 1 FROM schema_migrations WHERE name = '9999_later.sql'")


def test_a_failed_backup_leaves_the_old_file_and_nothing_else(source, target, tmp_path, monkeypatch):
    file, cli = tmp_path / "backup.zip", Cli(source)
    file.write_text("the one before")
    assert cli("backup", file, stdin="n\n").exit_code == 1
    assert "is empty" in Cli(source, database_url=target).refusal("backup", file, "--yes")
    assert "No such file" in cli.refusal("backup", tmp_path / "missing" / "backup.zip")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in cli.refusal("backup", file, "--yes")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("backup.zip", "the one before")
    ]
