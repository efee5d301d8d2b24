import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.shared.wire import from_wire
from mailward.domain.workflows.workflow import Comparison, Step, StepType, Trigger, checked_steps, holds
from tests.support.agents import refused

words = st.text("abAB é.*", max_size=5)


def check(found, operator, value):
    step = Step(StepType.CONDITION, field_="subject", operator=Comparison(operator), value=value)
    return holds(step, {"subject": found})


@pytest.mark.parametrize(
    ("found", "operator", "value", "expected"),
    [
        ("Invoice 12", "equals", " invoice  12 ", True),
        ("Invoice 12", "equals", "invoice", False),
        ("Cafe\u0301 STRASSE", "equals", "café straße", True),
        ("Invoice 12", "contains", "VOICE", True),
        ("Invoice 12", "contains", ".*", False),
        ("Invoice 12", "starts_with", "inv", True),
        ("Invoice 12", "starts_with", "12", False),
        ("Invoice 12", "ends_with", "inv", False),
        (["a.txt", "b.PDF"], "ends_with", ".pdf", True),
        (["a.txt", "b.pdf"], "not_contains", ".pdf", False),
        ([], "equals", "", True),
        (None, "contains", "none", False),
    ],
)
def test_conditions(found, operator, value, expected):
    assert check(found, operator, value) is expected


@given(words | st.lists(words, max_size=3), words)
def test_a_negation_is_the_opposite(found, value):
    assert check(found, "not_equals", value) != check(found, "equals", value)
    assert check(found, "not_contains", value) != check(found, "contains", value)


@given(words, st.sampled_from(Comparison), words)
def test_case_and_spacing_change_nothing(found, operator, value):
    assert check(found.swapcase(), operator, f" {value.replace(' ', '  ')}\n") == check(
        found, operator, value
    )


@given(words, words, words)
def test_text_matches_its_own_parts(start, middle, end):
    whole = start + middle + end
    assert check(whole, "starts_with", start)
    assert check(whole, "contains", middle)
    assert check(whole, "ends_with", end)


@given(st.lists(words, min_size=1, max_size=3), st.sampled_from(["equals", "contains", "ends_with"]), words)
def test_one_match_in_a_list_is_enough(found, operator, value):
    assert check(found, operator, value) == any(check(each, operator, value) for each in found)


@pytest.mark.parametrize(
    ("step", "triggers", "saying"),
    [
        ({"type": "webhook"}, (), r"steps\[0\].url: is required"),
        ({"type": "agent", "url": "https://a.example"}, (), "url: does not belong"),
        ({"type": "webhook", "url": "https://a.example", "instructions": "x"}, (), "instructions: does not"),
        ({"type": "condition", "field": "subject", "value": "x"}, (), "operator: is required"),
        ({"type": "condition", "field": "body", "operator": "equals", "value": "x"}, (), "must be one of"),
        ({"type": "agent"}, (Trigger.QUARANTINED,), "no access to mail"),
    ],
)
def test_a_wrong_step_is_named(step, triggers, saying):
    with refused("invalid_request", saying):
        checked_steps([from_wire(Step, step)], triggers)


def test_a_step_may_be_typed_in_any_case():
    typed = {"type": "Condition", "field": " AttachmentNames", "operator": "ENDS_WITH", "value": ".pdf"}
    (step,) = checked_steps([from_wire(Step, typed)], ())
    assert holds(step, {"attachmentNames": ["a.pdf"]})
