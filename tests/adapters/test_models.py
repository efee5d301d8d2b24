"""The real SDKs against a loopback server."""

import asyncio
import json
import os
import socket
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from types import MappingProxyType

import pytest

from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.models import remote
from mailward.adapters.models.registry import make_model
from mailward.domain.agents.model import (
    Completion,
    FailureKind,
    ModelFailure,
    Prompt,
    Rates,
    Role,
    Tool,
    ToolCall,
    Turn,
    Usage,
)
from mailward.domain.errors import Refusal, TryLater
from tests.support.servers.model_server import Answer, Fault, ModelServer, openai_chunk

KEY = "sk-private-key"
SCHEMA = MappingProxyType({"type": "object", "properties": {"text": {"type": "string"}}})
PROMPT = Prompt("Be brief.", (Turn(Role.USER, "private question"),), (Tool("reply", "Answers.", SCHEMA),))
only_openai = pytest.mark.parametrize("vendor", ["openai"])
only_anthropic = pytest.mark.parametrize("vendor", ["anthropic"])


@pytest.fixture(params=["openai", "openai-responses", "anthropic"])
def vendor(request):
    return request.param


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
async def connect(vendor, server):
    made = []

    def make(name="test", **changes):
        settings = {
            "url": server.url,
            "price": "3,15",
            "api_key": KEY,
            "cap_field": None,
            "timeout_seconds": 20,
        }
        made.append(make_model(f"{vendor}:{name}", **settings | changes, environment=os.environ))
        return made[-1]

    yield make
    for model in made:
        await model.close()


@pytest.fixture
def ask(connect, server):
    async def one_call(answer, prompt=PROMPT, on_text=lambda text: None, **changes):
        server.respond = lambda body: answer
        outcome = await connect(**changes).generate(prompt, 300, on_text)
        assert len(server.requests) == 1
        return outcome

    return one_call


async def test_text_tool_calls_and_usage_arrive(ask):
    pieces = []
    calls = [("reply", {"text": "Grüße aus dem Büro"}), ("list", "")]
    done = await ask(Answer("One moment, please.", calls, (120, 30)), on_text=pieces.append)
    assert done.text == "".join(pieces) == "One moment, please."
    assert len(pieces) > 1
    assert [(call.name, json.loads(call.arguments)) for call in done.tool_calls] == [calls[0], ("list", {})]
    assert (done.usage, done.truncated) == (Usage(120, 30), False)


async def test_the_cap_marks_an_answer_as_truncated(ask, server, vendor):
    done = await ask(Answer(tool_calls=[("reply", '{"text": "Hal')], truncated=True))
    assert done.truncated
    assert (
        server.requests[0].body["max_output_tokens" if vendor == "openai-responses" else "max_tokens"] == 300
    )


@only_openai
async def test_the_cap_can_have_its_other_name(ask, server):
    await ask(Answer(), cap_field=" MAX_COMPLETION_TOKENS ")
    assert server.requests[0].body["max_completion_tokens"] == 300
    assert "max_tokens" not in server.requests[0].body


async def test_missing_counts_stay_unknown(ask):
    assert await ask(Answer("Hi", usage=None)) == Completion("Hi", (), Usage())


async def test_output_is_storable(ask):
    done = await ask(Answer("a\x00b\ud800c", [("re\x00ply", '{"text": "\x00\udfff"}')]))
    assert (done.text, done.tool_calls[0].name, done.tool_calls[0].arguments) == (
        "abc",
        "reply",
        '{"text": ""}',
    )


