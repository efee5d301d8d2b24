from collections.abc import Mapping
from datetime import UTC, date, datetime
from uuid import UUID

import orjson
import pytest
from attrs import field, frozen
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.accounts.identities import Runtime
from mailward.domain.errors import Refusal
from mailward.domain.mail import Mailbox
from mailward.domain.shared.wire import from_wire, spec, to_encodable, to_wire


@frozen
class Line:
    item_id: UUID


@frozen
class Sample:
    from_: str = field(metadata=spec(least=1, most=3))
    count: int = field(default=1, metadata=spec(least=1, most=9))
    urgent: bool | None = None
    runtime: Runtime | None = None
    tags: tuple[str, ...] = ()
    lines: tuple[Line, ...] = ()
    extra: Mapping[str, int] | None = None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"to": "x"}, "to: unknown field"),
        ({"from": None}, "from: must be a string"),
        ({"from": "\x00"}, "from: must not be empty"),
        ({"from": "abcd"}, "from: must have at most 3 characters"),
        ({"count": True}, "count: must be a whole number"),
        ({"count": 10}, "count: must be at most 9"),
        ({"urgent": "no"}, "urgent: must be true or false"),
        ({"runtime": "other"}, "runtime: must be one of model, webhook, mcp"),
        ({"tags": ["a", 1]}, "tags[1]: must be a string"),
        ({"lines": [{}]}, "lines[0].itemId: is required"),
        ({"lines": [{"itemId": 7}]}, "lines[0].itemId: must be a UUID"),
    ],
)
def test_a_refusal_names_the_field_and_the_problem(change, message):
    with pytest.raises(Refusal) as refused:
        from_wire(Sample, {"from": "abc", **change})
    assert (refused.value.message, refused.value.details["field"]) == (message, message.partition(":")[0])


def test_choices_ids_and_lists_are_read_as_people_type_them():
    typed = {"from": "a", "runtime": " MCP ", "tags": "one", "lines": [{"itemId": " " + "A" * 32}]}

    assert from_wire(Sample, typed) == Sample("a", 1, None, Runtime.MCP, ("one",), (Line(UUID("a" * 32)),))


names = st.sampled_from(["from", "count", "urgent", "runtime", "tags", "lines", "extra", "itemId"])
scalars = st.none() | st.booleans() | st.integers(-1, 10) | st.floats() | st.text(max_size=4) | st.just("mcp")
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=6)


@given(st.dictionaries(names, values, max_size=2))
def test_any_json_is_refused_or_survives_a_round_trip(data):
    try:
        sample = from_wire(Sample, {"from": "a", **data})
    except Refusal as refusal:
        assert refusal.details["field"]
    else:
        assert from_wire(Sample, to_wire(sample)) == sample


@frozen
class Shown:
    id: UUID
    seen_at: datetime | None
    runtimes: tuple[Runtime, ...]
    by_runtime: Mapping[Runtime, date]
    records: tuple[Mailbox, ...]


@given(st.uuids(), st.none() | st.datetimes(timezones=st.just(UTC)), st.sampled_from(Runtime), st.dates())
def test_a_response_says_just_what_the_wire_form_does(key, moment, runtime, day):
    shown = Shown(key, moment, (runtime,), {runtime: day}, (Mailbox("a@example.com"),))
    assert orjson.loads(orjson.dumps(to_encodable(shown), option=orjson.OPT_NON_STR_KEYS)) == to_wire(shown)
