"""Every route in /openapi.json: who can use it, and whether it keeps to the document.

For a longer run of generated requests, set API_EXAMPLES (per operation) and pass --timeout=0.
"""

import asyncio
import os
import re
from collections import defaultdict
from uuid import uuid4

import pytest
import requests
import schemathesis
from attrs import frozen
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from mailward.adapters.callbacks import HttpCallbacks
from mailward.adapters.tables import TABLES
from mailward.domain.agents.rehearsal import Take
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.mail import Trouble
from mailward.domain.money.budget import Task
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply, Suppression
from mailward.domain.shared.memos import Memo
from mailward.domain.workflows.workflow import WorkflowRun
from mailward.entrypoints.http import openapi
from mailward.entrypoints.server.app import API
from tests.support.mails import CUSTOMER
from tests.support.served_world import Caller, inbox_path, serving
from tests.support.world import FORGED

EXAMPLES = int(os.environ.get("API_EXAMPLES", 5))
PUBLIC = {"/healthz", "/readyz"}
HOOK = "https://hooks.example/in"
SCHEMAS = openapi.document(API)["components"]["schemas"]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@frozen
class Household:
    """An owner with one of everything. `values` has a real one for each parameter and required field."""

    owner: Caller
    agent: Caller
    values: dict

    def at(self, path):
        """A few names mean something else on some paths."""
        if path.startswith("/api/tokens"):
            return {**self.values, "key_id": self.values["token_id"]}
        if path.startswith("/api/workflows"):
            return {**self.values, "run_id": self.values["workflow_run_id"]}
        if path in ("/api/me", "/api/me/alerts"):
            return {**self.values, "email": f"own-{self.values['email']}", "frequency": "daily"}
        if path.endswith("/files/missing"):
            return {**self.values, "folder": "help", "names": ["help/a.txt"]}
        if path.startswith("/api/actions"):
            return {**self.values, "name": "arinova.email.get_inbound"}
        return self.values

    def request(self, path, operation, **borrowed):
        values = {**self.at(path), **borrowed}
        if path == "/api/actions/{name}":
            return path.format(**values), {"inboundId": values["mail_id"]}, {}
        if path.endswith("/knowledge/files"):
            return (
                path.format(**values),
                {"text": "Hello"} if "requestBody" in operation else None,
                {"name": "a.txt"},
            )
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        schema = schema and SCHEMAS.get(schema.get("$ref", "").rpartition("/")[2], schema)
        named = {
            *(schema or {}).get("required", ()),
            *({"paid", "ids", "inboundIds"} & {*(schema or {}).get("properties", ())}),
        }
        query = [each["name"] for each in operation["parameters"] if each["name"] in ("slug", "agentId", "q")]
        body = schema and {name: values[name] for name in named}
        return path.format(**values), body, {name: values[name] for name in query}


