"""Where mail for the postmaster goes while no alias says. Every mail server must take it (RFC 5321 4.5.1)."""

from mailward.domain.accounts.identities import Agent, Owner, Runtime
from mailward.domain.addresses.spelling import spellings
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.inboxes.inbox_settings import new_slug
from mailward.domain.usecases.intake.routing import Route
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import oldest


async def stand_in_for(core: Core, recipient: str) -> Owner | None:
    """The first operator, if this is the postmaster's address."""
    if _address(core) not in spellings(recipient, core.domain):
        return None
    async with core.store.read() as reader:
        return await reader.first(Owner, oldest(1), is_operator=True)


async def postmaster_route(core: Core, recipient: str) -> Route | None:
    """To the operator's oldest inbox, which is made if there is none. No other owner may read this mail."""
    if (operator := await stand_in_for(core, recipient)) is None:
        return None
    async with core.locked(operator.id) as work:
        inbox = await work.tx.first(Inbox, oldest(1), owner_id=operator.id)
        if inbox is None:
            agent = Agent(work.new_id(), operator.id, "Postmaster", Runtime.MCP, work.now)
            inbox = Inbox(work.new_id(), operator.id, agent.id, new_slug(), work.now)
            work.tx.add(agent, inbox)
    return Route(_address(core), inbox.id, operator.id, is_alias=False, stands_in=True)


def _address(core: Core) -> str:
    return f"postmaster@{core.domain}"
