"""The test kit, used as the author of an agent would use it."""

import asyncio
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from standardwebhooks import Webhook

from mailward.testing import Mailward
from tests.support.product import Api


def act(mailward, name, **arguments):
    with Api(mailward.url, mailward.key) as agent:
        return agent.ok("POST", f"/api/actions/arinova.email.{name}", arguments)


def test_a_reply_is_in_sent_as_soon_as_its_call_returns(mailward):
    inbound_id = mailward.receive("Wo ist mein Paket? 📦", sender="Kunde Süd <kunde@example.org>")
    assert "Wo ist mein Paket? 📦" in act(mailward, "get_inbound", inboundId=inbound_id)["untrusted"]["text"]
    act(mailward, "reply", inboundId=inbound_id, text="Unterwegs.")
    assert [(each.recipient, each.text) for each in mailward.sent] == [("kunde@example.org", "Unterwegs.")]


def test_no_limit_stops_a_test_unless_it_sets_one(mailward):
    for _ in range(25):
        act(mailward, "reply", inboundId=mailward.receive("The same again."), text="Hello.")
    assert len(mailward.sent) == 25
    mailward.api("PATCH", "/api/admin/settings", {"repliesPerInboxHour": 25})
    with pytest.raises(AssertionError, match="resource_conflict"):
        act(mailward, "reply", inboundId=mailward.receive("One more."), text="Hello.")


def test_mail_can_follow_up_carry_files_or_be_forged(mailward):
    first = mailward.receive("See the file.", attachments={"order.txt": b"A-1234"})
    second, forged = mailward.receive("And?", after=first), mailward.receive("Hi.", authenticated=False)
    assert mailward.mail(first)["threadKey"] == mailward.mail(second)["threadKey"]
    assert [mailward.mail(each)["status"] for each in (second, forged)] == ["dispatched", "quarantined"]
    [file] = mailward.mail(first)["attachments"]
    assert "A-1234" in str(act(mailward, "get_inbound", inboundId=first, attachmentId=file["id"]))


@pytest.mark.parametrize(
    ("outcome", "before", "after", "state"),
    [
        ("transient", 0, 1, "sent"),
        ("permanent", 0, 0, "permanent_error"),
        ("unknown", 1, 1, "transient_error"),
    ],
)
def test_the_transport_fails_once_and_the_clock_brings_the_retry(mailward, outcome, before, after, state):
    inbound_id = mailward.receive("Hello?")
    mailward.fail_next_send(outcome)
    act(mailward, "reply", inboundId=inbound_id, text="Hello.")
    assert len(mailward.sent) == before
    mailward.advance(minutes=1)
    assert (len(mailward.sent), mailward.mail(inbound_id)["replies"][0]["state"]) == (after, state)


def test_the_clock_ends_a_lease(mailward):
    inbound_id = mailward.receive("Hello?")
    assert [act(mailward, "claim")["inboundId"] for _ in range(2)] == [inbound_id, None]
    mailward.advance(minutes=10)
    assert act(mailward, "claim")["inboundId"] == inbound_id


def test_a_follow_up_keeps_its_sender_and_a_file_may_be_text(mailward):
    first = mailward.receive("See the file.", "Süd <kunde@example.org>", attachments={"a.txt": "Grüße"})
    second = mailward.receive("And?", after=first)
    assert mailward.mail(first)["threadKey"] == mailward.mail(second)["threadKey"]
    [file] = mailward.mail(first)["attachments"]
    assert "Grüße" in str(act(mailward, "get_inbound", inboundId=first, attachmentId=file["id"]))
    with pytest.raises(TypeError, match=r"'a.txt'.*bytes or str"):
        mailward.receive("Hello?", attachments={"a.txt": 1})


def test_the_claim_key_reads_no_inbox(mailward):
    with Api(mailward.url, mailward.claim_key) as agent:
        assert agent.post("/api/actions/arinova.email.list_inbound", json={}).status_code == 403


