"""A refusal in a form, in Chromium: it uses the page's own words, and the cursor goes to the field."""

from playwright.sync_api import expect

from tests.web.browser import sign_in
from tests.web.test_mailbox import browser, page, press  # noqa: F401 (fixtures)


def test_a_refusal_names_a_field_by_its_label(page, product):  # noqa: F811
    sign_in(page.context, product.desk().api)
    page.goto("/settings/workflows")
    press(page, "New workflow")
    page.get_by_label("Name", exact=True).fill("Orders")
    problem = page.get_by_role("dialog").get_by_role("alert")

    press(page, "Remove step")
    press(page, "Save workflow")
    expect(problem).to_have_text("“Steps” must not be empty.")

    for url in ("https://hooks.example/in", "ftp://hooks.example/in"):
        press(page, "Add a step: webhook")
        page.get_by_label("URL").last.fill(url)
    press(page, "Save workflow")
    expect(problem).to_have_text("In step 2, “URL” must be an http:// or https:// URL.")
    expect(page.get_by_label("URL").last).to_be_focused()