@pytest.mark.parametrize("after_output", [False, True])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Fault.STALL, FailureKind.TIMEOUT),
        (Fault.PINGS, FailureKind.TIMEOUT),
        (Fault.CUT, FailureKind.CONNECTION),
        (Fault.END_EARLY, FailureKind.INCOMPLETE),
        (Fault.ERROR_EVENT, FailureKind.OVERLOADED),
        (Fault.BROKEN_JSON, FailureKind.MALFORMED),
        (Fault.BROKEN_UTF8, FailureKind.MALFORMED),
        (Fault.WRONG_SHAPE, FailureKind.MALFORMED),
        (Fault.ABSURD_USAGE, FailureKind.MALFORMED),
        (Fault.ENDLESS, FailureKind.MALFORMED),
        (Fault.ENDLESS_LINE, FailureKind.MALFORMED),
    ],
)
async def test_a_broken_stream_is_one_request_and_a_typed_failure(
    connect, server, vendor, fault, kind, after_output
):
    # An ordinary call first, so that loading does not use up the short time limit.
    await connect().generate(PROMPT, 300, print)
    server.requests.clear()
    server.respond = lambda body: Answer("Partly", fault=fault, after_output=after_output)
    model = connect(timeout_seconds=0.5 if kind is FailureKind.TIMEOUT else 20)
    failure = await model.generate(PROMPT, 300, print)
    assert (failure.kind, failure.after_output) == (kind, after_output)
    assert failure.usage == (Usage(100, 1) if vendor == "anthropic" else Usage())
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", [Fault.SILENCE, Fault.STALL])
async def test_the_transports_own_timeout_is_typed(ask, monkeypatch, fault):
    monkeypatch.setattr(remote, "_silence_seconds", lambda whole: 0.3)
    failure = await ask(Answer(fault=fault), timeout_seconds=600)
    assert (failure.kind, failure.after_output) == (FailureKind.TIMEOUT, False)


async def test_a_begun_tool_call_is_output(ask):
    failure = await ask(Answer(tool_calls=[("reply", "")], fault=Fault.CUT, after_output=True))
    assert failure.after_output


async def test_reasoning_is_output_but_not_text(ask, vendor):
    thinking = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "thinking_delta", "thinking": "Hm"},
    }
    pieces = []
    item = {"type": "response.output_item.added", "output_index": 0, "item": {"type": "reasoning"}}
    chunk = {"openai": openai_chunk(reasoning="Hm"), "openai-responses": item, "anthropic": thinking}[vendor]
    failure = await ask(Answer(chunks=[chunk]), on_text=pieces.append)
    assert (failure.kind, failure.after_output, pieces) == (FailureKind.INCOMPLETE, True, [])


@pytest.mark.parametrize("chunks", [[], [b"<html>Welcome</html>"]])
async def test_an_answer_without_events_is_incomplete(ask, chunks):
    assert (await ask(Answer(chunks=chunks))).kind is FailureKind.INCOMPLETE


@pytest.mark.parametrize(
    "answer",
    [
        Answer("Hi", headers={"Content-Encoding": "gzip"}),
        Answer(chunks=[b"event: message_delta\ndata: " + b"[" * 100_000 + b"\n\n"]),
        Answer(chunks=[b"event: message_delta\ndata: [1]\n\n"]),
        Answer(tool_calls=[("", {})]),
    ],
    ids=["compressed", "nested", "list", "nameless call"],
)
async def test_other_nonsense_is_malformed(ask, answer):
    assert (await ask(answer)).kind is FailureKind.MALFORMED


@pytest.mark.parametrize(
    ("status", "kind"),
    [(status, FailureKind.REJECTED) for status in (307, 400, 401, 404)]
    + [(status, FailureKind.OVERLOADED) for status in (408, 429, 500, 529)],
)
async def test_an_error_status_is_not_retried_and_quotes_no_prompt_or_key(ask, server, status, kind):
    headers = {"Retry-After": "7", "Location": f"{server.url}/messages", "X-Should-Retry": "true"}
    failure = await ask(Answer(f"No good: private question {KEY}", status=status, headers=headers))
    assert (failure.kind, failure.after_output, failure.retry_after_seconds) == (kind, False, 7)
    assert str(status) in failure.detail
    assert failure.detail.endswith("It said: No good: … …")


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After-Ms": "1500"}, 1.5), ({"Retry-After": "nan"}, None), ({"Retry-After": "soon"}, None)],
)
async def test_retry_after_is_a_real_number_or_absent(ask, headers, seconds):
    assert (await ask(Answer(status=429, headers=headers))).retry_after_seconds == seconds


async def test_retry_after_may_be_a_date(ask):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3_000 < (await ask(Answer(status=503, headers={"Retry-After": date}))).retry_after_seconds <= 3_600


async def test_an_empty_account_is_not_worth_a_retry(ask):
    failure = await ask(Answer("insufficient_quota", status=429))
    assert failure.kind is FailureKind.REJECTED
    assert "credit" in failure.detail


