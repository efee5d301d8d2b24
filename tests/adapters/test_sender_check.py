import asyncio
import hashlib
from base64 import b64encode

import dkim
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.mail.auth.dkim_body import SLICE_BYTES, body_hash, canonical_body
from mailward.adapters.mail.auth.dkim_check import MAX_SIGNED_HEADER_BYTES
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.adapters.mail.auth.sender_check import MAX_SIGNATURES, NOT_ALIGNED, DnsSenderCheck
from mailward.adapters.memory.sender_check import MemorySenderCheck
from mailward.domain.errors import TryLater
from mailward.domain.mail import Authentication, Client, Delivery, Proof, SourceVerdict

AUTHOR = "customer@example.com"
MAIL = b"From: customer@example.com\r\nTo: agent@example.org\r\nSubject: Order\r\n\r\nWhere is  it? \r\n"
CLIENT = Client("192.0.2.1", "mx.example.com")
ALLOW = "v=spf1 ip4:192.0.2.1 -all"
KEY = rsa.generate_private_key(65537, 1024)
KEY_PEM = KEY.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption())


def key_record(public):
    der = public.public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
    return f"v=DKIM1; p={b64encode(der).decode()}"


KEY_RECORD = key_record(KEY.public_key())


def signature(raw=MAIL, domain="example.com", selector="s", **options):
    options.setdefault("include_headers", [b"from", b"to", b"subject"])
    return dkim.sign(raw, selector.encode(), domain.encode(), KEY_PEM, **options)


@pytest.fixture
def check(zone):
    zone.set("s._domainkey.example.com", "TXT", KEY_RECORD)
    checker = DnsSenderCheck(Resolver(zone.address), seconds=1)
    return lambda raw=MAIL, author=AUTHOR, **facts: checker.check(Delivery("smtp", raw, (), **facts), author)


async def test_spf_proves_an_equal_domain_with_one_look_up_and_no_dmarc_record(zone, check):
    zone.set("example.com", "TXT", ALLOW)
    for sender in ("a@example.com", "b@EXAMPLE.com"):
        found = await check(return_path=sender, client=CLIENT)
        assert found == Authentication(Proof.SPF, spf="pass", dkim="not checked", dmarc="pass")
    stranger = await check(return_path=AUTHOR, client=Client("192.0.2.2", "mx.example.com"))
    assert stranger == Authentication(None, spf="fail", dkim="none", dmarc="fail")
    assert zone.queries == [("example.com", "TXT")]


async def test_passes_for_another_domain_prove_nothing_and_cost_no_look_up(zone, check):
    zone.set("other.example", "TXT", ALLOW)
    zone.set("s._domainkey.other.example", "TXT", KEY_RECORD)
    found = await check(
        signature(domain="other.example") + MAIL, return_path="a@other.example", client=CLIENT
    )
    assert (found, zone.queries) == (Authentication(None, NOT_ALIGNED, NOT_ALIGNED, "fail"), [])


@pytest.mark.parametrize(
    ("policy", "proof"),
    [("p=none", Proof.SPF), ("aspf=s", Proof.DKIM), ("aspf=s; adkim=s", None), ("psd=y", None), (None, None)],
)
async def test_a_subdomain_aligns_as_the_policy_says(zone, check, policy, proof):
    zone.set("mx.example.com", "TXT", ALLOW)
    zone.set("s._domainkey.mx.example.com", "TXT", KEY_RECORD)
    if policy:
        zone.set("_dmarc.example.com", "TXT", f"v=DMARC1; {policy}")
    # The null sender is checked under the HELO name.
    found = await check(signature(domain="mx.example.com") + MAIL, return_path="", client=CLIENT)
    assert found.proof == proof


@pytest.mark.parametrize(
    "facts",
    [
        {"return_path": AUTHOR},
        {"client": Client("192.0.2.1", "example.com")},
        {"return_path": AUTHOR, "client": CLIENT, "trusted_receiver": "mx.example.org"},
    ],
)
async def test_spf_needs_the_envelope_and_a_client_that_is_no_relay(zone, check, facts):
    zone.set("example.com", "TXT", ALLOW)
    assert await check(**facts) == Authentication(None, "not checked", "none", "fail")


