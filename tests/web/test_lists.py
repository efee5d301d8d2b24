"""Searching, and what the list and the reader say of a thread, in Chromium."""

import re
from functools import partial

import psycopg
from playwright.sync_api import expect

from tests.support.mails import compose
from tests.support.product import SPOOFED, wait_for
from tests.web.test_mailbox import browser, confirm, folder, page, press, settled, visit  # noqa: F401 (fixtures)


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


def test_news_of_the_team_does_not_wipe_a_search_that_is_being_typed(page, product):  # noqa: F811
    desk = product.desk("mcp")
    page.clock.install()
    held = []
    page.route("**/api/people", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/people"):
        visit(page, desk)
    desk.api.ok("POST", "/api/members", {"email": f"{desk.inbox_id}@shop.example", "role": "reviewer"})

    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.get_by_role("searchbox").fill("refund")
    held[0].continue_()
    expect(page.get_by_role("button", name="Mine")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("refund")
    page.clock.resume()
    expect(page).to_have_url(re.compile("q=refund"))


def test_a_slip_is_undone_and_a_released_stranger_stays_marked(page, product):  # noqa: F811
    desk = product.desk("mcp")
    product.send_raw(compose(desk.address, f"CEO <{SPOOFED}>"), desk.address, SPOOFED)
    visit(page, desk, tab="quarantine")
    rows = page.locator(".row")

    rows.get_by_role("checkbox").check()
    press(page, "Discard")
    expect(rows).to_have_count(0)
    press(page, "Undo")
    rows.get_by_role("link").click()
    press(page, "Discard")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    press(page, "Undo")
    press(page, "Discard")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    press(page, "Release")
    confirm(page, "Release")

    folder(page, "Inbox").click()
    expect(rows).to_contain_text("Unverified")
    expect(rows.locator(".row-sender")).to_have_text(SPOOFED)


def test_a_long_thread_is_read_when_opened_and_later_mail_when_in_sight(page, product):  # noqa: F811
    desk = product.desk("mcp")
    first = product.send(desk)
    follow = partial(product.send, desk, In_Reply_To=first["messageId"], text="A line\n" * 40)
    last = [follow() for _ in range(25)][-1]
    visit(page, desk, last)
    wait_for(lambda: not desk.mails(unread="true"))

    page.locator(".reader-scroll").evaluate("each => each.scrollTop = 0")
    late = page.locator(f'[data-mail="{follow()["id"]}"]')
    expect(late).to_be_attached()
    away = follow(Auto_Submitted="auto-replied")
    expect(page.locator(f'[data-mail="{away["id"]}"]')).to_be_attached()
    assert len(desk.mails(unread="true", status="dispatched")) == 1
    late.scroll_into_view_if_needed()
    wait_for(lambda: not desk.mails(unread="true", status="dispatched"))

    press(page, "Delete thread")
    expect(page.get_by_role("dialog")).to_contain_text("This deletes 28 mails")
    confirm(page, "Cancel")
    page.locator(".row").get_by_role("checkbox").check()
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("This deletes 28 mails")


def test_each_draft_has_the_run_that_wrote_it(page, product):  # noqa: F811
    desk = product.desk(replyPolicy="review")
    mail = settled(product, desk)
    visit(page, desk, mail)
    press(page, "Redraft")
    page.get_by_role("dialog").get_by_role("textbox").fill("Name the carrier.")
    confirm(page, "Ask again")
    saw, shown = page.get_by_role("button", name="What the agent saw"), page.get_by_role("dialog")
    expect(saw).to_have_count(2)

    saw.first.click()
    expect(shown).to_contain_text("Where is it?")
    expect(shown).not_to_contain_text("Name the carrier.")
    confirm(page, "Close")
    saw.last.click()
    expect(shown).to_contain_text("Name the carrier.")


def test_a_search_says_that_mail_is_still_being_indexed_and_fills_in(page, product):  # noqa: F811
    desk = product.desk("mcp")
    with psycopg.connect(product.settings["database_url"]) as slow_indexer:
        slow_indexer.execute("SELECT pg_advisory_lock(indexing_lock())")
        product.send(desk, subject="Refund")
        visit(page, desk)
        page.get_by_role("searchbox").fill("refund")
        expect(page.get_by_text("still being indexed")).to_be_visible()
        expect(page.get_by_text("No mail matches")).to_have_count(0)
        said = product.cli("mail", "list", "--inbox", desk.address, "--search", "refund").stdout
        assert "still being indexed" in said

    expect(page.locator(".row")).to_have_count(1)
    expect(page.get_by_text("still being indexed")).to_have_count(0)
