"""What a model's tokens cost: the operator's word, or else the genai-prices table."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Protocol

from attrs import frozen

from mailward.domain.agents.model import Rates, Usage
from mailward.domain.errors import misconfigured
from mailward.domain.shared.limits import DOLLAR

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_SETTING = "MAILWARD_MODEL_PRICE"
_FORM = "IN,OUT in dollars per million tokens, such as 3,15 or 0.15,0.60 (0,0 for a free local model)"
_AMOUNT = r"\$?([0-9]{1,6}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})\$?"


class Price(Protocol):
    @property
    def rates(self) -> Rates: ...

    def cost(self, usage: Usage) -> int: ...


@frozen
class FlatPrice:
    rates: Rates

    def cost(self, usage: Usage) -> int:
        return math.ceil(
            (usage.input_tokens or 0) * self.rates.input + (usage.output_tokens or 0) * self.rates.output
        )


@frozen
class ListedPrice:
    rates: Rates
    listing: "ModelInfo"

    def cost(self, usage: Usage) -> int:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens or 0, usage.cache_read_tokens + usage.cache_write_tokens),
            output_tokens=usage.output_tokens or 0,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        dollars = self.listing.get_prices(datetime.now(UTC)).calc_price(counts)["total_price"]
        return math.ceil(dollars * DOLLAR)


def stated_price(text: str) -> FlatPrice:
    tight = re.sub(r" ?([,$]) ?", r"\1", " ".join(unicodedata.normalize("NFKC", text).split()))
    found = re.fullmatch(f"{_AMOUNT},{_AMOUNT}", tight.strip("\"'"))
    if found is None:
        raise misconfigured(_SETTING, f"write it as {_FORM}.")
    return FlatPrice(Rates(Decimal(found[1]), Decimal(found[2])))


def listed_price(vendor: str, name: str, url: str) -> ListedPrice:
    """The price at the provider behind the URL. An unknown server is taken for a gateway to the vendor."""
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    try:
        provider = table.find_provider(None, None, url)
    except LookupError:
        provider = table.find_provider(None, vendor, None)
    listing = provider.find_model(name.lower(), all_providers=table.providers)
    prices = _prices_from_now_on(listing) if listing else []
    if listing is None or not all(map(_is_by_the_token, prices)):
        raise misconfigured(_SETTING, f"the price of {name} is not known. Set it as {_FORM}.")
    # We never ask for the dearer one-hour cache.
    inputs = _highest(prices, "input_mtok", "cache_read_mtok", "cache_write_mtok")
    return ListedPrice(Rates(inputs, _highest(prices, "output_mtok")), listing)


def _prices_from_now_on(listing: "ModelInfo") -> list["ModelPrice"]:
    """Later entries win, so one that has begun for good ends all before it."""
    from genai_prices.types import StartDateConstraint

    if not isinstance(listing.prices, list):
        return [listing.prices]
    prices: list[ModelPrice] = []
    for entry in listing.prices:
        if isinstance(entry.constraint, StartDateConstraint) and entry.constraint.active(datetime.now(UTC)):
            prices.clear()
        prices.append(entry.prices)
    return prices


def _is_by_the_token(price: "ModelPrice") -> bool:
    """Two rates cannot bound a fee per request or a surcharge on reasoning."""
    return (
        price.input_mtok is not None
        and price.output_mtok is not None
        and not price.requests_kcount
        and _highest([price], "output_reasoning_mtok") <= _highest([price], "output_mtok")
    )


def _highest(prices: list["ModelPrice"], *keys: str) -> Decimal:
    amounts = [Decimal(0)]
    for amount in (getattr(price, key, None) for price in prices for key in keys):
        if isinstance(amount, Decimal):
            amounts.append(amount)
        elif amount is not None:
            amounts += [amount.base, *(tier.price for tier in amount.tiers)]
    return max(amounts)
