"""A model server on loopback that streams in OpenAI's two formats and Anthropic's, and fails on request.

with ModelServer(lambda body: Answer("Hello")) as server:
    make_model("openai:test", url=server.url, ...)
"""

import json
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from attrs import Factory, frozen

from tests.support.servers import model_vendors
from tests.support.servers.responses_api import ResponsesStream
from tests.support.threaded import InThread


class Fault(StrEnum):
    SILENCE = auto()  # Not even headers.
    STALL = auto()
    PINGS = auto()  # Alive for ever, saying nothing.
    CUT = auto()
    END_EARLY = auto()
    ERROR_EVENT = auto()
    BROKEN_JSON = auto()
    BROKEN_UTF8 = auto()
    WRONG_SHAPE = auto()
    ABSURD_USAGE = auto()
    ENDLESS = auto()
    ENDLESS_LINE = auto()


@frozen
class Answer:
    text: str = ""
    # (name, arguments). Arguments are a dict, or a string to send as it is.
    tool_calls: Sequence[tuple[str, object]] = ()
    # (input, output) tokens, or None for a server that does not count.
    usage: tuple[int, int] | None = (100, 20)
    # Seconds between chunks.
    delay: float = 0
    truncated: bool = False
    # Written first, in the way of the server's `vendor`.
    thinking: str = ""
    # The model declines, with these words.
    refusal: str | None = None
    fault: Fault | None = None
    # The fault strikes after the text and tool calls, or else before them.
    after_output: bool = False
    # Any other status is sent with `text` as the error's message.
    status: int = 200
    # The error's whole body, in place of that.
    error: object = None
    headers: Mapping[str, str] = Factory(dict)
    # Sent in place of everything else, before the fault: JSON values or raw bytes.
    chunks: Sequence[object] | None = None


@frozen
class Request:
    body: dict
    # By time.perf_counter.
    at: float
    path: str
    headers: Mapping[str, str]


