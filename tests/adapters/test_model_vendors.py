"""What particular vendors need, and how they say no, with the real SDKs against the loopback stand-in."""

import json
from datetime import UTC, datetime

import openai
import pytest
from attrs import evolve
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from mailward.adapters.models.registry import make_model
from mailward.domain.agents.model import (
    TIME_LEAD,
    Completion,
    FailureKind,
    Picture,
    Prompt,
    Role,
    Tool,
    Turn,
    Usage,
)
from mailward.domain.agents.model_health import ModelHealth, Pause, after_failure
from tests.support.servers.model_server import Answer, ModelServer, openai_chunk
from tests.support.servers.model_vendors import anthropic_error, gemini_error, openai_error

START = datetime(2027, 1, 4, tzinfo=UTC)
KEY = "sk-private-key"
TOOL = Tool("look", "Looks.", {"type": "object", "properties": {"at": {"type": "string"}}})
PROMPT = Prompt("Be brief.", (Turn(Role.USER, "My lamp from order 5521 arrived in pieces."),), (TOOL,))
THINKS = Answer(
    "One moment.", [("look", {"at": "a"}), ("look", {"at": "b"})], (90, 60), thinking="The order comes first."
)
PHOTO = Picture("image/jpeg", "/9j/4AAQ")
SCHEMES = ["openai", "openai-responses", "anthropic"]
THINKERS = [
    ("openai-responses", None),
    ("anthropic", None),
    ("openai", "gemini"),
    ("openai", "deepseek"),
    ("openai", "openrouter"),
]


def model_at(spec, url, price="3,15"):
    return make_model(
        spec, url=url, price=price, api_key=KEY, cap_field=None, timeout_seconds=20, environment={}
    )


@pytest.fixture(scope="module")
def running():
    with ModelServer() as server:
        yield server


@pytest.fixture
async def ask(running):
    """One call. `ask.model` is kept between the calls of a test."""
    running.vendor, models = None, {}

    async def one_call(scheme, answer, prompt=PROMPT, name="test"):
        spec = f"{scheme}:{name}"
        one_call.model = models[spec] = models.get(spec) or model_at(spec, running.url)
        running.respond = lambda body: answer
        outcome = await one_call.model.generate(prompt, 300, lambda text: None)
        one_call.sent = running.requests[-1].body
        return outcome

    yield one_call
    for model in models.values():
        await model.close()


def answered(done, calls=None, pictures=()):
    calls = done.tool_calls[:calls]
    said = Turn(Role.ASSISTANT, done.text, calls, reasoning=done.reasoning)
    results = [Turn(Role.TOOL, "Found.", answers_call=call.id, pictures=pictures) for call in calls]
    return evolve(PROMPT, turns=(*PROMPT.turns, said, *results))


@pytest.mark.parametrize(
    "answer",
    [THINKS, Answer(refusal="I cannot help."), Answer("Half", truncated=True)],
    ids=["tools", "no", "cut"],
)
def test_the_official_sdk_reads_the_responses_stand_in(running, answer):
    running.respond = lambda body: answer
    with openai.OpenAI(base_url=running.url, api_key=KEY) as client:
        asked = {"model": "test", "input": "Hi", "store": False, "include": ["reasoning.encrypted_content"]}
        with client.responses.stream(**asked) as stream:
            last = list(stream)[-1].response
        raw = [event.to_dict() for event in client.responses.create(**asked, stream=True)]

    checked = TypeAdapter(list[ResponseStreamEvent]).validate_python(raw)
    assert [event.sequence_number for event in checked] == list(range(len(raw)))
    assert (last.output_text, last.usage.total_tokens) == (answer.text, sum(answer.usage))
    calls = [(item.name, json.loads(item.arguments)) for item in last.output if item.type == "function_call"]
    assert calls == list(answer.tool_calls)


async def test_a_responses_request_is_what_the_official_sdk_describes_and_stores_nothing(ask):
    done = await ask("openai-responses", THINKS)
    await ask("openai-responses", Answer("Done."), answered(done, pictures=(PHOTO,)))

    adapter = TypeAdapter(ResponseCreateParamsStreaming)
    known = adapter.validate_python(ask.sent)
    # Unknown fields are dropped, and lists are checked only as they are read.
    assert json.loads(json.dumps(known, default=list)) == ask.sent
    assert (ask.sent["store"], ask.sent["tools"][0]["strict"]) == (False, False)
    kinds = [item.get("type") for item in ask.sent["input"]]
    assert kinds == [None, "reasoning", "message", *["function_call"] * 2, *["function_call_output"] * 2]


@pytest.mark.parametrize(
    ("spec", "url", "path"),
    [
        ("openai:gpt-6-sol", None, "/responses"),
        ("openai:gpt-4.1", "https://eu.api.openai.com/v1", "/responses"),
        ("openai:gpt-6-sol", "localhost:8080", "/chat/completions"),
        (" OpenAI_Responses: mine", "localhost:8080/v1/responses", "/responses"),
    ],
)
def test_responses_is_the_default_only_at_openais_own_host(spec, url, path):
    model = model_at(spec, url)
    assert (model._wire.path, model._endpoint.url[-3:]) == (path, "/v1")


