"""Reading mail, trying an inbox out, and deciding on held mail."""

import asyncio
import shlex
from collections.abc import Sequence
from time import monotonic
from uuid import UUID

import click
from attrs import evolve

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.mail_states import BACKLOGS, Condition
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.text import one_line, quantity
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.intake.trial_mail import send_test_mail
from mailward.domain.usecases.mailbox.mail_lists import Folder, MailLists, MailQuery, StatusFilter
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.operations.bulk import Bulk, BulkAction, BulkRequest
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.cli.backlogs import offer_release
from mailward.entrypoints.cli.lookup import at, at_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.cli.terminal import facts, quoted
from mailward.entrypoints.views.mail import (
    MailDetail,
    MailSummary,
    ReplyView,
    TrialMail,
    mail_list,
    shown_mail,
)

# The agent did its part, and what is left is by the operator's own choice.
_DRAFTED = (Reason.PENDING_APPROVAL, Reason.NOT_DELIVERED)
_POLL_SECONDS = 0.1
_STILL_INDEXING = (
    "Mail is still being indexed, so this search may miss some. A running server does that work."
)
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
@click.option("--reason", metavar="REASON", help="Such as model_failure.")
@click.option("--since", metavar="DATE", help="An ISO date or time, in UTC unless it says.")
@click.option("--until", "to", metavar="DATE")
@page_options
@answering
async def list_all(
    core: Core, lists: MailLists, inbox: str | None, since: str | None, **filters: object
) -> Answer:
    """List mail, newest first. With no folder or status, all of it."""
    status = filters["status"] or (None if filters["folder"] or filters["reason"] else StatusFilter.ALL.value)
    return await _list(core, lists, inbox, {**filters, "status": status, "from": since})


@mail.command()
@mail_argument
@answering
async def show(core: Core, reading: Reading, mail_id: UUID) -> Answer:
    """Show a mail with its replies, or why it has none."""
    shown = await shown_mail(reading, *await _place(core, mail_id), mail_id)
    return Answer(shown, described(shown))


@mail.command()
@mail_argument
@answering
async def retry(core: Core, reading: Reading, mail_id: UUID) -> Answer:
    """Run the agent again for a mail that got no answer, at no charge."""
    place = await _place(core, mail_id)
    await triage.retry(core, *place, mail_id)
    shown = await shown_mail(reading, *place, mail_id)
    return Answer(shown, shown.explanation or "")


@mail.command()
@mail_argument
@answering
async def dismiss(core: Core, reading: Reading, mail_id: UUID) -> Answer:
    """Close a mail that has stopped without an answer."""
    place = await _place(core, mail_id)
    await triage.dismiss(core, *place, mail_id)
    shown = await shown_mail(reading, *place, mail_id)
    return Answer(shown, shown.explanation or "")


@mail.command("bulk")
@click.argument("action", type=click.Choice([each.value for each in BulkAction], case_sensitive=False))
@click.option("--reason", required=True, metavar="REASON", help="Such as model_failure or pending_approval.")
@inbox_option
@yes_option
@answering
async def in_bulk(core: Core, bulk: Bulk, action: str, reason: str, inbox: str | None, yes: bool) -> Answer:
    """Do one thing with all mail that has a reason. A stale or doubtful reply is skipped."""
    request, place = from_wire(BulkRequest, {"action": action, "reason": reason}), await at_inbox(core, inbox)
    asked_at = monotonic()
    confirm(f"{request.action.capitalize()} all mail with the reason {request.reason}?", yes)
    result = await bulk.apply(*place, evolve(request, decided_ms_ago=int((monotonic() - asked_at) * 1000)))
    skipped = (
        f" Left {quantity(result.skipped, 'mail')} for you to open and decide." if result.skipped else ""
    )
    return Answer(result, f"Done for {quantity(result.done, 'mail')}.{skipped}")


