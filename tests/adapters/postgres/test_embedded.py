"""The embedded database, with real processes."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import psycopg
import pytest
from psycopg import pq

from mailward.adapters.postgres.embedded.account import account_for
from mailward.adapters.postgres.embedded.cluster import Cluster
from mailward.adapters.postgres.embedded.lifetime import embedded_database, ensure_running
from mailward.adapters.postgres.embedded.programs import installation
from mailward.domain.errors import Refusal

USER = """
import signal, sys, psycopg
from pathlib import Path
import os
from mailward.adapters.postgres.embedded.lifetime import embedded_database
signal.signal(signal.SIGINT, lambda *_: None)
with embedded_database(Path(sys.argv[1]), os.environ) as conninfo, psycopg.connect(conninfo) as connection:
    while True:
        print(connection.execute("SELECT pg_postmaster_start_time()::text").fetchone()[0], flush=True)
        if not sys.stdin.readline():
            break
"""


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("db") / "d"
    with embedded_database(folder, os.environ) as conninfo:
        sql(conninfo, "CREATE TABLE notes (note text); CREATE EXTENSION pg_trgm")
    return folder


@pytest.fixture
def start_user():
    started = []

    def start(folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(
            subprocess.Popen([sys.executable, "-c", USER, folder], start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    for user in started:
        leave(user)
        user.stdout.close()


def leave(user):
    user.stdin.close()
    return user.wait(60)


def still_answers(user):
    user.stdin.write(b"\n")
    user.stdin.flush()
    return bool(user.stdout.readline())


def sql(conninfo, statement):
    with psycopg.connect(conninfo, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def pid_file(folder):
    return folder / "postgres/cluster/postmaster.pid"


def server(folder):
    return psutil.Process(int(pid_file(folder).read_text().split()[0]))


def crash(folder):
    postmaster = server(folder)
    for process in [postmaster, *postmaster.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_it_is_durable_private_and_folds_unicode(data_dir):
    with embedded_database(data_dir, os.environ) as conninfo:
        shown = ("fsync", "synchronous_commit", "server_encoding", "listen_addresses", "is_superuser")
        assert [sql(conninfo, f"SHOW {name}") for name in shown] == ["on", "on", "UTF8", "", "on"]
        assert sql(conninfo, "SELECT current_database()") == "mailward"
        assert sql(conninfo, "SELECT 'ÄЖΩ' ILIKE 'äжω' AND similarity('Жук', 'жук') = 1")
        assert server(data_dir).uids().effective != 0
        for folder in (data_dir / "postgres", data_dir / "postgres/cluster"):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not pid_file(data_dir).exists()


def test_its_log_quotes_no_statement_or_row(data_dir):
    with embedded_database(data_dir, os.environ) as conninfo, pytest.raises(psycopg.errors.UniqueViolation):
        sql(conninfo, "CREATE TABLE t (v text UNIQUE); INSERT INTO t VALUES ('secret'), ('secret')")
    log = (data_dir / "postgres/postgres.log").read_text()
    assert "duplicate key" in log
    assert "secret" not in log


def test_libpqs_variables_do_not_redirect_it(data_dir, monkeypatch):
    for name, value in {
        "PGHOST": "/none",
        "PGPORT": "1",
        "PGHOSTADDR": "127.0.0.1",
        "PGDATA": "/none",
    }.items():
        monkeypatch.setenv(name, value)
    with embedded_database(data_dir, os.environ) as conninfo:
        assert sql(conninfo, "SELECT inet_server_addr() IS NULL")


def test_first_starts_at_one_moment_share_a_server_and_the_last_stops_it(tmp_path, start_user):
    folder = tmp_path / "it's a long, löng name" / ("x" * 120)
    (folder / "postgres/unfinished-1/base").mkdir(parents=True)
    folder.chmod(0o700)
    first, second, third = users = [start_user(folder) for _ in range(3)]
    assert len({user.stdout.readline() for user in users} - {b""}) == 1
    assert (leave(first), leave(third)) == (0, 0)
    assert still_answers(second)
    assert leave(second) == 0
    assert not pid_file(folder).exists()
    assert not list(folder.glob("postgres/unfinished-*"))
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_server_left_by_a_killed_process_is_adopted_and_stopped(data_dir, start_user):
    user = start_user(data_dir)
    started = user.stdout.readline().decode().strip()
    user.kill()
    user.wait()
    with embedded_database(data_dir, os.environ) as conninfo:
        assert sql(conninfo, "SELECT pg_postmaster_start_time()::text") == started
    assert not pid_file(data_dir).exists()


def test_ctrl_c_does_not_reach_it(data_dir, start_user):
    user = start_user(data_dir)
    user.stdout.readline()
    assert os.getsid(server(data_dir).pid) != os.getsid(user.pid)
    os.killpg(user.pid, signal.SIGINT)
    assert still_answers(user)


@pytest.mark.parametrize("kill", [crash, lambda folder: server(folder).kill()], ids=["all", "postmaster"])
def test_a_killed_server_comes_back_with_its_commits(data_dir, kill):
    with embedded_database(data_dir, os.environ) as conninfo:
        sql(conninfo, "TRUNCATE notes; INSERT INTO notes VALUES ('kept')")
        postmaster = server(data_dir)
        kill(data_dir)
        psutil.wait_procs([postmaster], 10)
        ensure_running(data_dir, os.environ)
        assert sql(conninfo, "SELECT note FROM notes") == "kept"
    assert not pid_file(data_dir).exists()


def test_a_reused_process_id_neither_blocks_a_start_nor_gets_a_signal(data_dir):
    with embedded_database(data_dir, os.environ):
        uid, postmaster = server(data_dir).uids().real, server(data_dir)
        crash(data_dir)
        psutil.wait_procs([postmaster], 10)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=uid) as bystander:
        _, rest = pid_file(data_dir).read_text().split("\n", 1)
        pid_file(data_dir).write_text(f"{bystander.pid}\n{rest}")
        with embedded_database(data_dir, os.environ) as conninfo:
            assert sql(conninfo, "SELECT 1") == 1
        assert bystander.poll() is None


def test_a_server_that_nobody_uses_is_not_brought_back(data_dir):
    ensure_running(data_dir, os.environ)
    assert not pid_file(data_dir).exists()


def test_a_copied_folder_starts(data_dir, tmp_path):
    shutil.copytree(data_dir, tmp_path / "copy")
    (tmp_path / "copy/postgres/cluster").chmod(0o755)
    pid_file(tmp_path / "copy").touch()
    with embedded_database(tmp_path / "copy", os.environ) as conninfo:
        assert sql(conninfo, "SELECT to_regclass('notes')::text") == "notes"


def test_a_failed_start_names_its_cause(data_dir):
    settings = data_dir / "postgres/cluster/postgresql.auto.conf"
    before = settings.read_text()
    settings.write_text("work_mem = plenty\n")
    try:
        with (
            pytest.raises(Refusal, match=r"^PostgreSQL did not start: .*auto\.conf.*$"),
            embedded_database(data_dir, os.environ),
        ):
            pass
    finally:
        settings.write_text(before)


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match="Not a directory"), embedded_database(tmp_path / "file", os.environ):
        pass


def test_a_chosen_folder_without_programs_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MAILWARD_POSTGRES_BIN", str(tmp_path))
    with (
        pytest.raises(Refusal, match="MAILWARD_POSTGRES_BIN"),
        embedded_database(tmp_path / "data", os.environ),
    ):
        pass


def test_the_callers_own_errors_pass_through_and_stop_it(data_dir):
    with pytest.raises(OSError, match="busy port"), embedded_database(data_dir, os.environ):
        raise OSError("busy port")
    assert not pid_file(data_dir).exists()


def test_pg_dump_of_the_servers_version_reads_it(data_dir):
    with embedded_database(data_dir, os.environ) as conninfo:
        major = int(sql(conninfo, "SHOW server_version_num")) // 10_000
        pg_dump = installation(account_for(os.environ), major).folder / "pg_dump"
        assert b"public.notes" in subprocess.check_output([pg_dump, conninfo])


def test_a_server_that_hangs_holds_up_no_other_thread(tmp_path):
    """A socket that takes the call and says nothing. Only this thread can end the wait, by answering."""
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        conninfo = f"host=127.0.0.1 port={silent.getsockname()[1]} sslmode=disable gssencmode=disable"
        pinging = pool.submit(Cluster(tmp_path, tmp_path / "log", conninfo, {})._ping)
        caller, _ = silent.accept()
        with caller:
            caller.recv(1024)
            caller.sendall(b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I")
            assert pinging.result() == pq.Ping.OK
