import pytest

from mailward.domain.money.budget import BudgetStatus, Period, refusal


def status(day, actual=0, month=100_000_000):
    return BudgetStatus(Period(day, actual, 0, 0), Period(month, actual, 0, 0), 500_000)


@pytest.mark.parametrize(
    ("books", "whole"),
    [(status(50_000, 4_800), "$0.05 for a day"), (status(10_000_000, month=60_000), "$0.06 for 30 days")],
)
def test_nobody_is_told_to_wait_for_a_budget_that_is_smaller_than_a_run(books, whole):
    message = refusal(books, 73_440, to_operator=True).message
    assert f"here $0.0734. That was more than the whole budget of {whole}." in message
    assert message.endswith("Raise the budget under Settings, Prices and limits.")


def test_a_budget_that_is_only_spent_says_what_is_left_and_who_can_raise_it():
    refused = refusal(status(100_000, 40_000), 73_440, to_operator=False)
    assert refused.message.endswith(
        "Only $0.06 was left of the $0.10 for a day. "
        "Ask the operator to raise the budget, or try again later."
    )
    assert refused.details["day"] == {"limit": 100_000, "actual": 40_000, "estimated": 0, "reserved": 0}
