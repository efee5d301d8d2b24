from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller, Runtime
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.accounts.agents import MAX_NAME_LENGTH
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.account import IssuedToken, Key, NewKey
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import page_of, view, whole
from mailward.entrypoints.wiring.services import Services

route = Routes("agents")

AGENT = "/api/agents/{agent_id}"


@frozen
class NewAgent:
    name: str = field(metadata=spec("Also the display name on its replies.", least=1, most=MAX_NAME_LENGTH))
    runtime: Runtime
    webhook_url: str | None = field(default=None, metadata=spec(most=2_000))


@frozen
class AgentChanges:
    name: str | None = field(default=None, metadata=spec(least=1, most=MAX_NAME_LENGTH))
    webhook_url: str | None = field(default=None, metadata=spec(most=2_000))
    rotate_webhook_secret: bool = False


@frozen
class AgentView:
    id: UUID
    name: str
    runtime: Runtime
    created_at: datetime
    webhook_url: str | None
    webhook_secret: str | None


@frozen
class IssuedKey(IssuedToken):
    mcp_url: str
    mcp_command: str


def mcp_command(base_url: str, token: str) -> str:
    return f'claude mcp add --transport http mailward {base_url}/mcp --header "Authorization: Bearer {token}"'


@route("POST", "/api/agents", status=201)
async def create_agent(app: Services, caller: OwnerCaller, body: NewAgent) -> AgentView:
    """Create an agent."""
    return view(AgentView, await app.agents.create(caller, body.name, body.runtime, body.webhook_url))


@route("GET", "/api/agents")
async def list_agents(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[AgentView]:
    """The owner's agents, newest first."""
    return page_of(await app.agents.page(caller.owner_id, query), partial(view, AgentView))


@route("GET", AGENT)
async def get_agent(app: Services, caller: OwnerCaller, agent_id: UUID) -> AgentView:
    """One agent."""
    return view(AgentView, await app.agents.get(caller.owner_id, agent_id))


@route("PATCH", AGENT)
async def change_agent(app: Services, caller: OwnerCaller, agent_id: UUID, body: AgentChanges) -> AgentView:
    """Rename an agent, or change its webhook."""
    agent = await app.agents.change(caller, agent_id, body.name, body.webhook_url, body.rotate_webhook_secret)
    return view(AgentView, agent)


@route("DELETE", AGENT)
async def delete_agent(app: Services, caller: OwnerCaller, agent_id: UUID) -> None:
    """Delete an agent with its keys, inbox, mail and conversations."""
    await deletion.delete_agent(app.core, caller, agent_id)


@route("POST", AGENT + "/keys", status=201)
async def create_key(app: Services, caller: OwnerCaller, agent_id: UUID, body: NewKey) -> IssuedKey:
    """Make a key that reads the agent's whole inbox, over HTTP or MCP."""
    issued = await credentials.create_key(app.core, caller, agent_id, body.name)
    url = f"{app.settings.base_url}/mcp"
    command = mcp_command(app.settings.base_url, issued.token)
    return view(IssuedKey, issued.credential, token=issued.token, mcp_url=url, mcp_command=command)


@route("GET", AGENT + "/keys")
async def list_keys(app: Services, caller: OwnerCaller, agent_id: UUID) -> Page[Key]:
    """The agent's keys."""
    return whole(await credentials.list_keys(app.core, caller.owner_id, agent_id), partial(view, Key))


@route("DELETE", AGENT + "/keys/{key_id}")
async def revoke_key(app: Services, caller: OwnerCaller, agent_id: UUID, key_id: UUID) -> None:
    """Revoke a key."""
    await credentials.revoke_key(app.core, caller, agent_id, key_id)
