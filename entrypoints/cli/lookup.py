"""Saying which inbox or owner a command is about, and acting as that owner."""

from uuid import UUID

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.core import Core

ACTOR = "cli"

inbox_option = click.option(
    "--inbox", metavar="WHICH", help="Its address, alias, agent name or id. Needed when there are several."
)
owner_option = click.option("--owner", metavar="EMAIL", help="Needed when there are several owners.")


async def find_inbox(core: Core, text: str | None) -> Inbox:
    return await directory.find_inbox(core, text)


def acting_as(owner_id: UUID) -> OwnerCaller:
    return OwnerCaller(owner_id, ACTOR)


async def as_owner(core: Core, text: str | None) -> OwnerCaller:
    return acting_as((await directory.find_owner(core, text)).id)


async def as_operator(core: Core) -> OwnerCaller:
    return acting_as((await directory.first_operator(core)).id)


async def at_inbox(core: Core, text: str | None) -> tuple[OwnerCaller, UUID]:
    return at(await find_inbox(core, text))


def at(inbox: Inbox) -> tuple[OwnerCaller, UUID]:
    """The caller and the agent's id, by which the use cases take an inbox."""
    return acting_as(inbox.owner_id), inbox.agent_id
