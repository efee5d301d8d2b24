"""What an owner decides, inside a `world`."""

from uuid import uuid4

from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.mailbox.backlogs import backlogs_of
from mailward.domain.usecases.mailbox.mail_lists import Folder, GroupBy, MailQuery
from mailward.domain.usecases.operations.bulk import BulkAction, BulkRequest
from mailward.entrypoints.views.mail import mail_item
from tests.support.mails import CUSTOMER
from tests.support.money import only


def approve(world, desk, draft, even_if_stale=False):
    return world.services.replies.approve(desk.owner, desk.agent.id, draft.id, even_if_stale)


def reject(world, desk, draft, redraft=False, note=""):
    return world.services.replies.reject(desk.owner, desk.agent.id, draft.id, redraft, note)


def retry(world, desk, stuck, even_if_unknown=False):
    return world.services.replies.retry(desk.owner, desk.agent.id, stuck.id, even_if_unknown)


async def hosted_reply(world, desk, sender=CUSTOMER, **parts):
    mail = await world.receive(desk, sender, **parts)
    await world.run_jobs()
    return mail, await only(world, Reply, inbound_id=mail.id)


def in_bulk(world, desk, action, **which):
    return world.services.bulk.apply(desk.owner, desk.agent.id, BulkRequest(BulkAction(action), **which))


async def backlogs(world, desk):
    return {each.cause: each for each in await backlogs_of(world.core, desk.owner.owner_id, desk.agent.id)}


async def rows(world, desk, **query):
    """The list, as the API gives it."""
    page = await world.services.lists.page(desk.owner.owner_id, desk.agent.id, MailQuery(**query))
    return [mail_item(found) for found in page.items]


async def needing_a_person(world, desk):
    listed = await rows(world, desk, folder=Folder.NEEDS_YOU, group_by=GroupBy.MESSAGE, limit=100)
    return {row.id for row in listed}


async def from_many(world, desk, count, **parts):
    """One mail each from as many customers."""
    return [
        await world.receive(desk, f"customer{uuid4().hex[:8]}@example.com", **parts) for _ in range(count)
    ]
