"""Rehearsing in Chromium and on the command line, against the served product."""

import json

from playwright.sync_api import expect

from tests.support.servers.model_server import Answer
from tests.support.world import selected_id
from tests.web import test_mailbox
from tests.web.browser import serious_violations, sign_in
from tests.web.test_mailbox import confirm, press, settled

browser, page = test_mailbox.browser, test_mailbox.page


def writing(text):
    def respond(body):
        arguments = {"inboundId": selected_id(body["messages"][-1]["content"]), "text": text}
        return Answer(tool_calls=[("arinova_email_reply", arguments)])

    return respond


def test_an_owner_rehearses_marks_a_draft_and_sees_what_a_change_does(page, product):
    desk = product.desk()
    settled(product, desk)
    sent, product.model.respond = len(product.relay.received), writing("<b>Soon.</b>")
    sign_in(page.context, desk.api)
    page.goto("/settings/rehearsal")

    press(page, "Rehearse")
    expect(page.get_by_role("dialog")).to_contain_text("at most $0.50")
    confirm(page, "Rehearse")
    expect(page.locator(".take-sides")).to_have_text("Draft<b>Soon.</b>Really answeredIt ships today.")
    press(page, "Bad")
    expect(page.get_by_text("0 good, 1 bad")).to_be_visible()

    product.model.respond = writing("On Friday.")
    press(page, "Run these again")
    confirm(page, "Rehearse")
    expect(page.locator(".take-sides")).to_contain_text("DraftOn Friday.Last time, marked bad<b>Soon.</b>")
    assert (serious_violations(page), len(product.relay.received)) == ([], sent)


def test_the_command_names_the_cost_first_and_prints_the_drafts(product):
    desk, product.model.respond = product.desk(), writing("We ship to Norway.")
    command = ("rehearse", "--inbox", desk.address, "--text", "Do you ship to Norway?")

    unconfirmed = product.cli(*command, stdin="")
    assert ("at most $0.50" in unconfirmed.stderr, unconfirmed.returncode) == (True, 1)
    assert desk.api.ok("GET", f"{desk.path}/rehearsals")["items"] == []

    done = json.loads(product.cli(*command, "--yes", "--json").stdout)
    shown = product.cli(*command[:3], "--show", done["id"], "--good", done["items"][0]["id"]).stdout
    assert ("| We ship to Norway." in shown, "1 good, 0 bad" in shown) == (True, True)
