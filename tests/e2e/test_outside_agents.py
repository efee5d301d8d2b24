"""The official MCP client, and the webhook agent from the docs, against a real server."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from mailward.domain.agents.catalog import TOOLS
from tests.support.mails import CUSTOMER
from tests.support.pictures import photo
from tests.support.product import Api, Product, free_port, wait_for
from tests.support.servers.outside import Endpoint, mcp_client
from tests.support.world import selected_id

DOCS = Path(__file__).parents[2] / "docs"
LIST, GET, REPLY = (f"arinova_email_{name}" for name in ("list_inbound", "get_inbound", "reply"))
MODES = {"auto": "2026-07-28", "legacy": "2025-11-25"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


def rpc(api, method, headers=(), **params):
    meta = {
        "io.modelcontextprotocol/protocolVersion": MODES["auto"],
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    named = {"MCP-Protocol-Version": MODES["auto"], "Mcp-Method": method, "Mcp-Name": params.get("name", "")}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta, **params}}
    return api.post("/mcp", json=body, headers={**ACCEPT, **named, **dict(headers)}, timeout=20)


def sent_by(product, desk):
    return [mail for mail in product.relay.received if mail.sender == desk.address]


@pytest.mark.parametrize("mode", MODES)
async def test_the_official_client_lists_waits_reads_and_replies(product, mode):
    desk = product.desk("mcp", replyPolicy="auto")
    key = desk.api.ok("POST", f"/api/agents/{desk.agent_id}/keys")
    assert f'{product.url}/mcp --header "Authorization: Bearer {key["token"]}"' in key["mcpCommand"]

    async with mcp_client(product.url, key["token"], mode) as client:
        assert client.protocol_version == MODES[mode]
        tools = (await client.list_tools()).tools
        assert [(tool.name, tool.input_schema) for tool in tools] == [(t.name, t.parameters) for t in TOOLS]

        waiting = asyncio.create_task(client.call_tool(LIST, {"unanswered": True, "waitSeconds": 50}))
        await asyncio.sleep(0.2)
        assert not waiting.done()
        await asyncio.to_thread(product.send, desk, text="Where is <it>?")
        (item,) = (await asyncio.wait_for(waiting, 20)).structured_content["items"]

        read = await client.call_tool(GET, {"inboundId": item["id"]})
        assert json.loads(read.content[0].text)["untrusted"]["text"] == "Where is <it>?"
        for name in (REPLY, "arinova.email.reply"):  # a client repeats a call whose answer it lost
            receipt = await client.call_tool(name, {"inboundId": item["id"], "text": "On its way."})
            assert receipt.structured_content["state"] == "sent"
        assert (await client.call_tool(LIST, {"unanswered": True})).structured_content["items"] == []

    assert [mail.recipients for mail in sent_by(product, desk)] == [(CUSTOMER,)]


@pytest.mark.parametrize("mode", MODES)
async def test_a_bad_call_is_a_tool_error_that_names_its_cause(product, mode):
    desk = product.desk("mcp")
    mail_id = product.send(desk)["id"]
    async with mcp_client(product.url, desk.key().token, mode) as client:
        for name, arguments, cause in (
            ("send_mail", {}, "No such action"),
            (REPLY, None, "inboundId: is required"),
            (REPLY, {"inboundId": mail_id, "text": "Hi", "to": "other@example.net"}, "to: unknown field"),
            (REPLY, {"inboundId": mail_id, "text": "x" * 20_001}, "text: must have at most"),
            (GET, {"inboundId": "7"}, "inboundId: must be a UUID"),
            (LIST, {"waitSeconds": 600}, "waitSeconds: must be at most 55"),
            (LIST, {"cursor": "nonsense"}, "cursor: is not a cursor"),
        ):
            result = await client.call_tool(name, arguments)
            assert result.is_error and cause in result.structured_content["error"]["message"]
    assert desk.mail(mail_id)["replies"] == []


async def test_a_client_that_gives_up_on_a_long_poll_misses_no_mail(product):
    """As the OpenAI Agents SDK does after five seconds."""
    desk, poll = product.desk("mcp"), {"unanswered": True, "waitSeconds": 50}
    async with mcp_client(product.url, desk.key().token) as client:
        with pytest.raises(MCPError, match="imed out"):
            await client.call_tool(LIST, poll, read_timeout_seconds=0.3)
        mail = await asyncio.to_thread(product.send, desk)
        assert [item["id"] for item in (await client.call_tool(LIST, poll)).structured_content["items"]] == [
            mail["id"]
        ]


def test_mcp_needs_an_agents_token_and_our_own_origin(product):
    desk = product.desk("mcp")
    key = desk.key()
    assert rpc(key, "tools/list", {"Origin": product.url}).status_code == 200
    assert rpc(key, "tools/list", {"Origin": "https://elsewhere.example"}).status_code == 403
    assert rpc(desk.api, "tools/list").status_code == 403
    assert rpc(Api(product.url), "tools/list").status_code == 401


def test_requests_that_would_stream_or_make_no_sense_end_at_once(product):
    key = product.desk("mcp").key()
    assert rpc(key, "subscriptions/listen", notifications={"toolsListChanged": True}).status_code == 404
    assert key.get("/mcp", headers=ACCEPT).status_code == 405
    headers = {**ACCEPT, "Content-Type": "application/json"}
    for version in MODES.values():
        for body in (b"", b"{", b"[]", b"\xff", b"[" * 100_000):
            answer = key.post("/mcp", content=body, headers={**headers, "MCP-Protocol-Version": version})
            assert answer.status_code == 400, (version, body[:5], answer.text)
    for method in ("subscriptions/listen", "resources/subscribe"):
        legacy = key.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method}, headers=ACCEPT)
        assert "error" in legacy.json()


def test_the_manifest_is_the_same_for_everybody_whatever_becomes_of_the_inbox(product):
    desk = product.desk("mcp")
    key = desk.key()
    manifest = product.desk().key().ok("GET", "/api/actions")
    assert [action["name"] for action in manifest["actions"]] == [tool.name for tool in TOOLS]
    for method, path, body in (
        ("PATCH", "", {"paused": True}),
        ("POST", "/rotate", {}),
        ("DELETE", "", None),
    ):
        desk.api.ok(method, desk.path + path, body)
        assert key.ok("GET", "/api/actions") == manifest


def test_an_idempotency_key_header_replays_a_call(product):
    desk = product.desk("mcp")
    key, path, once = desk.key(), f"/api/actions/{LIST}", {"Idempotency-Key": "one"}
    product.send(desk)
    first = key.post(path, headers=once).json()
    product.send(desk)
    assert key.post(path, headers=once).json()["items"] == first["items"] != key.ok("POST", path)["items"]
    assert key.post(path, json={"limit": 1}, headers=once).status_code == 409


async def test_a_key_that_is_revoked_during_a_long_poll_gets_no_mail(product):
    desk = product.desk("mcp")
    keys = f"/api/agents/{desk.agent_id}/keys"
    made = desk.api.ok("POST", keys)
    poll = Api(product.url, made["token"]).post
    waiting = asyncio.create_task(asyncio.to_thread(poll, f"/api/actions/{LIST}", json={"waitSeconds": 50}))
    await asyncio.sleep(0.3)

    desk.api.ok("DELETE", f"{keys}/{made['id']}")
    product.send(desk)

    assert (await waiting).status_code == 401


async def test_a_shutdown_answers_long_polls_instead_of_waiting_for_them(tmp_path, new_database, product):
    with Product(tmp_path / "data", database_url=new_database(), dns_server=product.dns.address) as served:
        key, wait = served.desk("mcp").key(), {"waitSeconds": 55}
        assert rpc(key, "tools/list").is_success
        polls = asyncio.gather(
            asyncio.to_thread(key.post, f"/api/actions/{LIST}", json=wait),
            asyncio.to_thread(rpc, key, "tools/call", name=LIST, arguments=wait),
        )
        await asyncio.sleep(0.7)

        assert served.stop() == 0

        over_http, over_mcp = await polls
        assert over_http.json()["items"] == over_mcp.json()["result"]["structuredContent"]["items"] == []


def test_a_wakeup_is_signed_and_repeated_until_it_is_taken(product):
    with Endpoint() as endpoint:
        endpoint.status = 503
        desk = product.desk("webhook", agent={"webhookUrl": endpoint.url})
        secret = desk.api.ok("GET", f"/api/agents/{desk.agent_id}")["webhookSecret"]
        mail = product.send(desk)
        wait_for(lambda: endpoint.requests)
        endpoint.status = 200
        wait_for(lambda: len(endpoint.requests) == 2)

    first, second = (Api(each["apiUrl"], each["token"]) for each in endpoint.verified(secret))
    assert len({headers["webhook-id"] for _, headers in endpoint.requests}) == 1
    assert first.get("/api/run").status_code == 401
    assert second.ok("GET", "/api/run")["inboundId"] == mail["id"]


def looks_up_then_replies(body):
    """A model behind OpenAI's Responses API, without streaming."""
    about = {"inboundId": selected_id(body["input"][1]["content"])}
    results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
    if len(results) == 3:
        text = {"type": "output_text", "text": "Answered.", "annotations": []}
        return {"output": [{"type": "message", "role": "assistant", "content": [text]}]}
    if len(results) == 2:
        assert results[0][1]["image_url"].startswith("data:image/jpeg;base64,/9j/")
        name, more = REPLY, {"text": results[1][0]["text"]}
    else:
        name, more = ("lookup_orders", {}) if results else (GET, {"attachmentId": "1"})
    assert name in [tool["name"] for tool in body["tools"]]
    call = {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(about | more)}
    return {"output": [call]}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_example_in_the_docs_looks_up_replies_and_finishes(product):
    example, port = DOCS / "examples" / "webhook_agent.py", free_port()
    desk = product.desk("webhook", agent={"webhookUrl": f"http://127.0.0.1:{port}/"})
    secret = desk.api.ok("GET", f"/api/agents/{desk.agent_id}")["webhookSecret"]
    with Endpoint(looks_up_then_replies) as model, Endpoint(lambda _: "Order 7 has shipped") as shop:
        tool = {"name": "orders", "description": "Their orders.", "url": shop.url}
        tool = desk.api.ok("POST", f"{desk.path}/tools", tool)
        settings = {"WEBHOOK_SECRET": secret, "PORT": str(port), "MODEL": "test", "NO_PROXY": "*"}
        settings |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused", "PATH": os.environ["PATH"]}
        with subprocess.Popen([sys.executable, example], env=settings) as agent:
            try:
                wait_for(lambda: listens(port), 60)
                mail = product.send(desk, files=[("crack.jpg", "image/jpeg", photo())])
                discussion = f"{desk.path}/threads/{mail['threadKey']}/agent-messages"
                wait_for(lambda: "Answered." in desk.api.get(discussion).text, 60)
            finally:
                agent.terminate()

    (reply,) = sent_by(product, desk)
    assert (
        reply.recipients == (CUSTOMER,)
        and "Order 7 has shipped" in reply.message.get_body(("plain",)).get_content()
    )
    assert [each["sender"] for each in shop.verified(tool["secret"])] == [CUSTOMER]
    assert example.read_text() in (DOCS / "agents.md").read_text()
