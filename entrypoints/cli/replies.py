"""Drafts that wait for their owner, and addresses that get no replies."""

from operator import attrgetter
from uuid import UUID

import click

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.replies.reply import Reply, suppression_id
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.text import one_line, storable
from mailward.domain.usecases.mailbox.reading import blocked_replies
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.replies.decisions import Replies
from mailward.domain.usecases.replies.suppressions import clear_suppression, suppressed_addresses
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import as_owner, at, find_inbox, owner_option
from mailward.entrypoints.cli.mail import described_reply
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.views.mail import reply_view, shown_reply
from mailward.entrypoints.views.projection import page_of

reply_argument = click.argument("reply_id", metavar="ID", type=click.UUID)


@click.group()
def approvals() -> None:
    """Approve or reject drafts."""


@approvals.command("list")
@click.option("--inbox", metavar="WHICH", help="Only this inbox's.")
@page_options
@answering
async def list_drafts(core: Core, inbox: str | None, cursor: str | None, limit: int) -> Answer:
    """List waiting drafts, newest first."""
    inbox_id = (await find_inbox(core, inbox)).id if inbox else None
    page = await directory.waiting_drafts(core, inbox_id, PageRequest(cursor, limit))
    blocked = await blocked_replies(core, page.items)
    return listing(
        page_of(page, lambda each: reply_view(each, each.id in blocked)),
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
@answering
async def show(core: Core, reply_id: UUID) -> Answer:
    """Show a whole draft."""
    return await _shown(core, (await directory.find_reply(core, reply_id))[1])


@approvals.command()
@reply_argument
@click.option("--even-if-stale", is_flag=True, help="Although newer mail has arrived in the thread.")
@answering
async def approve(core: Core, replies: Replies, reply_id: UUID, even_if_stale: bool) -> Answer:
    """Send a draft as it is. Exits with 1 unless it has gone out, or is queued behind a limit."""
    inbox, _ = await directory.find_reply(core, reply_id)
    reply = await replies.approve(*at(inbox), reply_id, even_if_stale)
    return await _shown(core, reply, failed=reply.state not in (ReplyState.SENT, ReplyState.LIMITED))


@approvals.command()
@reply_argument
@click.option("--even-if-sent", is_flag=True, help="Although it may have gone out already.")
@answering
async def retry(core: Core, replies: Replies, reply_id: UUID, even_if_sent: bool) -> Answer:
    """Try a stuck or failed reply now. Exits with 1 unless it has gone out."""
    inbox, _ = await directory.find_reply(core, reply_id)
    reply = await replies.retry(*at(inbox), reply_id, even_if_sent)
    return await _shown(core, reply, failed=reply.state is not ReplyState.SENT)


@approvals.command()
@reply_argument
@click.option("--redraft", is_flag=True, help="Ask the agent for another draft.")
@click.option("--note", default="", help="What to do better in it. This implies --redraft.")
@yes_option
@answering
async def reject(core: Core, replies: Replies, reply_id: UUID, redraft: bool, note: str, yes: bool) -> Answer:
    """Drop a draft, withdraw a delayed reply, or leave one whose outcome is unknown."""
    inbox, draft = await directory.find_reply(core, reply_id)
    confirm(f"Drop the draft to {draft.recipient} for good?", yes)
    return await _shown(
        core, await replies.reject(*at(inbox), reply_id, redraft or bool(note), storable(note))
    )


async def _shown(core: Core, reply: Reply, *, failed: bool = False) -> Answer:
    shown = await shown_reply(core, reply)
    return Answer(shown, described_reply(shown), failed)


@click.group()
def suppressions() -> None:
    """Addresses that get no replies, after a bounce or a complaint."""


@suppressions.command("list")
@owner_option
@page_options
@answering
async def list_suppressed(core: Core, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List them, newest first."""
    page = await suppressed_addresses(
        core, (await as_owner(core, owner)).owner_id, PageRequest(cursor, limit)
    )
    return listing(
        page,
        ("address", "since", "cause", "detail"),
        attrgetter("address", "created_at", "trouble", "detail"),
    )


@suppressions.command()
@click.argument("address")
@owner_option
@answering
async def clear(core: Core, address: str, owner: str | None) -> Answer:
    """Allow replies to an address again."""
    caller = await as_owner(core, owner)
    key = suppression_id(caller.owner_id, normal_address(storable(address)) or "")
    await clear_suppression(core, caller, key)
    return Answer({"id": key}, "Replies can go to it again.")
