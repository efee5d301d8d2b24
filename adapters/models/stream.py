"""What has arrived of one generation. Servers are checked, not trusted, to follow their wire format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from uuid import uuid4

import orjson
from attrs import Factory, define, evolve

from mailward.adapters.models.output_meter import OutputMeter
from mailward.domain.agents.model import Completion, FailureKind, Reasoning, ToolCall, Usage
from mailward.domain.shared.text import one_line, storable

T = TypeVar("T")
Json = dict[str, Any]

_MOST_TOKENS = 100_000_000
_REFUSAL_LENGTH = 400


class BadStream(Exception):
    """Its message is ours, never the server's."""

    def __init__(self, detail: str, kind: FailureKind = FailureKind.MALFORMED) -> None:
        super().__init__(detail)
        self.kind = kind


class ErrorEvent(Exception):
    """An error within a stream, of a shape that the SDK hands on like any other event."""

    def __init__(self, body: object) -> None:
        super().__init__()
        self.body = body


def shaped(value: object, kind: type[T]) -> T:
    """Null reads as empty."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise BadStream("The model server sent a chunk of the wrong shape.")
    return value


def count(counts: Json, name: str) -> int | None:
    value = counts.get(name)
    if value is None or (type(value) is int and 0 <= value <= _MOST_TOKENS):
        return value
    raise BadStream("The model server reported an impossible token count.")


def object_or_empty(arguments: str) -> str:
    try:
        return arguments if isinstance(orjson.loads(arguments), dict) else "{}"
    except ValueError:
        return "{}"


def replayed(reasoning: Reasoning, call_type: str, calls: Sequence[Json]) -> list[Json]:
    """A kept list of output, with `calls` in the places of its tool calls. Those not run are left out."""
    left, output = list(calls), []
    for item in json.loads(reasoning.state):
        if item.get("type") != call_type:
            output.append(item)
        elif left:
            output.append(item | left.pop(0))
    return output + left


@define
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = Factory(list)
    # Fields of the vendor's own, which go back with the call.
    extra: Json = Factory(dict)


class StreamParser(ABC):
    def __init__(self, on_text: Callable[[str], None], meter: OutputMeter) -> None:
        self.usage = Usage()
        self.has_output = False
        self.has_thought = False
        self.stopped = False
        self._refusal: list[str] = []
        self._usage_is_final = False
        self._truncated = False
        self._calls: list[PartialCall] = []
        self._text: list[str] = []
        self._on_text = on_text
        self._meter = meter

    @abstractmethod
    def read(self, chunk: Json) -> None: ...

    @abstractmethod
    def _state(self) -> object:
        """What the vendor wants back with the answers to the tool calls, if anything."""

    @property
    def has_everything(self) -> bool:
        return self.stopped and self._usage_is_final

    @property
    def usage_so_far(self) -> Usage:
        """For a stream that we cut off, whose final counts never come."""
        return evolve(self.usage, output_tokens=max(self.usage.output_tokens or 0, self._meter.likely_tokens))

    def completion(self, model: str) -> Completion:
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            name, call_id = storable(call.name), storable(call.id)
            if not (name or self._truncated or self._refusal):
                raise BadStream("The model called a tool without naming it.")
            if not call_id or call_id in calls:
                call_id = f"call_{uuid4().hex[:24]}"
            if name:
                calls[call_id] = ToolCall(call_id, name, storable("".join(call.arguments)) or "{}")
        # A running total from before the end would pass for the whole cost.
        usage = self.usage if self._usage_is_final else evolve(self.usage, output_tokens=None)
        reasoning = None
        if calls and (state := self._state()):
            kept = storable(json.dumps(state, ensure_ascii=False))
            reasoning = Reasoning(model, kept, usage.output_tokens or len(kept.encode()))
        refusal = one_line(storable("".join(self._refusal)), _REFUSAL_LENGTH) if self._refusal else None
        return Completion(
            "".join(self._text), tuple(calls.values()), usage, self._truncated, reasoning, refusal
        )

    def _output(self, value: object) -> str:
        """Every piece that the model writes passes through here, its reasoning included."""
        if written := shaped(value, str):
            self.has_output = True
            if self._meter.passes_cap_with(written):
                problem = f"The model server wrote past its cap of {self._meter.cap} tokens, and was cut off."
                raise BadStream(problem, FailureKind.OVERRUN)
        return written

    def _add_text(self, value: object) -> None:
        if text := storable(self._output(value)):
            self._text.append(text)
            self._on_text(text)

    def _add_refusal(self, words: object) -> None:
        self._refusal.append(self._output(words))

    def _begin_call(self) -> PartialCall:
        self.has_output = True
        self._calls.append(PartialCall())
        return self._calls[-1]
