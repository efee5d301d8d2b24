"""Look-ups across all owners, for whoever runs the installation. Names are taken as people type them."""

from collections.abc import Sequence
from email.utils import parseaddr
from typing import TypeVar
from uuid import UUID

from mailward.domain.accounts.identities import Agent, Owner
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.shared.text import one_line, storable
from mailward.domain.usecases.intake.routing import Routes
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import by_key, oldest

R = TypeVar("R")

_NAMED_IN_AN_ERROR = 5
_NO_OWNER = "There is no owner yet. The first `mailward serve` makes one, and so does `mailward owner add`."


async def get(core: Core, kind: type[R], key: UUID, what: str) -> R:
    async with core.store.read() as reader:
        return found(await reader.get(kind, key), what)


async def every(core: Core, kind: type[R], **where: object) -> list[R]:
    async with core.store.read() as reader:
        return await reader.find(kind, None, **where)


async def newest(core: Core, kind: type[R], request: PageRequest, **where: object) -> Page[R]:
    async with core.store.read() as reader:
        return await newest_page(reader, kind, request, time="created_at", **where)


async def first_operator(core: Core) -> Owner:
    async with core.store.read() as reader:
        if operator := await reader.first(Owner, oldest(1), is_operator=True):
            return operator
    raise Refusal(Code.NOT_FOUND, _NO_OWNER)


async def find_owner(core: Core, typed: str | None) -> Owner:
    """By email address or id. With None, the only one."""
    owners = await every(core, Owner)
    if not owners:
        raise Refusal(Code.NOT_FOUND, _NO_OWNER)
    if typed is not None:
        key, email = _id(typed), normal_address(_bare(typed))
        owners = [owner for owner in owners if owner.id == key or owner.email == email]
    return _only([(owner, owner.email) for owner in owners], "owner", typed)


async def find_agent(core: Core, typed: str | None) -> Agent:
    """By its name or id, or by its inbox's address, alias or id. With None, the only one."""
    agents = await _agents_called(core, typed)
    return _only([(agent, f"{agent.id} ({agent.name})") for agent in agents], "agent", typed)


async def find_inbox(core: Core, typed: str | None) -> Inbox:
    """By whatever names its agent. With None, the only one."""
    inboxes = by_key(await every(core, Inbox), "agent_id")
    matches = [
        (inbox, f"{inbox.address(core.domain)} ({agent.name})")
        for agent in await _agents_called(core, typed)
        if (inbox := inboxes.get(agent.id))
    ]
    return _only(matches, "inbox", typed)


async def _agents_called(core: Core, typed: str | None) -> list[Agent]:
    agents = await every(core, Agent)
    if typed is None:
        return agents
    key, address, name = _id(typed), _bare(typed), " ".join(typed.split()).casefold()
    route = await Routes(core).find(address if "@" in address else f"{address}@{core.domain}")
    inbox_id = route.inbox_id if route else key
    ids = {key, *(inbox.agent_id for inbox in await every(core, Inbox, id=inbox_id))}
    by_id = [agent for agent in agents if agent.id in ids]
    if by_id and (key or "@" in address):  # no agent's name can stand in for an address or an id
        return by_id
    return [agent for agent in agents if agent.id in ids or agent.name.casefold() == name]


def _bare(typed: str) -> str:
    text = storable(typed).strip()
    text = parseaddr(text)[1] if "<" in text else text
    return text.lower().removeprefix("mailto:").removesuffix("@")


def _id(typed: str) -> UUID | None:
    try:
        return UUID(typed.strip())
    except ValueError:
        return None


def _only(matches: Sequence[tuple[R, str]], what: str, typed: str | None) -> R:
    if len(matches) == 1:
        return matches[0][0]
    called = "" if typed is None else f" called {one_line(storable(typed), 100)!r}"
    if not matches:
        raise Refusal(Code.NOT_FOUND, f"There is no {what}{called}.")
    names = sorted(name for _, name in matches)
    listed = ", ".join(names[:_NAMED_IN_AN_ERROR]) + (", …" if names[_NAMED_IN_AN_ERROR:] else "")
    raise conflict(f"There is more than one {what}{called}. Name one with --{what}: {listed}")
