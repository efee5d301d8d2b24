"""Where each kind of record is kept, and which other records take it along when they are deleted."""

from collections.abc import Mapping
from functools import cache

from attrs import field, fields, frozen

from mailward.domain.accounts.identities import Agent, AuditEntry, Credential, Owner
from mailward.domain.addresses.slugs import AddressRight, RetiredAddress
from mailward.domain.agents.callbacks import LookupTool
from mailward.domain.agents.catalog import ActionCall
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Alias, Inbox, Tally
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.money.budget import Attempt, SpendingHour, Task
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply, ReplySlot, SentId, Suppression
from mailward.domain.shared.limits import Setting
from mailward.domain.shared.memos import Memo
from mailward.domain.workflows.workflow import Workflow, WorkflowRun


@frozen
class Table:
    name: str
    belongs_to: Mapping[str, type] = field(factory=dict)


_OWNED = {"owner_id": Owner}
_IN_INBOX = {"inbox_id": Inbox}

TABLES: Mapping[type, Table] = {
    Owner: Table("owners"),
    Setting: Table("settings"),
    Memo: Table("memos"),
    AuditEntry: Table("audit_entries", _OWNED),
    Agent: Table("agents", _OWNED),
    Credential: Table("credentials", {"owner_id": Owner, "agent_id": Agent, "run_id": Run}),
    ActionCall: Table("action_calls", {"agent_id": Agent}),
    Inbox: Table("agent_email_inboxes", {"agent_id": Agent}),
    Alias: Table("inbox_aliases", _IN_INBOX),
    RetiredAddress: Table("retired_addresses", _IN_INBOX),
    AddressRight: Table("address_rights", _IN_INBOX),
    LookupTool: Table("lookup_tools", _IN_INBOX),
    Tally: Table("inbox_tallies", _IN_INBOX),
    InboundEmail: Table("inbound_emails", _IN_INBOX),
    MailContent: Table("mail_contents", {"mail_id": InboundEmail}),
    ThreadLink: Table("thread_links", _IN_INBOX),
    Conversation: Table("conversations", {"agent_id": Agent}),
    ThreadSession: Table("agent_email_thread_sessions", {"thread_key": Conversation, "inbox_id": Inbox}),
    Message: Table("messages", {"conversation_id": Conversation}),
    Run: Table("agent_runs", {"conversation_id": Conversation}),
    Reply: Table("replies", {"inbound_id": InboundEmail}),
    SentId: Table("sent_ids", {"reply_id": Reply}),
    ReplySlot: Table("reply_slots", _OWNED),
    Suppression: Table("suppressions", _OWNED),
    Entry: Table("point_entries", _OWNED),
    Task: Table("budget_tasks", _OWNED),
    Attempt: Table("model_attempts", {"task_id": Task}),
    SpendingHour: Table("spending_hours", _OWNED),
    Workflow: Table("workflows", _OWNED),
    WorkflowRun: Table("workflow_runs", {"workflow_id": Workflow, "inbound_id": InboundEmail}),
}


@cache
def columns(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


def key_name(kind: type) -> str:
    return columns(kind)[0]


def key_of(record: object) -> object:
    return getattr(record, key_name(type(record)))
