"""Stepping into a thread in Chromium."""

from playwright.sync_api import expect

from tests.support.mails import CUSTOMER, compose
from tests.support.people import ANSWER, answer_through
from tests.web import test_mailbox
from tests.web.test_mailbox import confirm, press, settled, visit

browser, page = test_mailbox.browser, test_mailbox.page


def test_answering_it_yourself_withdraws_the_draft_and_records_the_answer(page, product):
    desk = product.desk(replyPolicy="review")
    mail = settled(product, desk)
    visit(page, desk, mail)
    link = page.get_by_role("link", name="Answer it yourself")
    # There is no mail program here for the browser to open.
    page.evaluate(
        "document.addEventListener('click', (e) => e.target.closest('[href^=mailto]') && e.preventDefault())"
    )
    link.click()

    expect(page.get_by_text("You have taken this thread over.")).to_be_visible()
    expect(page.get_by_role("article", name="Reply: Withdrawn")).to_be_visible()
    page.get_by_text("No mail program opened?").click()
    expect(page.locator(".stepping-in")).to_contain_text(desk.address)

    me = answer_through(link.get_attribute("href"), product, desk)
    said = page.get_by_role("article", name="Reply: Sent")
    expect(said).to_contain_text(me)
    expect(said).to_contain_text(ANSWER)

    later = product.send(desk, In_Reply_To=mail["messageId"])
    assert later["reason"] == "taken_over"
    expect(page.get_by_role("article", name=f"Mail from {CUSTOMER}")).to_have_count(2)
    press(page, "Resolve")
    expect(page.get_by_text(f"This was marked as resolved. By {me}.")).to_be_visible()
    assert [each for each in product.relay.received if each.sender == desk.address] == []

    visit(page, desk, mail, view="agent")
    expect(page.get_by_text("Reply: withdrawn")).to_be_visible()


def test_a_colleagues_thread_asks_first_and_resolve_names_the_last_mail_shown(page, product):
    desk = product.desk(replyPolicy="review")
    mail = settled(product, desk)
    thread = f"{desk.path}/threads/{mail['threadKey']}"
    desk.api.ok("POST", "/api/members", {"email": "day@shop.example", "role": "reviewer"})
    (day,) = (
        each for each in desk.api.ok("GET", "/api/people")["items"] if each["email"] == "day@shop.example"
    )
    desk.api.ok("POST", f"{thread}/take-over")
    desk.api.ok("POST", f"{thread}/assignment", {"personId": day["id"]})
    copy = compose(CUSTOMER, "private@example.com", "Re: it", ANSWER, In_Reply_To=mail["messageId"])
    product.send_raw(copy, desk.address, "private@example.com")
    visit(page, desk, mail)

    expect(page.get_by_text("day@shop.example has this thread.")).to_be_visible()
    expect(page.get_by_role("link", name="Answer it yourself")).to_have_count(0)
    press(page, "Hand back to the agent")
    expect(page.get_by_role("dialog")).to_contain_text("day@shop.example has this thread, and may be writing")
    confirm(page, "Cancel")
    press(page, "Take over")
    confirm(page, "Take over")
    expect(page.get_by_text("You have taken this thread over.")).to_be_visible()

    later = []

    def overtaken(route):
        later.append(product.send(desk, In_Reply_To=mail["messageId"]))
        route.continue_()

    page.route("**/resolve", overtaken)
    press(page, "Resolve")
    expect(page.get_by_text("Newer mail has come, and stays open")).to_be_visible()
    assert [desk.mail(each["id"])["reason"] for each in (mail, *later)] == ["resolved", "taken_over"]

    page.get_by_role("link", name="Open the held mail").click()
    expect(page.get_by_text("This reads as a copy of mail to somebody else.")).to_be_visible()
    press(page, "Discard")
    expect(page.get_by_text("This mail was discarded.")).to_be_visible()
