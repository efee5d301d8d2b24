"""Two members at one queue, each in a browser of their own and on a different process."""

import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.e2e.api.test_roles import REVIEWERS_PAGES
from tests.support.product import Api, Product, wait_for
from tests.web import test_mailbox
from tests.web.browser import DESKTOP, PASSWORD, serious_violations
from tests.web.test_mailbox import confirm, press, settled, visit
from tests.web.test_waiting import sent

browser, page = test_mailbox.browser, test_mailbox.page

DAY, NIGHT = "day@shop.example", "night@shop.example"


@pytest.fixture
def join(browser):
    """Follows an invitation in a new browser, which must meet no script error and no refusal."""
    faults = []

    def follow(url, server):
        page = contexts.enter_context(browser.new_context(base_url=server.url, viewport=DESKTOP)).new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("response", lambda response: response.status == 403 and faults.append(response.url))
        page.goto("/signin" + url.partition("/signin")[2])
        press(page, "Continue")
        expect(page.get_by_role("heading", name="Your sign-in")).to_be_visible()
        return page

    with ExitStack() as contexts:
        yield follow
    assert faults == []


@pytest.fixture
def second_process(product):
    shared = {name: value for name, value in product.settings.items() if not name.endswith("_port")}
    with Product(product.data_dir.with_name("second"), **shared) as served:
        yield served


def rows(page):
    return page.get_by_role("list", name="Threads").get_by_role("listitem")


def subject(page):
    return page.locator("h2.subject")


def test_two_members_work_one_queue(product, second_process, join):
    desk = product.desk(replyPolicy="review")
    mails = {
        name: settled(product, desk, subject=name) for name in ("Kettle", "Lantern", "Mirror", "Napkins")
    }
    invited = [
        desk.api.ok("POST", "/api/members", {"email": each, "role": "reviewer"}) for each in (DAY, NIGHT)
    ]
    day, night = join(invited[0]["url"], product), join(invited[1]["url"], second_process)

    visit(night, desk, mails["Mirror"], tab="needs_you")
    press(night, "Assign to me")
    visit(day, desk, mails["Napkins"], tab="needs_you")
    expect(rows(day).filter(has_text="Mirror")).to_contain_text("night")
    press(day, "Unassigned")
    expect(rows(day)).to_have_count(3)
    press(day, "Unassigned")
    press(night, "Mine")
    expect(rows(night)).to_have_count(1)
    press(night, "Mine")

    night.get_by_text("Other threads from this sender").click()
    night.locator(".related").get_by_role("link", name="Napkins").click()
    expect(day.get_by_text(f"{NIGHT} has this open")).to_be_visible()
    expect(night.get_by_text(f"{DAY} has this open")).to_be_visible()
    assert serious_violations(day) == []

    # Both presses are held back, and then reach the two processes together.
    held = []
    for page in (day, night):
        page.route("**/approve", lambda route: held.append(route))
        press(page, "Approve and send")
    wait_for(lambda: day.evaluate("1") and len(held) == 2)
    for route in held:
        route.continue_()

    first = wait_for(lambda: desk.mail(mails["Napkins"]["id"])["replies"][0]["approvedBy"])
    expect((night if first == DAY else day).get_by_text(f"{first} had already approved it")).to_be_visible()
    # Each goes on to the next thread that is not somebody else's.
    expect(subject(day)).to_have_text("Lantern")
    expect(subject(night)).to_have_text("Mirror")
    wait_for(lambda: desk.mail(mails["Napkins"]["id"])["answered"])
    assert len(sent(product, desk)) == 1
    approvals = [
        each for each in desk.api.ok("GET", "/api/audit")["items"] if each["action"] == "reply.approved"
    ]
    assert [each["person"] for each in approvals] == [first]

    rows(night).filter(has_text="Lantern").get_by_role("link").click()
    expect(day.get_by_text(f"{NIGHT} has this open")).to_be_visible()
    rows(night).filter(has_text="Kettle").get_by_role("link").click()
    expect(day.locator(".company")).to_be_empty()

    desk.api.ok("DELETE", f"/api/members/{invited[1]['id']}")
    # Sooner than a socket checks its own credential.
    expect(night.get_by_role("heading", name="Sign in")).to_be_visible(timeout=10_000)
    expect(rows(day).filter(has_text="Mirror")).not_to_contain_text("night")
    for name in ("Kettle", "Mirror"):
        press(day, "Reject")
        expect(subject(day)).to_have_text(name)
    press(day, "Reject")
    expect(day.get_by_text("Nothing needs you")).to_be_visible()
    expect(day.get_by_text(f"Rejected by {DAY}.")).to_be_visible()


def test_an_invited_reviewer_is_offered_only_what_they_can_do(page, product, join):
    desk = product.desk(replyPolicy="review")
    draft, held = settled(product, desk), settled(product, desk, "stranger@example.org")
    visit(page, desk)
    page.goto("/settings/members")
    page.get_by_label("Their email address").fill("Help@Shop.example ")
    press(page, "Invite")
    link = page.get_by_role("dialog").locator("code").inner_text()
    confirm(page, "Done")
    assert serious_violations(page) == []

    reviewer = join(link, product)
    for label in ("New password", "New password again"):
        reviewer.get_by_label(label, exact=True).fill(PASSWORD)
    press(reviewer, "Save password")
    expect(reviewer.get_by_text("Password saved")).to_be_visible()
    desk.api.ok("PATCH", desk.path, {"paused": True})
    for mail in (held, draft):
        visit(reviewer, desk, mail, tab="all")
        expect(reviewer.get_by_text("This inbox is paused")).to_be_visible()
        expect(reviewer.get_by_label("Assigned to")).to_be_visible()
        links = reviewer.locator("a[href^='/'], a[href^='#']").evaluate_all(
            "all => all.map((each) => each.pathname)"
        )
        assert {each for each in links if not each.startswith("/api/")} == REVIEWERS_PAGES
        for name in ("Delete thread", "Resume", "Allow sender", "What the agent saw", "Start an article"):
            expect(reviewer.get_by_role("button", name=name)).to_have_count(0)

    page.get_by_label("Role of help@shop.example").select_option("admin")
    expect(reviewer.get_by_role("link", name="Settings")).to_be_visible()


def test_the_command_line_manages_members(product):
    owner = product.owner().ok("GET", "/api/me")["email"]

    def run(*arguments):
        done = product.cli("member", *arguments, "--owner", owner, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    added = run("add", DAY, "--role", "Reviewer")
    assert added.keys() == {"memberId", "token"}
    with Api(product.url, added["token"]) as member:
        me = member.ok("GET", "/api/me")
        assert (me["personId"], me["role"]) == (added["memberId"], "reviewer")
        assert run("role", DAY.upper(), "admin")["role"] == "admin"
        assert "/signin?token=" in run("reset", added["memberId"])["url"]
        assert member.get("/api/me").status_code == 401
    run("remove", DAY, "--yes")
    assert run("list")["items"] == []
