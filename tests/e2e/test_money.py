"""Points, budget and replies over HTTP, with two `serve` processes on one database."""

import smtplib
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.support.mails import CUSTOMER, compose
from tests.support.money import CALL_COST, RESERVATION
from tests.support.product import Api, Product, limits, replies_to_the_mail, wait_for
from tests.support.servers.model_server import Answer, Fault
from tests.support.servers.relay import DROP, STALL

CALLERS = 50
SETTINGS = "/api/admin/settings"


@pytest.fixture(scope="module")
def twin(product, tmp_path_factory):
    shared = {name: value for name, value in product.settings.items() if not name.endswith("_port")}
    shared["transport"] += "?timeout=3"
    with Product(tmp_path_factory.mktemp("twin"), **shared) as second:
        yield second


@pytest.fixture
def at_once(product, twin):
    """Calls `call(process, number)` from 50 threads that start together, half on each process."""

    def run(call):
        start = threading.Barrier(CALLERS)

        def caller(number):
            start.wait()
            return call((product, twin)[number % 2], number)

        with ThreadPoolExecutor(CALLERS) as pool:
            return list(pool.map(caller, range(CALLERS)))

    return run


def outside_desk(product, points=1_000):
    desk = product.desk("mcp", api=product.owner(points), replyPolicy="auto")
    return desk, desk.key()


def post_reply(process, key, mail, text="It ships today."):
    body = {"inboundId": mail["id"], "text": text, "followUp": True}
    return key.post(f"{process.url}/api/actions/arinova.email.reply", json=body)


def flood(at_once, desk):
    """Each caller has its mail ready and its connection open before any of them sends."""
    ready = threading.Barrier(CALLERS, timeout=60)

    def send(process, number):
        raw = compose(desk.address, f"customer{number}@example.com")
        with smtplib.SMTP("127.0.0.1", process.smtp_port, local_hostname="sender.example") as smtp:
            smtp.ehlo()
            ready.wait()
            smtp.sendmail(CUSTOMER, desk.address, raw)

    at_once(send)
    return desk.mails()


def relayed(product, desk):
    return sum(mail.sender == desk.address for mail in product.relay.received)


def balance(api):
    """Checked against the ledger, read in pages."""
    total, query = 0, {"limit": 20}
    while query.get("cursor", "") is not None:
        page = api.ok("GET", "/api/points/history", **query)
        total += sum(entry["paid"] + entry["free"] for entry in page["items"])
        query["cursor"] = page["nextCursor"]
    assert api.ok("GET", "/api/points")["balance"] == total
    return total


def spending(api):
    month = api.ok("GET", "/api/budget")["month"]
    return month["actual"], month["estimated"], month["reserved"]


def error(response):
    return response.status_code, response.json()["error"]["code"]


def owner_id(product):
    """Of the owner who was added last."""
    return product.operator.ok("GET", "/api/admin/owners", limit=1)["items"][0]["id"]


def test_concurrent_runs_never_pass_the_budget(product, at_once, monkeypatch):
    desk, release, before = product.desk(), threading.Event(), len(product.model.requests)
    cut = Answer("Half an answer", fault=Fault.CUT, after_output=True)
    monkeypatch.setattr(product.model, "respond", lambda _: release.wait(60) and cut)

    def reasons():
        return Counter(mail["reason"] for mail in desk.mails())

    with limits(product, budgetMonth=4 * RESERVATION - 1):
        try:
            flood(at_once, desk)
            wait_for(lambda: "queued" not in reasons())
            reserved = sum(task["reservation"] for task in desk.api.ok("GET", "/api/budget/tasks")["items"])
            assert (reasons(), spending(desk.api)) == ({"running": 3, "budget": 47}, (0, 0, reserved))
        finally:
            release.set()
        wait_for(lambda: reasons() == {"model_failure": 3, "budget": 47})
        assert (len(product.model.requests) - before, spending(desk.api)) == (3, (0, reserved, 0))
        desk.api.ok("DELETE", f"/api/agents/{desk.agent_id}")  # or the rest would run in later tests


