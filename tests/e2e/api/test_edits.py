"""Settings over HTTP: no edit overwrites a change that its author has not seen."""

import pytest

from mailward.domain.agents.model import FailureKind, ModelFailure, Usage
from tests.support.served_world import inbox_path, serving
from tests.support.world import answers_the_mail

LIMITS = "/api/admin/settings"
FORM = {"address": "form@example.com", "kind": "form"}


@pytest.fixture
async def shop(world):
    async with serving(world) as served:
        desk = await world.desk()
        yield desk, await served.caller(desk)


def steps(name):
    return [{"type": "webhook", "url": f"https://hooks.example/{name}"}]


async def test_an_edit_over_an_unseen_change_is_refused_and_one_that_names_nothing_seen_is_not(shop):
    desk, api = shop
    inbox = inbox_path(desk)
    flow = await api.ok("POST", "/api/workflows", {"name": "Orders", "steps": steps("a")})
    article = await api.ok("POST", f"{inbox}/knowledge", {"title": "Hours", "text": "Nine to five."})
    for path, name, theirs, mine in [
        (inbox, "allowlist", ["a@example.com"], ["b@example.com"]),
        (inbox, "instructions", "Theirs", "Mine"),
        (inbox, "forwarders", [FORM], []),
        (f"/api/agents/{desk.agent.id}", "name", "Theirs", "Mine"),
        (f"/api/workflows/{flow['id']}", "steps", steps("b"), steps("c")),
        (f"{inbox}/knowledge/{article['id']}", "text", "Theirs", "Mine"),
        (LIMITS, "replyPrice", 2, 3),
    ]:
        first = (await api.ok("GET", path))[name]
        second = (await api.ok("PATCH", path, {name: theirs, "seen": {name: first}}))[name]

        status, error = await api.refusal("PATCH", path, {name: mine, "seen": {name: first}})

        assert (status, error["details"]["changed"], error["details"]["current"][name]) == (
            409,
            [name],
            second,
        )
        assert "secret" not in str(error).lower()
        assert (await api.ok("GET", path))[name] == second
        assert (await api.ok("PATCH", path, {name: mine}))[name] != second
        assert (await api.refusal("PATCH", path, {"seen": {"ownerId": None}}))[0] == 400


async def test_a_change_to_another_field_is_no_obstacle(shop):
    desk, api = shop
    await api.ok("PATCH", inbox_path(desk), {"signature": "Theirs"})
    saved = await api.ok("PATCH", inbox_path(desk), {"instructions": "Mine", "seen": {"instructions": ""}})
    assert (saved["signature"], saved["instructions"]) == ("Theirs", "Mine")


async def test_a_name_is_refused_twice_on_request_and_agents_that_share_one_stay_editable(shop):
    _, api = shop
    new = {"name": " SUPPORT ", "runtime": "webhook"}
    status, error = await api.refusal("POST", "/api/agents", {**new, "uniqueName": True})
    assert (status, error["message"]) == (
        409,
        "You already have an agent called Support. Choose another name.",
    )

    twin = f"/api/agents/{(await api.ok('POST', '/api/agents', new))['id']}"
    await api.ok("PATCH", twin, {"name": "SUPPORT", "webhookUrl": "https://a.example", "uniqueName": True})
    await api.ok("PATCH", twin, {"name": "Supp", "uniqueName": True})
    assert (await api.refusal("PATCH", twin, {"name": "support", "uniqueName": True}))[0] == 409


async def test_a_run_budget_cannot_be_raised_past_the_days_but_the_days_can_be_lowered(shop):
    _, api = shop
    status, error = await api.refusal("PATCH", LIMITS, {"budgetRun": 20_000_000, "replyPrice": 7})
    assert (status, error["details"]["field"]) == (400, "budgetRun")
    assert (await api.ok("GET", LIMITS))["replyPrice"] == 1

    await api.ok("PATCH", LIMITS, {"budgetRun": 20_000_000, "budgetDay": 20_000_000})
    await api.ok("PATCH", LIMITS, {"budgetDay": 1_000_000})


async def test_the_outlook_says_when_the_budget_is_used_up_and_estimates_are_listed_until_settled(
    world, shop
):
    desk, api = shop
    await world.receive(desk)
    await world.run_jobs()
    world.model.respond = lambda _: ModelFailure(FailureKind.REJECTED, "No", Usage(), False)
    await world.receive(desk)
    await world.run_jobs()
    (task,) = (await api.ok("GET", "/api/budget/tasks", estimated="true"))["items"]
    outlook = await api.ok("GET", "/api/budget/outlook")
    assert (outlook["usedUp"], outlook["waitingMails"], outlook["roomAt"]) == (False, 0, None)
    assert outlook["needed"] == outlook["usualReservation"] > 0

    world.model.respond = answers_the_mail
    await world.set_limits(desk, budget_day=task["budgetCharge"] + 1_000)
    await world.receive(desk)
    await world.run_jobs()
    outlook = await api.ok("GET", "/api/budget/outlook")
    assert (outlook["usedUp"], outlook["waitingMails"], outlook["roomAt"][10:16]) == (True, 1, "T00:00")

    await api.ok("POST", f"/api/admin/tasks/{task['id']}/settle", {"cost": 5})
    assert (await api.ok("GET", "/api/budget/tasks", estimated="true"))["items"] == []
