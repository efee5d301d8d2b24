"""The owner's work in Chromium, against a real server. The model, DNS and relay are on loopback."""

import re
import socket
from html import escape
from pathlib import Path
from uuid import uuid4

import pytest
from attrs import evolve
from playwright.sync_api import expect

from mailward.adapters.postgres.records import from_json
from mailward.adapters.tables import TABLES, key_name
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.wire import to_wire
from mailward.domain.usecases.mailbox.reading import WholeMail
from mailward.entrypoints.views.mail import mail_detail
from tests.support.mails import CUSTOMER, compose
from tests.support.postgres import sql
from tests.support.product import SPOOFED, Api, Product, replies_to_the_mail, wait_for
from tests.support.servers.model_server import Answer, Fault
from tests.support.world import selected_id
from tests.web.browser import DESKTOP, PASSWORD, PHONE, chromium, serious_violations, sign_in

STRANGER = "stranger@example.org"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser, product):
    """A test fails if a script throws, or if one of our pages breaks its own policy."""
    product.model.respond, faults = replies_to_the_mail, []
    with browser.new_context(base_url=product.url, viewport=DESKTOP, locale="en-US") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def visit(page, desk, mail=None, tab="inbox", view="mail"):
    if not page.context.cookies():
        sign_in(page.context, desk.api)
    page.goto(
        f"/email?tab={tab}&inbox={desk.inbox_id}" + (f"&email={mail['id']}&view={view}" if mail else "")
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def folder(page, name):
    return page.get_by_role("navigation", name="Folders").get_by_role("link", name=name)


def settled(product, desk, sender=CUSTOMER, **parts):
    mail = product.send(desk, sender, **parts)
    wait_for(lambda: desk.mail(mail["id"])["reason"] not in ("queued", "running", "sending"))
    return mail


def relayed(product, desk):
    return [mail for mail in product.relay.received if mail.sender == desk.address]


def say(page, text):
    page.locator(".composer textarea").fill(text)
    page.keyboard.press("Enter")


def test_first_run_goes_from_the_printed_link_to_an_answered_test_mail(page, product):
    page.goto(re.search(r"http\S+/signin\?token=\S+", product.output)[0])
    expect(page).to_have_url("/signin")
    press(page, "Continue")

    page.get_by_label("Name", exact=True).fill("Orders")
    press(page, "Create agent")
    page.get_by_label("Allowed senders").fill("Customer <Customer@Example.com>, example.org")
    press(page, "Save senders")
    expect(page.get_by_label("Allowed senders")).to_have_value("customer@example.com\n*@example.org")
    press(page, "Send a test mail")

    expect(page.get_by_role("article", name="Reply: Sent")).to_contain_text("It ships today.")
    page.get_by_role("link", name="Open the mailbox").click()
    expect(page.get_by_role("heading", name="A test")).to_be_visible()
    press(page, "Sign out")
    expect(page).to_have_url(re.compile("/signin"))
    page.goto("/spending")
    expect(page.get_by_label("Password")).to_be_visible()


def test_first_run_says_what_to_set_and_works_over_mcp_without_a_model(page, tmp_path, new_database, product):
    with Product(tmp_path / "bare", database_url=new_database(), dns_server=product.dns.address) as bare:
        page.goto(re.search(r"http\S+/signin\?token=\S+", bare.output)[0])
        press(page, "Continue")
        expect(page.get_by_role("radio", name="Hosted model")).to_be_disabled()
        expect(page.locator(".notice")).to_contain_text("MAILWARD_MODEL")

        press(page, "Create agent")
        expect(page.locator(".notice", has_text="MAILWARD_TRANSPORT")).to_be_visible()
        press(page, "Create a key for MCP")
        expect(page.get_by_text("claude mcp add")).to_contain_text("Bearer mw_agent_")
        press(page, "Send a test mail")
        expect(page.get_by_text(EXPLANATIONS[Reason.AWAITING_AGENT])).to_be_visible()


def test_mail_arrives_live_and_is_read_with_a_quote_that_the_thread_lacks(page, product):
    desk = product.desk()
    visit(page, desk)
    expect(page.get_by_text("No mail yet")).to_be_visible()

    mail = product.send(desk, text="Where is it?\n\nOn Monday, Support wrote:\n> Thanks for ordering")

    expect(page.locator(".row")).to_contain_text("Replied")
    expect(folder(page, "Inbox")).to_have_text("Inbox 1")
    page.locator(".row a").click()
    expect(page).to_have_url(f"/email?tab=inbox&inbox={desk.inbox_id}&email={mail['id']}&view=mail")
    letter = page.get_by_role("article", name="Mail from")
    expect(letter).to_contain_text("Verified")
    expect(letter).to_contain_text("Thanks for ordering")
    expect(folder(page, "Inbox")).to_have_text("Inbox")
    page.go_back()
    expect(page.get_by_text("Choose a thread")).to_be_visible()


def test_the_page_paints_without_the_api_and_catches_up_after_a_break(page, product):
    desk = product.desk("mcp")
    mail, sockets, line = product.send(desk), [], {"up": False}

    def connect(route):
        sockets.append(route)
        route.connect_to_server() if line["up"] else route.close()

    page.route_web_socket("**/api/events*", connect)
    page.route("**/api/**", lambda route: route.abort())
    visit(page, desk, mail)
    expect(page.locator(".row")).to_have_count(1)
    expect(page.get_by_role("article")).to_contain_text("Where is it?")
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    late_modules = """performance.getEntriesByType("resource").map(each => new URL(each.name).pathname)
        .filter(path => path.endsWith(".js"))
        .filter(path => !document.querySelector(`[href="${path}"], [src="${path}"]`))"""
    assert page.evaluate(late_modules) == []

    product.send(desk, subject="While it was away")
    page.unroute("**/api/**")
    line["up"] = True

    expect(page.locator(".row").first).to_contain_text("While it was away")
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    assert "?since=20" in sockets[-1].url


def test_held_mail_is_allowed_released_or_discarded(page, product):
    desk = product.desk()
    stranger, forged = product.send(desk, STRANGER), product.send(desk, SPOOFED, subject="Forged")
    visit(page, desk, stranger, "quarantine")
    expect(folder(page, "Quarantine")).to_have_text("Quarantine 2")
    expect(page.locator(".notice")).to_contain_text(EXPLANATIONS[Reason.NOT_ALLOWLISTED])
    expect(page.locator(".composer")).to_have_count(0)

    press(page, "Allow sender and release")
    expect(page.get_by_role("article", name="Reply: Sent")).to_be_visible()
    expect(page.get_by_role("textbox", name="Tell the agent")).to_be_visible()
    assert STRANGER in desk.api.ok("GET", desk.path)["allowlist"]

    page.get_by_role("link", name="Forged").click()
    press(page, "Release")
    confirm(page, "Cancel")
    press(page, "Discard")
    expect(page.get_by_text("Nothing is held")).to_be_visible()
    assert desk.mail(forged["id"])["status"] == "discarded"

    page.keyboard.press("Escape")
    more = [product.send(desk, sender) for sender in (SPOOFED, "another@example.org")]
    expect(page.locator(".row")).to_have_count(2)
    page.locator(".row input").first.check()
    page.get_by_label("Select all").click()
    press(page, "Release")
    confirm(page, "Release")
    expect(page.locator(".toast").last).to_have_text("2 mails released")
    assert [desk.mail(each["id"])["status"] for each in more] == ["dispatched"] * 2


def test_a_discussion_streams_can_be_stopped_and_never_touches_the_chat(page, product):
    desk = product.desk()
    mail, asked = settled(product, desk), []
    with page.expect_response("**/api/conversations"):
        visit(page, desk, mail)
    page.on("request", lambda request: asked.append(request.url))
    panel = page.get_by_role("region", name="Agent discussion")
    expect(panel.locator(".action-card")).to_have_text("Wrote a reply")

    product.model.respond = lambda _: Answer("Let me 🤔 think it over", fault=Fault.STALL, after_output=True)
    say(page, "A private note")
    expect(panel.locator(".streaming")).to_have_text("Let me 🤔 think it over")
    press(page, "Stop")
    expect(panel.get_by_text(EXPLANATIONS[Reason.CANCELLED])).to_be_visible()
    expect(panel.locator(".streaming")).to_have_count(0)

    product.model.respond = lambda _: Answer("They want their order.", delay=0.02)
    say(page, "What do they want?")
    expect(panel.locator(".by-agent .prose:not(.streaming)").last).to_have_text("They want their order.")
    expect(panel.locator(".streaming")).to_have_count(0)
    panel.get_by_role("button", name="What the agent saw").last.click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Where is it.*A private note", re.DOTALL))

    expect(page.locator(".timeline")).not_to_contain_text("A private note")
    assert len(relayed(product, desk)) == 1
    assert not [url for url in asked if "/api/conversations" in url]


def test_with_no_reader_mounted_mail_events_are_dropped_while_the_chat_works(page, product):
    desk = product.desk()
    mail, asked = settled(product, desk), []
    visit(page, desk)
    product.model.respond = lambda _: Answer("Only for the chat.")
    page.get_by_role("link", name="Chat").click()
    press(page, "New chat")
    say(page, "Hello")
    expect(page.locator(".by-agent .prose:not(.streaming)")).to_have_text("Only for the chat.")
    chat_id = page.url.rpartition("/")[2]
    wait_for(lambda: desk.api.ok("GET", f"/api/conversations/{chat_id}")["unread"] == 0)
    page.goto("about:blank")
    with page.expect_response("**/api/conversations"):
        visit(page, desk)
    page.on("request", lambda request: asked.append(request.url))

    messages = f"{desk.path}/threads/{mail['threadKey']}/agent-messages"
    desk.api.ok("POST", messages, {"text": "About the mail"})
    wait_for(lambda: desk.api.ok("GET", messages)["items"][0]["eventOrigin"] == "agent")
    # Events keep their order, so once this mail shows, the discussion's have come and gone.
    product.send(desk, STRANGER)
    expect(folder(page, "Quarantine")).to_have_text("Quarantine 1")

    assert not [url for url in asked if "/api/conversations" in url or "/agent-" in url]
    assert page.locator(".toast").count() == 0
    expect(page.get_by_role("link", name="Chat", exact=True)).to_be_visible()
    desk.api.ok("POST", f"/api/conversations/{chat_id}/messages", {"text": "Again"})
    expect(page.locator(".toast")).to_have_text("The agent answered in a chat")
    expect(page.get_by_role("link", name="Chat 1", exact=True)).to_be_visible()


def test_a_draft_leaves_only_when_approved_and_has_nothing_to_edit(page, product):
    desk = product.desk(replyPolicy="review")
    unwanted, wanted = settled(product, desk, subject="Unwanted"), settled(product, desk, subject="Wanted")
    visit(page, desk, unwanted, "needs_you")
    expect(folder(page, "Needs you")).to_have_text("Needs you 2")
    expect(page.get_by_role("article", name="Reply: Draft")).to_contain_text("It ships today.")
    expect(page.locator(".reader :is(input, textarea, select, [contenteditable])")).to_have_count(1)

    press(page, "Reject")
    expect(page).to_have_url(re.compile(wanted["id"]))
    expect(page.locator(".row")).to_have_count(1)
    assert relayed(product, desk) == []
    page.go_back()
    expect(page.locator(".notice")).to_contain_text(EXPLANATIONS[Reason.REPLY_REJECTED])
    page.go_forward()
    press(page, "Approve and send")

    expect(page.get_by_role("article", name="Reply: Sent")).to_be_visible()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert [mail.message["Subject"] for mail in relayed(product, desk)] == ["Re: Wanted"]


def test_an_escalated_thread_is_coached_into_a_draft_and_handed_back(page, product):
    desk = product.desk()

    def escalates(body):
        arguments = {"inboundId": selected_id(body["messages"][-1]["content"]), "reason": "It is a refund."}
        return Answer(tool_calls=[("arinova_email_escalate", arguments)])

    product.model.respond = escalates
    visit(page, desk, settled(product, desk), "needs_you")
    expect(page.locator(".notice")).to_contain_text("It is a refund.")

    product.model.respond = replies_to_the_mail
    press(page, "Tell the agent")
    page.keyboard.type("Say that it ships today\n")
    expect(page.get_by_role("article", name="Reply: Draft")).to_contain_text("your private notes")
    assert relayed(product, desk) == []
    press(page, "Approve and send")
    expect(page.get_by_role("article", name="Reply: Sent")).to_be_visible()
    press(page, "Hand back to the agent")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()


def test_delivery_states_can_be_told_apart_and_a_refund_shows(page, product):
    desk = product.desk(api=product.owner(points=4))
    product.relay.faults += ["550 5.7.1 No"]
    visit(page, desk, settled(product, desk))
    expect(page.get_by_role("article", name="Reply: Delivery failed")).to_contain_text("points were refunded")

    product.relay.faults += ["drop"]
    visit(page, desk, settled(product, desk))
    expect(page.get_by_role("article", name="Reply: Outcome unknown")).to_contain_text("may or may not")

    visit(page, desk, settled(product, desk))
    expect(page.get_by_role("article", name="Reply: Not enough points")).to_contain_text("not been charged")
    product.relay.faults += ["451 4.3.0 Busy"]
    product.operator.ok(
        "POST", f"/api/admin/owners/{desk.api.ok('GET', '/api/me')['id']}/points", {"paid": 1}
    )
    expect(page.get_by_role("article", name="Reply: Delayed")).to_contain_text("Next try")


def stored(product, kind, mail_id):
    """The one record of its kind that belongs to the mail."""
    column = "inbound_id" if kind is Reply else key_name(kind)
    query = f"SELECT to_json(t)::text FROM {TABLES[kind].name} t WHERE {column} = %s"
    ((row,),) = sql(product.settings["database_url"], query, mail_id)
    return from_json(kind, row.encode())


def test_every_reason_shows_its_explanation_and_an_action(page, product):
    desk = product.desk(replyPolicy="review")
    mail = settled(product, desk)
    path = f"{desk.path}/threads/{mail['threadKey']}"
    thread, held = desk.api.ok("GET", path), list(Reason)[: list(Reason).index(Reason.QUEUED)]
    stored_mail, content, draft = (
        stored(product, kind, mail["id"]) for kind in (InboundEmail, MailContent, Reply)
    )
    replies = {
        Reason.PENDING_APPROVAL: {},
        Reason.SENDING: {"state": ReplyState.SENDING},
        Reason.DELIVERY_DELAYED: {"state": ReplyState.TRANSIENT_ERROR, "due_at": draft.created_at},
        Reason.DELIVERY_UNKNOWN: {"state": ReplyState.TRANSIENT_ERROR, "outcome_unknown": True},
        Reason.NOT_DELIVERED: {"state": ReplyState.NOT_DELIVERED},
    }

    def shown_with(reason):
        status = Status.QUARANTINED if reason in held else Status.DISPATCHED
        other = evolve(stored_mail, id=uuid4(), status=status, reason=reason, read_at=draft.created_at)
        own = [evolve(draft, id=uuid4(), inbound_id=other.id, **replies[reason])] if reason in replies else []
        return to_wire(mail_detail(WholeMail(other, content, tuple(own), inbox_paused=False)))

    # One made-up thread stands in for the server's, with a mail for each reason.
    made_up = [shown_with(reason) for reason in Reason]
    page.route(
        f"**{path}?*", lambda route: route.fulfill(json=thread | {"items": [*thread["items"], *made_up]})
    )
    visit(page, desk, mail)

    expect(page.get_by_role("article", name="Mail from")).to_have_count(len(Reason) + 1)
    shown = page.locator(".timeline :is(.notice, .reply-foot)").evaluate_all(
        "all => all.map(each => [each.textContent, each.querySelectorAll('.button').length])"
    )
    for reason in Reason:
        buttons = next(count for text, count in shown if EXPLANATIONS[reason] in text)
        # These end by themselves, and only the operator could end them sooner.
        assert buttons or reason in (Reason.SENDING, Reason.REPLY_LIMIT, Reason.SENDER_CAP), reason
    labelled = page.evaluate(
        "import(document.querySelector('link[href$=\"/reasons.js\"]').href).then(m => Object.keys(m.REASONS))"
    )
    assert set(labelled) == set(Reason)


def test_search_filters_scrolling_and_bulk_actions(page, product):
    desk = product.desk("mcp")
    product.send(
        desk, subject="🎁 Lamp order", text="😀 The blue lamp broke.", files=[("a.txt", "text/plain", b"a")]
    )
    for number in range(52):
        product.send_raw(compose(desk.address, subject=f"Note {number}"), desk.address)
    wait_for(lambda: desk.mails(q="lamp"))
    visit(page, desk)
    rows = page.locator(".row")
    expect(rows).to_have_count(50)
    rows.last.scroll_into_view_if_needed()
    expect(rows).to_have_count(53)

    page.keyboard.press("/")
    page.keyboard.type("LAMP")
    expect(page.locator(".row mark")).to_have_text(["Lamp", "lamp"])
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("LAMP")
    page.get_by_role("searchbox").fill("nowhere")
    press(page, "Clear filters")
    press(page, "Attachments")
    expect(rows).to_have_count(1)

    press(page, "Attachments")
    expect(rows).to_have_count(50)
    rows.first.get_by_role("checkbox").check()
    page.get_by_label("Select all").click()
    expect(page.locator(".bulk")).to_contain_text("53 selected")
    rows.nth(1).get_by_role("checkbox").uncheck()
    rows.nth(3).locator(".row-pick").click(modifiers=["Shift"])
    press(page, "Mark as read")
    expect(folder(page, "Inbox")).to_have_text("Inbox 3")
    press(page, "Unread")
    expect(rows).to_have_count(3)


def test_an_address_is_checked_bought_and_given_up_only_after_a_warning(page, product):
    desk = product.desk(api=product.owner(points=2_500))
    sign_in(page.context, desk.api)
    page.goto("/settings/address")
    name, verdict = page.get_by_label("Custom name"), page.locator("#verdict")

    name.fill("postmaster")
    expect(verdict).to_have_text("That name is reserved.")
    name.fill(" Lamp_Orders ")
    expect(verdict).to_have_text("Available. It costs 2,000 paid points.")
    press(page, "Get this address")
    confirm(page, "Buy for 2,000 points")
    expect(page.locator(".copyable")).to_have_text("lamp_orders@agents.example")
    expect(page.get_by_role("table")).to_contain_text(desk.address)

    name.fill("another_name")
    expect(verdict).to_contain_text("1,500 paid points short")
    press(page, "New random address")
    expect(page.get_by_role("dialog")).to_contain_text("You paid for that name")
    confirm(page, "Change the address")
    expect(name).to_have_value("")
    press(page, "Take back")
    confirm(page, "Take it")
    expect(page.locator(".copyable")).to_have_text("lamp_orders@agents.example")
    page.get_by_role("link", name="Spending").click()
    expect(page.get_by_role("row", name="Custom address")).to_contain_text("-2,000")
    assert desk.api.ok("GET", "/api/points")["balance"] == 500


def test_settings_change_the_inbox_its_workflows_tools_keys_and_the_password(page, product):
    desk = product.desk()
    sign_in(page.context, desk.api)

    page.goto("/settings/workflows")
    press(page, "New workflow")
    page.get_by_label("Name", exact=True).fill("Orders only")
    confirm(page, "Add a step: condition")
    page.get_by_label("Value").fill("order")
    page.get_by_role("button", name="Move up").last.click()
    confirm(page, "Save workflow")
    expect(page.get_by_role("table")).to_contain_text("Condition → Agent")

    page.get_by_role("link", name="Behaviour").click()
    page.get_by_label("Standing instructions").fill("Be brief.")
    page.get_by_role("radio", name="Review everything").check()
    page.get_by_label("Accepted mail goes to").select_option(label="Workflow: Orders only")
    for name in ("Save instructions", "Save policy", "Save delivery", "Pause the inbox"):
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            press(page, name)
    inbox = desk.api.ok("GET", desk.path)
    names = ("instructions", "replyPolicy", "deliveryMode", "paused")
    assert [inbox[name] for name in names] == ["Be brief.", "review", "workflow", True]

    page.get_by_role("link", name="Tools").click()
    for label, text in (("Name", "9"), ("Description", "Their orders."), ("URL", "http://127.0.0.1:9/")):
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Add tool")
    expect(page.get_by_role("alert")).to_contain_text("“Name” must be")
    page.get_by_label("Name", exact=True).fill("Recent orders")
    press(page, "Add tool")
    expect(page.get_by_role("table")).to_contain_text("lookup_recent_orders")

    page.get_by_role("link", name="Keys and MCP").click()
    press(page, "Create key")
    expect(page.get_by_role("dialog")).to_contain_text(f"{product.url}/mcp")
    confirm(page, "Done")
    press(page, "Revoke Unnamed")
    confirm(page, "Revoke")
    expect(page.get_by_text("None yet.")).to_be_visible()

    page.get_by_role("link", name="Password").click()
    page.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill("a different password")
    press(page, "Save password")
    expect(page.locator(".toast")).to_have_text("Password saved")
    page.context.clear_cookies()
    page.goto("/settings/audit")
    page.get_by_label("Email").fill(desk.api.ok("GET", "/api/me")["email"])
    page.get_by_label("Password").fill("a different password")
    press(page, "Sign in")
    expect(page.get_by_role("row", name="Key revoked")).to_be_visible()


def test_a_webhook_agent_is_created_given_a_new_secret_and_deleted(page, product):
    api = product.owner()
    sign_in(page.context, api)
    page.goto("/settings")
    press(page, "New agent")
    page.get_by_role("radio", name="Webhook").check()
    page.get_by_label("Webhook URL").fill("http://127.0.0.1:9/wake")
    press(page, "Create agent")
    page.get_by_text("Show signing secret").click()
    (before,) = api.ok("GET", "/api/agents")["items"]
    expect(page.get_by_text(before["webhookSecret"])).to_be_visible()

    page.goto("/settings/agents")
    press(page, "Edit Support")
    page.get_by_label("Name", exact=True).fill("Billing")
    page.get_by_label("Replace the signing secret").check()
    confirm(page, "Save")
    press(page, "Delete Billing")
    (after,) = api.ok("GET", "/api/agents")["items"]
    assert after["webhookUrl"] == before["webhookUrl"] and after["webhookSecret"] != before["webhookSecret"]
    confirm(page, "Delete")
    expect(page.get_by_text("No agents yet.")).to_be_visible()


def test_a_failed_list_can_be_loaded_again_and_a_thread_marked_unread_or_deleted(page, product):
    desk = product.desk("mcp")
    mail = product.send(desk)
    visit(page, desk, tab="sent")
    page.route("**/emails?*", lambda route: route.abort())
    page.keyboard.press("1")
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    page.unroute("**/emails?*")
    # A live event may have loaded it again already.
    page.get_by_role("button", name="Try again").evaluate_all("all => all.forEach(each => each.click())")

    page.locator(".row a").click()
    expect(folder(page, "Inbox")).to_have_text("Inbox")
    page.keyboard.press("u")
    expect(page.locator(".row.unread")).to_be_visible()
    expect(page.get_by_text("Choose a thread")).to_be_visible()
    page.locator(".row a").click()
    expect(page.get_by_role("article")).to_be_visible()
    press(page, "Delete thread")
    confirm(page, "Delete")
    expect(page.get_by_text("No mail yet")).to_be_visible()
    visit(page, desk, mail)
    expect(page.get_by_text("It may have been deleted.")).to_be_visible()


def test_an_operator_sees_spending_changes_a_limit_and_adds_points(page, product):
    added = {"email": "operator@example.com", "points": 10, "isOperator": True}
    desk = product.desk(
        api=Api(product.url, product.operator.ok("POST", "/api/admin/owners", added)["token"])
    )
    product.send(desk)
    wait_for(lambda: desk.api.ok("GET", "/api/budget")["month"]["actual"])
    sign_in(page.context, desk.api)

    page.goto("/settings/limits")
    page.get_by_label("Dollars for an owner in a UTC day").fill("12.34")
    press(page, "Save limits")
    expect(page.locator(".toast")).to_have_text("Saved")
    press(page, "Switch theme")
    page.goto("/spending")

    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator(".chart")).to_contain_text("Daily limit $12.34")
    expect(page.locator(".bar")).to_have_count(30)
    expect(page.locator(".bar:has(.actual)")).to_have_accessible_name(re.compile(r"\$0\.0006 actual"))
    press(page, "Add points")
    confirm(page, "Add")
    expect(page.get_by_text("1,008 paid, 0 free")).to_be_visible()


