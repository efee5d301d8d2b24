"""Mail that waits, as its owner meets it in Chromium."""

from playwright.sync_api import expect

from tests.support.postgres import sql
from tests.support.product import SPOOFED, limits, replies_to_the_mail, wait_for
from tests.support.servers.model_server import Answer
from tests.web import test_mailbox
from tests.web.browser import sign_in
from tests.web.test_mailbox import confirm, folder, press, settled, visit

browser, page = test_mailbox.browser, test_mailbox.page


def sent(product, desk):
    return [mail for mail in product.relay.received if mail.sender == desk.address]


def test_a_backlog_is_one_banner_that_leaves_with_its_cause(page, product):
    desk = product.desk()
    with limits(product, repliesPerInboxHour=1):
        for number in range(4):
            settled(product, desk, f"customer{number}@example.com")
        visit(page, desk)
        banner = page.locator(".list-alerts")
        expect(banner).to_contain_text("3 mails wait for a reply limit. ")
        expect(banner).to_contain_text("It should clear by")
        page.get_by_role("link", name="Show them").click()
        expect(page.get_by_text("customer3@example.com")).to_be_visible()
        expect(page.get_by_text("customer0@example.com")).to_have_count(0)

    expect(banner).to_be_empty()
    wait_for(lambda: len(sent(product, desk)) == 4)


def test_failed_mail_is_in_needs_you_and_is_retried_in_bulk(page, product):
    desk = product.desk()
    product.model.respond = lambda _: Answer("The prompt is not welcome.", status=422)
    mails = [settled(product, desk, f"customer{number}@example.com") for number in range(3)]
    product.model.respond = replies_to_the_mail
    visit(page, desk, mails[0], tab="needs_you")
    expect(folder(page, "Needs you")).to_contain_text("3")

    page.get_by_role("checkbox").first.check()
    bar = page.get_by_role("group", name="Selected mail")
    page.route("**/emails?*limit=100*", lambda _: None)  # the rows in sight need no answer
    page.get_by_label("Select all").check()
    bar.get_by_role("button", name="Try again").click()

    expect(folder(page, "Needs you")).to_have_text("Needs you")
    wait_for(lambda: len(sent(product, desk)) == 3)


def test_approving_in_bulk_leaves_a_draft_that_was_written_while_the_page_asked(page, product):
    desk = product.desk(replyPolicy="review")
    kept, changed = (settled(product, desk, f"customer{number}@example.com") for number in range(2))
    visit(page, desk, tab="needs_you")
    page.get_by_role("checkbox").first.check()
    page.get_by_label("Select all").check()
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)
    press(page, "Approve")
    expect(page.get_by_role("dialog")).to_contain_text("Approve 2 threads?")

    later = settled(
        product, desk, "customer1@example.com", In_Reply_To=changed["messageId"], text="Cancel it."
    )
    confirm(page, "Approve and send")

    expect(page.locator(".toast")).to_contain_text("1 mail approved")
    wait_for(lambda: desk.mail(kept["id"])["answered"])
    assert (len(sent(product, desk)), desk.mail(later["id"])["reason"]) == (1, "pending_approval")


def test_a_redraft_takes_a_note_and_replaces_the_draft(page, product):
    desk = product.desk(replyPolicy="review")
    mail = settled(product, desk)
    visit(page, desk, mail)

    press(page, "Redraft")
    page.get_by_role("dialog").get_by_role("textbox").fill("Name the carrier.")
    confirm(page, "Ask again")

    wait_for(lambda: [each["state"] for each in desk.mail(mail["id"])["replies"]][1:] == ["pending_approval"])
    assert "Name the carrier." in str(product.model.requests[-1].body)
    expect(page.get_by_role("button", name="Approve and send")).to_have_count(1)
    assert sent(product, desk) == []


def test_shorter_retention_counts_what_it_deletes_and_asks(page, product):
    desk = product.desk(api=product.operator)
    product.send(desk, SPOOFED)
    sql(product.settings["database_url"], "UPDATE inbound_emails SET created_at = now() - interval '9 days'")
    sign_in(page.context, desk.api)
    page.goto("/settings/limits")

    page.get_by_label("Days until untrusted").fill("7")
    press(page, "Save limits")
    expect(page.get_by_role("dialog")).to_contain_text("Delete 1 mail now?")
    assert desk.api.ok("GET", "/api/admin/settings")["quarantineDays"] == 0

    confirm(page, "Save and delete")
    expect(page.locator(".toast")).to_have_text("Saved")
    assert desk.api.ok("GET", "/api/admin/settings")["quarantineDays"] == 7