@pytest.mark.parametrize("macro", ["l", "L", "h"])
async def test_an_spf_result_is_not_shared_across_what_its_macros_used(zone, check, macro):
    zone.set("example.com", "TXT", "v=spf1 include:inner.example.com -all")
    zone.set("inner.example.com", "TXT", f"v=spf1 exists:%{{{macro}}}.example.com")
    zone.set("good.example.com", "A", "192.0.2.9")
    for name, result in [("good", "pass"), ("bad", "fail")] * 2:
        assert (await check(return_path=f"{name}@example.com", client=Client(CLIENT.ip, name))).spf == result


async def test_an_spf_result_lasts_only_as_long_as_its_shortest_ttl(zone):
    resolver = Resolver(zone.address)
    zone.set("example.com", "TXT", "v=spf1 include:inner.example.com -all")
    await resolver.lookup("example.com", "TXT")
    checker, zone.ttl = DnsSenderCheck(resolver), 0
    for record, result in [(ALLOW, "pass"), ("v=spf1 -all", "fail")]:
        zone.set("inner.example.com", "TXT", record)
        assert (await checker.check(Delivery("smtp", MAIL, (), AUTHOR, CLIENT), AUTHOR)).spf == result


@pytest.mark.parametrize(
    "terms",
    ["a:" + "x" * 3_000 + ".com", "ip4:192.0.2.7 " * 1_200, "a:%{d0}%{", "exists:%{}", "a:%{d1\u00b2}"],
)
async def test_an_oversize_or_broken_spf_record_is_a_permanent_error(zone, check, terms):
    zone.set("example.com", "TXT", f"v=spf1 {terms} +all")
    assert (await check(return_path=AUTHOR, client=CLIENT)).spf == "permerror"


@pytest.mark.parametrize("outage", ["failing", "silent"])
async def test_a_dns_error_defers_unless_something_else_proves_the_mail(zone, check, outage):
    getattr(zone, outage).add("*")
    deferred, signed = await asyncio.gather(
        check(return_path=AUTHOR, client=CLIENT),
        check(signature() + MAIL, return_path=AUTHOR, client=CLIENT),
        return_exceptions=True,
    )
    assert isinstance(deferred, TryLater)
    assert signed == Authentication(Proof.DKIM, "temperror", "pass", "pass")


@pytest.mark.parametrize(
    "facts",
    [
        {"raw": signature(selector="down") + MAIL},
        {"raw": signature(selector="down") + signature() + MAIL + b"more\r\n"},
        {"return_path": "a@mx.example.com", "client": CLIENT},
        {"verdict": SourceVerdict(spf_domain="mx.example.com")},
    ],
)
async def test_a_dns_error_for_a_key_or_a_policy_defers(zone, check, facts):
    zone.failing.add("*")
    with pytest.raises(TryLater):
        await check(**facts)


@pytest.mark.parametrize("form", [(b"simple", b"simple"), (b"relaxed", b"relaxed")])
@pytest.mark.parametrize(
    ("change", "result"),
    [
        (lambda raw: raw, "pass"),
        (lambda raw: raw.replace(b"\r\n", b"\n"), "pass"),
        (
            lambda raw: b"From customer Thu Jan  1 00:00:00 2026\r\nReceived: by mx\r\n" + raw + b"\r\n",
            "pass",
        ),
        (lambda raw: raw.replace(b"Where", b"There"), "fail"),
        (lambda raw: raw.replace(b"Order", b"Refund"), "fail"),
        (lambda raw: b"From: director@example.com\r\n" + raw, "fail"),
        (lambda raw: b"Subject: Refund\r\n" + raw, "fail"),
        (lambda raw: b"From : director@example.com\r\n" + raw, "permerror"),
        (lambda raw: b"X: y\rFrom: director@example.com\r\n" + raw, "permerror"),
    ],
)
async def test_a_signature_survives_transport_but_no_edit(check, form, change, result):
    found = await check(change(signature(canonicalize=form) + MAIL))
    assert (found.dkim, found.proof) == (result, Proof.DKIM if result == "pass" else None)


async def test_a_length_tag_counts_only_while_it_covers_the_whole_body(check):
    raw = signature(length=True) + MAIL
    assert (await check(raw)).proof == Proof.DKIM
    assert await check(raw + b"Send money.\r\n") == Authentication(None, "not checked", "policy", "fail")