def test_the_example_outlasts_a_pause_and_finishes_after_a_refusal(mailward):
    answer_next = runpy.run_path(Path(__file__).parents[2] / "docs/examples/polling_agent.py")["answer_next"]
    inbound_id = mailward.receive("Hello?")

    def pausing(claim):
        mailward.api("PATCH", mailward.inbox_path, {"paused": True})
        return "reply", "Hello."

    answer_next.__globals__["decide"] = pausing
    assert answer_next(mailward.url, mailward.claim_key)
    mailward.api("PATCH", mailward.inbox_path, {"paused": False})
    answer_next.__globals__["decide"] = lambda claim: ("reply", " ")
    assert answer_next(mailward.url, mailward.claim_key, wait=5)
    assert mailward.mail(inbound_id)["reason"] == "agent_silent"


def test_the_manual_shows_the_examples_as_they_are():
    docs = Path(__file__).parents[2] / "docs"
    for name in ("polling_agent.py", "test_polling_agent.py"):
        assert (docs / "examples" / name).read_text() in (docs / "testing.md").read_text()


def test_a_webhook_agent_is_woken_with_a_signed_request(mailward):
    class Agent(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            wakeup = Webhook(secret).verify(body, dict(self.headers))["data"]
            self.send_response(204)
            self.end_headers()
            with Api(wakeup["apiUrl"], wakeup["token"]) as api:
                reply = {"inboundId": wakeup["inboundId"], "text": "Awake."}
                api.ok("POST", "/api/actions/arinova.email.reply", reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        secret = mailward.use_webhook(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.handle_request, daemon=True).start()
        mailward.advance(days=1)
        mailward.receive("Anybody there?")
        assert mailward.wait_for_sent()[0].text == "Awake."


async def test_an_async_test_reaches_mcp_with_the_official_client(mailward):
    inbound_id = mailward.receive("Hello?")
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {mailward.key}"}) as http,
        Client(streamable_http_client(f"{mailward.url}/mcp", http_client=http)) as client,
    ):
        await client.call_tool("arinova_email_reply", {"inboundId": inbound_id, "text": "By MCP."})
    assert (await asyncio.to_thread(mailward.wait_for_sent))[0].text == "By MCP."


def test_mistakes_name_their_cause(mailward):
    inbound_id = mailward.receive("Hello?")
    with pytest.raises(
        AssertionError, match=f"0 of 1 replies(.|\n)*{inbound_id}: dispatched, awaiting_agent"
    ):
        mailward.wait_for_sent(timeout=0)
    with pytest.raises(AssertionError, match="replyPolicy"):
        mailward.api("PATCH", mailward.inbox_path, {"replyPolicy": "never"})
    with pytest.raises(ValueError, match="sender"):
        mailward.receive("Hello?", sender="nobody")
    with pytest.raises(ValueError, match="after"):
        mailward.receive("Hello?", after="nothing")
    with pytest.raises(ValueError, match="forward"):
        mailward.advance(seconds=-1)


def test_each_is_apart_from_the_others_and_from_the_developers_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("MAILWARD_DATA_DIR", str(tmp_path))
    for name in ("DATABASE_URL", "TRANSPORT", "MODEL", "HTTP_PORT", "HTTP_PORTS"):
        monkeypatch.setenv(f"MAILWARD_{name}", "not usable")
    with Mailward() as one, Mailward() as other:
        act(one, "reply", inboundId=one.receive("Hello?"), text="Hello.")
        assert (len(one.sent), other.sent, act(other, "list_inbound")["items"]) == (1, [], [])
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(httpx2.ConnectError):
        act(one, "list_inbound")


def test_the_kit_imports_neither_postgresql_nor_dns():
    script = "import sys; from mailward.testing import Mailward\nwith Mailward(): print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"aiohttp", "psycopg", "dns", "rich", "numpy", "mcp"} & set(done.stdout.split()) == {"aiohttp"}


def test_the_plug_in_imports_nothing_of_the_product():
    script = "import sys, pytest; known = set(sys.modules); import mailward.testing.plugin\n"
    script += (
        "print(*sorted(name for name in sys.modules.keys() - known if not name.startswith('mailward.t')))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) <= {"mailward", "gc"}
