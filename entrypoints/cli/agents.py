"""Agents and their keys."""

from operator import attrgetter
from uuid import UUID

import click

from mailward.domain.accounts.identities import Agent, Credential, Owner, Runtime
from mailward.domain.addresses.allowlist import parse_patterns
from mailward.domain.inboxes.inbox import Inbox, ReplyPolicy
from mailward.domain.shared.text import storable
from mailward.domain.shared.wire import from_wire, to_wire
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import acting_as, as_owner, owner_option
from mailward.entrypoints.cli.running import Answer, confirm, listing, page_options, with_services, yes_option
from mailward.entrypoints.cli.terminal import facts
from mailward.entrypoints.http.account import NewKey
from mailward.entrypoints.http.agents import (
    AgentChanges,
    AgentView,
    IssuedKey,
    NewAgent,
    create_key,
    list_keys,
)
from mailward.entrypoints.http.inboxes import create_inbox
from mailward.entrypoints.views.projection import page_of, view
from mailward.entrypoints.wiring.services import Services
from mailward.ports.store import OneOf, by_key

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
@owner_option
@with_services
async def add(
    app: Services,
    name: str,
    runtime: str,
    webhook_url: str | None,
    allow: tuple[str, ...],
    instructions: str | None,
    policy: str | None,
    owner: str | None,
) -> Answer:
    """Add an agent with an inbox. An MCP agent gets a key too."""
    if runtime == Runtime.WEBHOOK and not webhook_url:
        raise click.UsageError("A webhook agent needs --webhook-url.")
    # Everything is checked first, so that a mistake leaves no agent without an inbox behind.
    new = from_wire(NewAgent, {"name": name, "runtime": runtime, "webhookUrl": webhook_url})
    patterns = list(parse_patterns(map(storable, allow)))
    changes = from_wire(
        InboxChanges, {"allowlist": patterns, "instructions": instructions, "replyPolicy": policy}
    )
    caller = await as_owner(app, owner)
    added = await app.agents.create(caller, new.name, new.runtime, new.webhook_url)
    inbox = await create_inbox(app, caller, added.id, changes)
    issued = await create_key(app, caller, added.id, NewKey()) if added.runtime is Runtime.MCP else None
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
@with_services
async def list_agents(app: Services, owner: str | None, cursor: str | None, limit: int) -> Answer:
    """List agents with their addresses, newest first."""
    where = {"owner_id": (await as_owner(app, owner)).owner_id} if owner else {}
    page = await directory.newest(app.core, Agent, PageRequest(cursor, limit), **where)
    inboxes = await directory.every(app.core, Inbox, agent_id=OneOf([each.id for each in page.items]))
    addresses = {inbox.agent_id: inbox.address(app.core.domain) for inbox in inboxes}
    owners = by_key(await directory.every(app.core, Owner))

    def shown(each: Agent) -> dict[str, object]:
        more = {"address": addresses.get(each.id), "owner": owners[each.owner_id].email}
        return {**to_wire(view(AgentView, each)), **more}

    headings = ("id", "name", "runtime", "address", "owner")
    return listing(page_of(page, shown), headings, lambda each: [each[name] for name in headings])


@agent.command()
@click.argument("which")
@click.option("--name", help="Also the display name on its replies.")
@click.option("--webhook-url", metavar="URL")
@click.option("--new-secret", is_flag=True, help="Replace the secret that signs its webhook.")
@with_services
async def change(
    app: Services, which: str, name: str | None, webhook_url: str | None, new_secret: bool
) -> Answer:
    """Rename an agent, or change its webhook."""
    given = from_wire(AgentChanges, {"name": name, "webhookUrl": webhook_url})
    old = await directory.find_agent(app.core, which)
    new = await app.agents.change(acting_as(old.owner_id), old.id, given.name, given.webhook_url, new_secret)
    about = {
        "Name": new.name,
        "Webhook": new.webhook_url,
        "Secret": new.webhook_secret if new_secret else None,
    }
    return Answer(view(AgentView, new), facts(about))


@agent.command()
@click.argument("which")
@yes_option
@with_services
async def delete(app: Services, which: str, yes: bool) -> Answer:
    """Delete an agent with its keys, inbox and mail."""
    leaving = await directory.find_agent(app.core, which)
    confirm(f"Delete {leaving.name} with its inbox and all its mail?", yes)
    await deletion.delete_agent(app.core, acting_as(leaving.owner_id), leaving.id)
    return Answer({"id": leaving.id}, f"Deleted {leaving.name}.")


@click.group()
def key() -> None:
    """Keys for MCP and HTTP. A key reads its agent's whole inbox."""


@key.command("add")
@agent_option
@click.option("--name", default="", help="What it is for.")
@with_services
async def add_key(app: Services, which: str | None, name: str) -> Answer:
    """Make a key, and print the line that connects an MCP client."""
    holder = await directory.find_agent(app.core, which)
    issued = await create_key(app, acting_as(holder.owner_id), holder.id, from_wire(NewKey, {"name": name}))
    return Answer(issued, _how_to_connect(issued))


@key.command("list")
@agent_option
@with_services
async def list_agent_keys(app: Services, which: str | None) -> Answer:
    """List an agent's keys."""
    holder = await directory.find_agent(app.core, which)
    page = await list_keys(app, acting_as(holder.owner_id), holder.id)
    return listing(page, ("id", "name", "made"), attrgetter("id", "name", "created_at"))


@key.command()
@click.argument("key_id", metavar="ID", type=click.UUID)
@yes_option
@with_services
async def revoke(app: Services, key_id: UUID, yes: bool) -> Answer:
    """Revoke an agent's key or an owner's token."""
    known = await directory.get(app.core, Credential, key_id, "key")
    confirm(f"Revoke {known.name or key_id}? Whatever uses it stops working.", yes)
    await credentials.revoke_key(app.core, acting_as(known.owner_id), known.agent_id, key_id)
    return Answer({"id": key_id}, "Revoked.")


def _how_to_connect(issued: IssuedKey) -> str:
    return f"The key is shown only now:\n  {issued.token}\nTo connect an MCP client:\n  {issued.mcp_command}"
