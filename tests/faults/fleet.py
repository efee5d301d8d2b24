"""Several processes of the product on one embedded database, with loopback DNS, relay and model."""

import os
import socket
from contextlib import ExitStack, suppress

import psutil
import psycopg

from mailward.adapters.postgres.embedded.lifetime import embedded_database
from tests.faults.checks import POINTS, unsettled
from tests.faults.stand_ins import ReplyingModel, SlowRelay
from tests.support.postgres import sql
from tests.support.product import Api, Product, wait_for
from tests.support.servers.dns import DnsServer

_READY = {"serve": "Mailward is ready.", "worker": "The worker is running."}
_ROOMY = {"repliesPerInboxHour": 10**6, "repliesPerRecipientDay": 10**6}


class Member(Product):
    """One place in the fleet. Each process that fills it has a log of its own."""

    def __init__(self, command, name, data_dir, **settings):
        super().__init__(data_dir, **settings)
        self.command, self.name, self.logs = command, name, []

    def launch(self):
        self.log = self.data_dir.with_name(f"{self.name}-{len(self.logs)}.log")
        self.logs.append(self.log)
        self.spawn(self.command)

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    @property
    def got_ready(self):
        return _READY[self.command] in self.output

    def wait_until_ready(self):
        wait_for(lambda: self.got_ready or not self.alive, 120)
        assert self.alive, self.output

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Fleet:
    """`with Fleet(folder) as fleet:` starts everything, and ends everything however the block ends."""

    def __init__(self, folder, *, servers=2, workers=2, model=None, relay=None, **settings):
        self.data_dir = folder / "data"
        self.model, self.relay = model or ReplyingModel(), relay or SlowRelay()
        self._counts, self._settings = {"serve": servers, "worker": workers}, settings

    def __enter__(self):
        with ExitStack() as stack:
            dns = stack.enter_context(DnsServer())
            stack.enter_context(self.relay)
            stack.enter_context(self.model)
            stack.callback(self._stop_abandoned_database)
            self._database_use = stack.enter_context(ExitStack())
            self.database_url = self._database_use.enter_context(embedded_database(self.data_dir, os.environ))
            self.members = [
                self._member(stack, command, f"{command}{number}", dns)
                for command, count in self._counts.items()
                for number in range(1, count + 1)
            ]
            self.servers = [member for member in self.members if member.command == "serve"]
            self.workers = [member for member in self.members if member.command == "worker"]
            for member in self.members:
                member.launch()
            for member in self.members:
                member.wait_until_ready()
            # All of them started at once, and one alone may have made the first owner.
            (first,) = [server for server in self.servers if "mw_owner_" in server.output]
            self.operator = stack.enter_context(first.operator)
            self.operator.ok("PATCH", "/api/admin/settings", _ROOMY)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _member(self, stack, command, name, dns):
        settings = {
            "http_port": _reserved_port(stack),
            "smtp_port": _reserved_port(stack),
            "dns_server": dns.address,
            "transport": f"{self.relay.url}?timeout=5",
            "model": "openai:test",
            "model_url": self.model.url,
            "model_price": "3,15",
            "budget_day": 10**6,
            "budget_month": 10**6,
        }
        member = Member(command, name, self.data_dir, **settings | self._settings)
        stack.callback(member.kill)
        return member

    def _stop_abandoned_database(self):
        if self.database_is_up():
            with embedded_database(self.data_dir, os.environ):
                pass

    def leave_database_to_the_product(self):
        """Until then the fleet counts as one of its users, though it never restarts it."""
        self._database_use.close()

    def database_is_up(self):
        return (self.data_dir / "postgres/cluster/postmaster.pid").exists()

    def new_desk(self):
        """For a new owner."""
        body = {
            "email": f"owner{self.sql('SELECT count(*) FROM owners')[0][0]}@example.com",
            "points": POINTS,
        }
        token = self.operator.ok("POST", "/api/admin/owners", body)["token"]
        server = self.servers[0]
        return server.desk(api=self._stack.enter_context(Api(server.url, token)))

    def sql(self, statement, *values):
        return sql(self.database_url, statement, *values)

    def stored(self, letter):
        """The ids of the mails that it became."""
        rows = self.sql("SELECT id::text FROM inbound_emails WHERE header_id = %s", letter.header_id)
        return [mail_id for (mail_id,) in rows]

    def settle(self):
        def settled():
            with self.connect() as database:
                return not unsettled(database)

        wait_for(settled, 60)

    def connect(self):
        """Waits for the database to be back."""

        def attempt():
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.database_url, autocommit=True)

        return wait_for(attempt, 60)

    def postgres_processes(self):
        """The postmaster, then its children. Our own connection names them, so they can be no other's."""

        def attempt():
            with suppress(psycopg.OperationalError, psutil.NoSuchProcess), self.connect() as connection:
                postmaster = psutil.Process(connection.info.backend_pid).parent()
                children = postmaster.children()
                connection.execute("SELECT")  # a backend that had been orphaned would not answer
                recorded = (self.data_dir / "postgres/cluster/postmaster.pid").read_text().split()[0]
                return postmaster.pid == int(recorded) and [postmaster, *children]

        return wait_for(attempt, 60)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _reserved_port(stack):
    """Bound but not listening, so that nobody else is given the port while its server is dead."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]
