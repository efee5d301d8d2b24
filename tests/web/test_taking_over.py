"""Stepping into a thread in Chromium."""

from playwright.sync_api import expect

from tests.support.people import ANSWER, answer_through
from tests.web import test_mailbox
from tests.web.test_mailbox import press, settled, visit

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
    press(page, "Resolve")
    expect(page.get_by_text(f"This was marked as resolved. By {me}.")).to_be_visible()
    assert [each for each in product.relay.received if each.sender == desk.address] == []