async def test_sha1_and_an_unsigned_from_prove_nothing(check):
    assert (await check(signature(signature_algorithm=b"rsa-sha1") + MAIL)).dkim == "policy"
    signer = dkim.DKIM(MAIL)
    fields = list(dkim.parse_tag_value(signature().partition(b":")[2]).items())
    fields = [(name, {b"h": b"to:subject", b"b": b"0" * 60}.get(name, value)) for name, value in fields]
    signer.signature_algorithm, signer.hasher = b"rsa-sha256", hashlib.sha256
    form = dkim.CanonicalizationPolicy.from_c_value(b"relaxed/simple")
    value = signer.gen_header(
        fields, (b"to", b"subject"), form, b"DKIM-Signature", dkim.parse_pem_private_key(KEY_PEM)
    )
    assert (await check(b"DKIM-Signature: " + value + MAIL)).dkim == "policy"


@pytest.mark.parametrize(
    "record",
    [
        key_record(rsa.RSAPublicNumbers(65537, 2**1022 + 1).public_key()),
        key_record(rsa.RSAPublicNumbers(65537, 2**8192 + 1).public_key()),
        "v=DKIM1; p=",
        "v=DKIM1; p=AAAA",
        "v=DKIM1; k=ed25519; p=" + "A" * 43 + "=",
        "v=DKIM1; k=ed25519; p=A",
        KEY_RECORD + "; h=sha1",
        KEY_RECORD + "; s=tlsrpt",
        "\u00e9",
    ],
)
async def test_a_weak_revoked_or_broken_key_proves_nothing(zone, check, record):
    zone.set("s._domainkey.example.com", "TXT", record)
    assert await check(signature() + MAIL) == Authentication(None, "not checked", "permerror", "fail")


@pytest.mark.parametrize(
    ("domain", "count", "proof"),
    [
        ("example.com", MAX_SIGNATURES - 1, Proof.DKIM),
        ("example.com", MAX_SIGNATURES, None),
        ("example.com", MAX_SIGNATURES * 10, None),
        ("other.example", 49, Proof.DKIM),
        ("mx.example.com", 49, Proof.DKIM),
        ("other.example", 500, None),
    ],
)
async def test_signatures_are_tried_up_to_a_limit_and_the_authors_first(check, domain, count, proof):
    assert (
        await check(signature(domain=domain, selector="gone") * count + signature() + MAIL)
    ).proof == proof


@pytest.mark.parametrize(("excess", "result"), [(0, "pass"), (1, "permerror"), (400_000, "permerror")])
async def test_the_headers_under_one_signature_are_limited(check, excess, result):
    author = f"From: {AUTHOR}\r\n".encode()
    raw = author + b"To:" + b"x" * (MAX_SIGNED_HEADER_BYTES - len(author) - 3 + excess) + b"\r\n\r\nHello\r\n"
    assert (await check(signature(raw) + raw)).dkim == result


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "hostile",
    [
        lambda raw: raw + b" " * 5_000_000 + b"x",
        lambda raw: raw + b"\r\n" * 2_500_000 + b"x",
        lambda raw: raw.replace(b"Order", b"x" + b"\r\n " * 150_000),
        lambda raw: raw.replace(b"v=1;", b"v=1; b" + b"\r\n " * 2_000 + b"x=1;"),
        lambda raw: b"X:\r\n" * 4_000 + raw.replace(b"h=", b"h=" + b"y:" * 3_500, 1),
        lambda raw: b"X:\r\n" * 1_000_000 + raw,
    ],
)
async def test_hostile_mail_is_judged_without_quadratic_work(check, hostile):
    assert (await check(hostile(signature(canonicalize=(b"relaxed", b"relaxed")) + MAIL))).proof is None


async def test_hashing_a_large_body_gives_the_loop_a_turn_for_each_slice():
    hashing, turns = asyncio.create_task(body_hash(b"x" * SLICE_BYTES * 20, 0, relaxed=True)), 0
    while not hashing.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns >= 20


@given(st.lists(st.sampled_from([b"a", b" ", b"\t", b"\r\n", b"\r\n", b"b\rb"])), st.integers(1, 9))
def test_the_sliced_canonical_body_equals_dkimpys(pieces, step):
    body = b"".join(pieces) + b"\r\n"
    for form in (Simple, Relaxed):
        sliced = b"".join(canonical_body(body, 0, relaxed=form is Relaxed, step=step))
        assert sliced == form.canonicalize_body(body)


