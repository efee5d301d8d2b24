"""The model stand-in's stream of OpenAI's Responses API. A test checks each event with the official SDK."""

from itertools import count
from uuid import uuid4


class ResponsesStream:
    def __init__(self, request, owed, pieces):
        self.request, self.owed, self.pieces = request, owed, pieces
        self.id, self.numbers, self.items = f"resp_{uuid4().hex}", count(), []

    def opening(self, answer):
        return self._event("created", response=self._response("in_progress"))

    def output(self, answer):
        thought = None
        if answer.thinking:
            thought = {"id": f"rs_{uuid4().hex}", "type": "reasoning", "summary": []}
            if "reasoning.encrypted_content" in self.request.get("include", ()):
                thought["encrypted_content"] = f"gAAAA{answer.thinking.encode().hex()}"
            # The encrypted content is not whole until the item is done.
            yield from self._item(thought, {"encrypted_content": "gAAAA"}, ())
        if answer.refusal is not None:
            yield from self._message("refusal", "refusal", answer.refusal, {}, {})
        if answer.text:
            yield from self._message(
                "output_text", "text", answer.text, {"annotations": []}, {"logprobs": []}
            )
        for name, arguments in answer.tool_calls:
            pieces = self.pieces(arguments)
            call = {"id": f"fc_{uuid4().hex}", "type": "function_call", "call_id": f"call_{uuid4().hex}"}
            call |= {"name": name, "arguments": "".join(pieces), "status": "completed"}
            if thought and "encrypted_content" in thought:
                self.owed[call["call_id"]] = thought
            events = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces]
            events.append(("function_call_arguments.done", {"name": name, "arguments": call["arguments"]}))
            yield from self._item(call, {"arguments": "", "status": "in_progress"}, events)

    def ending(self, answer):
        status = "incomplete" if answer.truncated else "completed"
        response = self._response(status)
        if answer.truncated:
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        if answer.usage:
            response["usage"] = {
                "input_tokens": answer.usage[0],
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answer.usage[1],
                "output_tokens_details": {"reasoning_tokens": answer.usage[1] // 2 if answer.thinking else 0},
                "total_tokens": sum(answer.usage),
            }
        yield self._event(status, response=response)

    def error_event(self):
        error = {"code": "server_error", "message": "An error occurred while processing your request."}
        return self._event("failed", response=self._response("failed") | {"error": error})

    def _message(self, kind, key, words, in_part, in_events):
        part, first = {"type": kind, key: words, **in_part}, {"content_index": 0}
        events = [
            ("content_part.added", {**first, "part": part | {key: ""}}),
            *((f"{kind}.delta", {**first, "delta": piece, **in_events}) for piece in self.pieces(words)),
            (f"{kind}.done", {**first, key: words, **in_events}),
            ("content_part.done", {**first, "part": part}),
        ]
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "status": "completed"}
        return self._item(message | {"content": [part]}, {"content": [], "status": "in_progress"}, events)

    def _item(self, item, at_first, events):
        index = len(self.items)
        yield self._event("output_item.added", output_index=index, item=item | at_first)
        for name, fields in events:
            yield self._event(name, output_index=index, item_id=item["id"], **fields)
        self.items.append(item)
        yield self._event("output_item.done", output_index=index, item=item)

    def _event(self, name, /, **fields):
        return {"type": f"response.{name}", "sequence_number": next(self.numbers), **fields}

    def _response(self, status):
        return {
            "id": self.id,
            "object": "response",
            "created_at": 1_798_000_000,
            "model": self.request["model"],
            "status": status,
            "error": None,
            "incomplete_details": None,
            "output": list(self.items),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": self.request.get("tools", []),
            "usage": None,
        }