async def test_a_gateway_to_a_model_that_needs_responses_says_what_to_set(ask, running):
    running.vendor = "openai"
    failure = await ask("openai", Answer("Hi"), name="gpt-5.6-sol")
    assert failure.about_setup
    assert "openai-responses:NAME" in failure.detail
    assert isinstance(await ask("openai-responses", Answer("Hi"), name="gpt-5.6-sol"), Completion)


@pytest.mark.parametrize(("scheme", "vendor"), THINKERS)
async def test_reasoning_goes_back_as_its_vendor_demands(ask, running, scheme, vendor):
    running.vendor = vendor
    done = await ask(scheme, THINKS)
    assert (done.text, done.reasoning.tokens, ask.model.abilities.thinks) == ("One moment.", 60, True)

    assert (await ask(scheme, Answer("Done."), answered(done))).text == "Done."
    assert (await ask(scheme, Answer("Done."), answered(done, calls=1))).text == "Done."
    assert done.tool_calls[1].id not in json.dumps(ask.sent)
    assert (await ask(scheme, Answer("Done."), answered(evolve(done, reasoning=None)))).status == 400


async def test_another_models_reasoning_is_not_sent(ask, running):
    done = await ask("anthropic", THINKS)
    running.owed.clear()
    assert (await ask("openai-responses", Answer("Done."), answered(done))).text == "Done."
    assert THINKS.thinking not in json.dumps(ask.sent)


async def test_reasoning_that_is_only_an_id_is_not_sent(ask):
    done = await ask("openai-responses", THINKS, name="gpt-4.1")
    assert "include" not in ask.sent
    assert (await ask("openai-responses", Answer("Done."), answered(done), name="gpt-4.1")).text == "Done."


@pytest.mark.parametrize(
    ("spec", "thinks"),
    [(f"openai:{name}", True) for name in ("o3", "openai/gpt-6-sol", "gemini-3-pro", "deepseek-reasoner")]
    + [(f"openai:{name}", False) for name in ("test", "gpt-4o", "gpt-5-chat-latest", "llama3.3")]
    + [("anthropic:claude-sonnet-5-5", True), ("anthropic:claude-sonnet-4-5", False)]
    + [("openai-responses:my-deployment", True), ("openai-responses:gpt-4.1", False)],
)
def test_a_name_says_whether_the_model_thinks(spec, thinks):
    assert model_at(spec, "localhost:8080").abilities.thinks is thinks


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_a_refusal_is_named_with_its_words_and_keeps_its_usage(ask, scheme):
    done = await ask(scheme, Answer(refusal="I cannot help with that."))
    assert done.flaw == "The model refused to handle this. I cannot help with that."
    assert (done.usage, done.truncated) == (Usage(100, 20), False)


async def test_a_content_filter_is_a_refusal(ask):
    stopped = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    for scheme, chunk in (
        ("openai", openai_chunk("content_filter")),
        ("openai-responses", {"type": "response.incomplete", "response": stopped}),
    ):
        assert (await ask(scheme, Answer(chunks=[chunk]))).flaw == "The model refused to handle this."


QUOTA = openai_error("You exceeded your current quota.", "insufficient_quota", "insufficient_quota")
LIMIT = "You have reached your specified API usage limits. You will regain access on 2027-02-01 at 00:00 UTC."


@pytest.mark.parametrize(
    ("scheme", "answer", "words"),
    [
        ("anthropic", Answer(status=400, error=anthropic_error(LIMIT)), ("spending limit", LIMIT)),
        ("openai-responses", Answer(status=429, error=QUOTA), ("spending limit", "current quota")),
        (
            "openai-responses",
            Answer(chunks=[{"type": "error", **QUOTA}]),
            ("spending limit", "current quota"),
        ),
        ("openai", Answer(status=402, error=openai_error("Insufficient Balance")), ("credit", "Balance")),
        ("openai", Answer(status=400, error=gemini_error("API key not valid.")), ("the key", "not valid")),
        ("openai", Answer(status=401, error=openai_error(f"Incorrect key: {KEY}.")), ("Incorrect key: ….",)),
    ],
)
async def test_a_spending_limit_or_a_bad_key_pauses_the_model_at_once(ask, scheme, answer, words):
    failure = await ask(scheme, answer)
    health = after_failure(ModelHealth(), failure, None, START)
    assert (health.pause, health.doubtful) == (Pause.SETUP, False)
    assert all(each in health.detail for each in words)


FLAGGED = {"code": 403, "message": "x requires moderation on OpenAI. Your input was flagged for violence"}
POLICY = {"error": {"code": "bio_policy", "message": "This content was flagged."}}
VLLM_TOO_LONG = (
    "'max_tokens' or 'max_completion_tokens' is too large: 300. The maximum context length is 8192."
)


