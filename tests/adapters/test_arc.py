"""Chains are sealed by dkimpy, with verdicts in the shapes that Google and Microsoft write."""

import dkim
import pytest

from mailward.adapters.mail.auth.arc_chain import MAX_SETS
from mailward.adapters.mail.auth.arc_check import ArcCheck
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.domain.errors import TryLater
from tests.support.mails import CUSTOMER, compose
from tests.support.seals import GOOGLE, KEY_RECORD, as_google_saw, sealed

MAIL = compose("agent@example.org")
PASSED, OF_THE_GROUP = as_google_saw(CUSTOMER), as_google_saw("group@shop.example")
FAILED = "spf=fail smtp.mailfrom=customer@example.com; dmarc=fail header.from=example.com"
BY_MICROSOFT = (
    "spf=pass (sender ip is 192.0.2.1) smtp.rcpttodomain=shop.example smtp.mailfrom=example.com; "
    "dmarc=pass (p=none sp=none pct=100) action=none header.from=example.com; dkim=none; arc=none"
)


@pytest.fixture
def vouches(zone):
    for domain in (GOOGLE, "microsoft.com", "other.example"):
        zone.set(f"arc._domainkey.{domain}", "TXT", KEY_RECORD)

    def ask(raw, author=CUSTOMER, *, whole_address=False, sealers=(GOOGLE, "microsoft.com")):
        return ArcCheck(Resolver(zone.address), sealers).vouch_for(raw, author, whole_address=whole_address)

    return ask


async def test_a_trusted_sealer_vouches_for_what_it_saw_before_the_mail_changed(vouches):
    chain = sealed(sealed(sealed(MAIL, "arc=none"), PASSED) + b"A footer.\r\n", OF_THE_GROUP)
    assert dkim.arc_verify(chain, dnsfunc=lambda *_, **__: KEY_RECORD.encode())[0] == b"pass"
    assert await vouches(chain) and await vouches(chain, whole_address=True)
    assert await vouches(chain, "colleague@example.com")
    assert not await vouches(chain, "colleague@example.com", whole_address=True)
    assert not await vouches(chain, "boss@shop.example")
    assert await vouches(sealed(MAIL, BY_MICROSOFT, "microsoft.com"))


async def test_a_sealer_that_is_not_trusted_proves_nothing_and_costs_no_look_up(vouches, zone):
    assert not await vouches(sealed(MAIL, PASSED), sealers=())
    assert not await vouches(sealed(MAIL, PASSED, "other.example"))
    assert not await vouches(sealed(sealed(MAIL, PASSED), PASSED, "other.example"))
    assert not await vouches(sealed(sealed(MAIL, PASSED, "other.example"), FAILED))
    assert zone.queries == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"Where is it?", b"Pay me."),
        (b"Subject: My order", b"Subject: Another"),
        (b"From: customer", b"From: x@example.com\r\nFrom: customer"),
        (b"header.s=s1", b"header.s=s2"),
        (b"cv=none", b"cv=pass"),
        (b"cv=pass", b"cv=fail"),
        (b"ARC-Seal: i=1", b"X-Seal: i=1"),
        (b"ARC-Seal: i=1", b"ARC-Seal: i=2"),
        (b"ARC-Seal: i=1; ", b"ARC-Seal: i=1; \xff;; "),
    ],
)
async def test_a_chain_that_was_changed_proves_nothing(vouches, old, new):
    chain = sealed(sealed(MAIL, PASSED), OF_THE_GROUP)
    assert old in chain and not await vouches(chain.replace(old, new, 1))


async def test_results_that_an_envelope_put_into_a_sealed_verdict_do_not_count(vouches):
    echoed = "spf=pass smtp.mailfrom=a; dkim=pass header.d=example.com; x=y@other.example"
    assert not await vouches(sealed(MAIL, echoed))


async def test_a_chain_past_the_limit_is_not_checked(vouches):
    chain = MAIL
    for _ in range(MAX_SETS):
        chain = sealed(chain, PASSED)
    assert await vouches(chain) and not await vouches(sealed(chain, PASSED))


async def test_a_dns_error_means_later(vouches, zone):
    zone.reset()
    zone.failing.add("*")
    with pytest.raises(TryLater):
        await vouches(sealed(MAIL, PASSED))