def test_concurrent_mail_never_passes_the_balance(product, at_once):
    desk, _ = outside_desk(product, points=40)

    mails = flood(at_once, desk)

    assert Counter(mail["reason"] for mail in mails) == {"awaiting_agent": 40, "insufficient_credit": 10}
    assert balance(desk.api) == 0


@pytest.mark.parametrize(
    ("spare", "sent", "refusal"), [(7, 7, 402), (100, 20, 409)], ids=["balance", "inbox limit"]
)
def test_concurrent_replies_never_pass_the_balance_or_the_inbox_limit(product, at_once, spare, sent, refusal):
    desk, key = outside_desk(product, CALLERS + spare)
    mails = flood(at_once, desk)

    answers = at_once(lambda process, n: post_reply(process, key, mails[n]))

    assert Counter(answer.status_code for answer in answers) == {200: sent, refusal: CALLERS - sent}
    assert (relayed(product, desk), balance(desk.api)) == (sent, spare - sent)


def test_concurrent_replies_never_pass_the_recipient_limit(product, at_once):
    desk, key = outside_desk(product)
    mail = product.send(desk)

    answers = at_once(lambda process, n: post_reply(process, key, mail, f"Answer {n}."))

    refusals = [answer for answer in answers if not answer.is_success]
    assert Counter(map(error, refusals)) == {(409, "resource_conflict"): 45}
    assert all(86_000 < int(answer.headers["Retry-After"]) <= 86_400 for answer in refusals)
    assert (relayed(product, desk), balance(desk.api)) == (5, 994)


def test_one_fingerprint_from_many_callers_is_sent_and_debited_once(product, at_once):
    desk, key = outside_desk(product)
    mail = product.send(desk)

    answers = at_once(lambda process, _: post_reply(process, key, mail))

    assert len({answer.json()["id"] for answer in answers}) == 1
    assert (relayed(product, desk), balance(desk.api)) == (1, 998)


def test_one_grant_from_many_callers_is_posted_once(product, at_once):
    api, operator = product.owner(0), product.operator
    path, body = f"/api/admin/owners/{owner_id(product)}/points", {"paid": 5, "idempotencyKey": "invoice"}

    answers = at_once(lambda process, _: operator.post(process.url + path, json=body))

    assert (len({answer.json()["id"] for answer in answers}), balance(api)) == (1, 5)


def test_a_setting_changed_in_one_process_binds_the_other_at_once(product, twin):
    desk, key = outside_desk(product, points=100)
    mail = twin.send(desk)
    post_reply(twin, key, mail, "One.")

    with limits(product, replyPrice=10, repliesPerRecipientDay=2):
        assert Api(twin.url, desk.api.token).ok("GET", "/api/points")["prices"]["replyPrice"] == 10
        assert [post_reply(twin, key, mail, text).status_code for text in ("Two.", "Three.")] == [200, 409]

    assert post_reply(twin, key, mail, "Three.").status_code == 200
    assert balance(desk.api) == 100 - 1 - 1 - 10 - 1


@pytest.mark.parametrize("fault", [STALL, DROP])
def test_a_relay_that_goes_quiet_after_the_final_dot_never_gets_a_second_mail(product, twin, fault):
    desk, key = outside_desk(product)
    mail = product.send(desk)
    product.relay.faults.append(fault)

    receipts = [post_reply(process, key, mail).json() for process in (twin, product, twin)]

    assert {(each["state"], each["outcomeUnknown"]) for each in receipts} == {("transient_error", True)}
    shown = desk.mail(mail["id"])
    (reply,) = shown["replies"]
    assert (shown["reason"], reply["attempts"], reply["nextAttemptAt"]) == ("delivery_unknown", 1, None)
    retry = f"{desk.path}/replies/{reply['id']}/retry"
    assert error(desk.api.post(retry)) == (409, "resource_conflict")
    assert relayed(product, desk) == 1

    assert desk.api.ok("POST", retry, {"confirmDuplicate": True})["state"] == "sent"
    assert balance(desk.api) == 998


