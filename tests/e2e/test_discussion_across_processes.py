"""One process serves HTTP and runs no agent. Two others are workers."""

import threading
import time
from contextlib import ExitStack

import pytest
from aiohttp import ClientSession

from tests.support.product import Product, replies_to_the_mail, wait_for
from tests.support.served_world import Caller, connected, heard_until
from tests.support.servers.dns import DnsServer
from tests.support.servers.model_server import Answer, Fault, ModelServer


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, new_database):
    with DnsServer() as dns, ModelServer() as model, ExitStack() as stack:
        shared = {"database_url": new_database(), "dns_server": dns.address, "model_url": model.url}
        shared |= {"model": "openai:test", "model_price": "3,15"}
        server = stack.enter_context(
            Product(tmp_path_factory.mktemp("server"), worker_concurrency=0, **shared)
        )
        for _ in range(2):
            stack.callback(Product(tmp_path_factory.mktemp("worker"), **shared).start("worker").stop)
        server.model = model
        yield server


@pytest.fixture
def thread(fleet):
    """The desk and the path of a thread whose first run is over."""
    fleet.model.respond = lambda body: Answer("Seen.")
    desk = fleet.desk()
    mail = fleet.send(desk)
    wait_for(lambda: desk.mail(mail["id"])["reason"] == "agent_silent")
    return desk, f"{desk.path}/threads/{mail['threadKey']}"


@pytest.fixture
async def socket(fleet, thread):
    async with ClientSession(fleet.url) as session:
        yield (await connected(Caller(session, thread[0].api.token)))[0]


async def test_an_answer_streams_from_a_worker_and_is_stored_with_its_provenance(fleet, thread, socket):
    (desk, path), answer = thread, "返品 is possible. " * 200
    fleet.model.respond = lambda body: Answer(answer, delay=0.02)

    posted = desk.api.ok("POST", f"{path}/agent-messages", {"text": "Can we?", "clientMessageId": "c1"})
    heard = await heard_until(socket, "stream")
    while heard[-1].get("state") != "completed":
        heard += await heard_until(socket, "run")

    pieces = [each for each in heard if each["type"] == "stream"]
    assert "".join(each["text"] for each in pieces) == answer
    assert all(answer.startswith(each["text"], each["offset"]) for each in pieces)
    assert len(pieces) > 1
    # The alerts' sweep tells of the fixture's mail at a time of its own.
    of_the_inbox = ("agent_email:", "email.needs_owner")
    assert {each["surface"] for each in heard if not each["type"].startswith(of_the_inbox)} == {"email"}
    agent, owner = desk.api.ok("GET", f"{path}/agent-messages", limit=2)["items"]
    assert (owner["id"], owner["ownerAuthored"], owner["clientMessageId"]) == (posted["id"], True, "c1")
    assert (agent["text"], agent["eventOrigin"], agent["ownerAuthored"]) == (answer.strip(), "agent", False)
    assert "Can we?" in desk.api.ok("GET", f"/api/runs/{agent['runId']}")["context"]


async def test_an_action_is_announced_on_the_email_surface(fleet, thread, socket):
    desk, path = thread
    fleet.model.respond = replies_to_the_mail

    desk.api.ok("POST", f"{path}/agent-messages", {"text": "Answer it."})

    action = (await heard_until(socket, "action"))[-1]
    assert (action["surface"], action["conversationId"]) == ("email", path.rpartition("/")[2])


async def test_cancel_reaches_the_worker_and_hangs_up_on_the_model(fleet, thread, socket):
    desk, path = thread
    fleet.model.hung_up.clear()
    fleet.model.respond = lambda body: Answer("Let me think", fault=Fault.STALL, after_output=True)
    desk.api.ok("POST", f"{path}/agent-messages", {"text": "Think."})
    run_id = (await heard_until(socket, "stream"))[-1]["runId"]
    assert desk.api.ok("GET", f"{path}/agent-session")["activeRunId"] == run_id

    answers = [desk.api.ok("POST", f"{path}/agent-cancel")["cancelled"] for _ in range(2)]

    cancelled = (await heard_until(socket, "cancelled"))[-1]
    assert (answers, cancelled["runId"], cancelled["surface"]) == ([True, False], run_id, "email")
    assert fleet.model.hung_up.wait(10)
    assert desk.api.ok("POST", f"{path}/agent-session")["activeRunId"] is None


def test_a_thread_has_one_generation_at_a_time_and_answers_in_order(fleet, thread):
    (desk, path), generating, overlaps = thread, threading.Lock(), []

    def respond(body):
        overlaps.append(generating.locked())
        with generating:
            time.sleep(0.05)
        return Answer("Noted.")

    fleet.model.respond = respond
    posted = [desk.api.ok("POST", f"{path}/agent-messages", {"text": f"Note {n}"})["id"] for n in range(8)]

    def finished():
        runs = desk.api.ok("GET", f"{path}/agent-session")["runs"]
        return [run["messageId"] for run in runs[::-1] if run["messageId"] and run["state"] == "completed"]

    wait_for(lambda: len(finished()) == 8)
    assert (finished(), overlaps) == (posted, [False] * 8)
