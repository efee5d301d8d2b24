"""Alerts and the report, on a served product with a real relay and an Apprise URL on loopback."""

import json
import re

from playwright.sync_api import expect

from tests.support.product import SPOOFED, wait_for, with_servers
from tests.support.servers.outside import Endpoint
from tests.web import test_mailbox
from tests.web.browser import PASSWORD, PHONE, serious_violations, sign_in
from tests.web.test_mailbox import press, settled

browser, page = test_mailbox.browser, test_mailbox.page


def test_an_owner_gives_a_real_address_and_follows_an_alert_to_the_draft(browser, tmp_path, new_database):
    with (
        Endpoint() as channel,
        with_servers(
            tmp_path / "data",
            database_url=new_database(),
            alert_urls=channel.url.replace("http", "json") + "/hunter2",
        ) as product,
    ):
        with product, browser.new_context(base_url=product.url, locale="en-US") as context:
            desk, page = product.desk(api=product.operator, replyPolicy="review"), context.new_page()
            sign_in(context, desk.api)
            page.goto("/alerts")
            expect(page.get_by_text("This address is a placeholder").first).to_be_visible()
            page.get_by_label("Email address").fill("Boss@Shop.example")
            page.get_by_label("Current password").fill("not the password")
            press(page, "Change address")
            expect(page.get_by_role("alert")).to_contain_text("is wrong")
            page.get_by_label("Current password").fill(PASSWORD)
            press(page, "Change address")
            expect(page.get_by_text("boss@shop.example is told")).to_be_visible()
            expect(page.get_by_text("placeholder")).to_have_count(0)
            assert serious_violations(page) == []

            product.send(desk, subject="A zebra")
            (alert,) = wait_for(lambda: channel.requests and product.relay.alerts, 60)
            assert alert.recipients == ("boss@shop.example",) and b"zebra" not in alert.raw
            assert b"1 mail needs a person" in channel.requests[0][0]
            page.goto(re.search(r"http\S+", alert.message.get_content())[0])
            expect(page.get_by_text("A zebra")).to_be_visible()

            page.get_by_role("link", name="Alerts").click()
            page.get_by_role("radio", name="Daily").check()
            press(page, "Save alerts")
            expect(page.get_by_role("row").filter(has_text="boss@")).to_contain_text("Daily")
            assert "at once" in product.cli("alerts", "set", "At-once").stdout
            channel.status = 403
            failed = product.cli("alerts", "test")
            assert (
                failed.returncode == 1
                and "URL 1 (json)  The service answered with status 403" in failed.stdout
            )
            assert "hunter2" not in product.output + failed.stdout + failed.stderr + page.content()

        refused = product.cli("serve", alert_urls="pigeon://hunter2")
        assert "MAILWARD_ALERT_URLS: URL 1 (pigeon)" in refused.stderr and "hunter2" not in refused.stderr


def test_the_page_the_command_and_the_api_show_one_report(page, product):
    desk = product.desk()
    for sender in ("one@example.com", "two@example.com", SPOOFED):
        settled(product, desk, sender)
    desk.api.ok("PATCH", desk.path, {"replyPolicy": "review"})
    settled(product, desk)
    wait_for(lambda: desk.api.ok("GET", f"{desk.path}/stats")["estimatedCost"] == 0)
    stats = desk.api.ok("GET", f"{desk.path}/stats")
    spent = desk.api.ok("GET", "/api/budget")["month"]["actual"]
    assert (stats["received"], stats["answered"], stats["cost"]) == (4, 2, spent)
    assert stats["medianSecondsToAnswer"] > 0 and 0 <= stats["costPerAnswer"] - spent / 2 < 1
    assert json.loads(product.cli("stats", "--inbox", desk.address, "--json").stdout) == stats
    assert re.search(r"agent alone +2 of 3 \(67%\)", product.cli("stats", "--inbox", desk.address).stdout)
    assert "from: must be a day" in desk.api.get(f"{desk.path}/stats?from=soon").text.lower()

    sign_in(page.context, desk.api)
    page.goto("/email")
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("listitem").filter(has_text="Agent alone").first).to_contain_text("67% (2)")
    expect(page.get_by_role("group", name="Mail received").get_by_role("img")).to_have_count(30)
    expect(page.get_by_role("row").filter(has_text="A draft waits")).to_contain_text("1")
    assert serious_violations(page) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("main.scrollWidth <= main.clientWidth")

    page.get_by_label("From", exact=True).fill("2020-01-01")
    page.get_by_label("To", exact=True).fill("2020-01-31")
    press(page, "Show")
    expect(page.get_by_text("No mail on these days")).to_be_visible()
    page.reload()
    expect(page.get_by_label("To", exact=True)).to_have_value("2020-01-31")
    press(page, "7 days")
    expect(page.get_by_role("group", name="Mail received").get_by_role("img")).to_have_count(7)
