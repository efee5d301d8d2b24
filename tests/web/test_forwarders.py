"""Naming a form or a group in Chromium, against a real server."""

from playwright.sync_api import expect

from tests.support.forwarded import FORM, GROUP, GROUP_RETURN_PATH, from_form, from_group
from tests.support.product import wait_for
from tests.web.browser import serious_violations, sign_in
from tests.web.test_mailbox import browser, confirm, page, press, relayed, visit  # noqa: F401 (fixtures)


def test_the_button_on_a_forms_mail_gets_every_waiting_visitor_a_reply(page, product):  # noqa: F811
    desk, visitors = product.desk(allowlist=["*"]), [f"v{n}@home{n}.example" for n in range(3)]
    for visitor in visitors:
        product.send_raw(from_form(desk.address, f"Vi <{visitor}>"), desk.address, FORM)
    wait_for(lambda: {mail["reason"] for mail in desk.mails()} == {"pending_approval"})
    visit(page, desk, desk.mails()[0])
    expect(page.locator(".notice")).to_contain_text(f"contact form {FORM} sent for {visitors[-1]}")
    assert serious_violations(page) == []

    press(page, f"Name {FORM} as a contact form")

    expect(page.locator(".toast")).to_have_text("Forwarder named, and 3 mails taken up")
    expect(page.get_by_role("article", name="Reply: Draft")).to_contain_text(f"to {visitors[-1]}")
    expect(page.get_by_role("article", name="Mail from Vi")).to_contain_text(f"via {FORM}")
    press(page, "Approve and send")
    expect(page.get_by_role("article", name="Reply: Sent")).to_be_visible()
    wait_for(lambda: {mail["reason"] for mail in desk.mails()} == {None, "pending_approval"})
    desk.api.ok("POST", f"{desk.path}/bulk", {"action": "approve", "reason": "pending_approval"})
    wait_for(lambda: sorted(mail.recipients[0] for mail in relayed(product, desk)) == visitors)


def test_the_button_on_a_groups_mail_offers_to_release_writers_who_are_not_allowed(page, product):  # noqa: F811
    desk, first = product.desk(replyPolicy="auto"), "<first@example.com>"
    for writer, more in (
        ("gil@example.com", {"Message_ID": first}),
        ("jo@example.org", {"References": first}),
    ):
        product.send_raw(from_group(writer, rewritten=True, **more), desk.address, GROUP_RETURN_PATH)
    visit(page, desk, desk.mails()[0], tab="quarantine")
    button = page.get_by_role("button", name=f"Name {GROUP} as a group").last
    expect(button).to_be_visible()

    button.click()
    confirm(page, "Release")

    expect(page.get_by_role("article", name="Reply: Sent")).to_contain_text("to jo@example.org")
    wait_for(lambda: len(relayed(product, desk)) == 2)
    assert {mail.recipients for mail in relayed(product, desk)} == {("gil@example.com",), ("jo@example.org",)}


def test_forwarders_are_added_and_removed_in_the_settings(page, product):  # noqa: F811
    desk = product.desk()
    sign_in(page.context, desk.api)
    page.goto(f"/settings/senders?inbox={desk.inbox_id}")
    page.get_by_label("Its address").fill("shop.example")
    press(page, "Add forwarder")
    expect(page.get_by_role("alert").filter(has_text="is not one email address")).to_be_visible()
    page.get_by_label("Its address").fill(GROUP.upper())
    page.get_by_label("Kind").select_option("group")
    press(page, "Add forwarder")
    expect(page.get_by_role("row", name=GROUP)).to_contain_text("Group")
    press(page, "Remove")
    expect(page.get_by_text("None yet.")).to_be_visible()
    assert desk.api.ok("GET", desk.path)["forwarders"] == []
