from collections.abc import Callable
from typing import Protocol

from mailward.domain.agents.model import Abilities, Completion, ModelFailure, Prompt, Rates, Usage


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def rates(self) -> Rates: ...

    @property
    def abilities(self) -> Abilities:
        """As far as is known. They can change with what a call shows."""

    def cost(self, usage: Usage) -> int:
        """Of the counts that are known, in millionths of a dollar, rounded up."""

    async def warm(self) -> None:
        """Loads what the first call would wait for, off the event loop. Optional, and sends nothing."""

    async def generate(
        self, prompt: Prompt, max_output_tokens: int, on_text: Callable[[str], None]
    ) -> Completion | ModelFailure:
        """Makes exactly one request, bounded in time. Retrying is the caller's business."""

    async def check(self) -> str:
        """Proves reach and credentials without generating, and says what it found. Raises Refusal."""

    async def close(self) -> None: ...
