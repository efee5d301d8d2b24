"""Agents and their keys."""

from operator import attrgetter
from uuid import UUID

import click

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.addresses.allowlist import parse_patterns
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.shared.text import storable
from mailward.domain.shared.wire import from_wire, to_wire
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges, create_inbox
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import acting_as, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.cli.terminal import facts
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.accounts import (
    AgentChanges,
    AgentView,
    IssuedKey,
    Key,
    NewAgent,
    NewKey,
    issued_key,
)
from mailward.entrypoints.views.inboxes import shown_inbox
from mailward.entrypoints.views.projection import page_of, view, whole

agent_option = click.option(
    "--agent", "--inbox", "which", metavar="WHICH", help="Its name, id or address. Needed among several."
)


@click.group()
def agent() -> None:
    """Add, change and delete agents."""


@agent.command()
@click.argument("name")
@click.option(
    "--runtime",
    type=click.Choice([each.value for each in Runtime], case_sensitive=False),
    default="model",
    help="MAILWARD_MODEL answers (the default), your webhook is called, or your client asks over MCP.",
)
@click.option("--webhook-url", metavar="URL", help="Where a webhook agent is woken.")
@click.option(
    "--allow", multiple=True, metavar="SENDER", help="An address, a domain or '*'. Can be repeated."
)
@click.option("--instructions", help="How the agent should handle mail.")
@click.option("--policy", type=click.Choice([each.value for each in ReplyPolicy], case_sensitive=False))
@click.option("--claims-only", is_flag=True, help="Its key reaches only the threads that it claims.")
@owner_option
@answering
async def add(
    core: Core,
    settings: Settings,
    agents: Agents,
    name: str,
    runtime: str,
    webhook_url: str | None,
    allow: tuple[str, ...],
    instructions: str | None,
    policy: str | None,
    claims_only: bool,
    owner: str | None,
) -> Answer:
    """Add an agent with an inbox. An MCP agent gets a key too."""
    if runtime == Runtime.WEBHOOK and not webhook_url:
        raise click.UsageError("A webhook agent needs --webhook-url.")
    if claims_only and runtime != Runtime.MCP:
        raise click.UsageError("--claims-only needs --runtime mcp.")
    # Everything is checked first, so that a mistake leaves no agent without an inbox behind.
    new = from_wire(NewAgent, {"name": name, "runtime": runtime, "webhookUrl": webhook_url})
    patterns = list(parse_patterns(map(storable, allow)))
    changes = from_wire(
        InboxChanges, {"allowlist": patterns, "instructions": instructions, "replyPolicy": policy}
    )
    caller = await as_owner(core, owner)
    added = await agents.create(caller, new.name, new.runtime, new.webhook_url, unique_name=True)
    await create_inbox(core, caller, added.id, changes)
    inbox = await shown_inbox(core, caller, added.id)
    issued = await _new_key(core, settings, added, "", claims_only) if added.runtime is Runtime.MCP else None
    about = {
        "Agent": f"{added.name} ({added.id})",
        "Address": inbox.address,
        "Allowlist": inbox.allowlist or "empty, so all mail is held. See `mailward inbox allowlist --help`.",
        "Webhook secret": added.webhook_secret,
    }
    data = {**to_wire(view(AgentView, added)), "inbox": inbox, "key": issued}
    return Answer(data, facts(about) + (f"\n\n{_how_to_connect(issued)}" if issued else ""))


@agent.command("list")
@click.option("--owner", metavar="EMAIL", help="Only this owner's.")
@page_options
@answering
async def list_agents(core: Core, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List agents with their addresses, newest first."""
    owner_id = (await as_owner(core, owner)).owner_id if owner else None
    page = await directory.agents(core, owner_id, PageRequest(cursor, limit))

    def shown(each: directory.ListedAgent) -> dict[str, object]:
        more = {"address": each.inbox and each.inbox.address(core.domain), "owner": each.owner.email}
        return {**to_wire(view(AgentView, each.agent)), **more}

    headings = ("id", "name", "runtime", "address", "owner")
    return listing(page_of(page, shown), headings, lambda each: [each[name] for name in headings])


@agent.command()
@click.argument("which")
@click.option("--name", help="Also the display name on its replies.")
@click.option("--webhook-url", metavar="URL")
@click.option("--new-secret", is_flag=True, help="Replace the secret that signs its webhook.")
@answering
async def change(
    core: Core, agents: Agents, which: str, name: str | None, webhook_url: str | None, new_secret: bool
) -> Answer:
    """Rename an agent, or change its webhook."""
    given = from_wire(AgentChanges, {"name": name, "webhookUrl": webhook_url})
    old = await directory.find_agent(core, which)
    new = await agents.change(
        acting_as(old.owner_id), old.id, given.name, given.webhook_url, new_secret, unique_name=True
    )
    about = {
        "Name": new.name,
        "Webhook": new.webhook_url,
        "Secret": new.webhook_secret if new_secret else None,
    }
    return Answer(view(AgentView, new), facts(about))


@agent.command()
@click.argument("which")
@yes_option
@answering
async def delete(core: Core, which: str, yes: bool) -> Answer:
    """Delete an agent with its keys, inbox and mail."""
    leaving = await directory.find_agent(core, which)
    confirm(f"Delete {leaving.name} with its inbox and all its mail?", yes)
    await deletion.delete_agent(core, acting_as(leaving.owner_id), leaving.id)
    return Answer({"id": leaving.id}, f"Deleted {leaving.name}.")


@click.group()
def key() -> None:
    """Keys for MCP and HTTP. A key reads its agent's whole inbox, unless it can only claim."""


@key.command("add")
@agent_option
@click.option("--name", default="", help="What it is for.")
@click.option("--claims-only", is_flag=True, help="It reaches only the threads that it claims.")
@answering
async def add_key(core: Core, settings: Settings, which: str | None, name: str, claims_only: bool) -> Answer:
    """Make a key, and print the line that connects an MCP client."""
    holder = await directory.find_agent(core, which)
    issued = await _new_key(core, settings, holder, from_wire(NewKey, {"name": name}).name, claims_only)
    return Answer(issued, _how_to_connect(issued))


@key.command("list")
@agent_option
@answering
async def list_agent_keys(core: Core, which: str | None) -> Answer:
    """List an agent's keys."""
    holder = await directory.find_agent(core, which)
    page = whole(await credentials.list_keys(core, holder.owner_id, holder.id), lambda each: view(Key, each))
    return listing(page, ("id", "name", "kind", "made"), attrgetter("id", "name", "kind", "created_at"))


@key.command()
@click.argument("key_id", metavar="ID", type=click.UUID)
@yes_option
@answering
async def revoke(core: Core, key_id: UUID, yes: bool) -> Answer:
    """Revoke an agent's key or an owner's token."""
    known = await directory.find_key(core, key_id)
    confirm(f"Revoke {known.name or key_id}? Whatever uses it stops working.", yes)
    await credentials.revoke_key(core, acting_as(known.owner_id), known.agent_id, key_id)
    return Answer({"id": key_id}, "Revoked.")


def _how_to_connect(issued: IssuedKey) -> str:
    return f"The key is shown only now:\n  {issued.token}\nTo connect an MCP client:\n  {issued.mcp_command}"


async def _new_key(
    core: Core, settings: Settings, holder: Agent, name: str, claims_only: bool = False
) -> IssuedKey:
    issued = await credentials.create_key(
        core, acting_as(holder.owner_id), holder.id, name, claims_only=claims_only
    )
    return issued_key(issued, settings.base_url)
