"""When to ask a vendor to cache the fixed part of a prompt."""

from cachetools import TTLCache

from mailward.domain.agents.model import Prompt

# How long the vendor keeps an entry after its last use.
_KEPT_SECONDS = 300
_MOST_PROMPTS = 1_000


class RecentPrompts:
    """To write an entry costs a quarter more than plain input, which a quiet desk would never earn back."""

    def __init__(self) -> None:
        self._seen = TTLCache[int, int](_MOST_PROMPTS, _KEPT_SECONDS)

    def is_worth_caching(self, prompt: Prompt) -> bool:
        """Once a second run has come within the time that an entry lasts."""
        key = hash((prompt.system_parts[0], *(tool.name for tool in prompt.tools)))
        runs = self._seen[key] = self._seen.get(key, 0) + (len(prompt.turns) == 1)
        return runs > 1