async def household(served, name):
    world = served.world
    desk = await world.desk(
        owner=await world.owner(100_000), reply_policy=ReplyPolicy.REVIEW, instructions=name
    )
    owner, agent, path = await served.caller(desk), await served.caller(desk, agent=True), inbox_path(desk)
    mail = await world.receive(
        desk, subject=name, html="<p>Hi</p>", files=[("a.pdf", "application/pdf", b"%PDF")]
    )
    await world.run_jobs()
    mine, steps = {"owner_id": desk.owner.owner_id}, [{"type": "webhook", "url": HOOK}]
    async with world.core.locked(desk.owner.owner_id) as work:
        bounce = Suppression(
            work.new_id(), work.owner.id, "gone@example.com", Trouble.HARD_BOUNCE, "", work.now
        )
        work.tx.add(bounce)

    async def made(path, **body):
        return (await owner.ok("POST", path, body))["id"]

    workflow_id = await made(
        "/api/workflows", name=name, steps=steps, triggers=["email.quarantined"], active=True
    )
    rehearsal_id = await made(f"{path}/rehearsals", last=1)
    await world.receive(desk, FORGED)
    await world.run_jobs()
    ids = {
        **mine,
        "agent_id": desk.agent.id,
        "agentId": desk.agent.id,
        "inbox_id": desk.inbox.id,
        "mail_id": mail.id,
        "thread_key": mail.thread_key,
        "key_id": await made(f"/api/agents/{desk.agent.id}/keys"),
        "member_id": await made("/api/members", email=f"{name}@shop.example", role="reviewer"),
        "token_id": await made("/api/tokens"),
        "tool_id": await made(f"{path}/tools", name="stock", description=name, url=HOOK),
        "rehearsal_id": rehearsal_id,
        "take_id": (await world.all(Take, inbound_id=mail.id))[0].id,
        "article_id": await made(f"{path}/knowledge", title=name, text=name),
        "site_id": await made(f"{path}/knowledge/sites", url=HOOK),
        "conversation_id": await made("/api/conversations", agentId=str(desk.agent.id), title=name),
        "workflow_id": workflow_id,
        "workflow_run_id": (await world.all(WorkflowRun, **mine))[0].id,
        "suppression_id": bounce.id,
        "reply_id": (await world.all(Reply, **mine))[0].id,
        "run_id": (await world.all(Run, **mine))[0].id,
        "task_id": (await world.all(Task, **mine))[0].id,
        "entry_id": (await world.all(Entry, **mine, paid=-1))[0].id,
    }
    words = {"name": "orders", "text": "Hello", "description": "Finds orders", "slug": f"{name}_shop"}
    rest = {"attachment_id": "1", "runtime": "mcp", "steps": steps, "url": HOOK, "cost": 1, "paid": 1}
    words |= {"kind": "form", "inboundId": str(mail.id), "reason": "A refund", "query": "hours"}
    rest |= {"title": "Hours", "q": "hours", "inboundIds": [str(mail.id)]}
    people = {
        "address": CUSTOMER,
        "email": "new@example.com",
        "ids": [str(mail.id)],
        "inboundIds": [str(mail.id)],
        "action": "retry",
        "role": "admin",
        "personId": str(desk.owner.owner_id),
        "tab": str(uuid4()),
        "state": "open",
    }
    return Household(owner, agent, {key: str(value) for key, value in ids.items()} | words | rest | people)


@pytest.fixture
async def site(postgres_world):
    # The real judge of URLs, which only decides. The calls themselves stay in memory.
    postgres_world.callbacks.objection = HttpCallbacks(()).objection
    async with serving(postgres_world) as served:
        yield served


