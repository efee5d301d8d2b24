from playwright.sync_api import expect

from tests.support.knowledge import MONEY_BACK, SHOP
from tests.support.product import wait_for
from tests.web.browser import DESKTOP, PHONE, chromium, serious_violations, sign_in


def test_an_owner_adds_knowledge_fills_a_gap_and_sees_a_replys_sources(product, tmp_path):
    desk = product.desk(replyPolicy="review")
    faq, broken = tmp_path / "faq.csv", tmp_path / "prices.csv"
    faq.write_text("Question;Answer\n" + "\n".join(f"{title};{text}" for title, text in SHOP.items()))
    broken.write_text("sku,price\n1,2")
    with chromium() as browser:
        context = browser.new_context(base_url=product.url, viewport=DESKTOP)
        sign_in(context, desk.api)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto("/email")
        page.get_by_role("link", name="Knowledge").click()
        expect(page.get_by_text("Any sender may learn")).to_be_visible()

        page.locator("input[type=file]").first.set_input_files([faq, broken])
        expect(page.get_by_text("6 added")).to_be_visible()
        expect(page.get_by_text("prices.csv was not added. It needs a header row")).to_be_visible()
        expect(page.get_by_text("6 articles", exact=True)).to_be_visible(timeout=120_000)
        page.get_by_label("A customer's question").fill("I cannot log in")
        page.get_by_role("button", name="Search").click()
        expect(page.locator("h3").first).to_have_text("Forgotten password")

        question = "Are you hiring <b>apprentices</b> this summer?"
        mails = [product.send(desk, text=text, subject="Hello") for text in (question, MONEY_BACK)]
        wait_for(lambda: all(desk.mail(mail["id"])["replies"] for mail in mails))
        page.reload()
        expect(page.get_by_role("link", name=question)).to_be_visible()
        assert serious_violations(page) == []
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.set_viewport_size(DESKTOP)
        page.get_by_role("button", name="Write an answer").click()
        expect(page.get_by_label("Title", exact=True)).to_have_value(question)
        page.get_by_role("textbox", name="Text").fill("We take two each June.")
        page.get_by_role("button", name="Save article").click()
        expect(page.get_by_text("No question has gone without an article.")).to_be_visible()

        page.goto(f"/email?inbox={desk.inbox_id}&email={mails[1]['id']}")
        page.locator(".reply-sources summary").click()
        expect(page.locator(".reply-sources li").first).to_have_text("Returns")
        page.get_by_role("button", name="Start an article").click()
        expect(page.get_by_role("textbox", name="Text")).to_have_value("It ships today.")
        page.keyboard.press("Escape")
        assert desk.api.ok("GET", f"{desk.path}/knowledge/status")["articles"] == 7
        assert errors == []