async def test_a_closed_port_is_a_connection_failure(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = connect(url=f"127.0.0.1:{unused.getsockname()[1]}")
        assert (await model.generate(PROMPT, 300, print)).kind is FailureKind.CONNECTION
        with pytest.raises(TryLater, match="Could not connect"):
            await model.check()


async def test_cancelling_closes_the_stream(connect, server):
    server.respond = lambda body: Answer("Partly", fault=Fault.STALL, after_output=True)
    heard = asyncio.Event()
    call = asyncio.create_task(connect().generate(PROMPT, 300, lambda text: heard.set()))
    await heard.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert await asyncio.to_thread(server.hung_up.wait, 10)


def usage_chunk(prompt, completion, **more):
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **more}}


@only_openai
@pytest.mark.parametrize(
    ("chunks", "usage"),
    [
        ([openai_chunk("stop") | {"usage": usage_chunk(9, 4)["usage"]}], Usage(9, 4)),
        ([usage_chunk(9, 1), openai_chunk("stop"), usage_chunk(9, 4)], Usage(9, 4)),
        ([usage_chunk(9, 1), openai_chunk("stop")], Usage(9, None)),
        ([openai_chunk("stop"), usage_chunk(9, 4, total_tokens=50)], Usage(9, 41)),
        (
            [openai_chunk("stop"), usage_chunk(9, 4, prompt_tokens_details={"cached_tokens": 5})],
            Usage(9, 4, 5),
        ),
    ],
    ids=["on the last choice", "running totals", "stale total", "hidden reasoning", "cached"],
)
async def test_only_counts_from_the_end_are_final(ask, chunks, usage):
    assert await ask(Answer(chunks=chunks)) == Completion("", (), usage)


@only_openai
async def test_a_cut_after_the_counts_loses_nothing(ask):
    chunks = [openai_chunk("stop", content="Hi"), usage_chunk(9, 4)]
    assert await ask(Answer(chunks=chunks, fault=Fault.CUT)) == Completion("Hi", (), Usage(9, 4))


@only_openai
async def test_an_aborted_generation_is_a_failure(ask):
    failure = await ask(Answer(chunks=[openai_chunk("abort", content="Hi"), usage_chunk(9, 4)]))
    assert (failure.kind, failure.after_output) == (FailureKind.INCOMPLETE, True)


def piece(arguments, name=None, **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


@only_openai
@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"n": 1}', "f"), piece('{"n": 2}', "f")],
        [piece('{"n":', "f"), piece(" 1}"), piece("", "f"), piece('{"n": 2}')],
        [piece('{"n":', "f", index=0), piece(" 1}", "f", index=0), piece('{"n": 2}', "f", index=1)],
        [piece('{"n": 1}', "f", index=0, id="a"), piece('{"n": 2}', "f", index=0, id="b")],
        [piece('{"n": 1}', "f", index=0, id="a"), piece('{"n": 2}', "f", index=1, id="a")],
        [piece("", "f", index=0), piece('{"n": 2}', "f", index=1), piece('{"n": 1}', index=0)],
        [piece({"n": 1}, "f"), piece({"n": 2}, "f")],
    ],
    ids=["bare", "bare in pieces", "name repeated", "one index", "one id", "interleaved", "objects"],
)
async def test_tool_calls_of_local_servers_are_told_apart(ask, pieces):
    done = await ask(
        Answer(chunks=[*(openai_chunk(tool_calls=[each]) for each in pieces), openai_chunk("stop")])
    )
    assert [(call.name, call.arguments) for call in done.tool_calls] == [("f", '{"n": 1}'), ("f", '{"n": 2}')]
    assert len({call.id for call in done.tool_calls} - {""}) == 2


CACHED = {
    "input_tokens": 10,
    "output_tokens": 1,
    "cache_read_input_tokens": 70,
    "cache_creation_input_tokens": 20,
}
MESSAGE = [
    {"type": "message_start", "message": {"usage": CACHED}},
    {"type": "a_later_invention"},
    {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 5}},
    {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"input_tokens": None, "output_tokens": 8},
    },
    {"type": "message_stop"},
]


@only_anthropic
async def test_cache_counts_join_the_input_and_totals_are_not_added(ask):
    assert await ask(Answer(chunks=MESSAGE)) == Completion("", (), Usage(100, 8, 70, 20))