def test_a_relay_that_refuses_for_now_and_then_for_good_ends_in_a_refund(product):
    desk, key = outside_desk(product)
    mail = product.send(desk)
    product.relay.faults += ["451 4.3.0 Busy", "550 5.7.1 No"]

    delayed = post_reply(product, key, mail).json()
    failed = desk.api.ok("POST", f"{desk.path}/replies/{delayed['id']}/retry")

    assert (delayed["state"], delayed["outcomeUnknown"]) == ("transient_error", False)
    assert (failed["state"], failed["refunded"]) == ("permanent_error", True)
    assert (relayed(product, desk), balance(desk.api)) == (0, 999)


def test_a_draft_is_approved_and_its_bounce_suppresses_the_address(product):
    desk = product.desk("mcp")
    key, mail = desk.key(), product.send(desk)
    draft = post_reply(product, key, mail).json()
    assert (draft["state"], draft["hold"], relayed(product, desk)) == (
        "pending_approval",
        "agent_wide_key",
        0,
    )
    approve = f"{desk.path}/replies/{draft['id']}/approve"
    assert desk.api.post(approve, json={"text": "Other words."}).status_code == 400
    assert key.post(approve).status_code in (401, 403)
    assert desk.api.ok("POST", approve)["state"] == "sent"

    sent_id = product.relay.received[-1].message["Message-ID"]
    headers = {"In_Reply_To": sent_id, "X_Failed_Recipients": CUSTOMER}
    bounce = compose(
        desk.address, "mailer-daemon@example.com", "Undelivered", "550 5.1.1 No such user", **headers
    )
    product.send_raw(bounce, desk.address, "")

    (entry,) = desk.api.ok("GET", "/api/suppressions")["items"]
    assert (entry["address"], entry["trouble"]) == (CUSTOMER, "hard_bounce")
    assert error(post_reply(product, key, mail, "Again.")) == (409, "resource_conflict")
    desk.api.ok("DELETE", f"/api/suppressions/{entry['id']}")
    assert post_reply(product, key, mail, "Again.").is_success


@pytest.mark.parametrize(
    ("after_output", "failures", "why"),
    [(False, ["connection", None], None), (True, ["connection"], "model_failure")],
)
def test_a_cut_stream_is_retried_only_before_output_and_is_charged_until_settled(
    product, monkeypatch, after_output, failures, why
):
    desk, operator, before = product.desk(), product.operator, len(product.model.requests)
    answers = [Answer("Half an answer", fault=Fault.CUT, after_output=after_output)]
    monkeypatch.setattr(
        product.model, "respond", lambda body: answers.pop() if answers else replies_to_the_mail(body)
    )

    mail = product.send(desk)

    wait_for(lambda: spending(desk.api) == (0, RESERVATION, 0))
    (task,) = desk.api.ok("GET", "/api/budget/tasks")["items"]
    assert [attempt["failure"] for attempt in task["attempts"]] == failures
    assert (task["actualCost"], task["budgetChargeReason"]) == (None, "usage_unknown")
    assert (len(product.model.requests) - before, desk.mail(mail["id"])["reason"]) == (len(failures), why)
    assert operator.ok("GET", f"/api/admin/owners/{owner_id(product)}/tasks")["items"] == [task]

    settle = f"/api/admin/tasks/{task['id']}/settle"
    settled = operator.ok("POST", settle, {"cost": CALL_COST})
    assert (settled["actualCost"], settled["budgetCharge"]) == (CALL_COST, RESERVATION)
    assert error(operator.post(settle, json={"cost": 1})) == (409, "resource_conflict")
    assert spending(desk.api) == (CALL_COST, 0, 0)
    days = desk.api.ok("GET", "/api/budget/days")["items"]
    assert (len(days), sum(day["actual"] for day in days)) == (30, CALL_COST)


