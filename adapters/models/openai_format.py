"""OpenAI's chat completions, as OpenAI, Ollama, llama.cpp and vLLM speak them."""

import json
from collections.abc import Callable

from attrs import frozen

from mailward.adapters.models.output_meter import OutputMeter
from mailward.adapters.models.stream import (
    BadStream,
    Json,
    PartialCall,
    StreamParser,
    count,
    object_or_empty,
    shaped,
)
from mailward.domain.agents.model import FailureKind, Prompt, Role, Turn, Usage

CAP_FIELDS = ("max_tokens", "max_completion_tokens")
_OPENAI_HOSTS = (
    ".api.openai.com",
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
)


def default_cap_field(host: str) -> str:
    """Ollama silently ignores the newer name. A server that dislikes the older one refuses aloud."""
    return "max_completion_tokens" if f".{host}".endswith(_OPENAI_HOSTS) else "max_tokens"


@frozen
class OpenAIFormat:
    cap_field: str
    vendor = "openai"
    client_class = "AsyncOpenAI"
    path = "/chat/completions"

    def request(self, model: str, prompt: Prompt, max_output_tokens: int) -> Json:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        body: Json = {
            "model": model,
            "messages": system + [_message(turn) for turn in prompt.turns],
            self.cap_field: max_output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if prompt.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
                }
                for t in prompt.tools
            ]
        return body

    def parser(self, on_text: Callable[[str], None], meter: OutputMeter) -> StreamParser:
        return _ChunkParser(on_text, meter)


def _message(turn: Turn) -> Json:
    message: Json = {"role": turn.role.value, "content": turn.text}
    if turn.role is Role.TOOL:
        message["tool_call_id"] = turn.answers_call
    if turn.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                # Local servers parse past calls for their chat template, and refuse a broken one.
                "function": {"name": call.name, "arguments": object_or_empty(call.arguments)},
            }
            for call in turn.tool_calls
        ]
    return message


class _ChunkParser(StreamParser):
    def __init__(self, on_text: Callable[[str], None], meter: OutputMeter) -> None:
        super().__init__(on_text, meter)
        self._by_index: dict[int, PartialCall] = {}

    def read(self, chunk: Json) -> None:
        for choice in shaped(chunk.get("choices"), list):
            self._read_choice(shaped(choice, dict))
        if counts := shaped(chunk.get("usage"), dict):
            self.usage = _usage(counts)
            self._usage_is_final = self.stopped

    def _read_choice(self, choice: Json) -> None:
        delta = shaped(choice.get("delta"), dict)
        if reasoning := delta.get("reasoning") or delta.get("reasoning_content"):
            self._output(str(reasoning))
        self._add_text(delta.get("content"))
        self._add_text(delta.get("refusal"))
        for piece in shaped(delta.get("tool_calls"), list):
            self._read_call(shaped(piece, dict))
        if reason := shaped(choice.get("finish_reason"), str):
            if reason in ("error", "abort"):
                raise BadStream("The model server gave up on the answer.", FailureKind.INCOMPLETE)
            self.stopped = True
            self._truncated = reason in ("length", "content_filter")

    def _read_call(self, piece: Json) -> None:
        function = shaped(piece.get("function"), dict)
        index, call_id = shaped(piece.get("index"), int), shaped(piece.get("id"), str)
        name, arguments = shaped(function.get("name"), str), function.get("arguments")
        call = self._by_index.get(index)
        if call is None or (name and call.name and _is_another(call, call_id, name)):
            call = self._by_index[index] = self._begin_call()
        call.id, call.name = call.id or call_id, call.name or name
        if isinstance(arguments, dict):
            arguments = json.dumps(arguments, ensure_ascii=False)
        if arguments := self._output(arguments):
            call.arguments.append(arguments)


def _is_another(call: PartialCall, call_id: str, name: str) -> bool:
    """Some servers give every call the same index or none, and some repeat the name in each piece."""
    if call_id and call.id:
        return call_id != call.id
    return name != call.name or (bool(call.arguments) and call.arguments[-1].rstrip().endswith("}"))


def _usage(counts: Json) -> Usage:
    prompt, output = count(counts, "prompt_tokens"), count(counts, "completion_tokens")
    details = shaped(counts.get("prompt_tokens_details"), dict)
    read, written = count(details, "cached_tokens") or 0, count(details, "cache_write_tokens") or 0
    if read + written > (prompt or 0):
        raise BadStream("The model server reported more cached tokens than input.")
    if prompt is not None and output is not None:
        # Some services bill reasoning that shows only in the total.
        output = max(output, (count(counts, "total_tokens") or 0) - prompt)
    return Usage(prompt, output, read, written)
