"""What other processes and the owner's browser are told once a transaction has committed."""

from collections.abc import Mapping
from enum import StrEnum
from uuid import UUID

from attrs import frozen

from mailward.domain.agents.conversations import EventOrigin, Message, Surface
from mailward.domain.agents.run import Run, RunState


class EventType(StrEnum):
    UNREAD_COUNT = "agent_email:unread-count"
    MAILBOX_CHANGED = "agent_email:changed"
    ADDRESS_CHANGED = "agent_email:address"
    QUARANTINED = "email.quarantined"
    RELEASED = "email.released"
    NEEDS_OWNER = "email.needs_owner"
    MESSAGE = "message"
    STREAM = "stream"
    RUN = "run"
    CANCELLED = "cancelled"
    ACTION = "action"
    SETTINGS = "settings"
    PEOPLE = "people"
    PRESENCE = "presence"
    # For our own processes only: open sockets check their credentials again.
    ACCESS_REVOKED = "access_revoked"
    # Events may have been missed, so whoever listens should look again.
    RESYNC = "resync"


class Subject(StrEnum):
    """What a settings event is about. An inbox's own settings have the inbox's events."""

    AGENTS = "agents"
    WORKFLOWS = "workflows"
    TOOLS = "tools"
    LIMITS = "limits"
    MONEY = "money"


@frozen
class Event:
    """Small, and free of mail content. With no owner it concerns everybody."""

    owner_id: UUID | None
    type: EventType
    data: Mapping[str, object]


def inbox_event(kind: EventType, owner_id: UUID, inbox_id: UUID, thread_key: UUID | None = None) -> Event:
    thread = {"threadKey": str(thread_key)} if thread_key else {}
    return Event(owner_id, kind, {"inboxId": str(inbox_id), **thread})


def settings_event(owner_id: UUID | None, subject: Subject) -> Event:
    return Event(owner_id, EventType.SETTINGS, {"subject": subject.value})


def conversation_event(
    kind: EventType, owner_id: UUID, conversation_id: UUID, surface: Surface, **data: object
) -> Event:
    return Event(owner_id, kind, {"surface": surface.value, "conversationId": str(conversation_id), **data})


def message_event(message: Message, surface: Surface) -> Event:
    kind = EventType.ACTION if message.origin is EventOrigin.ACTION else EventType.MESSAGE
    ids = {"messageId": str(message.id), "eventOrigin": message.origin.value}
    return conversation_event(kind, message.owner_id, message.conversation_id, surface, **ids)


def run_event(run: Run) -> Event:
    kind = EventType.CANCELLED if run.state is RunState.CANCELLED else EventType.RUN
    state = {"runId": str(run.id), "state": run.state.value}
    return conversation_event(kind, run.owner_id, run.conversation_id, run.surface, **state)
