"""The installed product as a process of its own, driven only through its ports and its command line."""

import json
import os
import pty
import smtplib
import socket
import subprocess
import sys
import threading
import time
import tty
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest
from attrs import frozen

from tests.support.mails import CUSTOMER, compose
from tests.support.servers.dns import DnsServer
from tests.support.servers.model_server import Answer, ModelServer
from tests.support.servers.relay import Relay
from tests.support.world import DOMAIN, selected_id

MAILWARD = str(Path(sys.executable).with_name("mailward"))
# The DNS server lets this domain authorise nobody.
SPOOFED = "customer@spoofed.example"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(look, seconds=20):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"Still {seen!r} after {seconds} seconds."
        time.sleep(0.02)
    return seen


def _copy(screen, log):
    with log, suppress(OSError):  # which is how a terminal ends
        while shown := os.read(screen, 65_536):
            log.write(shown)
    os.close(screen)


def replies_to_the_mail(body):
    if body["messages"][-1]["role"] == "tool":
        return Answer("Done.")
    arguments = {"inboundId": selected_id(body["messages"][-1]["content"]), "text": "It ships today."}
    return Answer(tool_calls=[("arinova_email_reply", arguments)])


class Api(httpx2.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.token = token

    def ok(self, method, path, body=None, **params):
        response = self.request(method, path, json=body, params=params or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None


@frozen
class Desk:
    api: Api
    agent_id: str
    inbox_id: str
    address: str

    @property
    def path(self):
        return f"/api/agents/{self.agent_id}/email-inbox"

    def mails(self, **filters):
        params = {"groupBy": "message", "status": "all", **filters}
        return self.api.ok("GET", f"{self.path}/emails", **params)["items"]

    def mail(self, mail_id):
        return self.api.ok("GET", f"{self.path}/emails/{mail_id}")

    def key(self):
        token = self.api.ok("POST", f"/api/agents/{self.agent_id}/keys")["token"]
        return Api(self.api.base_url, token)


class Product:
    """Settings are named without their prefix, in lower case, and None leaves one unset."""

    def __init__(self, data_dir, *, program=None, **settings):
        self.program = program or MAILWARD
        self.data_dir = Path(data_dir)
        self.settings = {"http_port": free_port(), "smtp_port": free_port(), "domain": DOMAIN, **settings}
        self.url = f"http://127.0.0.1:{self.settings['http_port']}"
        self.smtp_port = self.settings["smtp_port"]
        self.log = self.data_dir.with_name(f"{self.data_dir.name}-{uuid4().hex[:6]}.log")
        self.process = None

    def environment(self, **changes):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MAILWARD_")}
        settings = {"data_dir": self.data_dir, **self.settings, **changes}
        return inherited | {f"MAILWARD_{k.upper()}": str(v) for k, v in settings.items() if v is not None}

    def spawn(self, command):
        """Its standard output is a terminal, so a first start shows its token. Both streams go to `log`."""
        screen, terminal = pty.openpty()
        tty.setraw(terminal)
        log = self.log.open("wb", buffering=0)
        self.process = subprocess.Popen(
            [self.program, command], env=self.environment(), stdout=terminal, stderr=log
        )
        os.close(terminal)
        threading.Thread(target=_copy, args=(screen, log), daemon=True).start()

    def start(self, command="serve"):
        ready = {"serve": "Mailward is ready.", "worker": "The worker is running."}[command]
        self.spawn(command)
        wait_for(lambda: ready in self.output or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output
        return self

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(45)
        finally:
            self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self.log.read_text()

    def cli(self, *arguments, stdin=None, **settings):
        environment = self.environment(**settings)
        command = [self.program, *map(str, arguments)]
        return subprocess.run(
            command, env=environment, input=stdin, capture_output=True, text=True, timeout=150
        )

    @property
    def operator(self):
        """The first owner, whose token the first start printed."""
        return Api(self.url, next(word for word in self.output.split() if word.startswith("mw_owner_")))

    def owner(self, points=1_000):
        body = {"email": f"owner-{uuid4().hex}@example.com", "points": points}
        added = self.operator.ok("POST", "/api/admin/owners", body)
        return Api(self.url, added["token"])

    def owner_by_cli(self, points=1_000):
        done = self.cli("owner", "add", f"owner-{uuid4().hex}@example.com", "--points", points, "--json")
        assert done.returncode == 0, done.stderr
        return Api(self.url, json.loads(done.stdout)["token"])

    def desk(self, runtime="model", *, api=None, agent=None, **inbox):
        api = api or self.owner()
        agent_id = api.ok("POST", "/api/agents", {"name": "Support", "runtime": runtime, **(agent or {})})[
            "id"
        ]
        body = {"allowlist": ["example.com", "spoofed.example"], **inbox}
        made = api.ok("POST", f"/api/agents/{agent_id}/email-inbox", body)
        return Desk(api, agent_id, made["id"], made["address"])

    def send_raw(self, raw, to, sender=CUSTOMER):
        with smtplib.SMTP("127.0.0.1", self.smtp_port, local_hostname="sender.example", timeout=60) as smtp:
            smtp.sendmail(sender, to, raw)

    def send(self, desk, sender=CUSTOMER, **parts):
        """Returns the mail as the list shows it."""
        self.send_raw(compose(desk.address, sender, **parts), desk.address, sender)
        return desk.mails(limit=1)[0]


@contextmanager
def with_servers(data_dir, model=None, **settings):
    """A product that is not started yet, with its `.dns`, `.relay` and `.model` running on loopback."""
    with DnsServer() as dns, Relay() as relay, model or ModelServer(replies_to_the_mail) as answering:
        outside = {"dns_server": dns.address, "transport": relay.url, "model_url": answering.url}
        made = Product(data_dir, model="openai:test", model_price="3,15", **outside, **settings)
        made.dns, made.relay, made.model = dns, relay, answering
        yield made


@pytest.fixture(scope="module")
def product(tmp_path_factory, new_database):
    """One for a module. Tests add their own owners."""
    settings = {"database_url": new_database(), "allowed_networks": "127.0.0.1"}
    with with_servers(tmp_path_factory.mktemp("product"), **settings) as served, served:
        yield served


@contextmanager
def limits(product, **values):
    product.operator.ok("PATCH", "/api/admin/settings", values)
    try:
        yield
    finally:
        product.operator.ok("PATCH", "/api/admin/settings", dict.fromkeys(values))
