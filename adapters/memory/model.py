"""A model played by a function."""

import inspect
from collections.abc import Awaitable, Callable
from decimal import Decimal

from mailward.adapters.models.prices import FlatPrice
from mailward.domain.agents.model import Abilities, Completion, ModelFailure, Prompt, Rates, Usage

Outcome = Completion | ModelFailure


class MemoryModel:
    def __init__(
        self,
        respond: Callable[[Prompt], Outcome | Awaitable[Outcome]],
        rates: Rates = Rates(Decimal(3), Decimal(15)),  # noqa: B008
        *,
        name: str = "memory",
    ) -> None:
        self.respond = respond
        self.rates = rates
        self.name = name
        self.abilities = Abilities()
        self.prompts: list[Prompt] = []
        self.output_caps: list[int] = []

    def cost(self, usage: Usage) -> int:
        return FlatPrice(self.rates).cost(usage)

    async def warm(self) -> None:
        pass

    async def generate(
        self, prompt: Prompt, max_output_tokens: int, on_text: Callable[[str], None]
    ) -> Outcome:
        self.prompts.append(prompt)
        self.output_caps.append(max_output_tokens)
        answer = self.respond(prompt)
        outcome = await answer if inspect.isawaitable(answer) else answer
        if isinstance(outcome, Completion) and outcome.text:
            on_text(outcome.text)
        return outcome

    async def check(self) -> str:
        return f"{self.name} runs inside this process."

    async def close(self) -> None:
        pass
