import dns.zonefile
import pytest

from mailward.adapters.mail.auth.domain_check import check_domain
from mailward.adapters.mail.auth.resolver import Resolver

KEY = "v=DKIM1; k=rsa; p=" + "Ab" * 196
INCLUDE = "include:spf.provider.example"


async def findings(zone, domain="example.com", **options):
    options = {"dkim_selector": "s1", "dkim_record": KEY, "spf_include": "spf.provider.example"} | options
    return {found.name: found for found in await check_domain(Resolver(zone.address), domain, **options)}


async def test_publishing_the_suggested_records_puts_an_empty_domain_in_order(zone):
    before = await findings(zone, " Example.COM ")
    assert {name: found.ok for name, found in before.items()} == dict.fromkeys(
        ["MX", "SPF", "DKIM", "DMARC"], False
    )
    zone.set("example.com", "A", "192.0.2.1")
    for found in before.values():
        (rrset,) = dns.zonefile.read_rrsets(found.record, default_ttl=300, rdclass=None)
        zone.records[rrset.name.to_text(True), rrset.rdtype.name] = list(rrset)
    assert [(found.ok, found.record) for found in (await findings(zone)).values()] == [(True, None)] * 4


@pytest.mark.parametrize(
    ("published", "suggested"),
    [
        (["v=spf1 ip4:192.0.2.1 -all"], f"v=spf1 {INCLUDE} ip4:192.0.2.1 -all"),
        (["v=spf1 mx ~all", f"v=spf1 {INCLUDE} ~all"], f"v=spf1 mx {INCLUDE} ~all"),
        ([f"v=spf1 {INCLUDE} +all"], f"v=spf1 {INCLUDE} ~all"),
        ([f"v=spf1 -all {INCLUDE}"], f"v=spf1 {INCLUDE} -all"),
        (["v=spf1 redirect=other.example"], f"v=spf1 {INCLUDE} redirect=other.example"),
        (["v=spf1 include:example.com ~all"], f"v=spf1 {INCLUDE} include:example.com ~all"),
        (["v=spf1 include:nested.example -all", "site-verification=1"], None),
    ],
)
async def test_an_spf_suggestion_keeps_the_senders_that_are_already_there(zone, published, suggested):
    zone.set("example.com", "TXT", *published)
    zone.set("nested.example", "TXT", f"V=SPF1 {INCLUDE.upper()} -all")
    assert (await findings(zone))["SPF"].record == (suggested and f'example.com. IN TXT "{suggested}"')


@pytest.mark.parametrize(("mx", "cause"), [("0 .", "null MX"), ("10 gone.example.com", "no A or AAAA")])
async def test_an_mx_that_leads_nowhere_is_a_fault(zone, mx, cause):
    zone.set("example.com", "MX", mx)
    found = (await findings(zone, mail_host="mx.example.com"))["MX"]
    assert cause in found.found
    assert found.record == "example.com. IN MX 10 mx.example.com."


@pytest.mark.parametrize(("published", "ok"), [("p=" + "Ab " * 196 + ";k=rsa", True), (KEY.lower(), False)])
async def test_the_dkim_key_is_compared_and_not_its_layout(zone, published, ok):
    zone.set("s1._domainkey.example.com", "TXT", published)
    assert (await findings(zone))["DKIM"].ok is ok


async def test_dkim_says_that_it_was_not_checked_when_we_do_not_sign(zone):
    found = (await findings(zone, dkim_record=None))["DKIM"]
    assert found.ok and found.found.startswith("not checked")


@pytest.mark.parametrize(
    ("name", "published", "ok"),
    [
        ("example.com", ["v=DMARC1; p=reject"], True),
        ("agents.example.com", ["v=DMARC1; p=reject", "v=DMARC1; p=none"], False),
        ("agents.example.com", ["v=DMARC1; p=\x1b[2J"], False),
    ],
)
async def test_dmarc_is_one_valid_record_here_or_at_a_parent(zone, name, published, ok):
    zone.set(f"_dmarc.{name}", "TXT", *published)
    found = (await findings(zone, "agents.example.com"))["DMARC"]
    assert found.ok is ok and found.found.isprintable()


async def test_a_dns_failure_suggests_nothing(zone):
    zone.failing.add("*")
    assert {(f.ok, f.found, f.record) for f in (await findings(zone)).values()} == {
        (False, "DNS did not answer.", None)
    }
