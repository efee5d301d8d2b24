"""Every adapter under its port, for the type check. Many are loaded by name, where it cannot follow.

These are tuples because mypy lets a misfit through in a long list.
"""

from mailward.adapters.callbacks import HttpCallbacks
from mailward.adapters.clock import SystemClock
from mailward.adapters.knowledge.documents import FileDocuments
from mailward.adapters.knowledge.index import LocalIndex
from mailward.adapters.knowledge.web import HttpWeb, RobotsFile
from mailward.adapters.mail.archives import FileArchives
from mailward.adapters.mail.auth.arc_check import ArcCheck
from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.adapters.memory.callbacks import MemoryCallbacks
from mailward.adapters.memory.clock import MemoryClock
from mailward.adapters.memory.events import MemoryEvents
from mailward.adapters.memory.jobs import MemoryJobs
from mailward.adapters.memory.mail_index import MemoryMailIndex
from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.memory.report_facts import MemoryReportFacts
from mailward.adapters.memory.sender_check import MemorySealCheck, MemorySenderCheck
from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.memory.store import MemoryReader, MemoryStore, MemoryTransaction
from mailward.adapters.memory.transport import MemoryTransport
from mailward.adapters.models.remote import RemoteModel
from mailward.adapters.passwords import Argon2Passwords
from mailward.adapters.postgres.events import PostgresEvents
from mailward.adapters.postgres.jobs import PostgresJobs
from mailward.adapters.postgres.mail_index import PostgresMailIndex
from mailward.adapters.postgres.report_facts import PostgresReportFacts
from mailward.adapters.postgres.store import PostgresStore
from mailward.adapters.postgres.transactions import PostgresReader, PostgresTransaction
from mailward.adapters.providers.alert_channels import AppriseChannel
from mailward.adapters.providers.services.imap import ImapSource
from mailward.adapters.providers.services.maildir import MaildirTransport
from mailward.adapters.providers.services.mailgun import MailgunSource, MailgunTransport
from mailward.adapters.providers.services.postmark import PostmarkSource, PostmarkTransport
from mailward.adapters.providers.services.resend import ResendSource, ResendTransport
from mailward.adapters.providers.services.sendgrid import SendGridSource, SendGridTransport
from mailward.adapters.providers.services.ses import SesQueue, SesTransport, SesWebhook
from mailward.adapters.providers.services.smtp import SmtpTransport
from mailward.ports.alerts import AlertChannel
from mailward.ports.archives import Archives
from mailward.ports.callbacks import Callbacks
from mailward.ports.clock import Clock
from mailward.ports.events import Events
from mailward.ports.jobs import JobRunner
from mailward.ports.knowledge import Documents, KnowledgeIndex, Robots, Web
from mailward.ports.mail import MailReader, SenderCheck
from mailward.ports.mail_index import MailIndex
from mailward.ports.model import Model
from mailward.ports.passwords import Passwords
from mailward.ports.reports import ReportFacts
from mailward.ports.seals import SealCheck
from mailward.ports.sources import CheckedSource, Checkpoints, PollingSource, Sink, WebhookSource
from mailward.ports.store import Store, StoreReader, Transaction
from mailward.ports.transport import RememberingTransport, StagedTransport, Transport

ALERT_CHANNEL: tuple[type[AlertChannel], ...] = (AppriseChannel,)
ARCHIVES: tuple[type[Archives], ...] = (FileArchives,)
CALLBACKS: tuple[type[Callbacks], ...] = (HttpCallbacks, MemoryCallbacks)
CHECKED_SOURCE: tuple[type[CheckedSource], ...] = (ImapSource, SesQueue)
CHECKPOINTS: tuple[type[Checkpoints], ...] = (MemorySink,)
CLOCK: tuple[type[Clock], ...] = (SystemClock, MemoryClock)
DOCUMENTS: tuple[type[Documents], ...] = (FileDocuments,)
EVENTS: tuple[type[Events], ...] = (PostgresEvents, MemoryEvents)
JOB_RUNNER: tuple[type[JobRunner], ...] = (PostgresJobs, MemoryJobs)
KNOWLEDGE_INDEX: tuple[type[KnowledgeIndex], ...] = (LocalIndex,)
MAIL_INDEX: tuple[type[MailIndex], ...] = (PostgresMailIndex, MemoryMailIndex)
MAIL_READER: tuple[type[MailReader], ...] = (MimeReader,)
MODEL: tuple[type[Model], ...] = (RemoteModel, MemoryModel)
PASSWORDS: tuple[type[Passwords], ...] = (Argon2Passwords,)
POLLING_SOURCE: tuple[type[PollingSource], ...] = (ImapSource, SesQueue)
SEAL_CHECK: tuple[type[SealCheck], ...] = (ArcCheck, MemorySealCheck)
REMEMBERING_TRANSPORT: tuple[type[RememberingTransport], ...] = (SmtpTransport,)
REPORT_FACTS: tuple[type[ReportFacts], ...] = (PostgresReportFacts, MemoryReportFacts)
ROBOTS: tuple[type[Robots], ...] = (RobotsFile,)
SENDER_CHECK: tuple[type[SenderCheck], ...] = (DnsSenderCheck, MemorySenderCheck)
SINK: tuple[type[Sink], ...] = (MemorySink,)
STORE: tuple[type[Store], ...] = (PostgresStore, MemoryStore)
STORE_READER: tuple[type[StoreReader], ...] = (PostgresReader, MemoryReader)
TRANSACTION: tuple[type[Transaction], ...] = (PostgresTransaction, MemoryTransaction)
TRANSPORT: tuple[type[Transport], ...] = (
    MaildirTransport,
    MailgunTransport,
    MemoryTransport,
    PostmarkTransport,
    ResendTransport,
    SendGridTransport,
    SesTransport,
    SmtpTransport,
)
WEB: tuple[type[Web], ...] = (HttpWeb,)
WEBHOOK_SOURCE: tuple[type[WebhookSource], ...] = (
    MailgunSource,
    PostmarkSource,
    ResendSource,
    SendGridSource,
    SesWebhook,
)


STAGED_TRANSPORT: tuple[type[StagedTransport], ...] = (SmtpTransport,)
