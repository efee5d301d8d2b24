"""What a new user trips over: unsaved forms, small budgets, and things deleted elsewhere."""

import re

from playwright.sync_api import expect

from tests.support.product import limits
from tests.web.browser import serious_violations, sign_in
from tests.web.test_mailbox import browser, confirm, page, press, settled, visit  # noqa: F401 (fixtures)
from tests.web.test_settings import settings, stored

# ruff: noqa: F811


def test_start_asks_before_a_link_loses_instructions_that_another_form_did_not_save(page, product):
    desk = product.desk()
    sign_in(page.context, desk.api)
    page.goto(f"/start?inbox={desk.inbox_id}")
    page.get_by_label("Standing instructions").fill("Be brief.")
    page.get_by_label("Allowed senders").fill("Example.ORG")
    press(page, "Save senders")
    expect(page.get_by_text("Senders saved")).to_be_visible()

    page.get_by_role("link", name="Open the rehearsal").click()
    expect(page.get_by_role("dialog")).to_contain_text("Standing instructions")
    confirm(page, "Cancel")
    press(page, "Save")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    page.get_by_role("link", name="Open the rehearsal").click()
    expect(page).to_have_url(re.compile("/settings/rehearsal"))
    assert stored(desk, "instructions") == "Be brief."


def test_a_reload_asks_only_while_a_settings_form_is_unsaved(page, product):
    desk, asked = product.desk("mcp"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    for section, label in (("behaviour", "Standing instructions"), ("members", "Email")):
        settings(page, desk, section)
        page.get_by_label(label).click()
        page.reload()
        assert asked == []
        page.get_by_label(label).click()
        page.keyboard.type("half")
        page.reload()
        assert asked.pop() == "beforeunload"


def test_a_small_budget_is_questioned_when_saved_and_explained_on_spending(page, product):
    desk = product.desk(api=product.operator)
    usual = desk.api.ok("GET", "/api/budget/outlook")["usualReservation"]
    with limits(product, budgetDay=usual + 1):
        settled(product, desk)
        settings(page, desk, "limits")
        page.goto("/spending")
        expect(page.locator(".notice")).to_contain_text(
            re.compile(r"Too little .* is left for a run.* a run reserves .* is left\. There is room again")
        )
        settings(page, desk, "limits")
        page.get_by_label("Dollars for an owner in a UTC day").fill("0.001")
        press(page, "Save limits")
        expect(page.get_by_role("dialog")).to_contain_text("With a budget of $0.001, most or all mail")
        confirm(page, "Save anyway")
        expect(page.get_by_text("Saved", exact=True)).to_be_visible()

        chat = desk.api.ok("POST", "/api/conversations", {"agentId": desk.agent_id})
        page.goto(f"/chat/{chat['id']}")
        page.locator(".composer textarea").fill("Hello")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("$0.001 for a day. Raise the budget under Settings")


def test_deleting_an_agent_counts_its_mail_and_another_tab_keeps_its_note(page, product):
    desk = product.desk()
    product.desk("mcp", api=desk.api)
    visit(page, desk, settled(product, desk))
    product.send(desk, "stranger@example.net")
    page.locator(".composer textarea").fill("Half a note")

    other = page.context.new_page()
    settings(other, desk, "agents")
    other.get_by_role("row", name=desk.address).get_by_role("button", name="Delete").click()
    expect(other.get_by_role("dialog")).to_contain_text(
        re.compile(f"deletes 2 mails.*Mail to {desk.address} is refused.*mailward export")
    )
    confirm(other, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("was deleted.*Half a note"))
    assert serious_violations(page) == []


def test_ticked_discarded_mail_can_be_restored(page, product):
    desk = product.desk()
    mail = product.send(desk, "stranger@example.net", subject="Lost")
    desk.api.ok("POST", f"{desk.path}/emails/{mail['id']}/discard")
    visit(page, desk, tab="all")
    page.get_by_label("Select: Lost").check()
    press(page, "Restore")
    expect(page.get_by_text("1 mail restored")).to_be_visible()
    assert desk.mail(mail["id"])["status"] == "quarantined"


def test_coaching_says_when_it_was_not_sent_and_when_it_brought_nothing_new(page, product):
    desk = product.desk()
    mail = settled(product, desk)
    # It is asked for once the socket is ready, which would otherwise pass for the connection's return.
    with page.expect_response("**/api/people"):
        visit(page, desk, mail)
    expect(page.locator(".action-card strong")).to_have_text(["Wrote a reply"])
    page.context.set_offline(True)
    page.locator(".composer textarea").fill("Again, please")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("The connection is back")
    page.keyboard.press("Enter")
    expect(page.locator(".action-card strong")).to_have_text(["Wrote a reply", "Repeated its earlier reply"])


def test_a_condition_offers_its_choice_and_stopped_mail_can_be_given_to_the_agent(page, product):
    owner = product.owner()
    order = {"type": "condition", "field": "subject", "operator": "contains", "value": "order"}
    body = {"name": "Orders", "active": True, "steps": [order, {"type": "agent"}]}
    flow = owner.ok("POST", "/api/workflows", body)
    desk = product.desk(api=owner, workflowId=flow["id"])
    visit(page, desk, product.send(desk, subject="Refund please"), tab="needs_you")
    expect(page.locator(".timeline .notice")).to_contain_text('condition: subject contains "order".')
    expect(page.get_by_role("list", name="Threads")).to_contain_text("Condition not met")
    press(page, "Give it to the agent")
    expect(page.locator(".timeline .reply")).to_be_visible()

    settings(page, desk, "workflows")
    press(page, "Edit Orders")
    expect(page.get_by_label("If not")).to_have_value("person")
    page.get_by_label("If not").select_option("close")
    press(page, "Save workflow")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert owner.ok("GET", f"/api/workflows/{flow['id']}")["steps"][0]["otherwise"] == "close"


def test_a_broken_webhook_shows_on_its_workflow_and_under_the_reply(page, product):
    owner = product.owner()
    steps = [{"type": "agent"}, {"type": "webhook", "url": f"{product.url}/nothing-here"}]
    flow = owner.ok("POST", "/api/workflows", {"name": "Orders", "active": True, "steps": steps})
    desk = product.desk(api=owner, workflowId=flow["id"])
    settings(page, desk, "workflows")
    expect(page.get_by_role("row", name="Orders")).to_contain_text("Active")
    mail = product.send(desk)
    expect(page.get_by_role("row", name="Orders")).to_contain_text(re.compile("1 run failing.*Failing"))
    visit(page, desk, mail)
    expect(page.locator(".timeline .notice")).to_contain_text(re.compile("webhook failed.*HTTP 404"))
