from decimal import Decimal

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.agents.model import Rates
from mailward.domain.money.sizing import sized_for
from mailward.domain.shared.limits import DOLLAR, Limits, setting_name

RATES = Rates(Decimal(3), Decimal(15))


def test_a_busy_desk_is_offered_more_and_a_quiet_one_nothing():
    offered = {each.name: each.suggested for each in sized_for(500, Limits(), RATES).raises}
    assert offered == {"repliesPerInboxHour": 250, "budgetDay": 20 * DOLLAR, "budgetMonth": 439 * DOLLAR}
    assert sized_for(20, Limits(), RATES).raises == ()
    assert [each.name for each in sized_for(500, Limits(), None).raises] == ["repliesPerInboxHour"]


@given(st.integers(1, 100_000))
def test_the_offer_covers_the_mail_and_is_made_once(mails):
    sizing = sized_for(mails, Limits(), RATES)
    raised = evolve(Limits(), **{setting_name(each.name): each.suggested for each in sizing.raises})
    assert raised.budget_day >= mails * sizing.cost_per_answer
    assert raised.budget_month >= 30 * mails * sizing.cost_per_answer
    assert sized_for(mails, raised, RATES).raises == ()
