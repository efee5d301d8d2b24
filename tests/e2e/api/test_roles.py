"""Every route and page says who may call it, and keeps to that."""

import re
from uuid import UUID, uuid4

import pytest

from mailward.domain.accounts.identities import Agent, AgentCaller, Credential, OwnerCaller
from mailward.domain.accounts.people import Member
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.shared.limits import Setting
from mailward.domain.workflows.workflow import Workflow
from mailward.entrypoints.http.access import ROLES
from mailward.entrypoints.server.app import API
from mailward.entrypoints.web import sessions
from tests.e2e.api import test_document
from tests.e2e.api.test_document import everything, household, operations
from tests.support.served_world import connected, heard_until

site = test_document.site

# They need no token, or look at it themselves.
WITHOUT_CALLER = {"/healthz", "/readyz", "/metrics", "/signout"}
OUTSIDE_THE_API = r"/|/signin|/static/.*|/openapi.json|/api/events|/inbound/.*|/mcp"
REVIEWERS_PAGES = {"/email", "/account", "/alerts", "/report"}
# All that a reviewer may do. To open another route to them, add it here.
FOR_REVIEWERS = re.compile(
    r"""GET\ /api/(me|people|email-inboxes)
    | (GET|PATCH)\ /api/me/alerts
    | GET\ INBOX(/emails|/backlogs|/stats|/knowledge/ID|/replies/ID/sources)?
    | GET\ INBOX/emails/ID(/raw|/html|/attachments/ID|/knowledge)?
    | GET\ INBOX/threads/ID(/agent-session|/agent-messages|/assignment|/related)?
    | POST\ INBOX/(bulk|read)
    | POST\ INBOX/emails/ID/(release|discard|restore|retry|dismiss|read)
    | POST\ INBOX/replies/ID/(approve|reject|retry)
    | POST\ INBOX/threads/ID/(agent-session|agent-messages|agent-cancel|assignment|presence)
    | POST\ INBOX/threads/ID/(hand-back|take-over|resolve)""",
    re.VERBOSE,
)
INSTRUCTIONS = "Never say quince."


def short(method, path):
    return re.sub(r"{\w+}", "ID", f"{method} {path}".replace("/api/agents/{agent_id}/email-inbox", "INBOX"))


async def with_secrets(site, name):
    """A household, and the words of its settings and keys."""
    home = await household(site, name)
    inbox = f"/api/agents/{home.values['agent_id']}/email-inbox"
    changes = {
        "instructions": INSTRUCTIONS,
        "signature": "Medlar Ltd",
        "allowlist": ["example.com", "sloe.example"],
    }
    await home.owner.ok("PATCH", inbox, changes)
    await home.owner.ok("POST", "/api/agents", {"name": "Hook", "runtime": "webhook"})
    return home, [b"quince", b"Medlar", b"sloe.example", b"whsec_", b"mw_", b"hooks.example"]


async def member_of(site, home, role):
    return await site.member(OwnerCaller(UUID(home.values["owner_id"]), "test"), role)


def test_every_route_declares_its_role():
    """A handler's `caller` is a Reviewer, an Admin, an AccountOwner, an Operator or an AgentCaller."""
    routes = [route for group in (*API, sessions.route) for route in group.all]

    undeclared = {route.path for route in routes if route.types.get("caller") not in (*ROLES, AgentCaller)}

    assert undeclared == WITHOUT_CALLER


async def test_a_reviewer_works_the_mail_and_reaches_no_setting_or_key(site):
    home, secrets = await with_secrets(site, "lantern")
    reviewer = await member_of(site, home, "reviewer")
    _, listed = await operations(site)
    theirs = [each for each in listed if FOR_REVIEWERS.fullmatch(short(*each[:2]))]
    before = await everything(site.world)

    assert [each[:2] for each in listed if each[3] == "reviewer"] == [each[:2] for each in theirs]
    for method, path, operation, role in listed:
        if role not in (None, "reviewer"):
            url, body, query = home.request(path, operation)
            assert (await reviewer.refusal(method, url, body, params=query))[0] == 403, (method, path)
    held = (await site.world.all(InboundEmail, status=Status.QUARANTINED))[0]
    release = f"/api/agents/{home.values['agent_id']}/email-inbox/emails/{held.id}/release"
    assert (await reviewer.refusal("POST", release, {"allowSender": True}))[0] == 403
    assert await everything(site.world) == before

    for method, path, operation, _ in theirs:
        url, body, query = home.request(path, operation)
        response = await reviewer.ask(method, url, body, params=query)
        assert response.ok or response.status == 409, (method, path, response.data)
        assert [secret for secret in secrets if secret in response.data] == [], (method, path)
    settings = (Agent, Credential, Inbox, LookupTool, Member, Setting, Workflow)
    after = await everything(site.world)
    assert [each for each in before if isinstance(each, settings) and each not in after] == []


