from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.addresses.allowlist import (
    MAX_LINE_LENGTH,
    MAX_PATTERNS,
    matching_pattern,
    parse_patterns,
)
from mailward.domain.errors import Refusal

typing = st.text(alphabet='ab.@*<>",; \n()+ü\\:') | st.text()


@pytest.mark.parametrize(
    ("typed", "patterns"),
    [
        ("  Buyer@Example.COM ", ["buyer@example.com"]),
        ("Head of Sales <Sales@Example.com>", ["sales@example.com"]),
        ('"Sales, North" <north@example.com>, south@example.com', ["north@example.com", "south@example.com"]),
        (
            "Sales, North <north@example.com>; Sales, South <south@example.com>",
            ["north@example.com", "south@example.com"],
        ),
        (
            "a@example.com\r\n\r\nb@example.com\tc@example.com,",
            ["a@example.com", "b@example.com", "c@example.com"],
        ),
        (
            "a@example.com Buyer <b@example.com> c@example.com",
            ["a@example.com", "b@example.com", "c@example.com"],
        ),
        ("buyer@example.com (the buyer)", ["buyer@example.com"]),
        ("mailto:buyer@example.com", ["buyer@example.com"]),
        ("\ufeff@Example.com, example.com., *@example.com", ["*@example.com"]),
        ("Bücher.example", ["*@xn--bcher-kva.example"]),
        ("info@BÜCHER.example", ["info@xn--bcher-kva.example"]),
        ("o'clock+tag@example.com", ["o'clock+tag@example.com"]),
        (" * ", ["*"]),
        ("", []),
    ],
)
def test_entries_are_read_as_people_type_them(typed, patterns):
    assert parse_patterns([typed]) == tuple(patterns)


@pytest.mark.parametrize(
    "typed", ["buyer", "buyer@", "a*@example.com", "*.example.com", "a@b@example.com", "<>"]
)
def test_a_bad_entry_is_named(typed):
    with pytest.raises(Refusal, match="is not an address") as refused:
        parse_patterns(["good@example.com", typed])
    assert typed.strip("<>") in refused.value.message


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("john.smith gmail.com", "john.smith gmail.com"),
        ("amy.green @gmail.com", "amy.green @gmail.com"),
        ("amy.green\tgmail.com", "amy.green"),
        ("amy.green(at)gmail.com", "amy.green gmail.com"),
        ("* @gmail.com", "* @gmail.com"),
        ("john.smith,gmail.com", "john.smith"),
        ("john.smith\ngmail.com", "john.smith"),
    ],
)
def test_an_address_that_has_lost_its_at_sign_trusts_no_domain(typed, named):
    with pytest.raises(Refusal, match="is not an address") as refused:
        parse_patterns([typed])
    assert named in refused.value.message


def test_a_domain_with_an_unknown_ending_can_be_written_with_its_at_sign():
    assert parse_patterns(["@office.smith *@gmail.com"]) == ("*@office.smith", "*@gmail.com")


def test_the_limits_hold_at_their_edge_and_past_it():
    entries = [f"{number}@example.com" for number in range(MAX_PATTERNS * 10)]
    assert len(parse_patterns(entries[:MAX_PATTERNS])) == MAX_PATTERNS
    for count in (MAX_PATTERNS + 1, MAX_PATTERNS * 10):
        with pytest.raises(Refusal, match="at most"):
            parse_patterns(entries[:count])
    assert parse_patterns(["a@example.com".ljust(MAX_LINE_LENGTH)]) == ("a@example.com",)
    with pytest.raises(Refusal, match="at most"):
        parse_patterns(["(" * MAX_LINE_LENGTH * 10])


def test_the_most_specific_pattern_matches_and_a_domain_is_not_its_neighbours():
    patterns = ("*", "*@example.com", "buyer@example.com")
    assert matching_pattern(patterns, "buyer@example.com") == "buyer@example.com"
    assert matching_pattern(patterns, "other@example.com") == "*@example.com"
    assert matching_pattern(patterns, "buyer@example.net") == "*"
    for address in (
        "a@sub.example.com",
        "a@notexample.com",
        "a@example.com.test",
        '"a@example.com"@evil.test',
    ):
        assert matching_pattern(patterns[1:], address) is None
    assert matching_pattern((), "buyer@example.com") is None


@given(typing)
def test_anything_typed_is_refused_or_reads_back_the_same(typed):
    patterns = None
    with suppress(Refusal):
        patterns = parse_patterns([typed])
    if patterns is not None:
        assert parse_patterns(patterns) == patterns
        assert "*" in typed or "*" not in patterns
