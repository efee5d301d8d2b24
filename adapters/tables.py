"""Where each kind of record is kept, what is unique in it, and which records take it along when deleted."""

from collections.abc import Collection, Mapping
from functools import cache
from graphlib import TopologicalSorter

from attrs import field, fields, frozen

from mailward.domain.accounts.identities import Agent, AuditEntry, Credential, Owner
from mailward.domain.accounts.people import Member
from mailward.domain.addresses.slugs import AddressRight, HeldName, RetiredAddress
from mailward.domain.agents.catalog import ActionCall
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.agents.model_health import ModelHealth
from mailward.domain.agents.rehearsal import Rehearsal, Take
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.alerts.news import NoticedBacklog
from mailward.domain.alerts.recipients import Recipient
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Alias, Inbox, Tally
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.knowledge.articles import Article, Citation, Embedding, Library
from mailward.domain.knowledge.gaps import Gap
from mailward.domain.knowledge.sites import Site
from mailward.domain.money.budget import Attempt, SpendingHour, Task
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.answers import PersonAnswer
from mailward.domain.replies.reply import Reply, ReplySlot, SentId, Suppression
from mailward.domain.shared.limits import Setting
from mailward.domain.shared.memos import Memo
from mailward.domain.team.assignments import Assignment
from mailward.domain.workflows.workflow import Workflow, WorkflowRun
from mailward.ports.store import OneOf


@frozen
class Unique:
    fields: tuple[str, ...]
    # Conditions, where it holds for only some records.
    among: Mapping[str, object] = field(factory=dict)


@frozen
class Table:
    name: str
    belongs_to: Mapping[str, type] = field(factory=dict)
    # Besides the key.
    unique: tuple[Unique, ...] = ()
    # Kinds that it names, and outlives.
    refers_to: tuple[type, ...] = ()
    # The kind of record from which the database works this one out.
    counted_from: type | None = None
    # One record can take megabytes, so none is kept once it has been used.
    is_bulky: bool = False


_OWNED = {"owner_id": Owner}
_IN_INBOX = {"inbox_id": Inbox}

TABLES: Mapping[type, Table] = {
    Owner: Table("owners", unique=(Unique(("email",)),)),
    Member: Table("members", _OWNED, (Unique(("owner_id", "email")),)),
    Setting: Table("settings"),
    Memo: Table("memos"),
    ModelHealth: Table("model_health"),
    AuditEntry: Table("audit_entries", _OWNED),
    Agent: Table("agents", _OWNED),
    Credential: Table(
        "credentials",
        {"owner_id": Owner, "agent_id": Agent, "run_id": Run, "member_id": Member},
        (Unique(("token_hash",)),),
    ),
    ActionCall: Table("action_calls", {"agent_id": Agent}),
    Inbox: Table(
        "agent_email_inboxes",
        {"agent_id": Agent},
        (Unique(("agent_id",)), Unique(("slug",))),
        refers_to=(Workflow,),
    ),
    Alias: Table("inbox_aliases", _IN_INBOX),
    RetiredAddress: Table("retired_addresses", _IN_INBOX),
    AddressRight: Table("address_rights", _IN_INBOX),
    HeldName: Table("held_names", _OWNED),
    LookupTool: Table("lookup_tools", _IN_INBOX, (Unique(("inbox_id", "name")),)),
    Tally: Table("inbox_tallies", _IN_INBOX, counted_from=InboundEmail),
    InboundEmail: Table("inbound_emails", _IN_INBOX, (Unique(("delivery_key",)),)),
    MailContent: Table("mail_contents", {"mail_id": InboundEmail}, is_bulky=True),
    ThreadLink: Table("thread_links", _IN_INBOX),
    Assignment: Table("assignments", _IN_INBOX),
    Rehearsal: Table("rehearsals", _IN_INBOX),
    Take: Table("rehearsal_takes", {"rehearsal_id": Rehearsal, "inbound_id": InboundEmail}),
    Conversation: Table("conversations", {"agent_id": Agent, "take_id": Take}),
    ThreadSession: Table("agent_email_thread_sessions", {"thread_key": Conversation, "inbox_id": Inbox}),
    Message: Table("messages", {"conversation_id": Conversation}),
    Run: Table(
        "agent_runs",
        {"conversation_id": Conversation},
        (Unique(("conversation_id",), {"state": OneOf(LIVE)}),),
    ),
    Reply: Table("replies", {"inbound_id": InboundEmail}),
    PersonAnswer: Table("person_answers", _IN_INBOX),
    SentId: Table("sent_ids", {"reply_id": Reply}),
    ReplySlot: Table("reply_slots", _OWNED),
    Suppression: Table("suppressions", _OWNED),
    Entry: Table("point_entries", _OWNED),
    Task: Table("budget_tasks", _OWNED),
    Attempt: Table("model_attempts", {"task_id": Task}),
    SpendingHour: Table("spending_hours", _OWNED),
    Library: Table("knowledge_libraries", _IN_INBOX),
    Site: Table("knowledge_sites", _IN_INBOX),
    Article: Table("knowledge_articles", _IN_INBOX, (Unique(("inbox_id", "identity")),), is_bulky=True),
    Embedding: Table("knowledge_embeddings", {"article_id": Article}, is_bulky=True),
    Citation: Table("knowledge_citations", {"mail_id": InboundEmail}),
    Gap: Table("knowledge_gaps", {"id": InboundEmail}),
    Recipient: Table("alert_recipients", {"owner_id": Owner, "member_id": Member}),
    NoticedBacklog: Table("noticed_backlogs", _IN_INBOX),
    Workflow: Table("workflows", _OWNED),
    WorkflowRun: Table(
        "workflow_runs",
        {"workflow_id": Workflow, "inbound_id": InboundEmail},
        (Unique(("workflow_id", "idempotency_key")),),
    ),
}


@cache
def parents_first() -> tuple[type, ...]:
    parents = {kind: (*table.belongs_to.values(), *table.refers_to) for kind, table in TABLES.items()}
    return tuple(TopologicalSorter(parents).static_order())


@cache
def columns(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


def key_name(kind: type) -> str:
    return columns(kind)[0]


@cache
def _fields(kind: type) -> frozenset[str]:
    return frozenset(columns(kind))


def check_fields(kind: type, names: Collection[str]) -> None:
    if not _fields(kind).issuperset(names):
        raise TypeError(f"{kind.__name__} has no field {min(set(names) - _fields(kind))}")