async def operations(site):
    """With the role that each is for. Deletions come last, the innermost first."""
    document = await Caller(site.client).ok("GET", "/openapi.json")
    listed = [
        (
            method.upper(),
            path,
            operation,
            next((role for each in operation["security"] for role in each), None),
        )
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    assert len(listed) > 75
    deletions = [each for each in listed if each[0] == "DELETE" or each[1] == "/api/erasures"]
    by_depth = sorted(deletions, key=lambda each: ("alias" not in each[1], -len(each[1])))
    return document, [each for each in listed if each not in deletions] + by_depth


async def everything(world):
    return [record for kind in TABLES if kind is not Memo for record in await world.all(kind)]


async def test_the_rightful_caller_reaches_every_route_and_gets_what_the_document_says(site):
    """Which also shows that the requests of the other tests here are good ones."""
    first = await household(site, "lantern")
    _, listed = await operations(site)

    for method, path, operation, role in listed:
        url, body, query = first.request(path, operation)
        response = await (first.agent if role == "agent" else first.owner).ask(
            method, url, body, params=query
        )
        # A state may forbid it, and an agent-wide key has no run.
        assert response.ok or response.status == 409 or re.match("/api/run(/|$)", path), (path, response.data)
        if response.ok and response.data:
            shown = operation["responses"][str(response.status)]["content"][response.content_type]
            if response.content_type == "application/json":
                validate(await response.json(), {**shown["schema"], "components": {"schemas": SCHEMAS}})


async def test_no_route_serves_a_caller_without_the_right_kind_of_token(site):
    first = await household(site, "lantern")
    _, listed = await operations(site)
    before = await everything(site.world)

    assert {path for _, path, _, role in listed if role is None} == PUBLIC
    for method, path, operation, role in listed:
        url, body, query = first.request(path, operation)
        wrong_kind = first.owner if role == "agent" else first.agent
        for caller, status in (
            (Caller(site.client), 401),
            (Caller(site.client, "mw_x"), 401),
            (wrong_kind, 403),
        ):
            if role:
                assert (await caller.refusal(method, url, body, params=query))[0] == status, (method, path)
    assert await everything(site.world) == before


async def test_another_owner_gets_nothing_from_any_route(site):
    first = await household(site, "lantern")
    before = await everything(site.world)
    second = await household(site, "second")
    _, listed = await operations(site)
    secrets = ["lantern", *(value for key, value in first.values.items() if key.endswith(("_id", "_key")))]
    secrets.remove(first.values["attachment_id"])

    for method, path, operation, role in listed:
        caller = second.agent if role == "agent" else second.owner
        # With the first owner's ids throughout, and then below the caller's own agent.
        for borrowed in ({}, {"agent_id": second.values["agent_id"]}):
            url, body, query = first.request(path, operation, slug="other_shop", **borrowed)
            names_the_first = any(secret in f"{url} {body} {query}" for secret in secrets)
            if borrowed and not names_the_first:
                continue
            response = await caller.ask(method, url, body, params=query)
            if role == "operator" or names_the_first:
                assert response.status == (403 if role == "operator" else 404), (method, path, response.data)
            assert not any(secret.encode() in response.data for secret in secrets), (method, path)
    after = await everything(site.world)
    assert [record for record in before if record not in after] == []


async def test_no_route_takes_a_recipient_or_any_other_unknown_field(site):
    first = await household(site, "lantern")
    _, listed = await operations(site)

    for method, path, operation, role in listed:
        url, body, query = first.request(path, operation)
        caller = first.agent if role == "agent" else first.owner
        takes_json = method in ("POST", "PATCH") and not path.endswith("/knowledge/files")
        for name in ("to", "cc", "bcc", "replyTo", "recipient") if takes_json else ():
            status, error = await caller.refusal(method, url, {**(body or {}), name: "x@example.net"})
            assert (status, error["details"].get("field")) == (400, name), path
        status, error = await caller.refusal(method, url, body, params={**query, "bcc": "x@example.net"})
        assert (status, error["details"].get("field")) == (400, "bcc"), path


def generate_requests(document, listed, base_url, home):
    schema, statuses = schemathesis.openapi.from_dict(document), defaultdict(set)
    session = requests.Session()
    session.trust_env = False

    def exercise(method, path, operation, role):
        modes = (
            schema[path][method].as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )
        headers = (home.agent if role == "agent" else home.owner).headers
        takes_input = operation["parameters"] or "requestBody" in operation

        @settings(
            settings.get_profile("quick"),
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(*modes) if takes_input else next(modes), st.integers(0, 4))
        def send(case, dice):
            for part in (case.path_parameters, case.query, case.body) if dice < 4 else ():
                for name in part if isinstance(part, dict) else ():
                    if name in home.values and (name.endswith(("_id", "Id", "_key")) or dice == 0):
                        part[name] = home.at(path)[name]
            if isinstance(case.body, dict):
                case.body.pop("waitSeconds", None)
            response = case.call(base_url=base_url, session=session, headers=headers, allow_redirects=False)
            statuses[method, path].add(response.status_code)
            case.validate_response(response, checks=CHECKS)

        send()

    with session:
        for each in listed:
            exercise(*each)
    return statuses


async def test_generated_requests_find_no_server_error_and_no_mismatch(site):
    home = await household(site, "lantern")
    document, listed = await operations(site)

    statuses = await asyncio.to_thread(
        generate_requests, document, listed, str(site.client.make_url("")), home
    )

    succeeded = [operation for operation, seen in statuses.items() if min(seen) < 300]
    print("Never succeeded:", {each: seen for each, seen in statuses.items() if each not in succeeded})
    assert len(succeeded) > len(listed) * 0.7