@only_anthropic
async def test_a_stop_reason_without_the_last_event_is_incomplete(ask):
    failure = await ask(Answer(chunks=MESSAGE[:-1]))
    assert (failure.kind, failure.usage) == (FailureKind.INCOMPLETE, Usage(100, 8, 70, 20))


HISTORY = Prompt(
    "Be brief.",
    (
        Turn(Role.USER, "Hi"),
        Turn(Role.ASSISTANT, "", (ToolCall("a", "reply", '{"text":"x"}'), ToolCall("b", "reply", "{broken"))),
        Turn(Role.TOOL, "sent", answers_call="a"),
        Turn(Role.TOOL, "bad JSON", answers_call="b"),
    ),
    PROMPT.tools,
)


@only_openai
async def test_a_tool_loop_in_openais_format(ask, server):
    await ask(Answer(), HISTORY)
    body = server.requests[0].body
    assert [message["role"] for message in body["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
    ]
    assert [call["function"]["arguments"] for call in body["messages"][2]["tool_calls"]] == [
        '{"text":"x"}',
        "{}",
    ]
    assert body["messages"][4] == {"role": "tool", "content": "bad JSON", "tool_call_id": "b"}
    assert body["tools"][0]["function"]["parameters"] == SCHEMA
    assert body["stream_options"] == {"include_usage": True}
    assert server.requests[0].headers["content-type"] == "application/json"


@only_anthropic
async def test_a_tool_loop_in_anthropics_format(ask, server):
    await ask(Answer(), HISTORY)
    body = server.requests[0].body
    _, calls, results = body["messages"]
    assert [block["input"] for block in calls["content"]] == [{"text": "x"}, {}]
    assert [block["tool_use_id"] for block in results["content"]] == ["a", "b"]
    assert (body["system"], body["tools"][0]["input_schema"]) == ("Be brief.", SCHEMA)
    assert server.requests[0].headers["content-type"] == "application/json"


async def test_a_server_of_ones_own_gets_no_secret_from_the_environment(ask, server, vendor, monkeypatch):
    vendor = vendor.removesuffix("-responses")
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{vendor.upper()}_{name}", "ambient")
    monkeypatch.setenv(
        f"{vendor.upper()}_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Gateway-Key: ambient"
    )
    assert isinstance(await ask(Answer(), api_key=None), Completion)
    assert "ambient" not in str(server.requests[0].headers)


async def test_the_sdks_own_pair_of_variables_works(ask, server, vendor, monkeypatch):
    server.key, vendor = "ambient", vendor.removesuffix("-responses")
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "ambient")
    monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", server.url)
    assert isinstance(await ask(Answer(), api_key=None, url=None), Completion)


async def test_a_query_in_the_url_is_kept(ask, server):
    assert isinstance(await ask(Answer(), url=f"{server.url}?api-version=1"), Completion)
    assert server.requests[0].path.endswith("?api-version=1")


async def test_check_proves_the_key_and_the_name_without_generating(connect, server):
    server.key, server.models = KEY, ["small:latest"]
    assert "serves small" in await connect("small").check()
    with pytest.raises(Refusal, match=r"MAILWARD_MODEL: .* small:latest"):
        await connect("large").check()
    with pytest.raises(Refusal, match=r"MAILWARD_MODEL_KEY: .*401") as refused:
        await connect("small", api_key="mistyped").check()
    assert "mistyped" not in refused.value.message
    with pytest.raises(Refusal, match=r"MAILWARD_MODEL_URL: .*404"):
        await connect("small", url=f"{server.url}/elsewhere").check()
    assert server.requests == []


async def test_the_memory_model_plays_plain_and_async_functions():
    done, failure = Completion("Hi", (), Usage(10, 2)), ModelFailure(FailureKind.TIMEOUT, "", Usage(), False)

    async def fail(prompt):
        return failure

    pieces, model = [], MemoryModel(lambda prompt: done)
    assert await model.generate(PROMPT, 300, pieces.append) == done
    model.respond = fail
    assert await model.generate(HISTORY, 300, pieces.append) == failure
    assert (pieces, model.prompts, model.cost(done.usage)) == (["Hi"], [PROMPT, HISTORY], 60)
    assert MemoryModel(fail, Rates(Decimal("0.01"), Decimal(0))).cost(done.usage) == 1
