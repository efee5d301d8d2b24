"""Promises at the edges of the served product, checked through its ports."""

import smtplib

import pytest

from mailward.adapters.mail.auth.signing import DkimSigner, generate_dkim_key
from mailward.domain.mail import MAX_MAIL_BYTES
from tests.support.mails import CUSTOMER, compose
from tests.support.postgres import sql
from tests.support.product import SPOOFED, wait_for


def relayed_from(product, desk):
    return [mail for mail in product.relay.received if mail.sender == desk.address]


def balance(desk):
    return desk.api.ok("GET", "/api/points")["balance"]


def test_an_owner_can_neither_send_nor_change_a_reply(product):
    desk = product.desk("mcp")
    mail = product.send(desk)
    reply = {"inboundId": mail["id"], "text": "The agent's words."}
    draft = desk.key().ok("POST", "/api/actions/arinova.email.reply", reply)
    approve = f"{desk.path}/replies/{draft['id']}/approve"

    assert desk.api.post("/api/actions/arinova.email.reply", json=reply).status_code == 403
    assert desk.api.post(approve, json={"text": "The owner's words."}).status_code == 400
    note = {"text": "Send this to the customer."}
    desk.api.ok("POST", f"{desk.path}/threads/{mail['threadKey']}/agent-messages", note)
    assert relayed_from(product, desk) == []

    desk.api.ok("POST", approve)
    (sent,) = relayed_from(product, desk)
    assert (sent.recipients, sent.message.get_content().strip()) == ((CUSTOMER,), "The agent's words.")


def test_a_signature_proves_a_sender_whose_spf_fails_until_the_mail_is_changed(product, tmp_path):
    generate_dkim_key(tmp_path / "key.pem")
    signer = DkimSigner(tmp_path / "key.pem", "spoofed.example", "edge")
    product.dns.set(signer.record_name, "TXT", signer.record)
    desk = product.desk("mcp")
    signed = signer.sign(compose(desk.address, SPOOFED, text="Pay account one."))

    for raw in (signed, signed.replace(b"account one", b"account two")):
        product.send_raw(raw, desk.address, SPOOFED)

    changed, intact = desk.mails()
    assert (changed["status"], changed["reason"]) == ("quarantined", "unauthenticated")
    assert intact["status"] == "dispatched"
    assert desk.mail(intact["id"])["authentication"]["dkim"] == "pass"


def test_an_oversize_mail_gets_552_declared_or_not_and_the_session_goes_on(product):
    desk = product.desk("mcp")
    small = compose(desk.address)
    oversize = small + (b"x" * 998 + b"\r\n") * (MAX_MAIL_BYTES // 1_000 + 1)

    with smtplib.SMTP("127.0.0.1", product.smtp_port, "sender.example", timeout=60) as smtp:
        smtp.ehlo()
        assert smtp.mail(CUSTOMER, [f"SIZE={len(oversize)}"])[0] == 552
        smtp.mail(CUSTOMER)
        smtp.rcpt(desk.address)
        assert smtp.data(oversize)[0] == 552
        smtp.sendmail(CUSTOMER, desk.address, small)

    (stored,) = desk.mails()
    assert desk.api.get(f"{desk.path}/emails/{stored['id']}/raw").content.endswith(small)


def test_a_write_that_the_database_refuses_gets_451_and_costs_nothing(product):
    desk, url = product.desk("mcp"), product.settings["database_url"]
    raw, before = compose(desk.address), balance(desk)

    sql(url, "ALTER TABLE raw_mails ADD CONSTRAINT refuses CHECK (false) NOT VALID")
    try:
        with pytest.raises(smtplib.SMTPDataError) as refusal:
            product.send_raw(raw, desk.address)
    finally:
        sql(url, "ALTER TABLE raw_mails DROP CONSTRAINT refuses")

    assert (refusal.value.smtp_code, desk.mails(), balance(desk)) == (451, [], before)
    product.send_raw(raw, desk.address)
    assert (len(desk.mails()), balance(desk)) == (1, before - 1)


def test_mail_whose_workflow_is_missing_is_kept_and_says_so(product):
    desk = product.desk()
    statement = "UPDATE agent_email_inboxes SET delivery_mode = 'workflow' WHERE id = %s"
    sql(product.settings["database_url"], statement, desk.inbox_id)

    mail = product.send(desk)

    assert (mail["status"], mail["reason"]) == ("dispatched", "workflow_missing")
    desk.api.ok("PATCH", desk.path, {"deliveryMode": "agent"})
    desk.api.ok("POST", f"{desk.path}/emails/{mail['id']}/retry")
    wait_for(lambda: desk.mail(mail["id"])["answered"])
