"""A contact form and a Google Group in front of a real server, with DNS and the relay on loopback."""

import json

import dkim
import pytest

from tests.support.forwarded import FORM, GROUP, GROUP_RETURN_PATH, from_form, from_group
from tests.support.product import wait_for, with_servers
from tests.support.seals import GOOGLE, KEY_PEM, KEY_RECORD, as_google_saw, sealed

REWRITTEN = b"""\
From: "'Gil Ortiz' via Support" <support@shop.example.com>
To: support@shop.example.com
Subject: Missing parcel
Date: Sat, 02 Jan 2027 09:00:00 +0000
Message-ID: <google_group@example.com>
MIME-Version: 1.0
Reply-To: Gil Ortiz <gil@example.com>
X-Original-Sender: gil@example.com
X-Original-From: Gil Ortiz <gil@example.com>
Precedence: list
Mailing-list: list support@shop.example.com; contact support+owners@shop.example.com
List-ID: <support.shop.example.com>
X-Google-Group-Id: 100200300
List-Unsubscribe: <mailto:support+unsubscribe@shop.example.com>
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: 8bit

My parcel G-3090 has not arrived. Where is it?
""".replace(b"\n", b"\r\n")


@pytest.fixture(scope="module")
def product(tmp_path_factory, new_database):
    settings = {"database_url": new_database(), "trusted_sealers": " Google.com, "}
    with with_servers(tmp_path_factory.mktemp("product"), **settings) as served:
        for name in (f"arc._domainkey.{GOOGLE}", "s._domainkey.signs.example"):
            served.dns.set(name, "TXT", KEY_RECORD)
        with served:
            yield served


def settled(desk, mail_id):
    wait_for(lambda: desk.mail(mail_id)["reason"] not in ("queued", "running", "sending"))
    return desk.mail(mail_id)


def send(product, desk, raw, return_path=GROUP_RETURN_PATH):
    product.send_raw(raw, desk.address, return_path)
    return settled(desk, desk.mails(limit=1)[0]["id"])


def recipients(product, desk):
    return [mail.recipients for mail in product.relay.received if mail.sender == desk.address]


def test_a_groups_mail_that_was_released_in_vain_is_answered_once_the_group_is_named(product):
    desk, group = product.desk(), {"address": "support@shop.example.com", "kind": "group"}
    mail = send(product, desk, REWRITTEN, "support+bncBCNKHI6TW4FRBFW2@shop.example.com")
    assert mail["reason"] == "automatic" and group.items() <= mail["suggestedForwarder"].items()
    desk.api.ok("POST", f"{desk.path}/emails/{mail['id']}/release")
    assert settled(desk, mail["id"])["reason"] == "automatic"
    assert product.owner().post(f"{desk.path}/forwarders", json=group).status_code == 404

    assert desk.api.ok("PATCH", desk.path, {"forwarders": [group]})["forwarders"] == [group]

    mail = settled(desk, mail["id"])
    assert mail["from"] == {"address": "gil@example.com", "name": "Gil Ortiz"}
    assert (mail["forwarder"], mail["automatic"], mail["proof"]) == (group["address"], None, None)
    (draft,) = mail["replies"]
    assert (draft["hold"], recipients(product, desk)) == ("unauthenticated_sender", [])
    desk.api.ok("POST", f"{desk.path}/replies/{draft['id']}/approve")
    assert recipients(product, desk) == [("gil@example.com",)]
    wait_for(lambda: desk.mails(q="gil@exam"))


def test_a_groups_writer_is_answered_unasked_only_if_their_own_proof_survives(product):
    desk = product.desk(allowlist=["*"], forwarders=[{"address": GROUP, "kind": "group"}])

    def through_google(writer, *, rewritten, seen=None, sealer=GOOGLE):
        results = as_google_saw(seen or writer)
        return sealed(sealed(from_group(writer, rewritten=rewritten), results, sealer), results, sealer)

    signed = from_group("ann@signs.example", rewritten=False)
    signed = dkim.sign(signed, b"s", b"signs.example", KEY_PEM) + signed
    mails = [
        signed,
        through_google("bo@strict.example", rewritten=True),
        through_google("cy@lax.example", rewritten=False),
        from_group("di@lax.example", rewritten=False),
        through_google("ed@strict.example", rewritten=True, seen="other@strict.example"),
        through_google("flo@strict.example", rewritten=True, sealer="other.example"),
        from_group("boss@shop.example", rewritten=False),
    ]
    shown = [send(product, desk, raw) for raw in mails]

    assert [each["proof"] for each in shown] == ["dkim", "arc", "arc", None, None, None, None]
    assert [each["reason"] for each in shown] == [None] * 3 + ["pending_approval"] * 4
    assert recipients(product, desk) == [("ann@signs.example",), ("bo@strict.example",), ("cy@lax.example",)]
    forged = send(product, desk, from_group("gus@lax.example", rewritten=False), "x@elsewhere.example")
    assert (forged["reason"], forged["forwarder"]) == ("unauthenticated", None)


def test_a_seal_proves_mail_that_a_mailbox_forwarded_as_it_was(product):
    desk, raw = product.desk(), from_form("old@shop.example", None, form="ann@example.com")
    mail = send(product, desk, sealed(raw, as_google_saw("ann@example.com")), "old+caf_=a@shop.example")
    assert (mail["proof"], mail["answered"]) == ("arc", True)


def test_the_command_line_says_how_to_name_a_form_and_names_it(product):
    desk = product.desk(allowlist=[FORM], replyPolicy="auto")
    desk.api.ok("PATCH", desk.path, {"paused": True})
    mail = send(product, desk, from_form(desk.address, "vi@home.example"), FORM)

    def run(*arguments):
        return product.cli("inbox", "forwarder", *arguments, "--inbox", desk.address)

    assert f"mailward inbox forwarder add form {FORM}" in product.cli("mail", "show", mail["id"]).stdout
    assert "not on the allowlist: 1" in run("add", "form", f"Shop <{FORM.upper()}>").stdout
    desk.api.ok("PATCH", desk.path, {"paused": False})
    assert json.loads(run("add", "form", FORM, "--release", "--json").stdout) == {"goingOn": 1, "held": 0}
    assert settled(desk, mail["id"])["answered"] and recipients(product, desk) == [("vi@home.example",)]
    assert FORM in run("list").stdout
    assert run("remove", FORM).returncode == 0 and "does not have" in run("remove", FORM).stderr
