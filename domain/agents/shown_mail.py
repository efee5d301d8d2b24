"""Mail as an agent may read it: no headers, and all content marked as untrusted."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.agents.reference import KnowledgeResult
from mailward.domain.agents.untrusted import NOTICE, label, most_that_fit, tool_result
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Automatic
from mailward.domain.shared.wire import spec, to_wire

T = TypeVar("T")


_LABEL_LENGTH = 200


@frozen
class AttachmentLabel:
    id: str
    name: str
    content_type: str
    size: int


@frozen
class Untrusted:
    from_: str
    from_name: str
    subject: str
    # In a list, only its start.
    text: str
    attachments: tuple[AttachmentLabel, ...] | None


@frozen
class AgentMail:
    id: UUID
    thread_key: UUID
    received_at: datetime
    authenticated: bool
    automatic: Automatic | None
    answered: bool
    reason: Reason | None
    attachment_count: int
    untrusted: Untrusted


@frozen
class Redraft:
    """The owner turned this draft down, and asks for a better one."""

    draft: str
    owner_note: str


@frozen
class ShownImage:
    """A photo, or one page of a PDF."""

    attachment_id: str
    page: int
    url: str | None = field(default=None, metadata=spec("Over HTTP, where to get it."))


@frozen
class MailPage(AgentMail):
    now: str  # in the inbox's time zone
    signature_added: bool
    next_offset: int | None
    redraft: Redraft | None
    images: tuple[ShownImage, ...] = ()
    colleague_reply: str | None = field(
        default=None, metadata=spec("The start of a person's latest answer in this thread.")
    )
    # An agent's key has no run to start with these, so they come with the mail.
    instructions: str | None = field(default=None, metadata=spec("The owner's, on how to handle mail."))
    knowledge: KnowledgeResult | None = None
    notice: str = NOTICE


@frozen
class InboundList:
    items: tuple[AgentMail, ...]
    next_cursor: str | None
    # Where the next poll starts, also when there is no more yet.
    poll_cursor: str | None
    notice: str = NOTICE


def short_label(text: str) -> str:
    return label(text, _LABEL_LENGTH)


def as_many_as_fit(items: Sequence[T], room: int) -> tuple[T, ...]:
    wire = [to_wire(item) for item in items]
    return tuple(items[: most_that_fit(len(items), room, lambda some: tool_result(wire[:some]))])


def agent_mail(mail: InboundEmail, text: str, attachments: tuple[AttachmentLabel, ...] | None) -> AgentMail:
    return AgentMail(
        id=mail.id,
        thread_key=mail.thread_key,
        received_at=mail.created_at,
        authenticated=mail.authenticated,
        automatic=mail.automatic,
        answered=mail.answered,
        reason=mail.reason,
        attachment_count=mail.attachment_count,
        untrusted=Untrusted(
            from_=label(mail.sender, MAX_ADDRESS_LENGTH),
            from_name=short_label(mail.sender_name),
            subject=short_label(mail.subject),
            text=text,
            attachments=attachments,
        ),
    )
