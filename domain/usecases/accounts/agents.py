from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller, Runtime
from mailward.domain.agents.events import Subject, settings_event
from mailward.domain.errors import BadArgument, conflict, invalid, misconfigured
from mailward.domain.shared.edits import Seen, require_seen
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.shared.core import Core, Work, found, new_signing_secret
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import Containing, Not, where

MAX_AGENTS = 10_000
MAX_NAME_LENGTH = 100


@frozen
class _Editable:
    name: str
    webhook_url: str | None


@frozen
class Agents:
    core: Core
    callbacks: Callbacks
    has_model: bool

    async def create(
        self,
        caller: OwnerCaller,
        name: str,
        runtime: Runtime,
        webhook_url: str | None,
        *,
        unique_name: bool = False,
    ) -> Agent:
        if runtime is Runtime.MODEL and not self.has_model:
            raise misconfigured("MAILWARD_MODEL", "is not set, so there is no model for this agent to run on")
        async with self.core.locked(caller.owner_id) as work:
            if await work.tx.count(Agent, owner_id=caller.owner_id) >= MAX_AGENTS:
                raise conflict(f"An owner can have at most {MAX_AGENTS} agents.")
            agent = Agent(
                id=work.new_id(),
                owner_id=caller.owner_id,
                name=checked_name(name),
                runtime=runtime,
                created_at=work.now,
                webhook_secret=new_signing_secret() if runtime is Runtime.WEBHOOK else None,
            )
            agent = self._with_url(agent, webhook_url)
            if unique_name:
                await _require_own_name(work, agent)
            work.tx.add(agent)
            work.tx.emit(settings_event(work.owner.id, Subject.AGENTS))
            work.audit(caller, "agent.created", agent.id, agent.name)
            return agent

    async def change(
        self,
        caller: OwnerCaller,
        agent_id: UUID,
        name: str | None,
        webhook_url: str | None,
        new_secret: bool,
        *,
        unique_name: bool = False,
        seen: Seen | None = None,
    ) -> Agent:
        async with self.core.locked(caller.owner_id) as work:
            before = await work.owned(Agent, agent_id, "agent")
            require_seen(before, seen, _Editable)
            agent = self._with_url(before, webhook_url)
            if name is not None:
                agent = evolve(agent, name=checked_name(name))
            if unique_name and agent.name != before.name:
                await _require_own_name(work, agent)
            if new_secret and agent.webhook_secret:
                agent = evolve(agent, webhook_secret=new_signing_secret())
            work.tx.save(agent)
            work.tx.emit(settings_event(work.owner.id, Subject.AGENTS))
            if webhook_url is not None or new_secret:
                await work.recheck_soon()
            work.audit(caller, "agent.changed", agent.id, agent.name)
            return agent

    async def get(self, owner_id: UUID, agent_id: UUID) -> Agent:
        async with self.core.store.read() as reader:
            return found(await reader.first(Agent, id=agent_id, owner_id=owner_id), "agent")

    async def page(self, owner_id: UUID, request: PageRequest) -> Page[Agent]:
        async with self.core.store.read() as reader:
            return await newest_page(reader, where(Agent, owner_id=owner_id), request)

    def _with_url(self, agent: Agent, url: str | None) -> Agent:
        if url is None:
            return agent
        if agent.runtime is not Runtime.WEBHOOK:
            raise BadArgument("webhook_url", "only a webhook agent has one")
        return evolve(agent, webhook_url=checked_url(self.callbacks, url, "webhook_url"))


async def _require_own_name(work: Work, agent: Agent) -> None:
    for other in await work.tx.find(
        Agent, owner_id=agent.owner_id, id=Not(agent.id), name=Containing(agent.name)
    ):
        if other.name.lower() == agent.name.lower():
            raise conflict(
                f"You already have an agent called {other.name}. Choose another name.", {"field": "name"}
            )


def checked_name(typed: str) -> str:
    if not (name := one_line(typed, MAX_NAME_LENGTH)):
        raise invalid("name", "must not be blank")
    return name


def checked_url(callbacks: Callbacks, typed: str, argument: str) -> str:
    if objection := callbacks.objection(typed.strip()):
        raise BadArgument(argument, objection)
    return typed.strip()
