from uuid import UUID

from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.accounts import (
    AgentChanges,
    AgentView,
    IssuedKey,
    Key,
    NewAgent,
    NewAgentKey,
    issued_key,
)
from mailward.entrypoints.views.projection import page_of, view, whole

route = Routes("agents")

AGENT = "/api/agents/{agent_id}"


@route("POST", "/api/agents", status=201)
async def create_agent(agents: Agents, caller: Admin, body: NewAgent) -> AgentView:
    """Create an agent."""
    return view(
        AgentView,
        await agents.create(caller, body.name, body.runtime, body.webhook_url, unique_name=body.unique_name),
    )


@route("GET", "/api/agents")
async def list_agents(agents: Agents, caller: Admin, query: PageRequest) -> Page[AgentView]:
    """The owner's agents, newest first."""
    return page_of(await agents.page(caller.owner_id, query), lambda each: view(AgentView, each))


@route("GET", AGENT)
async def get_agent(agents: Agents, caller: Admin, agent_id: UUID) -> AgentView:
    """One agent."""
    return view(AgentView, await agents.get(caller.owner_id, agent_id))


@route("PATCH", AGENT)
async def change_agent(agents: Agents, caller: Admin, agent_id: UUID, body: AgentChanges) -> AgentView:
    """Rename an agent, or change its webhook."""
    agent = await agents.change(
        caller,
        agent_id,
        body.name,
        body.webhook_url,
        body.rotate_webhook_secret,
        unique_name=body.unique_name,
        seen=body.seen,
    )
    return view(AgentView, agent)


@route("DELETE", AGENT)
async def delete_agent(core: Core, caller: Admin, agent_id: UUID) -> None:
    """Delete an agent with its keys, inbox, mail and conversations."""
    await deletion.delete_agent(core, caller, agent_id)


@route("POST", AGENT + "/keys", status=201)
async def create_key(
    core: Core, settings: Settings, caller: Admin, agent_id: UUID, body: NewAgentKey
) -> IssuedKey:
    """Make a key for HTTP or MCP. It reads the agent's whole inbox, unless it can only claim."""
    issued = await credentials.create_key(core, caller, agent_id, body.name, claims_only=body.claims_only)
    return issued_key(issued, settings.base_url)


@route("GET", AGENT + "/keys")
async def list_keys(core: Core, caller: Admin, agent_id: UUID) -> Page[Key]:
    """The agent's keys."""
    return whole(await credentials.list_keys(core, caller.owner_id, agent_id), lambda each: view(Key, each))


@route("DELETE", AGENT + "/keys/{key_id}")
async def revoke_key(core: Core, caller: Admin, agent_id: UUID, key_id: UUID) -> None:
    """Revoke a key."""
    await credentials.revoke_key(core, caller, agent_id, key_id)
