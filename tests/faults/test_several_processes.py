"""Two servers and two workers on one database behave as one."""

from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from tests.faults.checks import POINTS, logged_errors
from tests.faults.fleet import Fleet
from tests.faults.traffic import Letter, offer
from tests.support.product import Api, wait_for
from tests.support.servers.model_server import Answer, Fault

# Two in each of the four processes.
SLOTS = 8


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("several"), worker_concurrency=2) as fleet:
        yield fleet


@pytest.fixture
def fleet(_running):
    _running.model.requests.clear()
    _running.relay.received.clear()
    yield _running
    _running.settle()
    assert logged_errors(_running) == []


def send_at_once(fleet, letters):
    """To the two servers in turn."""
    with ThreadPoolExecutor(SLOTS) as pool:
        answers = pool.map(offer, fleet.servers * len(letters), letters)
        assert list(answers) == [250] * len(letters)


def test_one_mail_offered_to_both_servers_is_stored_charged_and_answered_once(fleet):
    desk = fleet.new_desk()
    send_at_once(fleet, [Letter(desk)] * 8)
    fleet.settle()

    assert [mail["answered"] for mail in desk.mails()] == [True]
    assert (len(fleet.model.asked), len(fleet.relay.received)) == (1, 1)
    assert desk.api.ok("GET", "/api/points")["balance"] == POINTS - 2


def test_all_four_share_the_work_and_none_repeats_it(fleet):
    desk = fleet.new_desk()
    with fleet.model.held():
        send_at_once(fleet, [Letter(desk) for _ in range(SLOTS + 4)])
        wait_for(lambda: len(fleet.model.asked) >= SLOTS)
        taken = fleet.sql("SELECT count(*) FROM procrastinate_jobs WHERE status = 'doing' GROUP BY worker_id")
        assert taken == [(2,)] * 4
    fleet.settle()

    assert sorted(fleet.model.asked) == sorted(mail["id"] for mail in desk.mails())
    assert len(fleet.relay.received) == SLOTS + 4


def test_a_thread_that_arrives_at_both_servers_has_one_run_at_a_time_and_one_answer(fleet):
    desk = fleet.new_desk()
    first = Letter(desk)
    with fleet.model.held():
        send_at_once(fleet, [first])
        send_at_once(fleet, [first.follow_up() for _ in range(5)])
        unfinished = "SELECT 1 FROM procrastinate_jobs WHERE task_name = 'wake'"
        wait_for(lambda: len(fleet.sql(unfinished)) == 1 and fleet.model.asked)
        assert fleet.model.asked == fleet.stored(first)
    fleet.settle()

    mails = desk.mails()
    assert len({mail["threadKey"] for mail in mails}) == 1
    assert fleet.model.asked == [mails[-1]["id"], mails[0]["id"]]
    assert (len(fleet.relay.received), {mail["answered"] for mail in mails}) == (1, {True})


def test_a_reply_limit_counts_the_replies_of_all_processes(fleet):
    desk = fleet.new_desk()
    limits = fleet.operator.ok("GET", "/api/admin/settings")
    fleet.operator.ok("PATCH", "/api/admin/settings", {"repliesPerRecipientDay": 3})
    try:
        with fleet.model.held():
            send_at_once(fleet, [Letter(desk) for _ in range(SLOTS)])
            wait_for(lambda: len(fleet.model.asked) == SLOTS)
        wait_for(lambda: {mail["reason"] for mail in desk.mails()} <= {None, "reply_limit"})

        assert len(fleet.relay.received) == 3
        assert [mail["reason"] for mail in desk.mails()].count("reply_limit") == SLOTS - 3
    finally:
        desk.api.ok("DELETE", desk.path)
        fleet.operator.ok("PATCH", "/api/admin/settings", limits)


def test_an_address_retired_at_one_server_takes_no_more_mail_at_the_other(fleet):
    desk, other = fleet.new_desk(), fleet.servers[1]
    assert offer(other, Letter(desk)) == 250

    desk.api.ok("POST", f"{desk.path}/rotate")

    assert offer(other, Letter(desk)) in (451, 550)
    assert offer(other, Letter(desk)) == 550
    assert len(desk.mails()) == 1


def test_a_cancel_at_a_server_stops_the_model_call_wherever_it_runs(fleet):
    desk = fleet.new_desk()
    fleet.model.faults += [Answer(fault=Fault.SILENCE)] * SLOTS
    send_at_once(fleet, [Letter(desk) for _ in range(SLOTS)])
    wait_for(lambda: len(fleet.model.asked) == SLOTS)

    with Api(fleet.servers[1].url, desk.api.token) as other:
        for mail in desk.mails():
            other.ok("POST", f"{desk.path}/threads/{mail['threadKey']}/agent-cancel")
    fleet.settle()  # the model never answers, so only a hang-up ends these jobs

    assert [mail["reason"] for mail in desk.mails()] == ["cancelled"] * SLOTS
    assert desk.api.ok("GET", "/api/budget")["day"]["reserved"] == 0


async def test_a_socket_at_one_server_hears_of_mail_at_the_other(fleet):
    desk = fleet.new_desk()
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {desk.api.token}"}) as session,
        session.ws_connect(f"{fleet.servers[0].url}/api/events") as socket,
    ):
        while (await socket.receive_json(timeout=20))["type"] != "ready":
            pass
        assert offer(fleet.servers[1], Letter(desk)) == 250

        while (event := await socket.receive_json(timeout=20))["type"] != "agent_email:changed":
            pass
        assert event["inboxId"] == desk.inbox_id


def test_one_owners_flood_does_not_keep_another_owners_mail_behind_it(fleet):
    flooded, quiet = fleet.new_desk(), fleet.new_desk()
    letters = [Letter(quiet) for _ in range(3)]
    with fleet.model.held():
        send_at_once(fleet, [Letter(flooded) for _ in range(100)])
        send_at_once(fleet, letters)
    fleet.settle()

    # Ahead of them are the runs under way, an owner's first 16 wakeups, and any that overtook in a race.
    places = [fleet.model.asked.index(*fleet.stored(letter)) for letter in letters]
    assert max(places) < 50
    assert len(fleet.relay.received) == 103
