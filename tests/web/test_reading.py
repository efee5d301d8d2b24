"""How mail and the agent's words are shown, and what is kept of unsent text, in Chromium."""
# ruff: noqa: F811

from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.raw_mail import FROM, attached, html, multipart
from tests.support.servers.model_server import Answer, Fault
from tests.web.browser import PHONE, sign_in
from tests.web.test_mailbox import browser, page, press, say, settled, visit  # noqa: F401 (fixtures)

NAVY = (0, 0, 128)
WROTE = "On Mon, Jan 6, 2025 at 10:00 Support wrote:"


def receive(product, desk, body):
    product.send_raw(FROM + b"Subject: Look\r\n" + body, desk.address)
    return desk.mails(limit=1)[0]


def colours(element):
    picture = Image.open(BytesIO(element.screenshot())).convert("RGB")
    return {colour for _, colour in picture.getcolors(2**24)}


def test_light_text_keeps_its_dark_background_or_turns_dark(page, product):
    desk, words = product.desk("mcp"), '<b id=a style="font-size:40px">Hello</b>'
    white_on_navy = [
        f'<body bgcolor="000080" text="#fff">{words}',
        f'<body style="background:navy;color:#fff;height:100%;overflow:hidden"><table><td>{words}</table>',
        f'<style>.dark {{ background: navy }}</style><div class=dark><font color="#fff">{words}</font></div>',
        f'<div style="background:navy url(https://far.example/a.png);color:#fff">{words}</div>',
        f'<div style="background:linear-gradient(navy, black);color:#fff">{words}</div>',
    ]
    black_on_white = f'<div style="background:url(https://far.example/a.png);color:#fff">{words}</div>'
    for markup, colour in [*((each, NAVY) for each in white_on_navy), (black_on_white, (0, 0, 0))]:
        visit(page, desk, receive(product, desk, html(markup)))
        assert {colour, (255, 255, 255)} <= colours(page.frame_locator("iframe").locator("b")), markup


def test_a_large_picture_and_a_wide_table_fit_a_phone_and_the_picture_is_no_attachment(page, product):
    desk, file = product.desk("mcp"), BytesIO()
    Image.new("RGB", (3000, 2000), NAVY).save(file, "PNG")
    cells = "".join(f'<td width="200" nowrap>Cell number {number}</td>' for number in range(6))
    markup = f"""<img src="cid:a" width="3000" height="2000"><table width="1200"><tr>{cells}</table>
        <div>Sent from my iPhone</div>"""
    picture = attached("image/png", "lamp.png", file.getvalue(), "Content-ID: <a>")
    mail = receive(product, desk, multipart("related", html(markup), picture))
    page.set_viewport_size(PHONE)
    visit(page, desk, mail)

    frame = page.frame_locator("iframe")
    expect(frame.get_by_text("Cell number 5")).to_be_in_viewport(ratio=1)
    box = frame.locator("img").bounding_box()
    assert (box["width"] < PHONE["width"], box["width"] / box["height"]) == (True, pytest.approx(1.5, 0.01))
    expect(page.locator(".attachment")).to_have_count(0)
    press(page, "Show plain text")
    expect(page.locator(".attachment")).to_contain_text("lamp.png")
    unshown = receive(product, desk, multipart("mixed", html("<p>See the file"), picture))
    assert (mail["attachmentCount"], unshown["attachmentCount"]) == (0, 1)


def test_only_history_that_the_thread_shows_is_folded(page, product):
    desk = product.desk()
    first = settled(product, desk)
    product.model.respond = lambda _: Answer("Noted.")
    for own, typed in (("Thank you.", ""), ("Here you go.", " TEAL")):
        text = f"{own}\n\n{WROTE}\n> It ships today.{typed}"
        markup = f"<div>{own}</div><div>{WROTE}<blockquote>It ships today.{typed}</blockquote></div>"
        settled(product, desk, subject="Re: My order", text=text, html=markup, In_Reply_To=first["messageId"])
    visit(page, desk, first)

    thanks, answer = (page.get_by_role("article", name="Mail from").nth(at) for at in (1, 2))
    expect(answer.frame_locator("iframe").locator("body")).to_contain_text("TEAL")
    expect(thanks.frame_locator("iframe").locator("body")).to_have_text("Thank you.")
    thanks.get_by_role("button", name="Show quoted text").click()
    expect(thanks.frame_locator("iframe").locator("body")).to_contain_text("It ships today.")
    answer.get_by_role("button", name="Show plain text").click()
    expect(answer).to_contain_text("TEAL")

    thanks.frame_locator("iframe").get_by_text("Thank you.").click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Choose a thread")).to_be_visible()


