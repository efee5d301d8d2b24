"""Searching, and what the list and the reader say of a thread, in Chromium."""

import re

from playwright.sync_api import expect

from tests.web.test_mailbox import browser, page, press, visit  # noqa: F401 (fixtures)


def test_the_box_finds_a_word_while_it_is_typed_and_escape_ends_the_search(page, product):  # noqa: F811
    desk = product.desk("mcp")
    product.send(desk, subject="Refund")
    product.send(desk, subject="Lamp")
    visit(page, desk)
    box, rows = page.get_by_role("searchbox"), page.locator(".row")

    box.press_sequentially("custom refu")
    expect(rows.locator("mark")).to_have_text(["Refund"])
    expect(box).to_have_value("custom refu")
    box.press("Space")
    expect(page.get_by_text("No mail matches")).to_be_visible()
    box.press("Escape")
    expect(rows).to_have_count(2)
    expect(page).not_to_have_url(re.compile("q="))

    refused = []
    page.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    press(page, "Dates")
    page.get_by_label("Since").fill("2001-01-01")
    page.get_by_label("Until").press_sequentially("01012002", delay=150)
    expect(page.get_by_label("Until")).to_have_value("2002-01-01")
    expect(page.get_by_text("No mail matches")).to_be_visible()
    page.get_by_label("Since").fill("2999-01-01")
    expect(rows).to_have_count(2)
    assert refused == []