@mail.command()
@inbox_option
@click.option("--subject", default=TrialMail().subject)
@click.option("--text", default=TrialMail().text)
@click.option("--wait", is_flag=True, help="Show what became of it, and exit with 1 if no reply was written.")
@click.option("--timeout", type=click.FloatRange(min=0), default=60, metavar="SECONDS", help="For --wait.")
@answering
async def test(
    core: Core,
    intake: Intake,
    reading: Reading,
    inbox: str | None,
    subject: str,
    text: str,
    wait: bool,
    timeout: float,
) -> Answer:
    """Put a mail from the owner's own address into an inbox. A running server answers it."""
    caller, agent_id = await at_inbox(core, inbox)
    given = from_wire(TrialMail, {"subject": subject, "text": text})
    mail_id = await send_test_mail(core, intake, caller, agent_id, given.subject, given.text)
    shown = await shown_mail(reading, caller, agent_id, mail_id)
    if not wait:
        return Answer(shown, described(shown))
    now = asyncio.get_running_loop().time
    deadline = now() + timeout
    while shown.condition is Condition.GOES_ON and shown.reason not in BACKLOGS and now() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        shown = await shown_mail(reading, caller, agent_id, shown.id)
    hint = (
        "\n\nNothing has taken it up. Is `mailward serve` running?" if shown.reason is Reason.QUEUED else ""
    )
    return Answer(shown, described(shown) + hint, failed=not (shown.answered or shown.reason in _DRAFTED))


@click.group()
def quarantine() -> None:
    """Release or discard held mail."""


@quarantine.command("list")
@inbox_option
@page_options
@answering
async def list_held(core: Core, lists: MailLists, inbox: str | None, **paging: object) -> Answer:
    """List held mail, newest first."""
    return await _list(core, lists, inbox, {**paging, "folder": Folder.QUARANTINE.value})


@quarantine.command()
@mails_argument
@click.option("--allow-sender", is_flag=True, help="Also put the sender on the allowlist.")
@answering
async def release(core: Core, reading: Reading, mail_ids: Sequence[UUID], allow_sender: bool) -> Answer:
    """Let mail through to the agent. Each is charged once."""
    places = {mail_id: await _place(core, mail_id) for mail_id in mail_ids}
    for mail_id, place in places.items():
        await triage.release(core, *place, mail_id, allow_sender)
    for caller, agent_id in set(places.values()) if allow_sender else ():
        await offer_release(core, caller, agent_id)
    return await _outcome(reading, places)


@quarantine.command()
@mails_argument
@yes_option
@answering
async def discard(core: Core, reading: Reading, mail_ids: Sequence[UUID], yes: bool) -> Answer:
    """Discard held mail. It can still be released until it is deleted."""
    places = {mail_id: await _place(core, mail_id) for mail_id in mail_ids}
    confirm(f"Discard {quantity(len(places), 'held mail')}?", yes)
    for mail_id, place in places.items():
        await triage.discard(core, *place, mail_id)
    return await _outcome(reading, places)


def described_reply(reply: ReplyView) -> str:
    about = {
        "Reply": reply.id,
        "Written by": reply.written_by,
        "To": reply.recipient,
        "State": f"{reply.state} (withdrawn)" if reply.withdrawn else reply.state,
        "Held because": reply.hold if reply.attempts == 0 else None,
        "Stale": "The thread has had newer mail or another reply." if reply.stale else None,
        "Detail": reply.detail,
        "Next try": reply.next_attempt_at,
    }
    return f"{facts(about)}\n\n{quoted(reply.body.text)}"


def described(shown: MailDetail) -> str:
    proof, seen = shown.proof, shown.suggested_forwarder
    about = {
        "Mail": shown.id,
        "From": shown.from_.address,
        "Name": shown.from_.name or None,
        "Forwarder": shown.forwarder,
        "Proved by": proof or "nothing",
        "To": shown.recipient,
        "Subject": shown.subject,
        "Received": shown.created_at,
        "Attachments": tuple(each.name for each in shown.attachments) or None,
        "Status": shown.status,
        "Reason": shown.explanation,
        "Goes on at": shown.due_at,
        "Note": seen and seen.explanation,
        "To name it": seen and f"mailward inbox forwarder add {seen.kind} {shlex.quote(seen.address)}",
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


async def _list(core: Core, lists: MailLists, inbox: str | None, filters: dict[str, object]) -> Answer:
    query = from_wire(MailQuery, {**filters, "groupBy": "message"})
    caller, agent_id = await at_inbox(core, inbox)
    found = mail_list(await lists.page(caller.owner_id, agent_id, query))
    text = listing(Page(found.items, found.next_cursor), _HEADINGS, _row).text
    return Answer(found, f"{text}\n\n{_STILL_INDEXING}" if found.indexing else text)


async def _place(core: Core, mail_id: UUID) -> tuple[OwnerCaller, UUID]:
    return at(await directory.inbox_of_mail(core, mail_id))


async def _outcome(reading: Reading, places: dict[UUID, tuple[OwnerCaller, UUID]]) -> Answer:
    mails = [await shown_mail(reading, *place, mail_id) for mail_id, place in places.items()]
    return listing(Page(tuple(mails)), _HEADINGS, _row)
