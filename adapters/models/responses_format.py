"""OpenAI's Responses API. Nothing is stored there, so each request brings the earlier output back."""

from collections.abc import Callable

from attrs import frozen

from mailward.adapters.models.openai_format import data_url, openai_usage
from mailward.adapters.models.output_meter import OutputMeter
from mailward.adapters.models.stream import (
    BadStream,
    ErrorEvent,
    Json,
    PartialCall,
    StreamParser,
    object_or_empty,
    replayed,
    shaped,
)
from mailward.domain.agents.model import FailureKind, Prompt, Role, ToolCall, Turn

_CALL = "function_call"


@frozen
class ResponsesFormat:
    # A model that cannot reason refuses to be asked for its reasoning.
    asks_for_reasoning: bool
    vendor = "openai"
    client_class = "AsyncOpenAI"
    path = "/responses"

    def request(self, model: str, prompt: Prompt, max_output_tokens: int) -> Json:
        body: Json = {
            "model": model,
            "input": [item for turn in prompt.turns for item in _items(turn)],
            "max_output_tokens": max_output_tokens,
            "store": False,
            "stream": True,
        }
        if self.asks_for_reasoning:
            body["include"] = ["reasoning.encrypted_content"]
        if prompt.system:
            body["instructions"] = prompt.system
        if prompt.tools:
            # Strict mode, which is the default here, would make every optional argument required.
            body["tools"] = [
                {
                    "type": "function",
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters,
                    "strict": False,
                }
                for t in prompt.tools
            ]
        return body

    def parser(self, on_text: Callable[[str], None], meter: OutputMeter) -> StreamParser:
        return _EventParser(on_text, meter)


def _items(turn: Turn) -> list[Json]:
    if turn.role is Role.TOOL:
        images = [{"type": "input_image", "image_url": data_url(p), "detail": "high"} for p in turn.pictures]
        output = [{"type": "input_text", "text": turn.text}, *images] if images else turn.text
        return [{"type": "function_call_output", "call_id": turn.answers_call, "output": output}]
    calls = [_call(call) for call in turn.tool_calls]
    if turn.reasoning:
        return replayed(turn.reasoning, _CALL, calls)
    said = [{"role": turn.role.value, "content": turn.text}] if turn.text else []
    return [*said, *calls]


def _call(call: ToolCall) -> Json:
    arguments = object_or_empty(call.arguments)
    return {"type": _CALL, "call_id": call.id, "name": call.name, "arguments": arguments}


class _EventParser(StreamParser):
    def __init__(self, on_text: Callable[[str], None], meter: OutputMeter) -> None:
        super().__init__(on_text, meter)
        self._by_index: dict[int, PartialCall] = {}
        self._items: dict[int, Json] = {}

    def read(self, chunk: Json) -> None:
        index = shaped(chunk.get("output_index"), int)
        match chunk.get("type"):
            case "response.output_item.added":
                self._begin_item(index, shaped(chunk.get("item"), dict))
            case "response.output_text.delta":
                self._add_text(chunk.get("delta"))
            case "response.refusal.delta":
                self._add_refusal(chunk.get("delta"))
            case "response.reasoning_text.delta":
                self._output(chunk.get("delta"))
            case "response.function_call_arguments.delta":
                if index not in self._by_index:
                    raise BadStream("The model server sent arguments for no tool call.")
                self._by_index[index].arguments.append(self._output(chunk.get("delta")))
            case "response.output_item.done":
                self._end_item(index, shaped(chunk.get("item"), dict))
            case "response.completed" | "response.incomplete":
                self._end(shaped(chunk.get("response"), dict))
            case "response.failed":
                response = shaped(chunk.get("response"), dict)
                self.usage = openai_usage(shaped(response.get("usage"), dict), "input", "output")
                raise ErrorEvent(response.get("error"))
            case "error":
                raise ErrorEvent(chunk)

    def _begin_item(self, index: int, item: Json) -> None:
        self.has_output = True
        self.has_thought |= item.get("type") == "reasoning"
        if item.get("type") == _CALL and index not in self._by_index:
            call = self._by_index[index] = self._begin_call()
            call.id, call.name = shaped(item.get("call_id"), str), shaped(item.get("name"), str)

    def _end_item(self, index: int, item: Json) -> None:
        """Only now is a reasoning item's encrypted content whole."""
        self._begin_item(index, item)
        if item.get("type") == _CALL and not (call := self._by_index[index]).arguments:
            call.arguments.append(self._output(item.get("arguments")))
        self._items[index] = item

    def _end(self, response: Json) -> None:
        if counts := shaped(response.get("usage"), dict):
            self.usage, self._usage_is_final = openai_usage(counts, "input", "output"), True
        match shaped(response.get("incomplete_details"), dict).get("reason"):
            case "content_filter":
                self._add_refusal("")
            case "max_output_tokens":
                self._truncated = True
            case reason if reason or response.get("status") == "incomplete":
                raise BadStream("The model server gave up on the answer.", FailureKind.INCOMPLETE)
        self.stopped = True

    def _state(self) -> object:
        items = [self._items[index] for index in sorted(self._items)]
        thoughts = [item for item in items if item.get("type") == "reasoning"]
        # A reasoning item that is only an id names something that was never stored, and would be refused.
        if not all(item.get("encrypted_content") or item.get("content") for item in thoughts):
            return None
        if not (thoughts or any(item.get("phase") for item in items)):
            return None
        return [
            {name: value for name, value in item.items() if value is not None and name != "arguments"}
            for item in items
        ]
