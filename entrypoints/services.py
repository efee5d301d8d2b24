from attrs import frozen

from mailward.domain.usecases.actions import Actions
from mailward.domain.usecases.addresses import Addresses
from mailward.domain.usecases.agents import Agents
from mailward.domain.usecases.core import Core
from mailward.domain.usecases.intake import Intake
from mailward.domain.usecases.lookups import Lookups
from mailward.domain.usecases.mail_lists import MailLists
from mailward.domain.usecases.reading import Reading
from mailward.domain.usecases.replies import Replies
from mailward.domain.usecases.sending import Sending
from mailward.domain.usecases.source_sink import SourceSink
from mailward.domain.usecases.wakeups import Wakeups
from mailward.domain.usecases.webhook_agent import WebhookAgent
from mailward.domain.usecases.workflow_steps import WorkflowSteps
from mailward.domain.usecases.workflows import Workflows
from mailward.entrypoints.settings import Settings
from mailward.ports.events import Events
from mailward.ports.jobs import JobRunner
from mailward.ports.mailbox import Mailbox
from mailward.ports.model import Model
from mailward.ports.sources import PollingSource, WebhookSource
from mailward.ports.transport import Transport


@frozen
class Services:
    """Everything that an entrypoint may call."""

    settings: Settings
    core: Core

    events: Events
    jobs: JobRunner
    mailbox: Mailbox
    model: Model | None
    sources: list[WebhookSource | PollingSource]
    transport: Transport

    actions: Actions
    addresses: Addresses
    agents: Agents
    intake: Intake
    lists: MailLists
    lookups: Lookups
    reading: Reading
    replies: Replies
    sending: Sending
    sink: SourceSink
    wakeups: Wakeups
    webhook_agent: WebhookAgent
    workflow_steps: WorkflowSteps
    workflows: Workflows
