"""Anthropic's messages."""

import json
from collections.abc import Callable

import orjson
from attrs import frozen

from mailward.adapters.models.output_meter import OutputMeter
from mailward.adapters.models.prompt_cache import RecentPrompts
from mailward.adapters.models.stream import (
    BadStream,
    Json,
    PartialCall,
    StreamParser,
    count,
    object_or_empty,
    replayed,
    shaped,
)
from mailward.domain.agents.model import Prompt, Role, Turn, Usage

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "schema_enforcement_failed")
_THOUGHTS = ("thinking", "redacted_thinking")


@frozen
class AnthropicFormat:
    # None where nothing is to be cached. OpenAI's APIs cache without being asked.
    recent: RecentPrompts | None
    vendor = "anthropic"
    client_class = "AsyncAnthropic"
    path = "/messages"

    def request(self, model: str, prompt: Prompt, max_output_tokens: int) -> Json:
        messages: list[Json] = []
        for turn in prompt.turns:
            role = "assistant" if turn.role is Role.ASSISTANT else "user"
            # The results of calls made together belong in one message.
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += _blocks(turn)
            elif blocks := _blocks(turn):
                messages.append({"role": role, "content": blocks})
        body: Json = {"model": model, "messages": messages, "max_tokens": max_output_tokens, "stream": True}
        if prompt.system:
            body["system"] = self._system(prompt)
        if prompt.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in prompt.tools
            ]
        return body

    def _system(self, prompt: Prompt) -> str | list[Json]:
        """The tools come before it, so its mark caches them too. No mail is ever in the cached part."""
        if self.recent is None or not self.recent.is_worth_caching(prompt):
            return prompt.system
        fixed, time = prompt.system_parts
        cached: Json = {"type": "text", "text": fixed, "cache_control": {"type": "ephemeral"}}
        return [cached, {"type": "text", "text": time}] if time else [cached]

    def parser(self, on_text: Callable[[str], None], meter: OutputMeter) -> StreamParser:
        return _EventParser(on_text, meter)


def _blocks(turn: Turn) -> list[Json]:
    # The API refuses a blank text block.
    said: list[Json] = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    if turn.role is Role.TOOL:
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": p.media_type, "data": p.data}}
            for p in turn.pictures
        ]
        content = [*said, *images] if images else turn.text
        return [{"type": "tool_result", "tool_use_id": turn.answers_call, "content": content}]
    calls = [
        {
            "type": "tool_use",
            "id": c.id,
            "name": c.name,
            "input": orjson.Fragment(object_or_empty(c.arguments)),
        }
        for c in turn.tool_calls
    ]
    return replayed(turn.reasoning, "tool_use", calls) if turn.reasoning else [*said, *calls]


class _EventParser(StreamParser):
    def __init__(self, on_text: Callable[[str], None], meter: OutputMeter) -> None:
        super().__init__(on_text, meter)
        self._counts: dict[str, int] = {}
        self._by_index: dict[int, PartialCall] = {}
        self._blocks: dict[int, Json] = {}
        self._given_whole: set[int] = set()
        self._has_reason = False

    def read(self, chunk: Json) -> None:
        index, delta = shaped(chunk.get("index"), int), shaped(chunk.get("delta"), dict)
        match chunk.get("type"):
            case "message_start":
                self._read_usage(shaped(shaped(chunk.get("message"), dict).get("usage"), dict))
            case "content_block_start":
                self._begin_block(index, shaped(chunk.get("content_block"), dict))
            case "content_block_delta":
                self._read_delta(index, delta)
            case "message_delta":
                if reason := shaped(delta.get("stop_reason"), str):
                    self._has_reason, self._truncated = True, reason in _CUT_SHORT
                if reason == "refusal":
                    self._refusal.append(
                        shaped(shaped(delta.get("stop_details"), dict).get("explanation"), str)
                    )
                counts = shaped(chunk.get("usage"), dict)
                self._read_usage(counts)
                if self._has_reason and counts.get("output_tokens") is not None:
                    self._usage_is_final = True
            case "message_stop":
                self.stopped = self._has_reason

    def _begin_block(self, index: int, block: Json) -> None:
        self._blocks[index] = {"type": "tool_use"} if block.get("type") == "tool_use" else block
        self.has_thought |= block.get("type") in _THOUGHTS
        if block.get("type") == "text":
            self._add_text(block.get("text"))
            return
        self.has_output = True
        if block.get("type") == "tool_use":
            call = self._by_index[index] = self._begin_call()
            call.id, call.name = shaped(block.get("id"), str), shaped(block.get("name"), str)
            if whole := shaped(block.get("input"), dict):
                call.arguments.append(json.dumps(whole, ensure_ascii=False))
                self._given_whole.add(index)

    def _read_delta(self, index: int, delta: Json) -> None:
        block = self._blocks.get(index, {})
        for name in delta.keys() & {"text", "thinking", "signature"}:
            block[name] = shaped(block.get(name), str) + shaped(delta[name], str)
        if delta.get("type") == "text_delta":
            self._add_text(delta.get("text"))
            return
        self.has_output = True
        self._output(delta.get("thinking"))
        if delta.get("type") == "input_json_delta" and index not in self._given_whole:
            if index not in self._by_index:
                raise BadStream("The model server sent arguments for no tool call.")
            self._by_index[index].arguments.append(self._output(delta.get("partial_json")))

    def _state(self) -> object:
        """All the blocks, since a signature holds only while they keep their order."""
        if not self.has_thought:
            return None
        blocks = self._blocks.values()
        return [b for b in blocks if b.get("type") != "text" or shaped(b.get("text"), str).strip()]

    def _read_usage(self, counts: Json) -> None:
        """Counts are running totals, and null leaves the earlier one."""
        self._counts |= {name: value for name in _COUNTS if (value := count(counts, name)) is not None}
        fresh, output, read, written = map(self._counts.get, _COUNTS)
        total = None if fresh is None else fresh + (read or 0) + (written or 0)
        self.usage = Usage(total, output, read or 0, written or 0)
