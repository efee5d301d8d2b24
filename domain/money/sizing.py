"""Limits that fit the amount of mail that an operator expects."""

import math

from attrs import field, frozen

from mailward.domain.agents.model import Rates
from mailward.domain.money.budget import ceiling
from mailward.domain.shared.limits import DOLLAR, Limits
from mailward.domain.shared.wire import camel, spec

# A guess at one call with the instructions, the tools, a few passages and a short thread.
_INPUT_TOKENS, _OUTPUT_TOKENS = 4_000, 500


@frozen
class Raise:
    name: str
    current: int
    suggested: int


@frozen
class Sizing:
    cost_per_answer: int = field(metadata=spec("A guess from the model's price, in millionths of a dollar."))
    raises: tuple[Raise, ...]


def sized_for(mails_per_day: int, limits: Limits, rates: Rates | None) -> Sizing:
    """It never lowers a limit, since every owner shares them."""
    cost = ceiling(_INPUT_TOKENS, _OUTPUT_TOKENS, rates) if rates else 0
    wanted = {
        # The busiest hour, such as the first after an outage, takes half a day's mail.
        "replies_per_inbox_hour": math.ceil(mails_per_day / 2),
        "budget_day": _whole_dollars(2 * mails_per_day * cost),
        "budget_month": _whole_dollars(45 * mails_per_day * cost),
    }
    raises = (Raise(camel(name), getattr(limits, name), value) for name, value in wanted.items())
    return Sizing(cost, tuple(each for each in raises if each.suggested > each.current))


def _whole_dollars(micros: int) -> int:
    return -(-micros // DOLLAR) * DOLLAR
