"""One call to a language model, in terms that no vendor owns. Money is in millionths of a dollar."""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum

from attrs import frozen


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
class Turn:
    role: Role
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers_call: str | None = None


@frozen
class Prompt:
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[Tool, ...]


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
class Completion:
    """A generation that reached its stop reason. Its counts may still be missing."""

    text: str
    tool_calls: tuple[ToolCall, ...]
    usage: Usage
    # The output cap ended it, so a tool call may be half written.
    truncated: bool = False


class FailureKind(StrEnum):
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    OVERLOADED = "overloaded"
    REJECTED = "rejected"
    MALFORMED = "malformed"
    INCOMPLETE = "incomplete"
    OVERRUN = "overrun"  # the server wrote past the output cap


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
