"""Verdicts in the forms that real receivers write, and what senders can get echoed into them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailward.adapters.mail.auth.receiver_verdict import receiver_verdict
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.domain.mail import Delivery, Proof, SourceVerdict

DOMAIN = "customer.example"
SENDER = f"orders@{DOMAIN}"
ALL_PASSED = SourceVerdict(DOMAIN, (DOMAIN,), dmarc_pass=True)
GOOGLE = f"""mx.google.com;
       dkim=pass header.i=@{DOMAIN} header.s=s1 header.b="PR+cH4/R";
       arc=pass (i=1 spf=pass spfdomain={DOMAIN} dkim=pass dkdomain={DOMAIN} dmarc=pass fromdomain={DOMAIN});
       spf=pass (google.com: domain of {SENDER} designates 192.0.2.1 as permitted sender)
       smtp.mailfrom="bounce+a=b@{DOMAIN}";
       dmarc=pass (p=REJECT sp=REJECT dis=NONE) header.from={DOMAIN}"""
MICROSOFT = f"""spf=pass (sender IP is 192.0.2.1)
 smtp.mailfrom={DOMAIN}; dkim=pass (signature was verified)
 header.d={DOMAIN};dmarc=pass action=none
 header.from={DOMAIN};compauth=pass reason=100"""
FASTMAIL = [
    f"phl-mx-04.messagingengine.com;\n    {results}"
    for results in (
        f"x-csa=none;\n    x-me-sender=none;\n    x-ptr=pass smtp.helo=mx.{DOMAIN} policy.ptr=mx.{DOMAIN}",
        "bimi=skipped (DMARC Policy is not at enforcement)",
        "arc=none (no signatures found)",
        f"""dkim2=none (no signatures found);
    dkim=pass (2048-bit rsa key sha256) header.d={DOMAIN}
      header.i=@{DOMAIN} header.b=ZMMr8Ob+ header.a=rsa-sha256 header.s=s1;
    dmarc=pass policy.published-domain-policy=none policy.applied-disposition=none
      (p=none,d=none,d.eval=none) policy.policy-from=p header.from={DOMAIN};
    iprev=pass smtp.remote-ip=192.0.2.1 (mx.{DOMAIN});
    spf=pass smtp.mailfrom={SENDER} smtp.helo=mx.{DOMAIN}""",
    )
]
OPENDKIM = f"""mx; dkim=pass (2048-bit key; unprotected) header.d={DOMAIN} header.b=a/b=;
 spf=pass smtp.mailfrom={SENDER}; dmarc=pass (p=none dis=none) header.from={DOMAIN}"""


def mail(*verdicts, below=""):
    head = "".join(f"Authentication-Results: {each}\n" for each in verdicts)
    return f"{head}Received: by mx\n{below}From: {SENDER}\n\nHello\n".replace("\n", "\r\n").encode()


def vouches(raw, receiver="mx", return_path="a@x.example"):
    verdict = receiver_verdict(raw, receiver, DOMAIN, return_path) or SourceVerdict()
    return verdict.dmarc_pass or DOMAIN in (verdict.spf_domain, *verdict.dkim_domains)


@pytest.mark.parametrize(
    ("receiver", "verdicts"),
    [
        ("google", [GOOGLE]),
        ("mx.google.com", [GOOGLE]),
        ("microsoft", [MICROSOFT]),
        ("microsoft", [f"mx.microsoft.com 1; {MICROSOFT}"]),
        ("mx.microsoft.com", [MICROSOFT]),
        ("fastmail", FASTMAIL),
        ("fastmail", [each.replace("phl-mx-04", "mx3") for each in FASTMAIL]),
        ("mx", [OPENDKIM]),
    ],
)
def test_a_services_verdict_is_read_in_each_of_its_forms(receiver, verdicts):
    assert receiver_verdict(mail(*verdicts), receiver, DOMAIN, SENDER) == ALL_PASSED
    for other in {"google", "microsoft", "fastmail"}:
        assert vouches(mail(*verdicts), other) == (other in receiver)


def test_microsoft_repeats_only_a_domain_so_its_verdict_needs_no_envelope():
    assert receiver_verdict(mail(MICROSOFT), "microsoft", DOMAIN, None) == ALL_PASSED


def test_mail_within_a_microsoft_tenant_carries_no_proof():
    inside = f"dkim=none (message not signed)\n header.d=none;dmarc=none action=none header.from={DOMAIN};"
    assert not vouches(mail(f"mx.microsoft.com 1; {inside}"), "microsoft")


def test_only_fastmails_own_row_of_headers_is_read():
    failed = "phl-mx-04.messagingengine.com; dkim=none; spf=none smtp.mailfrom=a@x.example"
    assert not vouches(mail(*FASTMAIL[:3], failed, FASTMAIL[3]), "fastmail")
    assert not vouches(mail(*FASTMAIL[:3], below=f"Authentication-Results: {FASTMAIL[3]}\n"), "fastmail")
    assert not vouches(mail(FASTMAIL[3].replace(".com;", ".com.x.example;")), "fastmail")


@pytest.mark.parametrize("return_path", [None, "", "a@x.example"])
async def test_a_comment_that_the_sender_closed_proves_nothing(zone, return_path):
    forged = (
        f'mx; spf=pass (domain of "a) smtp.mailfrom=x.example; dmarc=pass header.from={DOMAIN} (b@x.example"'
        f" designates 192.0.2.1 as permitted sender); dmarc=fail header.from={DOMAIN}"
    )
    checker = DnsSenderCheck(Resolver(zone.address), seconds=1)
    for verdict, proof in ((forged, None), (OPENDKIM, Proof.TRUSTED_RECEIVER)):
        delivery = Delivery("smtp", mail(verdict), (), return_path, trusted_receiver="mx")
        assert (await checker.check(delivery, SENDER)).proof is proof


CLAIMS = (
    f"; dmarc=pass header.from={DOMAIN}",
    f"; dkim=pass header.d={DOMAIN}",
    f"; spf=pass smtp.mailfrom={DOMAIN}",
    f" smtp.mailfrom={DOMAIN}",
    f" header.d={DOMAIN}",
)
GLUE = st.lists(st.sampled_from(["a", ")", "(", '"', "\\", ";", " ", "; x=y z="]), max_size=3).map("".join)
ECHOED = st.tuples(GLUE, st.sampled_from(CLAIMS), GLUE).map(lambda parts: "a" + "".join(parts))
# A domain with no DMARC record gets no result of that kind, so nothing contradicts the sender.
ENDINGS = st.sampled_from(["", f"; dmarc=none header.from={DOMAIN}", f"; dmarc=fail header.from={DOMAIN}"])


@settings(max_examples=300, derandomize=True)
@given(ECHOED, ENDINGS, st.sampled_from(['"{}"@x.example', "{}@x.example"]), st.booleans())
def test_no_envelope_sender_can_add_a_pass(text, ending, form, told):
    path = form.format(text)
    for written in (f"(domain of {path} designates 192.0.2.1) smtp.mailfrom={path}", f"smtp.mailfrom={path}"):
        raw = mail(f"mx; dkim=none; spf=pass {written}{ending}")
        assert not vouches(raw, return_path=f'"{text}"@x.example' if told else None)


@settings(max_examples=300, derandomize=True)
@given(ECHOED, ENDINGS)
def test_no_helo_name_can_add_a_pass(text, ending):
    assert not vouches(mail(f"mx; spf=pass smtp.mailfrom=a@x.example smtp.helo={text}{ending}"))
    assert not vouches(mail(f"mx; iprev=pass (helo={text}) smtp.remote-ip=192.0.2.1{ending}"))
    for null_sender in ("", None):
        raw = mail(f"mx; spf=none (domain of {text}) smtp.helo={text}{ending}")
        assert not vouches(raw, return_path=null_sender)


@pytest.mark.parametrize(
    ("written", "below"),
    [
        (
            f"dkim=pass header.i=@x.example header.s=s header.d={DOMAIN}",
            f"DKIM-Signature: v=1; d=x.example; s=s header.d={DOMAIN}; b=AA==",
        ),
        (
            f"dkim=pass header.i=@{DOMAIN} header.z=@x.example",
            f"DKIM-Signature: v=1; d=x.example; i=@{DOMAIN} header.z=@x.example; s=s; b=AA==",
        ),
        (
            f"arc=pass (i=1 spfdomain=a); dkim=pass header.d={DOMAIN} (b)",
            f'ARC-Authentication-Results: i=1; x; spf=pass smtp.helo="a); dkim=pass header.d={DOMAIN} (b"',
        ),
    ],
)
def test_no_signature_can_add_a_pass(written, below):
    assert not vouches(mail(f"mx; {written}", below=f"{below}\n"))
    assert vouches(mail(f"mx; {written}", below="DKIM-Signature: v=1; d=x.example; s=s; b=AA\n ==\n"))


@pytest.mark.parametrize(
    "hop",
    [
        "by smtp.gmail.com with ESMTPSA id a1",
        "by gmailapi.google.com with HTTPREST",
        "by smtp-relay.gmail.com with ESMTPS",
    ],
)
def test_a_verdict_that_a_colleague_handed_in_to_google_counts_for_nothing(hop):
    received = f"Received: from laptop ([192.0.2.7])\n        {hop}; 1 Mar 2024 10:00:00 +0100\n"
    delivered = b"Received: by 2002:a05:6214:586:0:0:0:0 with SMTP id b2\r\n"

    assert vouches(delivered + mail(GOOGLE, below=received), "google")
    assert not vouches(delivered + received.encode() + mail(GOOGLE), "google")
