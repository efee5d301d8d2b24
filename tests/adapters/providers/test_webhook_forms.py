from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.providers.forms import MAX_FIELDS, parse_form
from mailward.domain.errors import Code, Refusal
from tests.support.servers.provider_hooks import URLENCODED, multipart

PIECES = [b"\r\n", b"\r", b"\n", b"--", b"\r\n--xYzZ", b"%", b"%4", b"+", b"&", b"=", b"\xff", b"\x00"]
VALUES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=20).map(b"".join)
FIELDS = st.dictionaries(st.from_regex(r"[A-Za-z-]{1,10}", fullmatch=True), VALUES, min_size=1, max_size=5)


def encodings(fields):
    return [multipart(fields), (urlencode(fields).encode(), URLENCODED)]


@given(FIELDS)
def test_any_bytes_come_out_as_they_went_in(fields):
    for body, content_type in encodings(fields):
        form = parse_form(content_type, body)
        assert {name: form.raw(name) for name in fields} == fields


@pytest.mark.parametrize("shift", range(3))
def test_a_long_value_is_not_harmed_where_it_is_sliced(shift):
    value = b"x" * shift + b"\xff\r\n--xYzZ" * 30_000
    for body, content_type in encodings({"mail": value}):
        assert parse_form(content_type, body).raw("mail") == value


@given(FIELDS, st.integers(0, 300), st.integers(0, 20), VALUES)
def test_a_damaged_form_is_read_or_refused(fields, start, length, filler):
    for body, content_type in encodings(fields):
        try:
            form = parse_form(content_type, body[:start] + filler + body[start + length :])
        except Refusal as refusal:
            assert refusal.code is Code.INVALID
        else:
            assert not any("\x00" in (form.text(name) or "") for name in fields)


def test_a_form_that_is_cut_short_is_refused():
    body, content_type = multipart({"first": "1", "mail": "x" * 100})
    with pytest.raises(Refusal, match="ends before"):
        parse_form(content_type, body[:-50])


def test_too_many_fields_are_refused():
    for body, content_type in encodings({f"n{n}": "" for n in range(MAX_FIELDS + 1)}):
        with pytest.raises(Refusal, match="more than"):
            parse_form(content_type, body)