def test_hostile_mail_runs_no_script_and_makes_no_request(page, product):
    desk = product.desk("mcp")
    with socket.create_server(("127.0.0.1", 0)) as trap:
        there, run = f"http://127.0.0.1:{trap.getsockname()[1]}", "top.ran=true"
        markup = f'<img src=x onerror="{run}">'
        html = f"""<base href="{there}/"><meta http-equiv="refresh" content="0;url={there}/refresh">
            <link rel="stylesheet" href="{there}/sheet"><link rel="preconnect" href="{there}">
            <style>@import url({there}/import);</style><body background="{there}/body" onload="{run}">
            <p style="background:url({there}/style)">Dear owner</p><p>{escape(markup)}</p>
            <script>{run}</script>{markup}
            <img src="{there}/pixel.png"><img srcset="{there}/set 1x"><img src="/api/me?from=mail">
            <svg onload="{run}"><image href="{there}/svg"/></svg><iframe src="{there}/frame"></iframe>
            <video poster="{there}/poster"></video><object data="{there}/object"></object>
            <form action="{there}/form"><input autofocus onfocus="{run}"></form>
            <a href="javascript:{run}">Click here</a>"""
        files = [(f"{markup}.html", "text/html", f"<script>{run}</script>".encode())]
        sender = '"<img src=x onerror=alert(1)>" <customer@example.com>'
        mail = product.send(desk, From=sender, subject=markup, text=markup, html=html, files=files)
        asked = []
        page.context.on("request", lambda request: asked.append(request.url))
        visit(page, desk, mail)

        frame = page.frame_locator("iframe")
        frame.get_by_text("Click here").click()
        expect(frame.get_by_text("Dear owner")).to_be_visible()
        expect(page.locator(".subject")).to_have_text(markup)
        assert "allow-scripts" not in page.locator("iframe").get_attribute("sandbox")
        assert frame.locator("script, form, iframe, [onerror], [src], [href]").count() == 0
        with page.expect_download() as download:
            page.locator(".attachment").click()
        assert Path(download.value.path()).read_bytes() == files[0][2]
        assert (page.locator("main img").count(), bool(page.evaluate("window.ran"))) == (0, False)
        assert [url for url in asked if not url.startswith(product.url) or "from=mail" in url] == []
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()

        with page.expect_request(f"{there}/pixel.png"):
            press(page, "Load remote images")
        trap.settimeout(20)
        with trap.accept()[0] as connection:
            request = connection.recv(4_096).decode()
        assert request.startswith("GET /pixel.png") and "Referer" not in request
        press(page, "Show plain text")
        expect(page.locator(".letter .prose")).to_contain_text(markup)


