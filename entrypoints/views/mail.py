"""Mail and replies as their owner sees them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from attrs import field, frozen

from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.mail import Attachment, Authentication, Automatic, Mailbox, Trouble
from mailward.domain.mail.quoting import new_text
from mailward.domain.mail.search import Highlight
from mailward.domain.replies.reply import Hold, Reply, ReplyState
from mailward.domain.shared.reasons import CAN_RETRY, EXPLANATIONS, Reason
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.mailbox.mail_lists import Found
from mailward.domain.usecases.mailbox.reading import WholeMail
from mailward.entrypoints.views.projection import view


@frozen
class MailSummary:
    id: UUID
    thread_key: UUID
    message_id: str | None = field(metadata=spec("The Message-ID header."))
    from_: Mailbox
    subject: str
    created_at: datetime
    status: Status
    reason: Reason | None = field(metadata=spec("Why it is held or, once dispatched, why it has no answer."))
    explanation: str | None
    authenticated: bool
    automatic: Automatic | None
    answered: bool
    attachment_count: int
    unread: bool


@frozen
class MailItem(MailSummary):
    """Grouped by conversation, it is the thread's newest selected mail, or in a search its best."""

    snippet: str
    snippet_highlights: tuple[Highlight, ...]
    subject_highlights: tuple[Highlight, ...]
    inbound_count: int
    unread_count: int
    reply_count: int


@frozen
class ReplyView:
    id: UUID
    inbound_id: UUID
    state: ReplyState
    sender: str
    recipient: str
    subject: str
    text: str
    hold: Hold | None = field(metadata=spec("Why it needed approval."))
    stale: bool = field(metadata=spec("Newer mail arrived before it went out."))
    outcome_unknown: bool
    refunded: bool
    trouble: Trouble | None
    detail: str | None
    attempts: int
    next_attempt_at: datetime | None
    created_at: datetime
    sent_at: datetime | None


@frozen
class MailDetail(MailSummary):
    can_retry: bool
    read_at: datetime | None
    recipient: str
    envelope_recipient: str
    source: str
    authentication: Authentication
    matched_pattern: str | None
    authors: tuple[Mailbox, ...]
    to: tuple[Mailbox, ...]
    cc: tuple[Mailbox, ...]
    reply_to: tuple[Mailbox, ...]
    on_behalf: Mailbox | None = field(metadata=spec("The Sender header."))
    sent_at: datetime | None
    size: int
    text: str
    new_text: str = field(metadata=spec("The text without quoted history or signature."))
    has_html: bool
    attachments: tuple[Attachment, ...]
    replies: tuple[ReplyView, ...]


def explanation(reason: Reason | None, detail: str | None) -> str | None:
    return reason and f"{EXPLANATIONS[reason]} {detail or ''}".strip()


def _summary(mail: InboundEmail) -> dict[str, Any]:
    return {
        "message_id": mail.header_id,
        "from_": Mailbox(mail.sender_as_written, mail.sender_name),
        "explanation": explanation(mail.reason, mail.reason_detail),
        "unread": mail.read_at is None,
    }


def mail_item(found: Found) -> MailItem:
    return view(MailItem, found.listed.mail, found.listed, found, **_summary(found.listed.mail))


def mail_detail(whole: WholeMail) -> MailDetail:
    return view(
        MailDetail,
        whole.mail,
        whole.content,
        **_summary(whole.mail),
        can_retry=whole.mail.reason in CAN_RETRY,
        new_text=new_text(whole.content.text),
        replies=tuple(map(reply_view, whole.replies)),
    )


def reply_view(reply: Reply) -> ReplyView:
    return view(ReplyView, reply, next_attempt_at=None if reply.state is ReplyState.SENDING else reply.due_at)
