import os
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.models.endpoint import endpoint
from mailward.adapters.models.openai_format import default_cap_field
from mailward.adapters.models.prices import listed_price
from mailward.adapters.models.registry import make_model
from mailward.domain.agents.model import Rates, Usage
from mailward.domain.errors import Refusal
from mailward.domain.money.budget import ceiling


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def model(spec="openai:test", **changes):
    settings = {"url": None, "price": "3,15", "api_key": "key", "cap_field": None, "timeout_seconds": 5}
    return make_model(spec, **settings | changes, environment=os.environ)


def test_a_name_keeps_its_colons_and_its_case():
    assert model(" OpenAI: hf.co/Org/Model:Q4_K_M ").name == "openai:hf.co/Org/Model:Q4_K_M"


@pytest.mark.parametrize(
    "price", ["0.5,15", " $0.50 , $15 ", "$ .5,15.", "0.5$,15$\r\n", '"0.5,15"', "０.５，１５"]
)
def test_a_price_is_read_as_people_type_it(price):
    assert model(price=price).rates == Rates(Decimal("0.5"), Decimal(15))


def test_a_local_model_may_be_free():
    assert model(price="0,0").cost(Usage(1_000, 1_000)) == 0


@pytest.mark.parametrize(
    ("setting", "changes"),
    [("MAILWARD_MODEL", {"spec": spec}) for spec in ("gpt-4o", "openai:", "ollama:small", "")]
    + [
        ("MAILWARD_MODEL_PRICE", {"price": p})
        for p in ("3", "0,5,1,5", "-1,2", "nan,1", "1 5,2", "€3,€15", " ", None)
    ]
    + [
        ("MAILWARD_MODEL_URL", {"url": url})
        for url in ("ftp://example.com", "http://", "host:port", "a b", "http://[")
    ]
    + [
        ("MAILWARD_MODEL_CAP_FIELD", {"cap_field": "num_predict"}),
        ("MAILWARD_MODEL_KEY", {"api_key": "two\nlines"}),
        ("OPENAI_API_KEY", {"api_key": None}),
        ("ANTHROPIC_API_KEY", {"spec": "anthropic:test", "api_key": " "}),
    ],
)
def test_a_wrong_setting_is_named(setting, changes):
    with pytest.raises(Refusal) as refused:
        model(**changes)
    assert refused.value.details == {"setting": setting}


@pytest.mark.parametrize(
    ("vendor", "typed", "meant"),
    [
        ("openai", None, "https://api.openai.com/v1"),
        ("openai", "localhost:11434", "http://localhost:11434/v1"),
        ("openai", "http://ollama:11434/api/chat", "http://ollama:11434/v1"),
        ("openai", "HTTP://[::1]:8080/v1/", "http://[::1]:8080/v1"),
        ("openai", "192.168.1.5:8000/v1/chat/completions", "http://192.168.1.5:8000/v1"),
        ("openai", "models.example.com/v1beta/openai/", "https://models.example.com/v1beta/openai"),
        ("openai", "https://user:secret@example.com", "https://example.com/v1"),
        ("anthropic", None, "https://api.anthropic.com/v1"),
        ("anthropic", "https://example.com/anthropic", "https://example.com/anthropic/v1"),
        ("anthropic", "https://example.com/v1/messages", "https://example.com/v1"),
    ],
)
def test_a_url_is_read_as_people_type_it(vendor, typed, meant):
    assert endpoint(vendor, typed, "key", os.environ).shown == meant


@pytest.mark.parametrize(
    ("url", "key"),
    [
        (None, "ambient"),
        ("https://eu.api.openai.com/v1", "ambient"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example.com", None),
        ("https://api.openai.com@example.com", None),
        ("localhost:8080", None),
    ],
)
def test_the_vendors_key_goes_only_to_the_vendor(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    assert endpoint("openai", url, None, os.environ).key == key


def test_the_cap_has_the_name_that_the_server_obeys():
    assert (
        default_cap_field("api.openai.com")
        == default_cap_field("x.openai.azure.com")
        == "max_completion_tokens"
    )
    assert default_cap_field("localhost") == "max_tokens"


def test_a_listed_price_counts_the_cache_and_is_bounded_by_the_dearest_tier():
    listed = model("anthropic:claude-sonnet-4-5", price=None)
    assert listed.cost(Usage(1_000, 100, 600, 200)) == 200 * 3 + 600 * 0.3 + 200 * 3.75 + 100 * 15
    assert listed.cost(Usage(1_000, None)) == 3_000
    assert listed.rates == Rates(Decimal("7.5"), Decimal("22.5"))


def test_a_withdrawn_price_does_not_raise_the_bound():
    assert model("openai:o3", price=None).rates == Rates(Decimal(2), Decimal(8))


def test_another_provider_has_its_own_prices():
    assert model("openai:deepseek-chat", url="api.deepseek.com", price=None).rates.input > 0
    with pytest.raises(Refusal, match="MAILWARD_MODEL_PRICE"):
        model("openai:gpt-4o", url="api.deepseek.com", price=None)


tokens = st.integers(0, 400_000)


@pytest.mark.parametrize("spec", ["anthropic:claude-sonnet-4-5", "openai:gpt-5.4", "openai:gpt-4o-mini"])
@given(fresh=tokens, read=tokens, written=tokens, output=tokens)
def test_no_usage_costs_more_than_its_ceiling(spec, fresh, read, written, output):
    price, total = listed_price(*spec.split(":"), "http://localhost/v1"), fresh + read + written
    assert price.cost(Usage(total, output, read, written)) <= ceiling(total, output, price.rates)


def test_making_a_model_loads_no_sdk_until_it_is_warmed():
    script = """
import asyncio, sys
from mailward.adapters.models.registry import make_model
unset = {"api_key": None, "cap_field": None}
model = make_model("openai:x", url="localhost:1", price="0,0", **unset, timeout_seconds=1, environment={})
heavy = {"openai", "anthropic", "genai_prices", "httpx2"}
print(sorted(heavy & set(sys.modules)))
asyncio.run(model.warm())
print(sorted(heavy & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["[]", "['httpx2', 'openai']"]
