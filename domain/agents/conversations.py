"""What the owner and an agent say to each other: inside a mail thread, or in a plain chat."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import field, frozen

from mailward.domain.inboxes.reasons import Reason

MAX_MESSAGE_LENGTH = 8_000
MAX_WAITING_MESSAGES = 20


class Subtype(StrEnum):
    STANDARD = "standard"
    EMAIL_THREAD = "agent_email_thread"
    EMAIL_LEGACY = "agent_email_legacy"
    REHEARSAL = "rehearsal"


class Surface(StrEnum):
    CHAT = "chat"
    EMAIL = "email"
    REHEARSAL = "rehearsal"


@frozen
class Conversation:
    """A thread's conversation has the thread key as its id, so a thread cannot get two."""

    id: UUID
    owner_id: UUID
    agent_id: UUID
    subtype: Subtype
    created_at: datetime
    # The owner's membership: whether the system hides it, and how far they have read.
    hidden: bool
    read_at: datetime
    title: str = ""
    # What its next run must be able to reserve, once the budget has refused one.
    awaited_budget: int = 0
    # In a rehearsal, the take that it is deleted with.
    take_id: UUID | None = None


@frozen
class ThreadSession:
    thread_key: UUID
    inbox_id: UUID
    created_at: datetime
    has_private_notes: bool = False
    escalated_mail_id: UUID | None = None
    escalation_reason: str | None = None
    # The draft that the owner has asked the agent to write again, and what they said of it.
    redraft_of: UUID | None = None
    redraft_note: str = ""
    # The agent is kept out. The person who has it is the thread's assignee.
    taken_over: bool = False
    handed_back_at: datetime | None = None
    # When another draft was last asked for.
    redraft_at: datetime | None = None


class EventOrigin(StrEnum):
    OWNER = "owner"
    AGENT = "agent"
    INBOUND_EMAIL = "inbound_email"
    EMAIL_REPLY = "email_reply"
    ACTION = "action_event"


@frozen
class Message:
    """Entries for mail, replies and actions hold ids and names, never mail content."""

    id: UUID
    owner_id: UUID
    conversation_id: UUID
    created_at: datetime
    origin: EventOrigin
    text: str = field(default="", repr=False)
    inbound_id: UUID | None = None
    reply_id: UUID | None = None
    run_id: UUID | None = None
    client_message_id: str | None = None
    # On an owner's message: why the agent has not answered it.
    reason: Reason | None = None
    # More on the reason, or why an action was refused.
    detail: str | None = None
    # The address of the person who wrote it.
    author: str | None = None
    # The reason that its mail had, before the failure of this message put that mail before a person.
    mail_closed_as: Reason | None = None
    # On an action: the passing cause of its refusal, if it had one.
    refused_for: Reason | None = None


def surface_of(conversation: Conversation | None) -> Surface:
    """The one visibility rule: only what is known to be a standard conversation counts as chat."""
    if conversation is not None and conversation.subtype is Subtype.REHEARSAL:
        return Surface.REHEARSAL
    is_chat = conversation is not None and conversation.subtype is Subtype.STANDARD
    return Surface.CHAT if is_chat else Surface.EMAIL


def reason_with_person(session: ThreadSession | None) -> Reason | None:
    """Why the thread's mail waits for a person, or None if the agent has the thread."""
    if session and session.taken_over:
        return Reason.TAKEN_OVER
    return Reason.ESCALATED if session and session.escalated_mail_id else None


def is_with_person(session: ThreadSession) -> bool:
    return reason_with_person(session) is not None


def reason_on_hand_over(session: ThreadSession | None, *, agent_polls: bool, automatic: bool) -> Reason:
    """What a mail shows once it is the agent's. Only a queued one needs a wakeup."""
    if reason := reason_with_person(session):
        return Reason.AUTOMATIC if automatic and reason is Reason.TAKEN_OVER else reason
    if agent_polls:
        return Reason.AUTOMATIC if automatic else Reason.AWAITING_AGENT
    return Reason.QUEUED
