"""What a model's name says of it. The rest is learned from its answers."""

import re

from mailward.domain.agents.model import Abilities

# Those that reason without being asked to, also behind a gateway's prefix.
_THINKERS = re.compile(
    r"\b(gpt-([5-9]|oss)|o[134]\b|claude-[a-z]+-[5-9]\b|gemini-(2\.5|[3-9])|deepseek-(r1|v[4-9])"
    r"|qwq|reasoner|thinking)"
)
_OLDER_OPENAI = re.compile(r"\bgpt-[34]|\bchatgpt-|-chat\b")
# It counts 2,833 tokens for a picture, and 5,667 for each of up to eight tiles.
_GPT_4O_MINI_PICTURE_TOKENS = 48_169


def abilities_of(name: str, *, speaks_responses: bool) -> Abilities:
    """A deployment can have any name, and nearly all that are served through the Responses API reason."""
    name = name.lower()
    thinks = bool(speaks_responses or _THINKERS.search(name)) and not _OLDER_OPENAI.search(name)
    if "gpt-4o-mini" in name:
        return Abilities(thinks, picture_tokens=_GPT_4O_MINI_PICTURE_TOKENS)
    return Abilities(thinks)
