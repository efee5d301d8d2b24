"""The OpenSPF suite, and DKIM samples from MimeKit and Stalwart's mail-auth."""

import json
from email import message_from_bytes
from email.utils import parseaddr
from time import monotonic
from types import SimpleNamespace

import dkim
import yaml

from mailward.adapters.mail.auth.dkim_check import SignedMail
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.domain.errors import TryLater
from mailward.domain.mail import Client, Delivery, Proof
from tests.support.public_mail import PUBLIC_MAIL, needs_public_mail

pytestmark = needs_public_mail


def publish(zone, zonedata):
    zone.reset()
    for name, entries in zonedata.items():
        if "TIMEOUT" in entries:
            zone.failing.add(name.lower())
        found = {}
        for entry in entries:
            for kind, value in entry.items() if isinstance(entry, dict) else ():
                found.setdefault(kind, []).append(value)
        # The suite asks its drivers to serve SPF records as TXT where a name has none.
        texts = found.pop("SPF", [])
        if texts := ["".join(text) for text in found.pop("TXT", texts) if text != "NONE"]:
            zone.set(name, "TXT", *texts)
        for kind, values in found.items():
            zone.set(name, kind, *(f"{v[0]} {v[1] or '.'}" if kind == "MX" else v for v in values))


async def test_every_case_of_the_spf_suite_agrees(zone):
    misses, count = {}, 0
    for section in yaml.safe_load_all((PUBLIC_MAIL / "auth/spf/rfc7208-tests.yml").read_bytes()):
        publish(zone, section["zonedata"])
        check = DnsSenderCheck(Resolver(zone.address))
        for name, case in section["tests"].items():
            count += 1
            sender, client = case["mailfrom"], Client(case["host"], case["helo"])
            delivery = Delivery("smtp", b"", (), sender, client)
            try:
                result = (await check.check(delivery, sender or f"postmaster@{client.helo}")).spf
            except TryLater:
                result = "temperror"
            if result not in (case["result"] if isinstance(case["result"], list) else [case["result"]]):
                misses[name] = (result, case["result"])
    assert (count, misses) == (203, {})


async def test_every_dkim_sample_verifies_and_proves_only_an_aligned_author(zone, monkeypatch):
    folder = PUBLIC_MAIL / "auth/dkim"
    for name, record in json.loads((folder / "dns.json").read_text()).items():
        zone.set(name, "TXT", record)
    zone.set("_dmarc.example.com", "TXT", "v=DMARC1; p=none")
    resolver, proofs = Resolver(zone.address), {}
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        monkeypatch.setattr(dkim, "time", SimpleNamespace(time=lambda now=expected["verify_at"]: now))
        raw = (folder / name).read_bytes()
        mail = SignedMail.read(raw)
        results = [(s.domain, await mail.verify(s, resolver, monotonic() + 5)) for s in mail.signatures]
        assert results == [(s["domain"], expected["source_expects"]) for s in expected["signatures"]], name
        author = parseaddr(message_from_bytes(raw)["From"])[1]
        proofs[name] = (await DnsSenderCheck(resolver).check(Delivery("imap", raw, ()), author)).proof
    # A mailing list signed this one, not its author's domain.
    assert proofs.pop("mail-auth-003.eml") is None
    assert list(proofs.values()) == [Proof.DKIM] * 8
