import json
from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.errors import Refusal
from mailward.domain.shared.cursors import decode_cursor, encode_cursor

KINDS = (datetime, UUID, int)
positions = st.tuples(st.datetimes(timezones=st.just(UTC)), st.uuids(), st.integers(0, 2**62 - 1))
json_values = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@given(st.text(), positions)
def test_a_cursor_gives_back_its_position_and_needs_no_escaping(filters, position):
    cursor = encode_cursor(filters, *position)

    assert decode_cursor(cursor, filters, KINDS) == position
    assert cursor.replace("-", "").replace("_", "").isalnum()


@given(st.lists(st.text(), min_size=2, max_size=2, unique=True), positions)
def test_a_cursor_fits_no_other_filters(filters, position):
    with pytest.raises(Refusal, match="other filters"):
        decode_cursor(encode_cursor(filters[0], *position), filters[1], KINDS)


@given(st.text() | json_values.map(lambda value: urlsafe_b64encode(json.dumps(value).encode()).decode()))
def test_anything_else_is_refused_by_name(text):
    with pytest.raises(Refusal, match=r"^cursor: "):
        decode_cursor(text, "filters", KINDS)


@pytest.mark.parametrize(
    "position", [(10**18, UUID(int=1), 0), (0, 5, 0), (0, UUID(int=1), -1), (0, UUID(int=1))]
)
def test_a_position_out_of_range_or_shape_is_refused(position):
    with pytest.raises(Refusal, match="not a cursor"):
        decode_cursor(encode_cursor("filters", *position), "filters", KINDS)