async def test_a_reviewer_gets_no_page_of_settings(site):
    home, secrets = await with_secrets(site, "lantern")
    other = await household(site, "second")
    reviewer = await member_of(site, home, "reviewer")
    declared = {route.path for group in (*API, sessions.route) for route in group.all}
    served = {resource.canonical for resource in site.client.app.router.resources()}
    pages = {path for path in served - declared if not re.fullmatch(OUTSIDE_THE_API, path)}

    assert pages > REVIEWERS_PAGES | {"/settings"}
    for path in pages:
        url = path.format(section="keys", **home.values)
        response = await reviewer.ask(
            "GET", url, params={"email": home.values["mail_id"]}, allow_redirects=False
        )
        assert response.status == (200 if path in REVIEWERS_PAGES else 403), path
        assert [secret for secret in secrets if secret in response.data] == [], path
    for place in ({"inbox": other.values["inbox_id"]}, {"email": other.values["mail_id"]}):
        assert (
            other.values["thread_key"].encode()
            not in (await reviewer.ask("GET", "/email", params=place)).data
        )
    assert (await reviewer.ask("POST", "/mcp", {})).status == 403


@pytest.mark.parametrize("role", ["reviewer", "admin"])
async def test_a_member_finds_nothing_of_another_owner(site, role):
    """Not even when their own account is the operator's."""
    home, other = await household(site, "lantern"), await household(site, "second")
    member = await member_of(site, home, role)
    _, listed = await operations(site)
    ids = [value for key, value in other.values.items() if key.endswith(("_id", "_key")) and len(value) > 1]
    before = await everything(site.world)

    assert (await home.owner.ok("GET", "/api/me"))["isOperator"]
    assert not (await member.ok("GET", "/api/me"))["isOperator"]
    for method, path, operation, needed in listed:
        for borrowed in ({}, {"agent_id": home.values["agent_id"]}):
            url, body, query = other.request(path, operation, **borrowed)
            if needed == "operator" or any(each in f"{url} {body} {query}" for each in ids):
                status = (await member.ask(method, url, body, params=query)).status
                allowed = needed in ("reviewer", role)
                assert status == (404 if allowed else 403), (method, path)
    assert await everything(site.world) == before


async def test_an_admin_reaches_all_that_is_not_the_owners_own(site):
    home = await household(site, "lantern")
    admin = await member_of(site, home, "admin")
    _, listed = await operations(site)

    for method, path, operation, role in listed:
        if role in ("reviewer", "admin", "owner"):
            url, body, query = home.request(path, operation)
            status = (await admin.ask(method, url, body, params=query)).status
            if role == "owner" or path == "/api/tokens/{key_id}":
                assert status == (403 if role == "owner" else 404), (method, path)
            else:
                assert status < 300 or status == 409, (method, path)


async def test_a_reviewers_socket_carries_mail_and_nothing_else(site):
    world = site.world
    desk, stranger = await world.desk(), await world.desk()
    owner, reviewer = await site.caller(desk), await site.member(desk.owner, "reviewer")
    since = world.clock.now().isoformat()
    sockets = [(await connected(caller))[0] for caller in (owner, reviewer)]

    chat = await owner.ok("POST", "/api/conversations", {"agentId": str(desk.agent.id)})
    await owner.ok("POST", f"/api/conversations/{chat['id']}/messages", {"text": f"What of {uuid4()}?"})
    await world.receive(stranger)
    await world.receive(desk)
    await world.run_jobs()
    await world.services.events.publish(Event(None, EventType.RESYNC, {}))

    all_of_it, live = [await heard_until(socket, "resync") for socket in sockets]
    _, replayed = await connected(reviewer, since=since)
    assert chat["id"] in str(all_of_it)
    for heard in (live, replayed):
        assert {each["surface"] for each in heard if "surface" in each} == {"email"}
        assert chat["id"] not in str(heard) and str(stranger.inbox.id) not in str(heard)