def test_markdown_and_addresses_are_shown_and_markup_stays_text(page, product):
    desk, markup = product.desk(), "<img src=x> <b>no</b>"
    text = f"(See https://shop.example/a?b=1&c=2). https://bank.example@far.example javascript:x {markup}"
    visit(page, desk, settled(product, desk, text=text))
    letter = page.get_by_role("article", name="Mail from").locator(".prose")
    expect(letter).to_have_text(text)
    expect(letter.locator("*")).to_have_attribute("href", "https://shop.example/a?b=1&c=2")

    said = f"**Two** things: [your bank](https://far.example/x) [run](javascript:x) {markup}"
    product.model.respond = lambda _: Answer(said)
    say(page, "Well?")
    answer = page.locator(".by-agent .formatted")
    expect(answer.locator("strong")).to_have_text("Two")
    expect(answer.locator("a")).to_have_text(["https://far.example/x"])
    expect(answer).to_contain_text(markup)


def test_stop_keeps_what_the_agent_had_written(page, product):
    desk = product.desk()
    visit(page, desk, settled(product, desk))
    product.model.respond = lambda _: Answer("First, the lamp", fault=Fault.STALL, after_output=True)
    say(page, "Well?")
    expect(page.locator(".streaming")).to_have_text("First, the lamp")
    press(page, "Stop")
    kept = page.locator(".by-agent .prose:not(.streaming)").last
    expect(kept).to_have_text("First, the lamp …")
    page.reload()
    expect(kept).to_have_text("First, the lamp …")


def test_a_long_paste_stays_whole_across_a_reload_and_says_why_it_is_not_sent(page, product):
    desk = product.desk()
    visit(page, desk, settled(product, desk))
    box = page.locator(".composer textarea")
    box.click()
    page.keyboard.insert_text("x" * 8_001)
    page.keyboard.press("Enter")
    page.reload()
    expect(box).to_have_value("x" * 8_001)
    expect(page.get_by_role("alert")).to_contain_text("This has 8,001 characters, and at most 8,000 fit.")

    say(page, "🤔" * 8_000)
    expect(page.locator(".by-owner")).to_have_count(1)
    expect(box).to_have_value("")
    page.reload()
    expect(box).to_have_value("")


@pytest.mark.parametrize("signs_out", [True, False])
def test_unsent_text_is_gone_for_the_next_person(page, product, signs_out):
    desk, other = product.desk("mcp"), product.desk("mcp")
    visit(page, desk, product.send(desk))
    page.locator(".composer textarea").fill("A private note")
    assert page.evaluate("sessionStorage.length") == 1
    if signs_out:
        press(page, "Sign out")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    else:
        page.context.clear_cookies()
        sign_in(page.context, other.api)
        visit(page, other)
        expect(page.get_by_text("No mail yet")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_phone_shows_what_waits_and_focus_follows_a_decision(page, product):
    desk = product.desk(replyPolicy="review")
    _, second = (settled(product, desk, subject=subject) for subject in ("First", "Second"))
    page.set_viewport_size(PHONE)
    visit(page, desk, tab="needs_you")
    expect(page.get_by_role("button", name="Menu")).to_have_text("2")

    page.get_by_role("link", name=second["subject"]).click()
    page.get_by_role("button", name="Approve and send").press("Enter")
    expect(page.locator(".subject")).to_have_text("First")
    expect(page.locator(".reader-scroll")).to_be_focused()


def test_an_empty_chat_is_used_again(page, product):
    desk = product.desk()
    visit(page, desk)
    page.goto("/chat")
    for _ in range(2):
        with page.expect_navigation():
            press(page, "New chat")
    assert len(desk.api.ok("GET", "/api/conversations")["items"]) == 1
