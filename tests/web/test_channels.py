"""A failing source in the operator's browser."""

from playwright.sync_api import expect

from tests.support.product import Api, Product
from tests.web.browser import DESKTOP, chromium, serious_violations, sign_in


def test_a_webhook_with_the_wrong_login_has_a_banner_until_it_works(tmp_path, database_url):
    with (
        Product(tmp_path / "data", database_url=database_url, sources="postmark://hook:right") as product,
        chromium() as browser,
        browser.new_context(base_url=product.url, viewport=DESKTOP, locale="en-US") as context,
    ):
        desk, page = product.desk("mcp", api=product.operator), context.new_page()

        def post(password):
            event = {"RecordType": "Delivery"}
            return Api(product.url).post("/inbound/postmark", json=event, auth=("hook", password)).status_code

        assert [post("wrong") for _ in range(3)] == [401] * 3
        sign_in(context, desk.api)
        page.goto(f"/email?inbox={desk.inbox_id}")
        expect(page.locator(".list-alerts")).to_contain_text("postmark: The login is missing or wrong.")
        expect(page.locator(".list-alerts a")).to_have_text(["See mail in and out"])
        page.get_by_role("link", name="See mail in and out").click()
        row = page.get_by_role("row").filter(has_text="postmark")
        expect(row).to_contain_text("Failing")
        assert serious_violations(page) == []

        assert post("right") == 200
        page.reload()
        expect(row).to_contain_text("Working")
        expect(row).not_to_contain_text("Never")
