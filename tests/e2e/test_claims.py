"""Polling agents against a real server: processes that claim, and the official MCP client as it comes."""

import asyncio
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx2
import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError

from tests.support.mails import compose
from tests.support.pictures import photo
from tests.support.product import MAILWARD, free_port, limits, wait_for
from tests.support.servers.outside import Endpoint, mcp_client

CLAIMER = Path(__file__).parents[1] / "support" / "servers" / "claimer.py"
CLAIM, LIST, GET, REPLY = (
    f"arinova_email_{name}" for name in ("claim", "list_inbound", "get_inbound", "reply")
)


def claiming_key(desk):
    key = desk.api.ok("POST", f"/api/agents/{desk.agent_id}/keys", {"claimsOnly": True})
    assert key["kind"] == "claim"
    return key["token"]


def recipients(product, desk):
    return Counter(mail.recipients[0] for mail in product.relay.received if mail.sender == desk.address)


def over_stdio(url, token, mode="auto"):
    environment = {"MAILWARD_URL": url, "MAILWARD_KEY": token}
    return Client(StdioServerParameters(command=MAILWARD, args=["mcp"], env=environment), mode=mode)


def test_three_processes_answer_a_hundred_mails_once_each_though_one_is_killed(product):
    desk = product.desk("mcp")
    key, senders = claiming_key(desk), [f"customer{number}@example.com" for number in range(100)]
    for sender in senders:
        product.send_raw(compose(desk.address, sender), desk.address, sender)
    with limits(product, repliesPerInboxHour=1_000), ExitStack() as stack:
        for limit in ([], [], ["5"]):
            command = [sys.executable, CLAIMER, product.url, key, *limit]
            doomed = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(doomed.kill)
        abandoned = doomed.stdout.readline().strip()
        doomed.kill()
        wait_for(lambda: len(recipients(product, desk)) == 100, 90)
        wait_for(lambda: all(mail["answered"] for mail in desk.mails(limit=100)))
    assert recipients(product, desk) == Counter(senders)
    assert [reply["state"] for reply in desk.mail(abandoned)["replies"]] == ["sent"]


def test_a_process_that_died_while_it_waited_is_given_no_thread(product):
    desk = product.desk("mcp")
    key = desk.key()
    with pytest.raises(httpx2.ReadTimeout):
        key.post(f"/api/actions/{CLAIM}", json={"waitSeconds": 50}, timeout=0.5)
    mail = product.send(desk)
    assert key.ok("POST", f"/api/actions/{CLAIM}", {})["inboundId"] == mail["id"]


@pytest.mark.parametrize(
    ("connect", "mode"), [(mcp_client, "auto"), (over_stdio, "auto"), (over_stdio, "legacy")]
)
async def test_the_official_client_works_a_claim_with_its_one_token(product, connect, mode):
    desk = product.desk("mcp", instructions="Sign as Bo.")
    with Endpoint() as shop:
        tool = {"name": "orders", "description": "Orders.", "url": shop.url}
        desk.api.ok("POST", f"{desk.path}/tools", tool)
        mail = product.send(desk, files=[("lamp.jpg", "image/jpeg", photo())])
        other = product.send(desk, "other@example.com")

        async with connect(product.url, claiming_key(desk), mode) as client:
            assert "Sign as Bo." in client.instructions
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert "claim" in tools["lookup_orders"].description

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                jsonschema.validate(result.structured_content, tools[name].output_schema)
                return result

            assert (await call(LIST)).is_error
            claim = (await call(CLAIM)).structured_content
            assert claim["inboundId"] == mail["id"] and "Sign as Bo." in claim["system"]
            assert (await call(GET, inboundId=other["id"])).is_error
            (attachment,) = (await call(GET, inboundId=mail["id"])).structured_content["untrusted"][
                "attachments"
            ]
            shown = await call(GET, inboundId=mail["id"], attachmentId=attachment["id"])
            assert [each.type for each in shown.content] == ["text", "image"]
            assert not (await call("lookup_orders", inboundId=mail["id"])).is_error
            assert (await call(REPLY, inboundId=mail["id"], text="Yes.")).structured_content[
                "hold"
            ] == "agent_wide_key"
            assert (await call(CLAIM)).structured_content["inboundId"] == other["id"]
    assert recipients(product, desk) == {}


async def test_a_wait_outlasts_the_official_clients_default_timeout(product):
    desk = product.desk("mcp", instructions="Sign as Bo.")

    async def wait(mode):
        async with mcp_client(product.url, desk.key().token, mode) as client:
            (item,) = (await client.call_tool(LIST, {"waitSeconds": 50})).structured_content["items"]
            return (await client.call_tool(GET, {"inboundId": item["id"]})).structured_content["instructions"]

    waiting = asyncio.gather(wait("auto"), wait("legacy"))
    await asyncio.sleep(6.5)
    await asyncio.to_thread(product.send, desk)
    assert await waiting == ["Sign as Bo."] * 2


async def test_stdio_names_a_wrong_key_and_a_server_that_is_away(product):
    for url, cause in (
        (product.url, "token is unknown"),
        (f"http://127.0.0.1:{free_port()}", "cannot be reached"),
    ):
        async with over_stdio(url, "mw_agent_wrong") as client:
            with pytest.raises(MCPError, match=cause):
                await client.list_tools()
