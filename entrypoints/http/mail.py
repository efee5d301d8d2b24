from functools import partial
from urllib.parse import quote
from uuid import UUID

from aiohttp import web
from attrs import field, frozen

from mailward.domain.accounts.people import Role
from mailward.domain.replies.reply import MAX_REDRAFT_NOTE_LENGTH
from mailward.domain.shared.cursors import MAX_PAGE_SIZE
from mailward.domain.shared.text import one_line
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.intake import triage, trial_mail
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.mailbox.backlogs import backlogs_of
from mailward.domain.usecases.mailbox.mail_lists import MailLists, MailQuery
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.operations.bulk import Bulk, BulkRequest, BulkResult
from mailward.domain.usecases.replies import escalation
from mailward.domain.usecases.replies.decisions import Replies
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.inboxes import INBOX
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.backlogs import BacklogView, backlog_for
from mailward.entrypoints.views.mail import (
    MailDetail,
    MailList,
    ReplyView,
    TrialMail,
    mail_list,
    shown_mail,
    shown_reply,
)
from mailward.entrypoints.views.projection import whole
from mailward.entrypoints.views.threads import ThreadView, shown_thread

route = Routes("mail")

MAIL = INBOX + "/emails/{mail_id}"
THREAD = INBOX + "/threads/{thread_key}"
REPLY = INBOX + "/replies/{reply_id}"


@frozen
class ReadState:
    read: bool = True


@frozen
class BulkReadState(ReadState):
    ids: tuple[UUID, ...] = field(default=(), metadata=spec(most=MAX_PAGE_SIZE * 10))
    thread_keys: tuple[UUID, ...] = field(default=(), metadata=spec(most=MAX_PAGE_SIZE * 10))
    up_to: UUID | None = field(default=None, metadata=spec("One of these mails. Later ones are left alone."))


@frozen
class Release:
    allow_sender: bool = field(
        default=False, metadata=spec("Also put the sender on the allowlist. A reviewer cannot.")
    )


@frozen
class HtmlOptions:
    remote_images: bool = False


@frozen
class Approval:
    confirm_stale: bool = False


@frozen
class Rejection:
    redraft: bool = field(default=False, metadata=spec("Ask the agent for another draft."))
    note: str = field(default="", metadata=spec("What to do better in it.", most=MAX_REDRAFT_NOTE_LENGTH))


@frozen
class Resend:
    confirm_duplicate: bool = field(default=False, metadata=spec("Needed when it may have gone out already."))


@frozen
class SteppingIn:
    confirm_colleague: bool = field(
        default=False, metadata=spec("Needed when a colleague has taken it over.")
    )


@frozen
class Resolution(SteppingIn):
    up_to: UUID | None = field(
        default=None, metadata=spec("The last mail that you saw. Later ones stay open.")
    )


@route("GET", INBOX + "/emails")
async def list_mail(lists: MailLists, caller: Reviewer, agent_id: UUID, query: MailQuery) -> MailList:
    """List or search mail. With no folder or status, it shows dispatched mail."""
    return mail_list(await lists.page(caller.owner_id, agent_id, query, caller.person_id))


@route("GET", MAIL)
async def get_mail(reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID) -> MailDetail:
    """One mail with its replies. This does not mark it read."""
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", INBOX + "/test-mail", status=201)
async def send_test_mail(
    core: Core, intake: Intake, reading: Reading, caller: Admin, agent_id: UUID, body: TrialMail
) -> MailDetail:
    """Put a mail from the owner's own address into the inbox, as if it had arrived."""
    mail_id = await trial_mail.send_test_mail(core, intake, caller, agent_id, body.subject, body.text)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("GET", MAIL + "/raw", produces="message/rfc822")
async def get_raw_mail(reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID) -> web.Response:
    """The mail exactly as it arrived."""
    return download(await reading.raw(caller.owner_id, agent_id, mail_id), f"{mail_id}.eml", "message/rfc822")


@route("GET", MAIL + "/attachments/{attachment_id}", produces="application/octet-stream")
async def get_attachment(
    reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID, attachment_id: str
) -> web.Response:
    """An attachment, always as a download."""
    attachment, content = await reading.attachment(caller.owner_id, agent_id, mail_id, attachment_id)
    return download(content, attachment.name or "attachment", "application/octet-stream")


@route("GET", MAIL + "/html", produces="text/html")
async def get_html(
    reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID, query: HtmlOptions
) -> web.Response:
    """The sanitized HTML body, to be shown in a sandboxed frame."""
    html = await reading.html(caller.owner_id, agent_id, mail_id, remote_images=query.remote_images)
    images = "data: https: http:" if query.remote_images else "data:"
    policy = (
        f"default-src 'none'; style-src 'unsafe-inline'; img-src {images}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
        "sandbox allow-same-origin allow-popups allow-popups-to-escape-sandbox"
    )
    return web.Response(text=html, content_type="text/html", headers={"Content-Security-Policy": policy})


@route("POST", MAIL + "/release")
async def release_mail(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID, body: Release
) -> MailDetail:
    """Let quarantined or discarded mail through. It is charged once."""
    if body.allow_sender:
        caller.require(Role.ADMIN)
    await triage.release(core, caller, agent_id, mail_id, body.allow_sender)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", MAIL + "/discard")
