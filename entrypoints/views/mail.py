"""Mail and replies as their owner sees them."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import Risk
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.forwarders import correspondents_proof, suggestion, taken_from
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import ForwarderKind
from mailward.domain.inboxes.mail_states import Condition, MailAction, MailState
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.mail import Attachment, Authentication, Automatic, Mailbox, Proof, Trouble
from mailward.domain.mail.quoting import new_text
from mailward.domain.mail.search import Highlight
from mailward.domain.replies import reply_states
from mailward.domain.replies.formatting import Body
from mailward.domain.replies.reply import Reply, body_of
from mailward.domain.replies.reply_states import Hold, ReplyAction, ReplyState
from mailward.domain.shared.text import sentence
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.mailbox.mail_lists import Found, FoundPage
from mailward.domain.usecases.mailbox.reading import Reading, WholeMail, blocked_replies
from mailward.domain.usecases.shared.core import Core
from mailward.domain.workflows.workflow import ActorType, webhook_trouble
from mailward.entrypoints.views.projection import view

_LOOKS_LIKE = {ForwarderKind.FORM: "the contact form", ForwarderKind.GROUP: "the group"}


@frozen
class SuggestedForwarder:
    address: str
    kind: ForwarderKind
    writer: Mailbox
    explanation: str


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
    state: MailState
    condition: Condition = field(metadata=spec("Who has to act next."))
    actions: tuple[MailAction, ...] = field(metadata=spec("What the owner can do with it now."))
    due_at: datetime | None = field(metadata=spec("When it goes on by itself, where that is known."))
    authenticated: bool
    forwarder: str | None = field(metadata=spec("The named form or group through which `from` wrote."))
    suggested_forwarder: SuggestedForwarder | None = field(
        metadata=spec("The form or group that it looks to have come from.")
    )
    automatic: Automatic | None
    answered: bool
    answered_with: UUID | None = field(metadata=spec("A reply to a later mail that answers this one too."))
    attachment_count: int
    unread: bool


@frozen
class MailItem(MailSummary):
    """Grouped by conversation, it is the thread's newest selected mail, or in a search its best.

    Where another of the thread's mails is worse off, that one's state, reason and actions show.
    """

    open_mail_id: UUID | None = field(metadata=spec("That other mail."))
    assignee_id: UUID | None = field(metadata=spec("The owner or member who looks after its thread."))
    snippet: str
    snippet_highlights: tuple[Highlight, ...]
    subject_highlights: tuple[Highlight, ...]
    replied_at: datetime | None = field(metadata=spec("Among sent threads, the time of the last reply."))
    mail_count: int = field(metadata=spec("All of the thread's mail, held and discarded mail included."))
    inbound_count: int
    unread_count: int
    reply_count: int


@frozen
class ReplyView:
    id: UUID
    inbound_id: UUID
    state: ReplyState
    actions: tuple[ReplyAction, ...] = field(metadata=spec("What the owner can do with it now."))
    risk: Risk | None = field(metadata=spec("What to confirm before approving or retrying it."))
    sender: str
    recipient: str
    subject: str
    text: str = field(metadata=spec("As the agent wrote it."))
    body: Body = field(metadata=spec("As its recipient gets it: formatted and signed."))
    hands_over: bool = field(metadata=spec("It is the note that came with an escalation."))
    written_by: str | None = field(metadata=spec("The person who sent it from their own mail program."))
    withdrawn: bool = field(metadata=spec("A person stepped into its thread, so it goes no further."))
    hold: Hold | None = field(metadata=spec("Why it needed approval."))
    approved_by: str | None = field(metadata=spec("That person's address."))
    rejected_by: str | None
    stale: bool = field(metadata=spec("Newer mail or another reply came before it went out."))
    outcome_unknown: bool
    refunded: bool
    replaced: bool = field(metadata=spec("A later reply took its place."))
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
    authentication: Authentication = field(metadata=spec("The checks of the From header's address."))
    proof: Proof | None = field(
        metadata=spec("What proves the correspondent, who may be a forwarder's writer.")
    )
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
    folded_text: str | None = field(
        metadata=spec("In a thread: the start of the text, where the rest only quotes what came before.")
    )
    has_html: bool
    attachments: tuple[Attachment, ...]
    replies: tuple[ReplyView, ...]
    workflow_problems: tuple[str, ...] = field(
        metadata=spec("Failures of workflows' webhooks for it, where `explanation` does not tell of them.")
    )


def explanation(reason: Reason | None, detail: str | None) -> str | None:
    return reason and (
        f"{EXPLANATIONS[reason]} {sentence(detail)}".strip() if detail else EXPLANATIONS[reason]
    )


def _suggested(mail: InboundEmail) -> SuggestedForwarder | None:
    if (seen := suggestion(mail)) is None:
        return None
    words = (
        f"This looks like mail that {_LOOKS_LIKE[seen.kind]} {seen.address} sent for {seen.writer.address}. "
        "If that address is yours, name it as a forwarder, and replies will go to its writers."
    )
    return view(SuggestedForwarder, seen, explanation=words)


@frozen
class _Heading:
    """What a summary says of the mail itself, where the record does not say it in so many words."""

    message_id: str | None
    from_: Mailbox
    unread: bool
    forwarder: str | None
    suggested_forwarder: SuggestedForwarder | None


def _heading(mail: InboundEmail) -> _Heading:
    author = Mailbox(mail.sender_as_written, mail.sender_name)
    return _Heading(mail.header_id, author, mail.read_at is None, taken_from(mail), _suggested(mail))


@frozen
class _Standing:
    """How far a mail has come."""

    reason: Reason | None
    explanation: str | None
    state: MailState
    condition: Condition
    actions: tuple[MailAction, ...]
    due_at: datetime | None
    answered: bool


def _standing(mail: InboundEmail, paused: bool) -> _Standing:
    return _Standing(
        mail.reason,
        explanation(mail.reason, mail.reason_detail),
        mail_states.state_of(mail),
        mail_states.condition_of(mail),
        mail_states.actions_for(mail, paused=paused),
        mail.due_at,
        mail.answered,
    )


@frozen
class MailList:
    items: tuple[MailItem, ...]
    next_cursor: str | None
    indexing: bool = field(metadata=spec("Mail is still being indexed, so this search may miss some."))


def mail_list(page: FoundPage) -> MailList:
    return MailList(tuple(map(mail_item, page.items)), page.next_cursor, page.indexing)


def mail_item(found: Found) -> MailItem:
    mail, worse = found.listed.mail, found.worse
    standing = _standing(worse or mail, found.inbox_paused)
    return view(
        MailItem,
        standing,
        _heading(mail),
        mail,
        found.listed,
        found,
        open_mail_id=worse.id if worse else None,
    )


def mail_detail(whole: WholeMail, folded_text: str | None = None) -> MailDetail:
    standing, blocked = (
        _standing(whole.mail, whole.inbox_paused),
        whole.inbox_paused or whole.sender_suppressed,
    )
    return view(
        MailDetail,
        standing,
        _heading(whole.mail),
        whole.mail,
        whole.content,
        proof=correspondents_proof(whole.mail, whole.content.authentication),
        can_retry=MailAction.RETRY in standing.actions,
        new_text=new_text(whole.content.text),
        folded_text=folded_text,
        replies=tuple(reply_view(reply, blocked) for reply in whole.replies),
        workflow_problems=_workflow_problems(whole),
    )


def _workflow_problems(whole: WholeMail) -> tuple[str, ...]:
    told = whole.mail.reason in (Reason.WORKFLOW_RUNNING, Reason.WORKFLOW_FAILED)
    untold = (run for run in whole.workflow_runs if not (told and run.actor_type is ActorType.EMAIL))
    return tuple(dict.fromkeys(filter(None, map(webhook_trouble, untold))))


def reply_view(reply: Reply, blocked: bool) -> ReplyView:
    return view(
        ReplyView,
        reply,
        body=body_of(reply),
        actions=reply_states.actions_for(reply, blocked=blocked),
        risk=reply_states.risk_of_sending(reply),
        next_attempt_at=reply_states.next_attempt_at(reply),
    )


async def shown_reply(core: Core, reply: Reply) -> ReplyView:
    return reply_view(reply, bool(await blocked_replies(core, [reply])))


@frozen
class TrialMail:
    subject: str = field(default="A test", metadata=spec(most=200))
    text: str = field(default="Hello. What can you help me with?", metadata=spec(most=10_000))


async def shown_mail(reading: Reading, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> MailDetail:
    return mail_detail(await reading.mail(caller.owner_id, agent_id, mail_id))