class ModelServer(InThread):
    """`respond` may be replaced at any time, and may block: each connection has a thread."""

    def __init__(self, respond: Callable[[dict], Answer] = lambda body: Answer("OK")):
        self.respond = respond
        self.requests: list[Request] = []
        self.models = ["test"]
        # When set, other keys get 401.
        self.key: str | None = None
        # Whose chat completions these are: "openai", "gemini", "deepseek" or "openrouter".
        self.vendor = None
        # By tool call id, the reasoning state that must come back with it.
        self.owed = {}
        # Set when a client leaves in the middle of an answer.
        self.hung_up = threading.Event()
        self.closing = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        return super().__enter__()

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # The inherited one looks up the host's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.owner = self.server.owner
        try:
            super().handle()
        except ConnectionError:
            self.owner.hung_up.set()

    def do_GET(self):
        if not self._refused("/models"):
            self._json(200, {"object": "list", "data": [{"id": name} for name in self.owner.models]})

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(raw := self.rfile.read(length)) < length:
            raise ConnectionError("The client died in the middle of its request.")
        arrived, body = time.perf_counter(), json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.owner.requests.append(Request(body, arrived, self.path, headers))
        if self._refused("/chat/completions", "/messages", "/responses"):
            return
        if error := model_vendors.objection(self.path, body, self.owner.vendor, self.owner.owed):
            self._json(400, error)
            return
        answer = self.owner.respond(body)
        if answer.fault is Fault.SILENCE:
            self._wait_for_hang_up()
        elif answer.status != 200:
            self._json(answer.status, answer.error or _error(answer.text), answer.headers)
        else:
            self._stream(answer, self._wire(body))

    def _wire(self, body):
        if "/responses" in self.path:
            return ResponsesStream(body, self.owner.owed, _pieces)
        return (_Anthropic if "/messages" in self.path else _OpenAI)(self.owner)

    def _refused(self, *paths):
        if self.path.partition("?")[0] not in [f"/v1{path}" for path in paths]:
            self._json(404, _error("No such path"))
        elif self.owner.key and self.headers["Authorization"] != f"Bearer {self.owner.key}":
            self._json(401, _error(f"Wrong key: {self.headers['Authorization']}"))
        else:
            return False
        return True

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _json(self, status, value, headers=()):
        body = json.dumps(value).encode()
        self._head(status, {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def _stream(self, answer, wire):
        self._head(
            200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", **answer.headers}
        )
        chunks = answer.chunks
        if chunks is None:
            chunks = [wire.opening(answer)]
            if answer.after_output or not answer.fault:
                chunks += wire.output(answer)
            if not answer.fault:
                chunks += wire.ending(answer)
        for position, chunk in enumerate(chunks):
            if position and answer.delay:
                time.sleep(answer.delay)
            self._send(chunk)
        self._strike(answer, wire)
        if not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def _strike(self, answer, wire):
        match answer.fault:
            case Fault.STALL:
                self._wait_for_hang_up()
            case Fault.PINGS:
                while not self.owner.closing.wait(0.02):
                    self._send(b": ping\n\n")
            case Fault.CUT:
                self.close_connection = True
                with suppress(OSError):
                    self.connection.shutdown(socket.SHUT_RDWR)
            case Fault.ERROR_EVENT:
                self._send(wire.error_event())
            case Fault.BROKEN_JSON:
                self._send(b'event: message_delta\ndata: {"type": \n\n')
            case Fault.BROKEN_UTF8:
                self._send(b'event: message_delta\ndata: {"type": "\xff\xfe"}\n\n')
            case Fault.WRONG_SHAPE:
                self._send({"type": "message_delta", "delta": 7, "choices": "none", "output_index": "none"})
            case Fault.ABSURD_USAGE:
                for chunk in wire.ending(Answer(usage=(-1, 10**30))):
                    self._send(chunk)
            case Fault.ENDLESS:
                while not self.owner.closing.is_set():
                    self._send({"type": "ping", "choices": [], "padding": "x" * 60_000})
            case Fault.ENDLESS_LINE:
                while not self.owner.closing.is_set():
                    self._send(b"x" * 60_000)

    def _send(self, chunk):
        if not isinstance(chunk, bytes):
            named = f"event: {chunk['type']}\n" if isinstance(chunk, dict) and "type" in chunk else ""
            chunk = f"{named}data: {json.dumps(chunk)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _wait_for_hang_up(self):
        self.close_connection = True
        watcher = select.poll()
        watcher.register(self.connection, select.POLLIN)
        while not self.owner.closing.is_set():
            if watcher.poll(20):
                self.owner.hung_up.set()
                return


def _error(message, kind="api_error"):
    return {"type": "error", "error": {"type": kind, "message": message}}


def _pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def openai_chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "test", "choices": [choice]}


class _Wire:
    def __init__(self, server):
        self.vendor, self.owed = server.vendor, server.owed

    @staticmethod
    def error_event():
        return _error("Overloaded", "overloaded_error")


class _OpenAI(_Wire):
    @staticmethod
    def opening(answer):
        return openai_chunk(role="assistant", content="")

    def output(self, answer):
        deltas, extra, owed = model_vendors.chat_thinking(self.vendor, _pieces(answer.thinking))
        for delta in deltas:
            yield openai_chunk(**delta)
        for piece in _pieces(answer.refusal or ""):
            yield openai_chunk(refusal=piece)
        for piece in _pieces(answer.text):
            yield openai_chunk(content=piece)
        for index, (name, arguments) in enumerate(answer.tool_calls):
            call = {"index": index, "id": f"call_{uuid4().hex}", "type": "function"}
            if index == 0 and owed:
                self.owed[call["id"]] = owed
                call |= extra
            yield openai_chunk(tool_calls=[{**call, "function": {"name": name, "arguments": ""}}])
            for piece in _pieces(arguments):
                yield openai_chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])

    @staticmethod
    def ending(answer):
        yield openai_chunk("length" if answer.truncated else "tool_calls" if answer.tool_calls else "stop")
        if answer.usage:
            names = ("prompt_tokens", "completion_tokens", "total_tokens")
            usage = dict(zip(names, (*answer.usage, sum(answer.usage)), strict=True))
            yield {**openai_chunk(), "choices": [], "usage": usage}
        yield b"data: [DONE]\n\n"


class _Anthropic(_Wire):
    @staticmethod
    def opening(answer):
        usage = answer.usage and {"input_tokens": answer.usage[0], "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "test", "content": []}
        return {"type": "message_start", "message": {**message, "usage": usage}}

    def output(self, answer):
        thought = {"type": "thinking", "thinking": answer.thinking, "signature": uuid4().hex}
        blank = thought | {"thinking": "", "signature": ""}
        blocks = [(blank, "thinking_delta", "thinking", answer.thinking)] if answer.thinking else []
        if answer.text:
            blocks.append(({"type": "text", "text": ""}, "text_delta", "text", answer.text))
        for name, arguments in answer.tool_calls:
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
            blocks.append((block, "input_json_delta", "partial_json", arguments))
            if answer.thinking:
                self.owed[block["id"]] = thought
        for index, (block, kind, key, content) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for piece in _pieces(content):
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
            if block is blank:
                signed = {"type": "signature_delta", "signature": thought["signature"]}
                yield {"type": "content_block_delta", "index": index, "delta": signed}
            yield {"type": "content_block_stop", "index": index}

    @staticmethod
    def ending(answer):
        reason = "max_tokens" if answer.truncated else "tool_use" if answer.tool_calls else "end_turn"
        usage = answer.usage and {"output_tokens": answer.usage[1]}
        delta = {"stop_reason": reason}
        if answer.refusal is not None:
            details = {"type": "refusal", "category": "general_harms", "explanation": answer.refusal}
            delta = {"stop_reason": "refusal", "stop_details": details}
        yield {"type": "message_delta", "delta": delta, "usage": usage}
        yield {"type": "message_stop"}
