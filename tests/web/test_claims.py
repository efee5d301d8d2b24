"""A polling agent's key and coaching, in the browser."""

from playwright.sync_api import expect

from tests.support.product import Api
from tests.web.browser import DESKTOP, chromium, serious_violations, sign_in


def test_an_owner_makes_a_key_that_only_claims_and_coaches_its_agent(product):
    with chromium() as browser, browser.new_context(base_url=product.url, viewport=DESKTOP) as context:
        desk, page = product.desk("mcp"), context.new_page()
        mail = product.send(desk)
        sign_in(context, desk.api)
        page.goto(f"/email?inbox={desk.inbox_id}&email={mail['id']}")
        page.get_by_role("link", name="Connect the agent").click()
        page.get_by_role("radio", name="One claimed thread").check()
        page.get_by_role("button", name="Create key").click()
        expect(page.get_by_role("dialog")).to_contain_text("mw_claim_")
        token = next(
            word for word in page.get_by_role("dialog").inner_text().split() if word.startswith("mw_")
        )
        page.get_by_role("button", name="Done").click()
        expect(page.get_by_role("table")).to_contain_text("One claimed thread")
        assert serious_violations(page) == []

        page.goto(f"/email?inbox={desk.inbox_id}&email={mail['id']}&view=agent")
        page.get_by_role("textbox", name="Tell the agent").fill("Offer a voucher.")
        page.keyboard.press("Enter")
        expect(page.locator(".composer")).to_contain_text("Read only when your agent claims mail")
        expect(page.locator(".by-owner")).to_contain_text("If it only lists mail, have it call claim")
        claim = Api(product.url, token).ok("POST", "/api/actions/arinova.email.claim", {})
        assert "Offer a voucher." in claim["context"]
        Api(product.url, claim["token"]).ok("POST", "/api/run/finish", {"note": "I will."})
        expect(page.locator(".agent-body")).to_contain_text("I will.")
        expect(page.locator(".by-owner")).not_to_contain_text("Not read yet")
