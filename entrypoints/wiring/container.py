"""The composition root. Production and tests are wired here, and differ only in their adapters.

What tests replace and is slow to import, PostgreSQL and the sender checks, is imported when it is built.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, cast

from dependency_injector import containers
from dependency_injector.providers import Dependency, Object, Provider

from mailward.adapters.callbacks import HttpCallbacks
from mailward.adapters.clock import SystemClock
from mailward.adapters.knowledge.documents import FileDocuments
from mailward.adapters.knowledge.index import LocalIndex
from mailward.adapters.knowledge.web import HttpWeb
from mailward.adapters.mail.archives import FileArchives
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.adapters.models.registry import make_model
from mailward.adapters.passwords import Argon2Passwords
from mailward.adapters.providers.alert_channels import make_channels
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.domain.money.budget import usual_reservation
from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.agents.actions import Actions
from mailward.domain.usecases.agents.briefing import Briefing
from mailward.domain.usecases.agents.claims import Claims
from mailward.domain.usecases.agents.discovery import Discovery
from mailward.domain.usecases.agents.hosted_agent import HostedAgent
from mailward.domain.usecases.agents.long_polls import LongPolls
from mailward.domain.usecases.agents.lookups import Lookups
from mailward.domain.usecases.agents.wakeups import Wakeups
from mailward.domain.usecases.agents.webhook_agent import WebhookAgent
from mailward.domain.usecases.alerts.reach import Reach
from mailward.domain.usecases.alerts.telling import Alerts
from mailward.domain.usecases.inboxes.address_changes import Addresses
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.intake.source_sink import SourceSink
from mailward.domain.usecases.knowledge.editing import Articles
from mailward.domain.usecases.knowledge.help_sites import Sites
from mailward.domain.usecases.knowledge.indexing import Indexing
from mailward.domain.usecases.knowledge.open_questions import Gaps
from mailward.domain.usecases.knowledge.retrieval import Retrieval
from mailward.domain.usecases.mailbox.mail_lists import MailLists
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.operations import restores
from mailward.domain.usecases.operations.bulk import Bulk
from mailward.domain.usecases.operations.rechecks import Rechecks
from mailward.domain.usecases.rehearsals.playing import Playing
from mailward.domain.usecases.replies.decisions import Replies
from mailward.domain.usecases.replies.sending import Sending
from mailward.domain.usecases.replies.writing import Writing
from mailward.domain.usecases.reports.reporting import Reports
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.workflows.definitions import Workflows
from mailward.domain.usecases.workflows.steps import WorkflowSteps
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.alerts import Wording
from mailward.entrypoints.wiring.services import Services
from mailward.entrypoints.wiring.typed import single, use
from mailward.ports.archives import Archives
from mailward.ports.callbacks import Callbacks
from mailward.ports.clock import Clock
from mailward.ports.events import Events
from mailward.ports.jobs import JobRunner
from mailward.ports.knowledge import KnowledgeIndex, Web
from mailward.ports.mail import MailReader, SenderCheck
from mailward.ports.mail_index import MailIndex
from mailward.ports.model import Model
from mailward.ports.passwords import Passwords
from mailward.ports.reports import ReportFacts
from mailward.ports.seals import SealCheck
from mailward.ports.store import Store
from mailward.ports.transport import RememberingTransport

if TYPE_CHECKING:
    from mailward.adapters.mail.auth.resolver import Resolver
    from mailward.adapters.mail.auth.signing import DkimSigner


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
        environment=settings.environment,
    )


def _resolver(settings: Settings) -> "Resolver":
    from mailward.adapters.mail.auth.resolver import Resolver

    return Resolver(settings.dns_server)


def _sender_check(resolver: "Resolver") -> SenderCheck:
    from mailward.adapters.mail.auth.sender_check import DnsSenderCheck

    return DnsSenderCheck(resolver)


def _seals(resolver: "Resolver", settings: Settings) -> SealCheck:
    from mailward.adapters.mail.auth.arc_check import ArcCheck

    return ArcCheck(resolver, settings.trusted_sealers)


def _signer(settings: Settings) -> "DkimSigner | None":
    if settings.dkim_key is None:
        return None
    from mailward.adapters.mail.auth.signing import DkimSigner

    return DkimSigner(settings.dkim_key, domain=settings.domain, selector=settings.dkim_selector)


def _usual_reservation(model: Model | None) -> int:
    return usual_reservation(model.rates, model.abilities) if model else 0


def _is_set(model: Model | None) -> bool:
    return model is not None


def _hosted(core: Core, model: Model | None, actions: Actions, events: Events) -> HostedAgent | None:
    return HostedAgent(core, model, actions, events) if model else None


class Container(containers.DeclarativeContainer):
    settings = Dependency(instance_of=Settings)
    setting = cast(Settings, settings.provided)

    archives: Provider[Archives] = single(FileArchives)
    clock: Provider[Clock] = single(SystemClock)
    store: Provider[Store] = Dependency()
    mail_index: Provider[MailIndex] = Dependency()
    report_facts: Provider[ReportFacts] = Dependency()
    events: Provider[Events] = Dependency()
    jobs: Provider[JobRunner] = Dependency()
    mail_reader: Provider[MailReader] = single(MimeReader, setting.environment)
    resolver = single(_resolver, use(settings))
    sender_check: Provider[SenderCheck] = single(_sender_check, use(resolver))
    seals: Provider[SealCheck] = single(_seals, use(resolver), use(settings))
    callbacks: Provider[Callbacks] = single(HttpCallbacks, setting.allowed_networks)
    documents = single(FileDocuments, use(mail_reader), setting.environment)
    knowledge_index: Provider[KnowledgeIndex] = single(LocalIndex, setting.embedding_model)
    web: Provider[Web] = single(HttpWeb, setting.allowed_networks, use(documents))
    passwords: Provider[Passwords] = single(Argon2Passwords)
    model = single(_model, use(settings))
    sources = single(make_sources, setting.sources)
    signer = single(_signer, use(settings))
    transport = single(
        make_transport, setting.transport, maildir=setting.maildir, domain=setting.domain, signer=use(signer)
    )

    core = single(
        Core,
        use(store),
        use(clock),
        setting.domain,
        setting.default_limits,
        use(single(_usual_reservation, use(model))),
    )
    intake = single(Intake, use(core), use(mail_reader), use(sender_check), use(seals))
    sending = single(Sending, use(core), use(transport))
    replies = single(Replies, use(core), use(sending))
    lookups = single(Lookups, use(core), use(callbacks))
    polls = single(LongPolls, use(events))
    discovery = single(Discovery, use(core), use(mail_reader), use(polls))
    retrieval = single(Retrieval, use(core), use(knowledge_index))
    briefing = single(Briefing, use(core), use(retrieval))
    webhook_agent = single(WebhookAgent, use(core), use(callbacks), setting.base_url)
    # A claim starts no hosted run, and the hosted agent needs the actions that claims are among.
    claims = single(
        Claims,
        use(core),
        use(polls),
        use(single(Wakeups, use(core), None, use(webhook_agent), use(briefing))),
    )
    actions = single(
        Actions,
        use(core),
        use(discovery),
        use(single(Writing, use(core), use(sending))),
        use(lookups),
        use(briefing),
        use(claims),
    )
    hosted_agent = single(_hosted, use(core), use(model), use(actions), use(events))
    alerts = single(
        Alerts,
        use(core),
        use(transport),
        use(single(Reach, use(intake), use(transport), setting.placeholder_address, setting.owner_email)),
        use(single(make_channels, setting.alert_urls)),
        use(single(Wording, setting.base_url)),
    )
    services = single(
        Services,
        settings=use(settings),
        core=use(core),
        archives=use(archives),
        events=use(events),
        jobs=use(jobs),
        mail_index=use(mail_index),
        mail_reader=use(mail_reader),
        model=use(model),
        passwords=use(passwords),
        sources=use(sources),
        transport=use(transport),
        actions=use(actions),
        addresses=use(single(Addresses, use(core), setting.reserved_names)),
        agents=use(single(Agents, use(core), use(callbacks), use(single(_is_set, use(model))))),
        alerts=use(alerts),
        articles=use(single(Articles, use(core), use(documents))),
        bulk=use(single(Bulk, use(core), use(replies))),
        gaps=use(single(Gaps, use(core), use(retrieval))),
        indexing=use(single(Indexing, use(core), use(knowledge_index))),
        intake=use(intake),
        lists=use(single(MailLists, use(core), use(mail_index))),
        lookups=use(lookups),
        playing=use(single(Playing, use(core), use(hosted_agent), use(briefing))),
        reading=use(single(Reading, use(core), use(mail_reader))),
        rechecks=use(single(Rechecks, use(core), use(sending))),
        replies=use(replies),
        reports=use(single(Reports, use(core), use(report_facts))),
        retrieval=use(retrieval),
        sending=use(sending),
        sink=use(single(SourceSink, use(core), use(intake))),
        sites=use(single(Sites, use(core), use(web))),
        wakeups=use(single(Wakeups, use(core), use(hosted_agent), use(webhook_agent), use(briefing))),
        webhook_agent=use(webhook_agent),
        workflow_steps=use(single(WorkflowSteps, use(core), use(callbacks))),
        workflows=use(single(Workflows, use(core), use(callbacks))),
    )


def _given(adapters: dict[str, object]) -> dict[str, Provider[object]]:
    return {name: Object(adapter) for name, adapter in adapters.items()}


@asynccontextmanager
async def open_services(settings: Settings, **adapters: object) -> AsyncIterator[Services]:
    """`adapters` replace the container's, by name. With a store among them, no database is opened."""
    container = Container(settings=settings, **_given(adapters))
    async with AsyncExitStack() as stack:
        # Built first, so that a wrong setting is reported before a database is started for nothing.
        closable = [container.transport(), container.model(), container.callbacks(), *container.sources()]
        if "store" not in adapters:
            from mailward.entrypoints.wiring.postgres import postgres_storage

            storage = await stack.enter_async_context(postgres_storage(settings))
            container.override_providers(**_given(storage | adapters))
        for adapter in closable:
            if close := getattr(adapter, "close", None):
                stack.push_async_callback(close)
        services = container.services()
        if isinstance(services.transport, RememberingTransport):
            services.transport.remember_in(services.sink)
        stack.enter_context(services.events.subscribe(None, services.intake.routes.notice))
        await restores.hold_open_work(services.core)
        yield services