@pytest.mark.parametrize(
    ("verdict", "proof"),
    [
        (SourceVerdict(dmarc_pass=True), Proof.PROVIDER),
        (SourceVerdict(spf_domain="Example.COM"), Proof.PROVIDER),
        (SourceVerdict(dkim_domains=("other.example", "mx.example.com")), Proof.PROVIDER),
        (SourceVerdict(spf_domain="mx.example.com"), None),
        (SourceVerdict(spf_domain="other.example", dkim_domains=("badexample.com", "")), None),
        (SourceVerdict(), None),
    ],
)
async def test_a_providers_verdict_must_align(zone, check, verdict, proof):
    zone.set("_dmarc.example.com", "TXT", "v=DMARC1; aspf=s")
    assert (await check(verdict=verdict)).proof == proof


PASSED = "dmarc=pass header.from=example.com"
GOOGLE = (
    'mx.google.com;\r\n dkim=pass header.i=@example.com header.s=s header.b="a/b+";\r\n arc=pass (i=1);'
    '\r\n spf=softfail (google.com: domain of a@b.example (r\u00e9lay)) smtp.mailfrom="a=b@b.example"'
)
MICROSOFT = (
    "spf=none (sender IP is 192.0.2.1)\r\n smtp.mailfrom=b.example; example.org; dkim=none (message not"
    " signed)\r\n header.d=none;dmarc=pass action=none header.from=example.com;compauth=pass reason=100;"
)


@pytest.mark.parametrize(
    ("receiver", "headers", "trusted"),
    [
        ("MX.example.org", [f"mx.example.org 1; {PASSED}"], True),
        ("mx.example.org", ["mx.example.org; spf=pass smtp.mailfrom=a@example.com"], True),
        ("mx.example.org", ["mx.example.org; DKIM=Pass (good) header.d=Example.com"], True),
        ("mx.google.com", [GOOGLE], True),
        ("microsoft", [MICROSOFT], True),
        ("microsoft", [f"mx.other.example; {PASSED}"], False),
        ("mx.example.org", [MICROSOFT], False),
        (None, [f"mx.example.org; {PASSED}"], False),
        ("mx.example.org", [f"mx.example.org.other.example; {PASSED}"], False),
        ("mx.example.org", ["mx.example.org; none", f"mx.example.org; {PASSED}"], False),
        ("mx.example.org", ["mx.other.example; none", f"mx.example.org; {PASSED}"], False),
        ("mx.example.org", ["mx.example.org; dmarc=pass header.from=other.example"], False),
        ("mx.example.org", ["mx.example.org; dkim=pass header.d=other.example header.i=@example.com"], False),
        ("mx.example.org", ["mx.example.org; spf=pass smtp.helo=example.com"], False),
        ("mx.example.org", [f"mx.example.org; spf=fail (a (b); {PASSED}; (c))"], False),
        ("mx.example.org", [f"mx.example.org; spf=fail smtp.helo=x (\u00e9\x01; {PASSED} (c))"], False),
        ("mx.example.org", [f'mx.example.org; spf=fail smtp.mailfrom="; {PASSED};"@b.example'], False),
        ("mx.example.org", ['mx.example.org; spf=pass smtp.mailfrom="a@example.com"@b.example'], False),
        ("mx.example.org", ["mx.example.org; spf=fail smtp.helo=x " + "(" * 1_500 + f"; {PASSED}"], False),
        ("mx.example.org", [f"mx.example.org; {PASSED} ({'x' * 40_000})"], False),
    ],
)
async def test_only_the_trusted_receivers_topmost_aligned_result_counts(check, receiver, headers, trusted):
    raw = "".join(f"Authentication-Results: {header}\r\n" for header in headers).encode() + MAIL
    assert (await check(raw, trusted_receiver=receiver, return_path="a@b.example")).proof == (
        Proof.TRUSTED_RECEIVER if trusted else None
    )


async def test_results_in_the_body_are_no_header(check):
    raw = MAIL + f"Authentication-Results: mx.example.org; {PASSED}\r\n".encode()
    assert (await check(raw, trusted_receiver="mx.example.org")).proof is None


async def test_the_memory_check_follows_its_two_sets():
    checker = MemorySenderCheck(forged={"forged.example"}, unreachable={"down.example"})
    delivery = Delivery("smtp", MAIL, ())
    assert (await checker.check(delivery, AUTHOR)).proof is not None
    assert (await checker.check(delivery, "a@forged.example")).proof is None
    with pytest.raises(TryLater):
        await checker.check(delivery, "a@down.example")
