from string import ascii_lowercase, digits

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.addresses.slugs import Unavailable, objection, typed_slug
from mailward.domain.addresses.spelling import random_slug


@pytest.mark.parametrize(
    "slug", ["lampshop", "a" * 32, "lamp_shop_2", "lampshop_", "scunthorpe", "dickens_books", "lamp_support"]
)
def test_ordinary_names_can_be_bought(slug):
    assert objection(slug, ()) is None


@pytest.mark.parametrize(
    "slug",
    ["", "a" * 7, "a" * 33, "1lampshop", "_lampshop", "lamp__shop", "lamp-shop", "lamp.shop", "lamp shop",
     "lampshöp", "Lampshop", "lampshop\n", "lampshop٣"],
)  # fmt: skip
def test_each_rule_of_shape_is_kept(slug):
    assert objection(slug, ()) is Unavailable.INVALID


@pytest.mark.parametrize(
    "slug",
    ["postmaster", "hostmaster", "security", "marketing", "post_master", "postmaster2", "p0stmaster",
     "mailer_daemon", "no_reply", "lamps_request", "helpdesk", "mailward", "paypal_billing", "a_bullshit"],
)  # fmt: skip
def test_roles_platform_names_brands_and_profanity_are_reserved(slug):
    assert objection(slug, ()) is Unavailable.RESERVED


@given(st.text(ascii_lowercase + digits + "__A-é", max_size=36))
def test_a_name_is_invalid_exactly_when_it_breaks_a_rule(slug):
    keeps_the_rules = (
        8 <= len(slug) <= 32
        and slug[0] in ascii_lowercase
        and set(slug) <= set(ascii_lowercase + digits + "_")
        and "__" not in slug
    )
    assert (objection(slug, ()) is not Unavailable.INVALID) == keeps_the_rules


@given(st.binary(min_size=10, max_size=10))
def test_no_random_address_can_be_bought(entropy):
    assert objection(random_slug(entropy), ()) is Unavailable.INVALID


def test_case_and_spaces_are_forgiven_but_no_lookalike_becomes_a_letter():
    assert typed_slug(" Lamp_Shop\n") == "lamp_shop"
    assert objection(typed_slug("\N{KELVIN SIGN}itchen_shop"), ()) is Unavailable.INVALID
