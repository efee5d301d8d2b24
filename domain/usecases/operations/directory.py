"""Look-ups across all owners, for whoever runs the installation. Names are taken as people type them."""

from collections.abc import Collection, Sequence
from email.utils import parseaddr
from typing import TypeVar
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import Agent, Credential, Owner
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.text import one_line, storable
from mailward.domain.usecases.intake.routing import Routes
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import OneOf, Where, by_key, oldest, where

R = TypeVar("R")


class NoOwner(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.NOT_FOUND, "There is no owner yet.")


class Ambiguous(Refusal):
    def __init__(self, what: str, called: str, names: Sequence[str]) -> None:
        super().__init__(Code.CONFLICT, f"There is more than one {what}{called}.")
        self.what = what
        self.names = names


@frozen
class ListedAgent:
    agent: Agent
    owner: Owner
    inbox: Inbox | None


async def all_owners(core: Core) -> list[Owner]:
    return await _all(core, where(Owner))


async def all_inboxes(core: Core) -> list[Inbox]:
    return await _all(core, where(Inbox))


async def agents(core: Core, owner_id: UUID | None, request: PageRequest) -> Page[ListedAgent]:
    async with core.store.read() as reader:
        page = await newest_page(
            reader, where(Agent, owner_id=owner_id) if owner_id else where(Agent), request
        )
        asked = reader.find(Inbox, agent_id=OneOf(by_key(page.items)))
        owners = by_key(await reader.find(Owner, id=OneOf({agent.owner_id for agent in page.items})))
        inboxes = {inbox.agent_id: inbox for inbox in await asked}
    listed = (ListedAgent(agent, owners[agent.owner_id], inboxes.get(agent.id)) for agent in page.items)
    return Page(tuple(listed), page.next_cursor)


async def waiting_drafts(core: Core, inbox_id: UUID | None, request: PageRequest) -> Page[Reply]:
    async with core.store.read() as reader:
        # The index starts with the owner.
        drafts = where(
            Reply, owner_id=OneOf(await reader.ids(Owner, "id")), state=ReplyState.PENDING_APPROVAL
        )
        return await newest_page(reader, drafts.also(inbox_id=inbox_id) if inbox_id else drafts, request)


async def replies(core: Core, ids: Collection[UUID]) -> list[Reply]:
    return await _all(core, where(Reply, id=OneOf(ids)))


async def find_reply(core: Core, reply_id: UUID) -> tuple[Inbox, Reply]:
    async with core.store.read() as reader:
        reply = found(await reader.get(Reply, reply_id), "reply")
        return found(await reader.get(Inbox, reply.inbox_id), "inbox"), reply


async def find_thread(core: Core, key: UUID) -> tuple[Inbox, UUID]:
    """By its key, or by the id of one of its mails."""
    async with core.store.read() as reader:
        by_id, in_thread = reader.get(InboundEmail, key), reader.first(InboundEmail, thread_key=key)
        mail = found(await by_id or await in_thread, f"thread ({key})")
        return found(await reader.get(Inbox, mail.inbox_id), "inbox"), mail.thread_key


async def inbox_of_mail(core: Core, mail_id: UUID) -> Inbox:
    async with core.store.read() as reader:
        mail = found(await reader.get(InboundEmail, mail_id), f"mail ({mail_id})")
        return found(await reader.get(Inbox, mail.inbox_id), "inbox")


async def find_key(core: Core, key_id: UUID) -> Credential:
    async with core.store.read() as reader:
        return found(await reader.get(Credential, key_id), "key")


async def first_operator(core: Core) -> Owner:
    async with core.store.read() as reader:
        if operator := await reader.first(Owner, oldest(1), is_operator=True):
            return operator
    raise NoOwner


async def find_owner(core: Core, typed: str | None) -> Owner:
    """By email address or id. With None, the only one."""
    owners = await all_owners(core)
    if not owners:
        raise NoOwner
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
    inboxes = {inbox.agent_id: inbox for inbox in await all_inboxes(core)}
    matches = [
        (inbox, f"{inbox.address(core.domain)} ({agent.name})")
        for agent in await _agents_called(core, typed)
        if (inbox := inboxes.get(agent.id))
    ]
    return _only(matches, "inbox", typed)


async def _agents_called(core: Core, typed: str | None) -> list[Agent]:
    agents = await _all(core, where(Agent))
    if typed is None:
        return agents
    key, address, name = _id(typed), _bare(typed), " ".join(typed.split()).casefold()
    route = await Routes(core).find(address if "@" in address else f"{address}@{core.domain}")
    inbox_id = route.inbox_id if route else key
    ids = {key, *(inbox.agent_id for inbox in await _all(core, where(Inbox, id=inbox_id)))}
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
    raise Ambiguous(what, called, sorted(name for _, name in matches))


async def _all(core: Core, records: Where[R]) -> list[R]:
    async with core.store.read() as reader:
        return await reader.find(records)
