"""The first-run page, and a formatted draft, in Chromium."""

import re

from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from tests.support.product import wait_for
from tests.web.browser import serious_violations, sign_in
from tests.web.test_mailbox import browser, page, press, relayed, visit  # noqa: F401 (fixtures)


def test_the_steps_lead_to_a_signed_answer_and_limits_that_fit(page, product, tmp_path):  # noqa: F811
    sign_in(page.context, product.operator)
    page.goto("/start")
    expect(page.locator(".step h2")).to_have_text(
        ["Create an agent", "Allow senders", "Add knowledge", "Rehearse", "Stay in reach", "Go live"]
    )
    press(page, "Create agent")
    page.get_by_label("Signature").fill("The Lamp Shop")
    page.get_by_label("Time zone").select_option("Europe/Berlin")
    press(page, "Save")
    (tmp_path / "returns.md").write_text("# Returns\n\nReturns are free for 30 days.")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "returns.md")
    expect(page.get_by_text("1 article so far")).to_be_visible()

    page.get_by_label("How many mails").fill("500")
    press(page, "Check the limits")
    expect(page.get_by_role("row", name="Replies from an inbox")).to_contain_text("250")
    assert serious_violations(page) == []
    press(page, "Use these limits")
    expect(page.get_by_text("The limits fit 500 mails a day.")).to_be_visible()
    assert product.operator.ok("GET", "/api/admin/settings")["repliesPerInboxHour"] == 250

    press(page, "Send a test mail")
    expect(page.get_by_role("article", name="Reply: Sent")).to_contain_text("The Lamp Shop")
    page.reload()
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Berlin")

    page.get_by_role("link", name="Open the rehearsal").click()
    expect(page.get_by_role("heading", name="Rehears").first).to_be_visible()
    path = f"/api/agents/{product.operator.ok('GET', '/api/agents')['items'][0]['id']}/email-inbox/rehearsals"
    sample = {"sender": "customer@example.com", "subject": "Returns", "text": "Are returns free?"}
    started = product.operator.ok("POST", path, {"sample": sample})
    body = wait_for(lambda: product.operator.ok("GET", f"{path}/{started['id']}")["items"][0]["body"])
    assert body["text"] == "It ships today.\n\n-- \nThe Lamp Shop"


def test_a_draft_shows_both_parts_as_they_are_then_sent(page, product):  # noqa: F811
    desk = product.desk("mcp", replyPolicy="review", signature="Lamp <Shop>")
    text = (
        "It is **free** <img src=x> &amp;\n\n3. See [the form](https://shop.example/r)\n\n|a|b|\n|-|-|\n|1|2|"
    )
    mail = product.send(desk)
    desk.key().ok("POST", "/api/actions/arinova.email.reply", {"inboundId": mail["id"], "text": text})
    visit(page, desk, mail)

    draft = page.get_by_role("article", name=re.compile("^Reply"))
    expect(draft.locator(".formatted strong")).to_have_text("free")
    expect(draft.locator("li[value='3']")).to_have_text("See the form (https://shop.example/r)")
    expect(draft).to_contain_text("<img src=x> &amp;")
    expect(draft.locator("img")).to_have_count(0)
    formatted = draft.locator(".formatted").text_content()
    press(page, "Show plain text")
    plain = draft.locator(".prose").text_content()
    desk.api.ok("PATCH", desk.path, {"signature": "Another"})
    press(page, "Approve and send")

    (sent,) = wait_for(lambda: relayed(product, desk))
    assert sent.message.get_body(("plain",)).get_content().splitlines() == plain.splitlines()
    assert LexborHTMLParser(sent.message.get_body(("html",)).get_content()).body.text().strip() == formatted