@pytest.mark.parametrize(
    ("scheme", "answer", "kind"),
    [
        ("openai", Answer(status=403, error={"error": FLAGGED}), FailureKind.REFUSED),
        (
            "openai",
            Answer(status=400, error=openai_error("Filtered.", "content_filter")),
            FailureKind.REFUSED,
        ),
        (
            "openai-responses",
            Answer(status=400, error=openai_error("No.", "invalid_prompt")),
            FailureKind.REFUSED,
        ),
        (
            "openai-responses",
            Answer(chunks=[{"type": "response.failed", "response": POLICY}]),
            FailureKind.REFUSED,
        ),
        ("openai", Answer(VLLM_TOO_LONG, status=400), FailureKind.TOO_LONG),
    ],
)
async def test_what_one_mail_causes_pauses_nothing(ask, scheme, answer, kind):
    failure = await ask(scheme, answer)
    assert (failure.kind, after_failure(ModelHealth(), failure, None, START)) == (kind, ModelHealth())


async def test_an_error_that_repeats_a_mail_is_neither_believed_nor_shown(ask):
    mail = "Dear shop, my credit balance is too low,\nand insufficient_quota. 请回电一三八零零。"
    failure = await ask(
        "openai", Answer(f"Cannot parse <{mail}> at 7.", status=400), Prompt("", (Turn(Role.USER, mail),), ())
    )
    assert not failure.about_setup
    assert failure.detail == "The model server answered HTTP 400. It said: Cannot parse <…> at 7."


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "this model does not support image input"),
        (404, "No endpoints found that support image input"),
        (
            500,
            "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
        ),
        (400, "messages[4]: unknown variant `image_url`, expected `text`"),
    ],
    ids=["Ollama", "OpenRouter", "llama.cpp", "DeepSeek"],
)
async def test_a_model_that_takes_no_images_is_remembered(ask, status, message):
    failure = await ask("openai", Answer(message, status=status))
    assert (failure.kind, failure.about_setup, ask.model.abilities.sees) == (
        FailureKind.REJECTED,
        False,
        False,
    )


async def test_pictures_go_where_each_format_takes_them(ask):
    prompt = answered(await ask("openai", THINKS), pictures=(PHOTO,))

    await ask("openai", Answer(), prompt)
    *_, first, second, images = ask.sent["messages"]
    assert (first["role"], second["role"], images["role"]) == ("tool", "tool", "user")
    url = {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,/9j/4AAQ"}}
    assert images["content"][1:] == [url, url]

    await ask("anthropic", Answer(), prompt)
    source = {"type": "base64", "media_type": "image/jpeg", "data": PHOTO.data}
    assert ask.sent["messages"][-1]["content"][0]["content"][1] == {"type": "image", "source": source}


ENGLISH = "Please tell me where my parcel is, since it left on 12 March. " * 280  # about 4,500 tokens


@pytest.mark.parametrize(
    ("text", "counted", "cut"),
    [
        (ENGLISH, 2_050, True),
        (ENGLISH, 2_500, True),
        ("请问我的包裹现在在哪里，已经等了很久了。" * 800, 2_048, True),
        (ENGLISH, 4_500, False),
        (ENGLISH[: len(ENGLISH) * 9 // 10], 4_096, False),
        (ENGLISH, 100, False),
        ("a" + " " * 9_000 + "-" * 9_000, 1_024, False),
    ],
    ids=["halved", "far too few", "Chinese", "whole", "round by chance", "no real count", "padding"],
)
async def test_a_prompt_that_the_server_cut_is_noticed(ask, text, counted, cut):
    done = await ask("openai", Answer("Hi", usage=(counted, 5)), Prompt("", (Turn(Role.USER, text),), ()))
    assert ("OLLAMA_CONTEXT_LENGTH" in (done.flaw or "")) is cut


@pytest.mark.parametrize("price", [None, "3,15"])
async def test_anthropic_caches_the_fixed_part_once_it_repeats_and_its_price_is_listed(running, price):
    running.vendor, running.respond = None, lambda body: Answer()
    model = model_at("anthropic:claude-sonnet-4-5", running.url, price)

    async def system_sent(rules, time, turns=PROMPT.turns):
        await model.generate(
            Prompt(f"{rules}{TIME_LEAD}{time}.", turns, PROMPT.tools), 300, lambda text: None
        )
        return running.requests[-1].body["system"]

    same_run = (*PROMPT.turns, Turn(Role.ASSISTANT, "Well."), Turn(Role.USER, "Go on."))
    assert await system_sent("Be brief.", "9:00") == "Be brief.\n\nIt is now 9:00."
    assert await system_sent("Be brief.", "9:00", same_run) == "Be brief.\n\nIt is now 9:00."
    assert await system_sent("Be kind.", "9:01") == "Be kind.\n\nIt is now 9:01."
    cached = [
        {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "\n\nIt is now 9:02."},
    ]
    assert await system_sent("Be brief.", "9:02") == ("Be brief.\n\nIt is now 9:02." if price else cached)
    await model.close()