async def discard_mail(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID
) -> MailDetail:
    """Discard held mail."""
    await triage.discard(core, caller, agent_id, mail_id)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", MAIL + "/restore")
async def restore_mail(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID
) -> MailDetail:
    """Undo a discard, so that the mail is held again."""
    await triage.restore(core, caller, agent_id, mail_id)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", MAIL + "/retry")
async def retry_mail(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID
) -> MailDetail:
    """Run the agent or the workflow again for unanswered mail, at no charge."""
    await triage.retry(core, caller, agent_id, mail_id)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", MAIL + "/dismiss")
async def dismiss_mail(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: UUID
) -> MailDetail:
    """Close a mail that has stopped without an answer, and take it out of Needs you."""
    await triage.dismiss(core, caller, agent_id, mail_id)
    return await shown_mail(reading, caller, agent_id, mail_id)


@route("POST", INBOX + "/bulk")
async def act_in_bulk(bulk: Bulk, caller: Reviewer, agent_id: UUID, body: BulkRequest) -> BulkResult:
    """Retry, approve, release, discard or dismiss many mails. A stale or doubtful reply is skipped."""
    return await bulk.apply(caller, agent_id, body)


@route("GET", INBOX + "/backlogs")
async def list_backlogs(core: Core, caller: Reviewer, agent_id: UUID) -> Page[BacklogView]:
    """What keeps many mails waiting at once, such as the budget, a limit or an outage."""
    return whole(await backlogs_of(core, caller.owner_id, agent_id), partial(backlog_for, caller.role))


@route("POST", MAIL + "/read")
async def mark_mail(core: Core, caller: Reviewer, agent_id: UUID, mail_id: UUID, body: ReadState) -> None:
    """Mark one mail read or unread."""
    await triage.mark_read(core, caller.owner_id, agent_id, body.read, mail_ids=[mail_id])


@route("POST", INBOX + "/read")
async def mark_many(core: Core, caller: Reviewer, agent_id: UUID, body: BulkReadState) -> None:
    """Mark mails and whole threads read or unread."""
    await triage.mark_read(
        core,
        caller.owner_id,
        agent_id,
        body.read,
        mail_ids=body.ids,
        thread_keys=body.thread_keys,
        up_to=body.up_to,
    )


@route("GET", THREAD)
async def get_thread(
    reading: Reading, caller: Reviewer, agent_id: UUID, thread_key: UUID, query: PageRequest
) -> ThreadView:
    """The mail timeline of a thread."""
    return await shown_thread(reading, caller, agent_id, thread_key, query)


@route("DELETE", THREAD)
async def delete_thread(core: Core, caller: Admin, agent_id: UUID, thread_key: UUID) -> None:
    """Delete a thread with its mail, replies and discussion."""
    await deletion.delete_thread(core, caller, agent_id, thread_key)


@route("POST", THREAD + "/take-over")
async def take_over(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: SteppingIn
) -> ThreadView:
    """Stop the agent in a thread and withdraw what is unsent, until it is resolved or handed back."""
    await escalation.take_over(core, caller, agent_id, thread_key, confirmed=body.confirm_colleague)
    return await shown_thread(reading, caller, agent_id, thread_key, PageRequest())


@route("POST", THREAD + "/resolve")
async def resolve(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: Resolution
) -> ThreadView:
    """Close all that waits in a thread. The sender's next mail goes to the agent."""
    await escalation.resolve(
        core, caller, agent_id, thread_key, confirmed=body.confirm_colleague, up_to=body.up_to
    )
    return await shown_thread(reading, caller, agent_id, thread_key, PageRequest())


@route("POST", THREAD + "/hand-back")
async def hand_back(core: Core, caller: Reviewer, agent_id: UUID, thread_key: UUID, body: SteppingIn) -> None:
    """Return an escalated or taken-over thread to the agent, which runs on what still waits."""
    await escalation.hand_back(core, caller, agent_id, thread_key, confirmed=body.confirm_colleague)


@route("POST", REPLY + "/approve")
async def approve_reply(
    core: Core, replies: Replies, caller: Reviewer, agent_id: UUID, reply_id: UUID, body: Approval
) -> ReplyView:
    """Send a waiting draft as it is. The debit applies now, and past a limit it is queued."""
    reply = await replies.approve(caller, agent_id, reply_id, body.confirm_stale)
    return await shown_reply(core, reply)


@route("POST", REPLY + "/reject")
async def reject_reply(
    core: Core, replies: Replies, caller: Reviewer, agent_id: UUID, reply_id: UUID, body: Rejection
) -> ReplyView:
    """Drop a reply that has not gone out, or let one with an unknown outcome rest."""
    reply = await replies.reject(caller, agent_id, reply_id, body.redraft, body.note)
    return await shown_reply(core, reply)


@route("POST", REPLY + "/retry")
async def retry_reply(
    core: Core, replies: Replies, caller: Reviewer, agent_id: UUID, reply_id: UUID, body: Resend
) -> ReplyView:
    """Try a stuck or failed reply now. It is charged again only if it was refunded."""
    reply = await replies.retry(caller, agent_id, reply_id, body.confirm_duplicate)
    return await shown_reply(core, reply)


def download(content: bytes, name: str, content_type: str) -> web.Response:
    disposition = f"attachment; filename*=UTF-8''{quote(one_line(name, 200), safe='')}"
    return web.Response(body=content, content_type=content_type, headers={"Content-Disposition": disposition})
