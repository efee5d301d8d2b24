import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.mail.dmarc import (
    MAX_WALK,
    Policy,
    could_align,
    read_policy,
    relaxed_alignment,
    standing,
    tree_walk,
)

PLAIN, SUFFIX, TOP = Policy(), Policy(public_suffix=True), Policy(public_suffix=False)
domains = st.lists(st.sampled_from("abc"), min_size=1, max_size=12).map(".".join)


@pytest.mark.parametrize(
    ("texts", "policy"),
    [
        (["v=DMARC1; p=none"], PLAIN),
        (["v = DMARC1 ;p=reject; ADKIM = S ;"], Policy(strict_dkim=True)),
        (["v=spf1 -all", "v=DMARC1; aspf=s; psd=n"], Policy(strict_spf=True, public_suffix=False)),
        (["v=DMARC1; psd=y"], SUFFIX),
        (["v=DMARC1; p=none", "v=DMARC1; p=reject"], None),
        (["p=none; v=DMARC1"], None),
        (["v=DMARC10"], None),
        ([], None),
    ],
)
def test_a_name_has_a_policy_only_with_exactly_one_record(texts, policy):
    assert read_policy(texts) == policy


def test_the_walk_skips_to_seven_labels_after_a_long_name():
    walk = tree_walk("a.b.c.d.e.f.g.h.i.j.mail.example.com")
    assert walk[:2] == ["a.b.c.d.e.f.g.h.i.j.mail.example.com", "g.h.i.j.mail.example.com"]
    assert walk[-2:] == ["example.com", "com"]


@pytest.mark.parametrize(
    ("policies", "organization"),
    [
        ({}, "a.mail.example.com"),
        ({"mail.example.com": PLAIN, "example.com": PLAIN}, "example.com"),
        ({"mail.example.com": TOP, "example.com": PLAIN}, "mail.example.com"),
        ({"com": SUFFIX}, "example.com"),
        ({"example.com": SUFFIX, "com": PLAIN}, "mail.example.com"),
        ({"a.mail.example.com": SUFFIX, "example.com": PLAIN}, "a.mail.example.com"),
    ],
)
def test_the_organization_follows_the_psd_tags_or_else_the_shortest_name(policies, organization):
    assert standing("a.mail.example.com", policies).organization == organization


@pytest.mark.parametrize(
    ("policies", "by_spf", "by_dkim"),
    [
        ({}, False, False),
        ({"example.com": PLAIN}, True, True),
        ({"example.com": Policy(strict_spf=True)}, False, True),
        ({"example.com": PLAIN, "one.example.com": Policy(strict_dkim=True)}, True, False),
        ({"example.com": PLAIN, "two.example.com": TOP}, False, False),
        ({"example.com": SUFFIX}, False, False),
    ],
)
def test_siblings_align_only_under_one_relaxed_organization(policies, by_spf, by_dkim):
    pair = standing("one.example.com", policies), standing("two.example.com", policies)
    assert (relaxed_alignment(*pair, dkim=False), relaxed_alignment(*pair, dkim=True)) == (by_spf, by_dkim)


def test_domains_that_share_only_the_top_level_never_align():
    assert could_align("example.com", "mail.example.com")
    assert not could_align("example.com", "badexample.com")
    assert not could_align("example.com", "com")


@given(domains, st.data())
def test_the_walk_is_bounded_and_the_organization_is_the_domain_or_a_parent(domain, data):
    walk = tree_walk(domain)
    policies = data.draw(st.dictionaries(st.sampled_from(walk), st.sampled_from([PLAIN, SUFFIX, TOP])))
    assert len(set(walk)) == len(walk) <= MAX_WALK
    assert f".{domain}".endswith("." + standing(domain, policies).organization)
