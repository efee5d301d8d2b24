import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.addresses.slugs import Unavailable, objection
from mailward.domain.addresses.spelling import normal_address, random_slug, spellings


@pytest.mark.parametrize(
    ("recipient", "expected"),
    [
        ("Inbox@Agents.Example", ("inbox@agents.example",)),
        ("inbox+Tag+more@agents.example.", ("inbox+tag+more@agents.example", "inbox@agents.example")),
        ("+tag@agents.example", ("+tag@agents.example",)),
        ("PostMaster", ("postmaster@agents.example",)),
        ("inbox", ()),
        ("inbox@agents.example\r\nBcc: other@example.com", ()),
    ],
)
def test_a_recipient_is_tried_exactly_and_then_without_its_tag(recipient, expected):
    assert spellings(recipient, "agents.example") == expected


@given(st.text(alphabet='aA.@+" <>,\r\n\x00üİß-') | st.emails() | st.text())
def test_a_normal_address_is_stable_and_safe_in_a_header(text):
    if address := normal_address(text):
        assert normal_address(address) == address
        assert not set(address) & set("\r\n\x00<>")


@given(st.binary(min_size=10, max_size=10))
def test_no_random_address_could_be_bought(entropy):
    assert objection(random_slug(entropy), ()) is Unavailable.INVALID
