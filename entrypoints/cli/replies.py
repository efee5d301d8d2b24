"""Drafts that wait for their owner, and addresses that get no replies."""

from operator import attrgetter
from uuid import UUID

import click

from mailward.domain.accounts.identities import Owner
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.errors import conflict
from mailward.domain.replies.reply import Reply, ReplyState, suppression_id
from mailward.domain.shared.text import one_line, storable
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.replies.suppressions import clear_suppression
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import as_owner, find_inbox, inbox_of_record, owner_option
from mailward.entrypoints.cli.mail import described_reply
from mailward.entrypoints.cli.running import Answer, confirm, listing, page_options, with_services, yes_option
from mailward.entrypoints.http.account import list_suppressions
from mailward.entrypoints.views.mail import reply_view
from mailward.entrypoints.views.projection import page_of
from mailward.entrypoints.wiring.services import Services
from mailward.ports.store import OneOf

reply_argument = click.argument("reply_id", metavar="ID", type=click.UUID)


@click.group()
def approvals() -> None:
    """Approve or reject drafts."""


@approvals.command("list")
@click.option("--inbox", metavar="WHICH", help="Only this inbox's.")
@page_options
@with_services
async def list_drafts(app: Services, inbox: str | None, cursor: str | None, limit: int) -> Answer:
    """List waiting drafts, newest first."""
    owner_ids = OneOf(sorted(owner.id for owner in await directory.every(app.core, Owner)))
    where = {"inbox_id": (await find_inbox(app, inbox)).id} if inbox else {}
    page = await directory.newest(
        app.core,
        Reply,
        PageRequest(cursor, limit),
        owner_id=owner_ids,
        state=ReplyState.PENDING_APPROVAL,
        **where,
    )
    return listing(
        page_of(page, reply_view),
        ("id", "written", "to", "held because", "stale", "text"),
        lambda each: (
            each.id,
            each.created_at,
            each.recipient,
            each.hold,
            each.stale,
            one_line(each.text, 50),
        ),
    )


@approvals.command()
@reply_argument
@with_services
async def show(app: Services, reply_id: UUID) -> Answer:
    """Show a whole draft."""
    return _shown(await directory.get(app.core, Reply, reply_id, "reply"))


@approvals.command()
@reply_argument
@click.option("--even-if-stale", is_flag=True, help="Although newer mail has arrived in the thread.")
@with_services
async def approve(app: Services, reply_id: UUID, even_if_stale: bool) -> Answer:
    """Send a draft as it is. Exits with 1 unless it has gone out."""
    draft = await directory.get(app.core, Reply, reply_id, "reply")
    if draft.state is ReplyState.PENDING_APPROVAL and draft.stale and not even_if_stale:
        raise conflict("Newer mail arrived after this draft. Add --even-if-stale to send it anyway.")
    reply = await app.replies.approve(*await inbox_of_record(app, draft), reply_id, even_if_stale)
    return _shown(reply, failed=reply.state is not ReplyState.SENT)


@approvals.command()
@reply_argument
@click.option("--even-if-sent", is_flag=True, help="Although it may have gone out already.")
@with_services
async def retry(app: Services, reply_id: UUID, even_if_sent: bool) -> Answer:
    """Try a stuck reply now. Exits with 1 unless it has gone out."""
    stuck = await directory.get(app.core, Reply, reply_id, "reply")
    if not (even_if_sent or app.sending.may_repeat(stuck, app.core.clock.now())):
        raise conflict("It may have gone out already. Add --even-if-sent to send it again.")
    reply = await app.replies.retry(*await inbox_of_record(app, stuck), reply_id, even_if_sent)
    return _shown(reply, failed=reply.state is not ReplyState.SENT)


@approvals.command()
@reply_argument
@click.option("--redraft", is_flag=True, help="Ask the agent for another draft.")
@yes_option
@with_services
async def reject(app: Services, reply_id: UUID, redraft: bool, yes: bool) -> Answer:
    """Drop a draft."""
    draft = await directory.get(app.core, Reply, reply_id, "reply")
    confirm(f"Drop the draft to {draft.recipient} for good?", yes)
    return _shown(await app.replies.reject(*await inbox_of_record(app, draft), reply_id, redraft))


def _shown(reply: Reply, *, failed: bool = False) -> Answer:
    shown = reply_view(reply)
    return Answer(shown, described_reply(shown), failed)


@click.group()
def suppressions() -> None:
    """Addresses that get no replies, after a bounce or a complaint."""


@suppressions.command("list")
@owner_option
@page_options
@with_services
async def list_suppressed(app: Services, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List them, newest first."""
    page = await list_suppressions(app, await as_owner(app, owner), PageRequest(cursor, limit))
    return listing(
        page,
        ("address", "since", "cause", "detail"),
        attrgetter("address", "created_at", "trouble", "detail"),
    )


@suppressions.command()
@click.argument("address")
@owner_option
@with_services
async def clear(app: Services, address: str, owner: str | None) -> Answer:
    """Allow replies to an address again."""
    caller = await as_owner(app, owner)
    key = suppression_id(caller.owner_id, normal_address(storable(address)) or "")
    await clear_suppression(app.core, caller, key)
    return Answer({"id": key}, "Replies can go to it again.")
