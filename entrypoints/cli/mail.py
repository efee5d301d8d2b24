"""Reading mail, trying an inbox out, and deciding on held mail."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.shared.reasons import Reason
from mailward.domain.shared.text import one_line
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox.mail_lists import Folder, MailQuery, StatusFilter
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.cli.lookup import at_inbox, inbox_of_record, inbox_option
from mailward.entrypoints.cli.running import Answer, confirm, listing, page_options, with_services, yes_option
from mailward.entrypoints.cli.terminal import facts, quoted
from mailward.entrypoints.http.mail import TrialMail, get_mail, list_mail, retry_mail, send_test_mail
from mailward.entrypoints.views.mail import MailDetail, MailSummary, ReplyView
from mailward.entrypoints.wiring.services import Services

_UNDER_WAY = (Reason.QUEUED, Reason.RUNNING, Reason.SENDING, Reason.WORKFLOW_RUNNING, Reason.AWAITING_AGENT)
# The agent did its part, and what is left is by the operator's own choice.
_DRAFTED = (Reason.PENDING_APPROVAL, Reason.NOT_DELIVERED)
_POLL_SECONDS = 0.1
_HEADINGS = ("id", "received", "from", "subject", "status", "reason")

mail_argument = click.argument("mail_id", metavar="ID", type=click.UUID)
mails_argument = click.argument("mail_ids", metavar="ID...", type=click.UUID, nargs=-1, required=True)


@click.group()
def mail() -> None:
    """List and read mail, or send a test."""


@mail.command("list")
@inbox_option
@click.option("--search", "q", default="", metavar="WORDS", help="In subject, body or sender.")
@click.option("--folder", type=click.Choice([each.value for each in Folder], case_sensitive=False))
@click.option("--status", type=click.Choice([each.value for each in StatusFilter], case_sensitive=False))
@click.option("--since", metavar="DATE", help="An ISO date or time, in UTC unless it says.")
@click.option("--until", "to", metavar="DATE")
@page_options
@with_services
async def list_all(app: Services, inbox: str | None, since: str | None, **filters: object) -> Answer:
    """List mail, newest first. With no folder or status, all of it."""
    status = filters["status"] or (None if filters["folder"] else StatusFilter.ALL.value)
    return await _list(app, inbox, {**filters, "status": status, "from": since})


@mail.command()
@mail_argument
@with_services
async def show(app: Services, mail_id: UUID) -> Answer:
    """Show a mail with its replies, or why it has none."""
    shown = await get_mail(app, *await _place(app, mail_id), mail_id)
    return Answer(shown, _described(shown))


@mail.command()
@mail_argument
@with_services
async def retry(app: Services, mail_id: UUID) -> Answer:
    """Run the agent again for a mail that got no answer, at no charge."""
    shown = await retry_mail(app, *await _place(app, mail_id), mail_id)
    return Answer(shown, shown.explanation or "")


@mail.command()
@inbox_option
@click.option("--subject", default=TrialMail().subject)
@click.option("--text", default=TrialMail().text)
@click.option("--wait", is_flag=True, help="Show what became of it, and exit with 1 if no reply was written.")
@click.option("--timeout", type=click.FloatRange(min=0), default=60, metavar="SECONDS", help="For --wait.")
@with_services
async def test(
    app: Services, inbox: str | None, subject: str, text: str, wait: bool, timeout: float
) -> Answer:
    """Put a mail from the owner's own address into an inbox. A running server answers it."""
    caller, agent_id = await at_inbox(app, inbox)
    shown = await send_test_mail(
        app, caller, agent_id, from_wire(TrialMail, {"subject": subject, "text": text})
    )
    if not wait:
        return Answer(shown, _described(shown))
    now = asyncio.get_running_loop().time
    deadline = now() + timeout
    while shown.reason in _UNDER_WAY and now() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        shown = await get_mail(app, caller, agent_id, shown.id)
    hint = (
        "\n\nNothing has taken it up. Is `mailward serve` running?" if shown.reason is Reason.QUEUED else ""
    )
    return Answer(shown, _described(shown) + hint, failed=not (shown.answered or shown.reason in _DRAFTED))


@click.group()
def quarantine() -> None:
    """Release or discard held mail."""


@quarantine.command("list")
@inbox_option
@page_options
@with_services
async def list_held(app: Services, inbox: str | None, **paging: object) -> Answer:
    """List held mail, newest first."""
    return await _list(app, inbox, {**paging, "folder": Folder.QUARANTINE.value})


@quarantine.command()
@mails_argument
@click.option("--allow-sender", is_flag=True, help="Also put the sender on the allowlist.")
@with_services
async def release(app: Services, mail_ids: Sequence[UUID], allow_sender: bool) -> Answer:
    """Let mail through to the agent. Each is charged once."""
    places = {mail_id: await _place(app, mail_id) for mail_id in mail_ids}
    for mail_id, place in places.items():
        await triage.release(app.core, *place, mail_id, allow_sender)
    return await _outcome(app, places)


@quarantine.command()
@mails_argument
@yes_option
@with_services
async def discard(app: Services, mail_ids: Sequence[UUID], yes: bool) -> Answer:
    """Discard held mail. It cannot be released afterwards."""
    places = {mail_id: await _place(app, mail_id) for mail_id in mail_ids}
    confirm(f"Discard {len(places)} held mail(s) for good?", yes)
    for mail_id, place in places.items():
        await triage.discard(app.core, *place, mail_id)
    return await _outcome(app, places)


def described_reply(reply: ReplyView) -> str:
    about = {
        "Reply": reply.id,
        "To": reply.recipient,
        "State": reply.state,
        "Held because": reply.hold if reply.attempts == 0 else None,
        "Stale": "Newer mail has arrived in the thread." if reply.stale else None,
        "Detail": reply.detail,
    }
    return f"{facts(about)}\n\n{quoted(reply.text)}"


def _described(shown: MailDetail) -> str:
    proof = shown.authentication.proof
    about = {
        "Mail": shown.id,
        "From": shown.from_.address,
        "Name": shown.from_.name or None,
        "Proved by": proof or "nothing",
        "To": shown.recipient,
        "Subject": shown.subject,
        "Received": shown.created_at,
        "Attachments": tuple(each.name for each in shown.attachments) or None,
        "Status": shown.status,
        "Reason": shown.explanation,
    }
    return "\n\n".join([facts(about), quoted(shown.text), *map(described_reply, shown.replies)])


def _row(each: MailSummary) -> Sequence[object]:
    sender, subject = one_line(each.from_.address, 60), one_line(each.subject, 40)
    return (
        each.id,
        each.created_at,
        sender,
        subject,
        "answered" if each.answered else each.status,
        each.reason,
    )


async def _list(app: Services, inbox: str | None, filters: dict[str, object]) -> Answer:
    query = from_wire(MailQuery, {**filters, "groupBy": "message"})
    return listing(await list_mail(app, *await at_inbox(app, inbox), query), _HEADINGS, _row)


async def _place(app: Services, mail_id: UUID) -> tuple[OwnerCaller, UUID]:
    return await inbox_of_record(
        app, await directory.get(app.core, InboundEmail, mail_id, f"mail ({mail_id})")
    )


async def _outcome(app: Services, places: dict[UUID, tuple[OwnerCaller, UUID]]) -> Answer:
    mails = [await get_mail(app, *place, mail_id) for mail_id, place in places.items()]
    return listing(Page(tuple(mails)), _HEADINGS, _row)
