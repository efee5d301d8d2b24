"""The composition root. Production and tests are wired here, and differ only in their adapters."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from dependency_injector import containers
from dependency_injector.providers import Dependency, Object, Singleton

from mailward.adapters.callbacks import HttpCallbacks
from mailward.adapters.clock import SystemClock
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.adapters.mail.auth.signing import DkimSigner
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.adapters.models.registry import make_model
from mailward.adapters.postgres.database import CONNECT_SECONDS, Database
from mailward.adapters.postgres.embedded.lifetime import embedded_database
from mailward.adapters.postgres.events import PostgresEvents
from mailward.adapters.postgres.jobs import PostgresJobs
from mailward.adapters.postgres.mailbox import PostgresMailbox
from mailward.adapters.postgres.migrate import migrate
from mailward.adapters.postgres.store import PostgresStore
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.agents.actions import Actions
from mailward.domain.usecases.agents.discovery import Discovery
from mailward.domain.usecases.agents.hosted_agent import HostedAgent
from mailward.domain.usecases.agents.lookups import Lookups
from mailward.domain.usecases.agents.wakeups import Wakeups
from mailward.domain.usecases.agents.webhook_agent import WebhookAgent
from mailward.domain.usecases.inboxes.address_changes import Addresses
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.intake.source_sink import SourceSink
from mailward.domain.usecases.mailbox.mail_lists import MailLists
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.replies.drafts import Replies
from mailward.domain.usecases.replies.sending import Sending
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.workflows.definitions import Workflows
from mailward.domain.usecases.workflows.steps import WorkflowSteps
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.wiring.services import Services
from mailward.ports.events import Events
from mailward.ports.model import Model


def _model(settings: Settings) -> Model | None:
    if settings.model is None:
        return None
    return make_model(
        settings.model,
        url=settings.model_url,
        price=settings.model_price,
        api_key=settings.model_key,
        cap_field=settings.model_cap_field,
        timeout_seconds=settings.model_timeout,
    )


def dkim_signer(settings: Settings) -> DkimSigner | None:
    return (
        DkimSigner(settings.dkim_key, settings.domain, settings.dkim_selector) if settings.dkim_key else None
    )


def _hosted(core: Core, model: Model | None, actions: Actions, events: Events) -> HostedAgent | None:
    return HostedAgent(core, model, actions, events) if model else None


class Container(containers.DeclarativeContainer):
    settings = Dependency(instance_of=Settings)
    database = Dependency(instance_of=Database)
    setting = settings.provided

    clock = Singleton(SystemClock)
    store = Singleton(PostgresStore, database)
    mailbox = Singleton(PostgresMailbox, database)
    events = Singleton(PostgresEvents, database)
    jobs = Singleton(PostgresJobs, database, setting.worker_concurrency)
    reader = Singleton(MimeReader)
    sender_check = Singleton(DnsSenderCheck, Singleton(Resolver, setting.dns_server))
    callbacks = Singleton(HttpCallbacks, setting.allowed_networks)
    model = Singleton(_model, settings)
    sources = Singleton(make_sources, setting.sources)
    transport = Singleton(
        make_transport,
        setting.transport,
        maildir=setting.maildir,
        domain=setting.domain,
        signer=Singleton(dkim_signer, settings),
    )

    core = Singleton(Core, store, clock, setting.domain, setting.default_limits)
    intake = Singleton(Intake, core, reader, sender_check)
    sending = Singleton(Sending, core, transport)
    replies = Singleton(Replies, core, sending)
    lookups = Singleton(Lookups, core, callbacks)
    actions = Singleton(Actions, core, Singleton(Discovery, core, reader, events), replies, lookups)
    webhook_agent = Singleton(WebhookAgent, core, callbacks, setting.base_url)
    services = Singleton(
        Services,
        settings=settings,
        core=core,
        events=events,
        jobs=jobs,
        mailbox=mailbox,
        model=model,
        sources=sources,
        transport=transport,
        actions=actions,
        addresses=Singleton(Addresses, core, setting.reserved_names),
        agents=Singleton(Agents, core, callbacks, Singleton(bool, model)),
        intake=intake,
        lists=Singleton(MailLists, core, mailbox),
        lookups=lookups,
        reading=Singleton(Reading, core, reader),
        replies=replies,
        sending=sending,
        sink=Singleton(SourceSink, core, intake),
        wakeups=Singleton(Wakeups, core, Singleton(_hosted, core, model, actions, events), webhook_agent),
        webhook_agent=webhook_agent,
        workflow_steps=Singleton(WorkflowSteps, core, callbacks),
        workflows=Singleton(Workflows, core, callbacks),
    )


@asynccontextmanager
async def open_services(settings: Settings, **adapters: object) -> AsyncIterator[Services]:
    """`adapters` replace the container's, by name. With a store among them, no database is opened."""
    container = Container(settings=settings, **{name: Object(adapter) for name, adapter in adapters.items()})
    async with AsyncExitStack() as stack:
        # Built first, so that a wrong setting is reported before a database is started for nothing.
        closable = [container.transport(), container.model(), container.callbacks(), *container.sources()]
        if "store" not in adapters:
            await _open_database(stack, container, settings)
        for adapter in closable:
            if close := getattr(adapter, "close", None):
                stack.push_async_callback(close)
        services = container.services()
        stack.enter_context(services.events.subscribe(None, services.intake.routes.notice))
        yield services


async def _open_database(stack: AsyncExitStack, container: Container, settings: Settings) -> None:
    url = settings.database_url or stack.enter_context(embedded_database(settings.data_dir))
    migrate(url)
    database = Database(url)
    container.database.override(Object(database))
    await database.open()
    stack.push_async_callback(database.close)
    listening = asyncio.create_task(container.events().listen())
    stack.push_async_callback(asyncio.wait, [listening])
    stack.callback(listening.cancel)
    await asyncio.wait_for(container.events().listening.wait(), CONNECT_SECONDS)
