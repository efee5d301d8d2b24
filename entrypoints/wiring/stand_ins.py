"""What the demo runs on in place of the outside world."""

from collections.abc import Callable, Mapping

from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.memory.resolver import MemoryResolver
from mailward.adapters.providers.services.maildir import MaildirTransport
from mailward.domain.agents.model import Completion, Prompt, Rates
from mailward.entrypoints.settings.environment import Settings


class _Recipients(MaildirTransport):
    """The folder plays the recipients' mailboxes, so what reaches it counts as sent."""

    name = "demo"
    delivers = True


def stand_ins(
    settings: Settings,
    dns: Mapping[str, str],
    respond: Callable[[Prompt], Completion],
    rates: Rates,
    name: str,
) -> dict[str, object]:
    """Adapters by their names in the container. A model that the settings name is used as it is."""
    adapters: dict[str, object] = {
        "sender_check": DnsSenderCheck(MemoryResolver(dns)),
        "transport": _Recipients(settings.maildir),
    }
    if settings.model is None:
        adapters["model"] = MemoryModel(respond, rates, name=name)
    return adapters