def test_a_budget_refusal_shows_on_the_mail_which_is_answered_once_there_is_room(product):
    desk = product.desk()
    with limits(product, budgetDay=0):
        mail = product.send(desk)
        wait_for(lambda: desk.mail(mail["id"])["reason"] == "budget")
        posted = desk.api.post(
            f"{desk.path}/threads/{mail['threadKey']}/agent-messages", json={"text": "Go."}
        )
        assert error(posted) == (402, "budget_exceeded")
        assert posted.json()["error"]["details"]["day"] == {
            "limit": 0,
            "actual": 0,
            "estimated": 0,
            "reserved": 0,
        }

    wait_for(lambda: desk.mail(mail["id"])["answered"])
    assert balance(desk.api) == 998


def test_an_operator_grants_and_reverses_points(product):
    api, operator = product.owner(10), product.operator
    ledger = f"/api/admin/owners/{owner_id(product)}/points"

    entry = operator.ok("POST", ledger, {"paid": 5, "free": 2, "note": "Invoice 7"})
    points = api.ok("GET", "/api/points")
    reversal = operator.ok("POST", f"/api/admin/points/{entry['id']}/reverse", {"note": "Not paid"})

    assert (points["balance"], points["paid"], points["free"]) == (17, 15, 2)
    assert (reversal["undoes"], balance(api)) == (entry["id"], 10)
    assert [each["kind"] for each in operator.ok("GET", ledger)["items"]] == ["reversal", "grant", "grant"]


def test_an_operator_gives_an_alias_and_deletes_an_owner(product):
    (desk, key), operator = outside_desk(product), product.operator
    alias = operator.ok("POST", "/api/admin/aliases", {"agentId": desk.agent_id, "address": " Billing "})
    assert operator.ok("GET", "/api/admin/aliases")["items"] == [alias]
    product.send_raw(compose(alias["address"]), alias["address"])

    post_reply(product, key, desk.mails()[0])

    assert product.relay.received[-1].sender == "billing@agents.example"
    operator.ok("DELETE", f"/api/admin/aliases/{alias['address']}")
    assert operator.ok("GET", "/api/admin/aliases")["items"] == []
    operator.ok("DELETE", f"/api/admin/owners/{owner_id(product)}")
    assert desk.api.get("/api/points").status_code == 401


def test_every_operator_route_is_closed_to_owners_and_agents(product):
    desk, key = outside_desk(product)
    paths = desk.api.ok("GET", "/openapi.json")["paths"]
    routes = [(method, path) for path in paths if path.startswith("/api/admin/") for method in paths[path]]
    assert len(routes) >= 13

    for method, path in routes:
        url = "/".join(str(uuid4()) if part.startswith("{") else part for part in path.split("/"))
        assert desk.api.request(method, url).status_code == 403, path
        assert key.request(method, url).status_code in (401, 403), path


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("PATCH", "settings", {"replyPrice": -1}, 400),
        ("PATCH", "settings", {"replyPrice": 1.5}, 400),
        ("PATCH", "settings", {"replyPrice": True}, 400),
        ("PATCH", "settings", {"replyPrice": 10**16}, 400),
        ("PATCH", "settings", {"replyPrice": 2, "no\x00such": 1}, 400),
        ("POST", "owners/{}/points", {}, 400),
        ("POST", "owners/{}/points", {"paid": -5}, 400),
        ("POST", "owners/{}/points", {"paid": 5}, 404),
        ("POST", "points/{}/reverse", {}, 404),
        ("POST", "tasks/{}/settle", {}, 400),
        ("POST", "tasks/{}/settle", {"cost": 0}, 404),
    ],
)
def test_an_operators_mistake_is_refused_and_changes_nothing(product, method, path, body, status):
    operator = product.operator

    assert operator.request(method, "/api/admin/" + path.format(uuid4()), json=body).status_code == status
    assert operator.ok("GET", SETTINGS)["replyPrice"] == 1
