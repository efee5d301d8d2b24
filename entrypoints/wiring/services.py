from attrs import fields, frozen

from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.agents.actions import Actions
from mailward.domain.usecases.agents.lookups import Lookups
from mailward.domain.usecases.agents.wakeups import Wakeups
from mailward.domain.usecases.agents.webhook_agent import WebhookAgent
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
from mailward.domain.usecases.operations.bulk import Bulk
from mailward.domain.usecases.operations.rechecks import Rechecks
from mailward.domain.usecases.rehearsals.playing import Playing
from mailward.domain.usecases.replies.decisions import Replies
from mailward.domain.usecases.replies.sending import Sending
from mailward.domain.usecases.reports.reporting import Reports
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.workflows.definitions import Workflows
from mailward.domain.usecases.workflows.steps import WorkflowSteps
from mailward.entrypoints.injection import Parts
from mailward.entrypoints.settings.environment import Settings
from mailward.ports.archives import Archives
from mailward.ports.events import Events
from mailward.ports.jobs import JobRunner
from mailward.ports.mail import MailReader
from mailward.ports.mail_index import MailIndex
from mailward.ports.model import Model
from mailward.ports.passwords import Passwords
from mailward.ports.sources import Sources
from mailward.ports.transport import Transport


@frozen
class Services:
    """Everything that the container builds. Only what starts a server or a command sees it whole."""

    settings: Settings
    core: Core

    archives: Archives
    events: Events
    jobs: JobRunner
    mail_index: MailIndex
    mail_reader: MailReader
    model: Model | None
    passwords: Passwords
    sources: Sources
    transport: Transport

    actions: Actions
    addresses: Addresses
    agents: Agents
    alerts: Alerts
    articles: Articles
    bulk: Bulk
    gaps: Gaps
    indexing: Indexing
    intake: Intake
    lists: MailLists
    lookups: Lookups
    playing: Playing
    reading: Reading
    rechecks: Rechecks
    replies: Replies
    reports: Reports
    retrieval: Retrieval
    sending: Sending
    sink: SourceSink
    sites: Sites
    wakeups: Wakeups
    webhook_agent: WebhookAgent
    workflow_steps: WorkflowSteps
    workflows: Workflows

    def by_type(self) -> Parts:
        return {each.type: getattr(self, each.name) for each in fields(Services)}
