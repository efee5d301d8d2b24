"""Saying which inbox or owner a command is about, and acting as that owner."""

from uuid import UUID

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.operations import directory
from mailward.entrypoints.http.access import Operator
from mailward.entrypoints.wiring.services import Services

ACTOR = "cli"

inbox_option = click.option(
    "--inbox", metavar="WHICH", help="Its address, alias, agent name or id. Needed when there are several."
)
owner_option = click.option("--owner", metavar="EMAIL", help="Needed when there are several owners.")


async def find_inbox(services: Services, text: str | None) -> Inbox:
    return await directory.find_inbox(services.core, text)


def acting_as(owner_id: UUID) -> OwnerCaller:
    return OwnerCaller(owner_id, ACTOR)


async def as_owner(services: Services, text: str | None) -> OwnerCaller:
    return acting_as((await directory.find_owner(services.core, text)).id)


async def as_operator(services: Services) -> Operator:
    return Operator(acting_as((await directory.first_operator(services.core)).id))


async def at_inbox(services: Services, text: str | None) -> tuple[OwnerCaller, UUID]:
    """The caller and the agent's id, by which the use cases take an inbox."""
    inbox = await find_inbox(services, text)
    return acting_as(inbox.owner_id), inbox.agent_id


async def inbox_of_record(services: Services, record: InboundEmail | Reply) -> tuple[OwnerCaller, UUID]:
    inbox = await directory.get(services.core, Inbox, record.inbox_id, "inbox")
    return acting_as(inbox.owner_id), inbox.agent_id
