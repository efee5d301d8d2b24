"""The product in this process, wired as in production, on either store and under the test's control.

Time stands still until `advance`, and no job runs until `run_jobs`.
"""

import json
import re
from contextlib import ExitStack, asynccontextmanager
from datetime import timedelta
from functools import cached_property
from uuid import UUID, uuid4

import psycopg
import pytest
from attrs import frozen

from mailward.adapters.memory.callbacks import MemoryCallbacks
from mailward.adapters.memory.clock import MemoryClock
from mailward.adapters.memory.jobs import MemoryJobs
from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.memory.sender_check import MemorySenderCheck
from mailward.adapters.memory.transport import MemoryTransport
from mailward.domain.accounts.identities import Agent, AgentCaller, OwnerCaller, Runtime
from mailward.domain.agents.model import Completion, ToolCall, Usage
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.mail import Delivery
from mailward.domain.shared.jobs import Job, JobKind
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.conversations.discussion import ThreadRef
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges
from mailward.domain.usecases.operations import limit_settings
from mailward.entrypoints.server.worker import job_handlers
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.wiring.container import open_services
from mailward.entrypoints.wiring.in_memory import memory_storage
from tests.support.mails import CUSTOMER, compose

DOMAIN = "agents.example"
FORGED = "customer@forged.example"
USAGE = Usage(100, 20)


def says(text, usage=USAGE):
    return Completion(text, (), usage)


def calls(name, usage=USAGE, **arguments):
    return Completion("", (ToolCall(uuid4().hex, name, json.dumps(arguments, default=str)),), usage)


def selected_id(context):
    """The mail that a context's last line names."""
    return re.findall("[0-9a-f-]{36}", context)[-1]


def answers_the_mail(prompt):
    if len(prompt.turns) > 1:
        return says("Done.")
    return calls("arinova_email_reply", inboundId=selected_id(prompt.turns[0].text), text="It ships today.")


@frozen
class Desk:
    """An owner's agent and its inbox."""

    owner: OwnerCaller
    agent: Agent
    inbox: Inbox

    @property
    def address(self):
        return self.inbox.address(DOMAIN)

    @property
    def key(self):
        """The agent, as it calls with an agent-wide key."""
        return AgentCaller(self.owner.owner_id, self.agent.id)

    def thread(self, mail):
        return ThreadRef(self.owner.owner_id, self.agent.id, mail.thread_key)


class World:
    def __init__(self, database_url):
        self.database_url = database_url
        self.clock = MemoryClock()
        self.model = MemoryModel(answers_the_mail)
        self.transport = MemoryTransport()
        self.callbacks = MemoryCallbacks()
        self.sender_check = MemorySenderCheck(forged={"forged.example"})
        self.services = self.core = None

    @asynccontextmanager
    async def open(self, **settings):
        names = ("clock", "model", "transport", "callbacks", "sender_check")
        adapters = {name: getattr(self, name) for name in names}
        if self.database_url is None:
            adapters |= memory_storage(MemoryJobs(self.clock))
        configured = Settings(domain=DOMAIN, database_url=self.database_url, **settings)
        with ExitStack() as self._closing:
            async with open_services(configured, **adapters) as self.services:
                self.core = self.services.core
                yield self

    async def owner(self, points=1_000):
        issued = await owners.add_owner(self.core, f"owner-{uuid4().hex}@example.com", points)
        return OwnerCaller(issued.credential.owner_id, "test")

    async def desk(
        self, runtime="model", *, owner=None, allowlist=("example.com", "forged.example"), **changes
    ):
        owner = owner or await self.owner()
        url = "https://agent.example/wake" if runtime == "webhook" else None
        agent = await self.services.agents.create(owner, "Support", Runtime(runtime), url)
        inbox = await inbox_settings.create_inbox(
            self.core, owner, agent.id, InboxChanges(allowlist, **changes)
        )
        return Desk(owner, agent, inbox)

    async def change(self, desk, **changes):
        return await inbox_settings.change_inbox(
            self.core, desk.owner, desk.agent.id, InboxChanges(**changes)
        )

    async def set_limits(self, desk, **limits):
        await limit_settings.change_limits(self.core, desk.owner, limits, confirmed=True)

    async def receive(self, desk, sender=CUSTOMER, *, after=None, **parts):
        """A second later than whatever came before. `after` is the stored mail that it follows up."""
        self.advance(seconds=1)
        if after:
            parts = {"In_Reply_To": after.header_id, **parts}
        (mail,) = await self.deliver(compose(desk.address, sender, **parts), desk.address)
        return mail

    async def deliver(self, raw, *recipients, return_path=CUSTOMER, **more):
        return await self.services.intake.deliver(Delivery("smtp", raw, recipients, return_path, **more))

    async def act(self, caller, action, *, key=None, **arguments):
        data = json.loads(json.dumps(arguments, default=str))
        return await self.services.actions.call(caller, f"arinova.email.{action}", data, key=key)

    def advance(self, **span):
        self.clock.advance(timedelta(**span))

    async def get(self, kind, key):
        async with self.core.store.read() as reader:
            return await reader.get(kind, key)

    async def fresh(self, record):
        return await self.get(type(record), record.id)

    async def all(self, kind, /, **where):
        """In the order of their keys, which for most records is the order they were made in."""
        async with self.core.store.read() as reader:
            return sorted(
                await reader.find(kind, **where), key=lambda each: getattr(each, each.__match_args__[0])
            )

    @cached_property
    def _connection(self):
        """For the job queue. To connect takes far longer than to take a job."""
        return self._closing.enter_context(psycopg.connect(self.database_url, autocommit=True))

    def take_job(self):
        """Takes the next due job off the queue without running it."""
        if self.database_url is None:
            jobs = self.services.jobs
            if job := max(jobs.due(), key=lambda job: job.priority, default=None):
                jobs.waiting.remove(job)
            return job
        rows = self._connection.execute(
            """DELETE FROM procrastinate_jobs WHERE id = (
                SELECT id FROM procrastinate_jobs WHERE scheduled_at IS NULL OR scheduled_at <= %s
                ORDER BY priority DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED
            ) RETURNING task_name, args, scheduled_at, priority""",
            [self.clock.now()],
        )
        for kind, args, not_before, priority in rows:
            return Job(JobKind(kind), UUID(args["owner_id"]), UUID(args["subject_id"]), not_before, priority)
        return None

    def job_subjects(self):
        """Of every job in the queue, due or not."""
        if self.database_url is None:
            return {job.subject_id for job in self.services.jobs.waiting}
        return {
            UUID(args["subject_id"])
            for (args,) in self._connection.execute("SELECT args FROM procrastinate_jobs")
        }

    async def run_job(self, job):
        await job_handlers(self.services)[job.kind](job.owner_id, job.subject_id)

    async def run_jobs(self):
        while job := self.take_job():
            await self.run_job(job)


@pytest.fixture(params=["memory", "postgres"])
async def world(request):
    url = request.getfixturevalue("database_url") if request.param == "postgres" else None
    async with World(url).open() as opened:
        yield opened


@pytest.fixture
async def postgres_world(database_url):
    async with World(database_url).open() as opened:
        yield opened
