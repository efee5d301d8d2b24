"""The servers under measurement, and the ways of timing them. Everything is on loopback."""

import asyncio
import http.client
import json
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import uvloop

from mailward.adapters.postgres.embedded.lifetime import embedded_database
from tests.benchmarks import mailload
from tests.support.postgres import sql
from tests.support.product import Product, free_port, wait_for


def note(text):
    print(f"... {text}", file=sys.stderr, flush=True)


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def mailward(folder, **settings):
    """On its embedded database, with that database's own settings."""
    with Product(folder, **settings) as product, embedded_database(folder, os.environ) as url:
        product.database_url = url
        yield product


class Mailpit:
    program = os.environ.get("MAILPIT") or shutil.which("mailpit")

    def __init__(self):
        self.smtp_port, self.http_port = free_port(), free_port()

    @contextmanager
    def run(self, folder):
        folder.mkdir()
        options = ["--database", folder / "mail.db", "--max", 0, "--quiet", "--smtp-disable-rdns"]
        ports = ["--smtp", f"127.0.0.1:{self.smtp_port}", "--listen", f"127.0.0.1:{self.http_port}"]
        with running(self.program, *options, *ports, "--disable-version-check") as self.process:
            wait_for(self._answers)
            yield self

    def _answers(self):
        with suppress(OSError):
            return Caller(self.http_port).fetch("/api/v1/info")


class Caller:
    """A kept-alive connection with as little work of its own as Python allows."""

    def __init__(self, port, token=None, **headers):
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self._headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **headers}

    def fetch(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {**self._headers, **({"Content-Type": "application/json"} if data else {})}
        self._connection.request(method or ("POST" if data else "GET"), path, data, headers)
        response = self._connection.getresponse()
        answer = response.read()
        assert response.status < 300, f"{path}: {response.status} {answer[:300]}"
        return answer

    def json(self, path, body=None):
        return json.loads(self.fetch(path, body))

    def median_ms(self, path, body=None):
        return median_ms(lambda: self.fetch(path, body))


def caller_of(product, api):
    return Caller(product.settings["http_port"], api.token)


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_ms(action):
    """After one run to warm up: 5 to 41 runs, as many as fit in a second."""
    action()
    times = []
    while len(times) < 5 or (len(times) < 41 and sum(times) < 1):
        times.append(seconds(action))
    return statistics.median(times) * 1e3


def send(mails, port, to, connections):
    result = uvloop.run(mailload.send(mails, port, to, connections, timeout=900))
    assert len(result.accepted) == len(mails), result.summary()
    return result.seconds


def send_spread(mails_by_address, port, connections):
    async def spread():
        queue = iter(mails_by_address.items())

        async def connection():
            for to, mails in queue:
                assert len((await mailload.send(mails, port, to)).accepted) == len(mails)

        await asyncio.gather(*(connection() for _ in range(connections)))

    return seconds(lambda: uvloop.run(spread()))


def until_searchable(product):
    """Seconds until the last accepted mail can be found."""
    query = "SELECT NOT EXISTS (SELECT FROM unindexed_mails)"
    return seconds(lambda: wait_for(lambda: sql(product.database_url, query)[0][0], 600))


class PeakMemory:
    """The largest sum of resident memory seen in a process and its children, PostgreSQL apart."""

    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self._done = threading.Event()
        self.megabytes = 0

    def __enter__(self):
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._done.set()

    def _watch(self):
        while not self._done.wait(0.5):
            with suppress(psutil.Error):
                family = [self._process, *self._process.children()]
                total = sum(each.memory_info().rss for each in family if each.name() != "postgres")
                self.megabytes = max(self.megabytes, total / 1e6)


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)
