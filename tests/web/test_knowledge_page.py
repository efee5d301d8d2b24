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


def test_the_page_asks_before_any_text_is_lost(product):
    desk = product.desk(replyPolicy="review")
    path = f"{desk.path}/knowledge"
    hours = desk.api.ok("POST", path, {"title": "Opening hours", "text": "Nine to six."})["id"]
    mail = product.send(desk, text="What are your opening hours?")
    wait_for(lambda: desk.mail(mail["id"])["replies"], 120)

    def texts():
        return {each["preview"] for each in desk.api.ok("GET", path)["items"]}

    with chromium() as browser:
        context = browser.new_context(base_url=product.url, viewport=DESKTOP)
        sign_in(context, desk.api)
        page = context.new_page()

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        def upload(rows):
            file = {"name": "faq.csv", "mimeType": "text/csv", "buffer": b"Q,A\n" + rows}
            page.locator("input[type=file]").first.set_input_files(file)

        page.goto(f"/knowledge?inbox={desk.inbox_id}")
        press("Write an article")
        page.get_by_label("Title", exact=True).fill("opening hours")
        page.get_by_role("textbox", name="Text").fill("Ten to four.")
        page.keyboard.press("Escape")
        expect(page.get_by_text("Discard what you wrote?")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_role("textbox", name="Text")).to_have_value("Ten to four.")
        press("Save article")
        expect(page.get_by_text("“Opening hours” (typed) has this title. Its text")).to_be_visible()
        press("Cancel")
        expect(page.get_by_text("Choose another title")).to_be_visible()
        assert texts() == {"Nine to six."}
        press("Save article")
        press("Replace")
        expect(page.get_by_text("Article saved")).to_be_visible()
        assert desk.api.ok("GET", f"{path}/{hours}")["text"] == "Ten to four."

        upload(b"Dogs?,Yes.\nCats?,")
        expect(page.get_by_text("1 row with no answer")).to_be_visible()
        upload(b"Dogs?,No.")
        expect(page.get_by_text("It would replace “Dogs?”")).to_be_visible()
        press("Cancel")
        expect(page.get_by_text("faq.csv was not added")).to_be_visible()
        assert texts() == {"Ten to four.", "Yes."}
        upload(b"Dogs?,No.")
        press("Replace")
        expect(page.get_by_text("1 updated")).to_be_visible()

        page.goto(f"/email?inbox={desk.inbox_id}&email={mail['id']}")
        page.locator(".reply-sources summary").click()
        expect(page.locator(".reply-sources li")).to_have_text("Opening hours (changed since)")


def test_the_page_offers_to_remove_what_has_left_a_folder(product, tmp_path):
    desk, folder = product.desk(), tmp_path / "help"
    folder.mkdir()
    for name in ("returns", "sale"):
        (folder / f"{name}.md").write_text("Some words.")

    def titles():
        return {each["title"] for each in desk.api.ok("GET", f"{desk.path}/knowledge")["items"]}

    with chromium() as browser:
        context = browser.new_context(base_url=product.url, viewport=DESKTOP)
        sign_in(context, desk.api)
        page = context.new_page()
        page.goto(f"/knowledge?inbox={desk.inbox_id}")
        chooser = page.locator("input[webkitdirectory]")
        chooser.set_input_files(folder)
        expect(page.get_by_text("2 added")).to_be_visible()

        (folder / "sale.md").unlink()
        for choice, told, left in (
            ("Cancel", "Kept, though no longer in the folder: help/sale.md", {"returns", "sale"}),
            ("Remove", "Removed, since it has left its folder: help/sale.md", {"returns"}),
        ):
            chooser.set_input_files(folder)
            page.get_by_role("dialog").get_by_role("button", name=choice, exact=True).click()
            expect(page.get_by_text(told)).to_be_visible()
            assert titles() == left
