"""What the steps of a run will read. To say so first saves round trips, and changes no result."""

from typing import Any
from uuid import UUID

from mailward.domain.accounts.identities import Agent
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.agents.model_health import HEALTH_KEY, ModelHealth
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.knowledge.articles import Library
from mailward.domain.money.budget import Attempt, Task
from mailward.domain.replies.reply import Reply
from mailward.domain.workflows.workflow import Workflow
from mailward.ports.store import Where, where

Ahead = tuple[Where[Any], ...]

_HEALTH = where(ModelHealth, key=HEALTH_KEY)


def thread(thread_key: UUID) -> Ahead:
    return (
        where(InboundEmail, thread_key=thread_key),
        where(Reply, thread_key=thread_key),
        where(ThreadSession, thread_key=thread_key),
    )


def conversation(conversation_id: UUID) -> Ahead:
    return (
        *thread(conversation_id),
        where(Conversation, id=conversation_id),
        where(Message, conversation_id=conversation_id),
        where(Run, conversation_id=conversation_id),
        _HEALTH,
    )


def mail(mail_id: UUID) -> Ahead:
    return where(InboundEmail, id=mail_id), where(Reply, inbound_id=mail_id)


def run(run_id: UUID) -> Ahead:
    return where(Run, id=run_id), where(Task, id=run_id), where(Attempt, task_id=run_id), _HEALTH


def agent(agent_id: UUID) -> Ahead:
    return where(Agent, id=agent_id), where(Inbox, agent_id=agent_id)


def start(inbox: Inbox) -> Ahead:
    return (
        where(Library, inbox_id=inbox.id),
        where(LookupTool, inbox_id=inbox.id),
        where(Workflow, owner_id=inbox.owner_id),
    )
