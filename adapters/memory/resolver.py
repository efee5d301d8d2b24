import math
from collections.abc import Mapping

from typing_extensions import override

from mailward.adapters.mail.auth.resolver import Answer, Kind, Resolver


class MemoryResolver(Resolver):
    """Answers from a table of TXT records, so that the real sender checks can run with no network."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__(None)
        self._texts = texts

    @override
    async def lookup(self, name: str, kind: Kind, deadline: float | None = None) -> Answer:
        text = self._texts.get(name.lower().removesuffix(".")) if kind == "TXT" else None
        return Answer((text,) if text else (), math.inf)
