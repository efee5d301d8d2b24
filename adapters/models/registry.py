"""From the operator's settings to a model."""

from collections.abc import Mapping

from mailward.adapters.models.abilities import abilities_of
from mailward.adapters.models.anthropic_format import AnthropicFormat
from mailward.adapters.models.endpoint import endpoint
from mailward.adapters.models.openai_format import CAP_FIELDS, OpenAIFormat, default_cap_field
from mailward.adapters.models.prices import listed_price, stated_price
from mailward.adapters.models.prompt_cache import RecentPrompts
from mailward.adapters.models.remote import RemoteModel, WireFormat
from mailward.adapters.models.responses_format import ResponsesFormat
from mailward.domain.errors import misconfigured
from mailward.ports.model import Model

_VENDORS = {"anthropic": "anthropic", "openai": "openai", "openai-responses": "openai"}


def make_model(
    spec: str,
    *,
    url: str | None,
    price: str | None,
    api_key: str | None,
    cap_field: str | None,
    timeout_seconds: float,
    environment: Mapping[str, str],
) -> Model:
    """Sends nothing and loads no SDK. A blank setting counts as unset."""
    scheme, _, name = (part.strip() for part in spec.partition(":"))
    scheme = scheme.lower().replace("_", "-")
    if (vendor := _VENDORS.get(scheme)) is None or not name or not name.isprintable():
        raise misconfigured(
            "MAILWARD_MODEL",
            "write it as anthropic:NAME, openai:NAME (which is also for Ollama, llama.cpp and vLLM) "
            "or openai-responses:NAME.",
        )
    url, price, api_key, cap_field = ((value or "").strip() for value in (url, price, api_key, cap_field))
    cap_field = cap_field.lower()
    allowed = CAP_FIELDS if vendor == "openai" else ("max_tokens",)
    if cap_field and cap_field not in allowed:
        raise misconfigured("MAILWARD_MODEL_CAP_FIELD", f"for {vendor} models it is {' or '.join(allowed)}.")
    place = endpoint(vendor, url, api_key, environment)
    speaks_responses = scheme == "openai-responses" or (scheme == "openai" and place.is_vendor)
    abilities = abilities_of(name, speaks_responses=speaks_responses)
    wire: WireFormat
    if speaks_responses:
        wire = ResponsesFormat(asks_for_reasoning=abilities.thinks)
    elif vendor == "openai":
        wire = OpenAIFormat(cap_field or default_cap_field(place.host))
    else:
        # A stated price has no rate for a cache's writes, which could then pass the reservation.
        wire = AnthropicFormat(None if price else RecentPrompts())
    known_price = stated_price(price) if price else listed_price(vendor, name, place.shown)
    return RemoteModel(scheme, name, wire, place, known_price, abilities, timeout_seconds)
