"""What the demo runs on in place of the outside world."""

from collections.abc import Callable, Mapping
from decimal import Decimal

from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.memory.resolver import MemoryResolver
from mailward.domain.agents.model import Completion, Prompt, Rates
from mailward.entrypoints.settings.environment import Settings


def stand_ins(
    settings: Settings, dns: Mapping[str, str], respond: Callable[[Prompt], Completion], name: str
) -> dict[str, object]:
    """Adapters by their names in the container. A model that the settings name is used as it is."""
    adapters: dict[str, object] = {"sender_check": DnsSenderCheck(MemoryResolver(dns))}
    if settings.model is None:
        adapters["model"] = MemoryModel(respond, Rates(Decimal(0), Decimal(0)), name=name)
    return adapters
