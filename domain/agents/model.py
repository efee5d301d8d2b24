"""One call to a language model, in terms that no vendor owns. Money is in millionths of a dollar."""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum

from attrs import field, frozen

REFUSED = "The model refused to handle this."


@frozen
class Tool:
    name: str
    description: str
    parameters: Mapping[str, object]


@frozen
class ToolCall:
    id: str
    name: str
    # As the model wrote them, which need not be valid JSON.
    arguments: str


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


@frozen
class Picture:
    media_type: str
    # In Base64.
    data: str = field(repr=False)


@frozen
class Reasoning:
    """What a vendor wants back in the next request of a tool loop. Only its adapter can read it."""

    # No other model can use it.
    model: str
    state: str = field(repr=False)
    # The most that it counts for as input.
    tokens: int


@frozen
class Turn:
    role: Role
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers_call: str | None = None
    reasoning: Reasoning | None = None
    # Of a tool's answer.
    pictures: tuple[Picture, ...] = ()


# Opens the last sentence of a run's instructions.
TIME_LEAD = "\n\nIt is now "


@frozen
class Prompt:
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[Tool, ...]

    @property
    def system_parts(self) -> tuple[str, str]:
        """What stays the same from run to run, and the time that may follow it."""
        fixed, lead, time = self.system.rpartition(TIME_LEAD)
        return (fixed, lead + time) if lead else (self.system, "")

    @property
    def text(self) -> str:
        """The instructions and all that was said."""
        calls = (call.arguments for turn in self.turns for call in turn.tool_calls)
        return "\n".join([self.system, *(turn.text for turn in self.turns), *calls])


@frozen
class Usage:
    """None means unknown, never zero. The cache counts are part of `input_tokens`."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@frozen
class Rates:
    """The most that a token can cost, in dollars per million, which is millionths per token."""

    input: Decimal
    output: Decimal


@frozen
class Abilities:
    # Its thinking counts against the output cap.
    thinks: bool = False
    sees: bool = True
    # The most that a picture of our size counts for. The vendors' own rules give up to about 4,200.
    picture_tokens: int = 5_000


@frozen
class Completion:
    """A generation that reached its stop reason. Its counts may still be missing."""

    text: str
    tool_calls: tuple[ToolCall, ...]
    usage: Usage
    # The output cap ended it, so a tool call may be half written.
    truncated: bool = False
    reasoning: Reasoning | None = None
    # The model or its vendor declined, with these words if any.
    refusal: str | None = None
    # The server dropped part of the prompt, so the model answered something else.
    prompt_cut: bool = False

    @property
    def flaw(self) -> str | None:
        """Why nothing in it may be acted on."""
        if self.refusal is not None:
            return f"{REFUSED} {self.refusal}".strip()
        if self.prompt_cut:
            return (
                f"The model server cut the prompt to {self.usage.input_tokens:,} tokens, so its answer was "
                "not used. Give it a longer context, for Ollama with OLLAMA_CONTEXT_LENGTH."
            )
        return "Its answer ran past the output cap, so it was not used." if self.truncated else None


class FailureKind(StrEnum):
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    OVERLOADED = "overloaded"
    REJECTED = "rejected"
    REFUSED = "refused"  # the vendor's content policy
    TOO_LONG = "too_long"  # the prompt and the output cap do not fit the context
    MALFORMED = "malformed"
    INCOMPLETE = "incomplete"
    OVERRUN = "overrun"  # the server wrote past the output cap


TURNED_DOWN = (FailureKind.REJECTED, FailureKind.REFUSED, FailureKind.TOO_LONG)


@frozen
class ModelFailure:
    """Any call that did not reach a stop reason, with the usage seen until then."""

    kind: FailureKind
    detail: str
    usage: Usage
    after_output: bool
    retry_after_seconds: float | None = None
    # The HTTP status, where the server answered with an error.
    status: int | None = None
    # The server blamed the key, the account, the model's name or its options, and not the prompt.
    about_setup: bool = False
    # It named the cause, so its status leaves no doubt.
    certain: bool = False
