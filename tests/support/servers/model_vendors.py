"""How each vendor sends reasoning state and asks for it back, and the errors that they are known to give.

The shapes follow the vendors' SDKs and public bug reports. None was recorded from a live account.
"""

from uuid import uuid4


def openai_error(message, code=None, kind="invalid_request_error"):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def anthropic_error(message, kind="invalid_request_error"):
    return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}


def gemini_error(message):
    return [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]


def chat_thinking(vendor, pieces):
    """The deltas that come first, the first tool call's extra fields, and all that must come back."""
    whole, signature = "".join(pieces), uuid4().hex
    if not pieces:
        return [], {}, None
    if vendor == "gemini":
        extra = {"extra_content": {"google": {"thought_signature": signature}}}
        return [], extra, extra
    if vendor == "deepseek":
        deltas = [{"content": None, "reasoning_content": piece} for piece in pieces]
        return deltas, {}, {"reasoning_content": whole}
    if vendor == "openrouter":
        block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        sealed = {"type": "reasoning.encrypted", "data": uuid4().hex, "format": block["format"], "index": 0}
        deltas = [{"reasoning": piece, "reasoning_details": [block | {"text": piece}]} for piece in pieces]
        deltas += [{"reasoning_details": [each]} for each in (block | {"signature": signature}, sealed)]
        return deltas, {}, {"reasoning_details": [block | {"text": whole, "signature": signature}, sealed]}
    return [{"reasoning": piece} for piece in pieces], {}, None


def objection(path, body, vendor, owed):
    """The body of the 400 that the real service would give, if any."""
    if "/responses" in path:
        return _responses_objection(body, owed)
    if "/messages" in path:
        return _anthropic_objection(body, owed)
    if vendor == "openai" and body.get("tools") and body.get("reasoning_effort") != "none":
        return openai_error(
            f"Function tools with reasoning_effort are not supported for {body['model']} in "
            "/v1/chat/completions. To use them, use /v1/responses or set reasoning_effort to 'none'."
        )
    for message in body["messages"]:
        if message["role"] == "tool" and not isinstance(message["content"], str):
            return openai_error("Image URLs are only allowed for messages with role 'user'.")
        for call in message.get("tool_calls") or ():
            if any((message | call).get(name) != value for name, value in owed.get(call["id"], {}).items()):
                if vendor == "gemini":
                    return gemini_error("Function call is missing a thought_signature in functionCall parts.")
                return openai_error("The reasoning in the thinking mode must be passed back to the API.")
    return None


def _anthropic_objection(body, owed):
    for blocks in (message["content"] for message in body["messages"] if message["role"] == "assistant"):
        if any(block.get("id") in owed and blocks[0] != owed[block["id"]] for block in blocks):
            return anthropic_error("messages.1.content.0: Invalid `signature` in `thinking` block")
    return None


def _responses_objection(body, owed):
    items = [] if isinstance(body["input"], str) else body["input"]
    answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
    for at, item in enumerate(items):
        if item.get("type") == "reasoning" and not (item.get("encrypted_content") or body.get("store", True)):
            return openai_error(f"Item with id '{item['id']}' not found. Items are not persisted.")
        if item.get("type") != "function_call":
            continue
        if item["call_id"] not in answered:
            return openai_error(f"No tool output found for function call {item['call_id']}.")
        if item["call_id"] in owed and owed[item["call_id"]] not in items[:at]:
            return openai_error("Item of type 'function_call' was provided without its 'reasoning' item.")
    return None