def test_a_phone_shows_one_pane_at_a_time(page, product):
    desk = product.desk()
    settled(product, desk, subject="A long subject " * 12, text="x" * 500)
    page.set_viewport_size(PHONE)
    visit(page, desk)

    page.locator(".row a").click()
    expect(page.get_by_role("article", name="Reply: Sent")).to_be_visible()
    expect(page.locator(".list")).to_be_hidden()
    assert page.locator("html, main, .reader-scroll").evaluate_all(
        "all => all.every(e => e.scrollWidth <= 390)"
    )
    page.get_by_role("link", name="Agent", exact=True).click()
    expect(page).to_have_url(re.compile("view=agent"))
    expect(page.get_by_role("textbox", name="Tell the agent")).to_be_visible()
    expect(page.locator(".timeline")).to_be_hidden()
    press(page, "Back to the list")
    press(page, "Menu")
    folder(page, "Quarantine").click()
    expect(page.get_by_text("Nothing is held")).to_be_visible()
    expect(folder(page, "Quarantine")).to_be_hidden()


def test_axe_finds_no_serious_violation_on_any_page_in_either_theme(page, product):
    desk = product.desk(api=product.operator, replyPolicy="review")
    draft = settled(product, desk, html="<p>Hello</p>", files=[("a.txt", "text/plain", b"a")])
    held = product.send(desk, SPOOFED)
    chat = desk.api.ok("POST", "/api/conversations", {"agentId": desk.agent_id})
    found = {}

    def check():
        expect(page.locator(".skeleton")).to_have_count(0)
        for scheme, rules in (("light", None), ("dark", ["color-contrast"])):
            page.emulate_media(color_scheme=scheme)
            if violations := serious_violations(page, rules):
                found[page.url, scheme] = violations

    page.goto("/signin")
    check()
    sign_in(page.context, desk.api)
    for mail, tab in ((held, "quarantine"), (draft, "inbox")):
        visit(page, desk, mail, tab)
        page.locator(".row input").first.check()
        check()
    page.goto("/settings")
    sections = page.locator(".sections a").evaluate_all("links => links.map(link => link.href)")
    for path in ("/start", f"/start?inbox={desk.inbox_id}", "/spending", f"/chat/{chat['id']}", *sections):
        page.goto(path)
        check()

    assert len(sections) == 15
    assert found == {}
