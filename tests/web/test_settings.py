"""Settings, workflows, spending and the start page in Chromium, while others change things too."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.product import limits, wait_for
from tests.support.servers.model_server import Answer
from tests.web.browser import PASSWORD, serious_violations, sign_in
from tests.web.test_mailbox import browser, confirm, page, press, settled  # noqa: F401 (fixtures)

# ruff: noqa: F811


def settings(page, desk, section):
    if not page.context.cookies():
        sign_in(page.context, desk.api)
    page.goto(f"/settings/{section}?inbox={desk.inbox_id}")


def stored(desk, name):
    return desk.api.ok("GET", desk.path)[name]


@pytest.mark.parametrize("hears_events", [True, False])
def test_saving_senders_keeps_what_was_allowed_and_removed_elsewhere(page, product, hears_events):
    desk = product.desk("mcp", allowlist=["a@example.com", "b@example.com"])
    if not hears_events:
        page.route_web_socket("**/api/events*", lambda _: None)
    settings(page, desk, "senders")
    box = page.get_by_label("Allowed senders")
    box.fill("a@example.com\nb@example.com\njohn.smith gmail.com")
    desk.api.ok("PATCH", desk.path, {"allowlist": ["b@example.com", "theirs@example.com"]})
    press(page, "Save senders")
    expect(page.get_by_role("alert")).to_contain_text("john.smith gmail.com")

    box.fill("a@example.com\nb@example.com\nmine@example.com")
    press(page, "Save senders")
    expect(box).to_have_value("theirs@example.com\nb@example.com\nmine@example.com")
    assert stored(desk, "allowlist") == box.input_value().split()


def test_a_form_follows_changes_and_asks_before_it_replaces_one(page, product):
    desk = product.desk("mcp", instructions="First")
    settings(page, desk, "behaviour")
    instructions = page.get_by_label("Standing instructions")
    instructions.focus()
    page.keyboard.insert_text("x" * 8_000)
    assert "8,005 characters" in instructions.evaluate("box => box.validationMessage")
    instructions.fill("Mine")
    desk.api.ok("PATCH", desk.path, {"instructions": "Theirs", "signature": "Shop", "replyPolicy": "review"})
    expect(page.get_by_label("Signature")).to_have_value("Shop")
    expect(page.get_by_label("Review everything")).to_be_checked()

    press(page, "Save instructions")
    expect(page.get_by_role("dialog")).to_contain_text("Theirs")
    assert serious_violations(page) == []
    confirm(page, "Cancel")
    expect(instructions).to_have_value("Mine")
    assert stored(desk, "instructions") == "Theirs"
    press(page, "Save instructions")
    confirm(page, "Replace it with mine")
    wait_for(lambda: stored(desk, "instructions") == "Mine")


def test_the_address_follows_a_change_and_warns_before_a_paid_name_is_freed(page, product):
    owner = product.owner(5_000)
    gone = product.desk("mcp", api=owner)
    owner.ok("POST", f"{gone.path}/address", {"slug": "lamp_corner"})
    desk = product.desk("mcp", api=owner)

    def overtaken(route):
        before = route.fetch()
        owner.ok("DELETE", f"/api/agents/{gone.agent_id}")
        page.wait_for_timeout(300)
        route.fulfill(response=before)

    page.route("**/held-addresses", overtaken, times=1)
    settings(page, desk, "address")
    press(page, "Use lamp_corner@agents.example")
    expect(page.get_by_role("dialog")).to_contain_text("It costs nothing.")
    confirm(page, "Take it")
    expect(page.locator("main .copyable")).to_contain_text("lamp_corner@")

    for _ in range(10):
        rotated = owner.ok("POST", f"{desk.path}/rotate", {"confirmCustomLoss": True})
    expect(page.locator("main .copyable")).to_contain_text(rotated["address"])
    press(page, "New random address")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("lamp_corner@.*Anybody can buy it"))


def test_a_failing_workflow_shows_why_and_can_be_stopped_mended_and_retried(page, product):
    owner = product.owner()
    steps = [{"type": "webhook", "url": f"{product.url}/nothing-here"}]
    flow = owner.ok("POST", "/api/workflows", {"name": "Orders", "active": True, "steps": steps})
    desk = product.desk("mcp", api=owner, workflowId=flow["id"])
    product.send(desk, subject="Order 17")
    settings(page, desk, "workflows")

    press(page, "Runs of Orders")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("HTTP 404.*Next try"))
    assert serious_violations(page) == []
    confirm(page, "Stop")
    expect(page.get_by_role("dialog")).to_contain_text("Stopped by hand")
    confirm(page, "Retry")
    expect(page.get_by_text("Retrying")).to_be_visible()
    page.keyboard.press("Escape")

    press(page, "Edit Orders")
    page.get_by_label("Active").uncheck()
    for _ in range(3):
        page.keyboard.press("Escape")
        expect(page.get_by_text("Discard what you wrote?")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(1)
    press(page, "Save workflow")
    expect(page.get_by_role("dialog", name="Switch off Orders?")).to_contain_text(desk.address)
    press(page, "Switch it off")
    expect(page.get_by_role("dialog")).to_have_count(0)

    product.send(desk, subject="Order 18")
    press(page, "Runs of Orders")
    expect(page.get_by_role("row", name="Order 18")).to_contain_text("Skipped")
    page.get_by_role("link", name="Order 17").click()
    expect(page.get_by_role("heading", name="Order 17")).to_be_visible()


def test_spending_follows_the_runs_lists_estimates_and_says_when_the_budget_is_gone(page, product):
    desk = product.desk()
    sign_in(page.context, desk.api)
    page.goto("/spending")
    expect(page.locator("#estimates")).to_contain_text("There are none.")
    product.model.respond = lambda _: Answer("No", status=400)
    settled(product, desk)
    expect(page.locator("#estimates")).to_contain_text("A model call failed")
    expect(page.locator("#points")).to_contain_text("Mail received")

    with limits(product, budgetDay=1_000):
        product.send(desk)
        expect(page.locator(".notice")).to_contain_text("The model budget is too small. 1 mail waits")
        assert serious_violations(page) == []
    expect(page.locator(".notice")).to_have_count(0)


def test_start_ignores_a_hidden_url_and_makes_one_agent_of_a_name(page, product):
    owner = product.owner()
    sign_in(page.context, owner)
    page.goto("/spending")
    page.get_by_role("link", name="Get started").click()
    page.get_by_role("radio", name="Webhook").check()
    page.get_by_label("Webhook URL").fill("not a url")
    page.get_by_role("radio", name="MCP client").check()
    press(page, "Create agent")
    expect(page.get_by_text("Support has an address")).to_be_visible()
    page.go_back()
    expect(page).to_have_url("/spending")
    page.goto("/start")
    expect(page.get_by_text("Support has an address")).to_be_visible()

    page.goto("/settings/agents")
    press(page, "New agent")
    page.get_by_label("Name", exact=True).fill("support")
    press(page, "Create agent")
    expect(page.get_by_role("alert")).to_contain_text("You already have an agent called Support.")


def test_the_next_owner_at_a_browser_lands_in_their_own_mailbox(page, product):
    first, second = product.desk("mcp"), product.desk("mcp")
    second.api.ok("POST", "/password", {"password": PASSWORD})
    settings(page, first, "address")
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    page.goto(f"/email?inbox={first.inbox_id}")
    page.get_by_label("Email").fill(second.api.ok("GET", "/api/me")["email"])
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.locator(".inbox-address")).to_contain_text(second.address)

    unnamed = product.cli("login")
    assert unnamed.returncode != 0 and "--owner" in unnamed.stderr and "token" not in unnamed.stdout


def test_the_alerts_page_asks_before_it_replaces_what_the_operator_has_set(page, product):
    owner = product.owner()
    email = owner.ok("GET", "/api/me")["email"]
    product.desk("mcp", api=owner)
    sign_in(page.context, owner)
    page.goto("/alerts")
    expect(page.get_by_role("radio", name="At once")).to_be_checked()

    product.cli("alerts", "set", "never", "--owner", email)
    press(page, "Save alerts")
    expect(page.get_by_role("radio", name="Never")).to_be_checked()

    product.cli("alerts", "set", "daily", "--owner", email)
    page.get_by_role("radio", name="At once").check()
    press(page, "Save alerts")
    expect(page.get_by_role("dialog")).to_contain_text("Daily")
    assert owner.ok("GET", "/api/me/alerts")["frequency"] == "daily"
    confirm(page, "Replace it with mine")
    expect(page.get_by_role("row").filter(has_text=email)).not_to_contain_text("Off")
    assert owner.ok("GET", "/api/me/alerts")["frequency"] == "at_once"

    product.cli("owner", "email", f"theirs-{email}", "--owner", email)
    page.get_by_label("Email address").fill(f"mine-{email}")
    page.get_by_label("Current password").fill(PASSWORD)
    press(page, "Change address")
    expect(page.get_by_role("dialog")).to_contain_text(f"theirs-{email}")
    confirm(page, "Replace it with mine")
    expect(page.get_by_text(f"mine-{email} is told")).to_be_visible()
