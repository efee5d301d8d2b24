"""A model behind one of the vendors' SDKs."""

import asyncio
import importlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any
from urllib.parse import quote

import orjson
from attrs import evolve

from mailward.adapters.models.anthropic_format import AnthropicFormat
from mailward.adapters.models.complaints import Cause
from mailward.adapters.models.cut_prompts import was_cut
from mailward.adapters.models.endpoint import URL_SETTING, Endpoint
from mailward.adapters.models.failures import Fault, fault
from mailward.adapters.models.openai_format import OpenAIFormat
from mailward.adapters.models.output_meter import OutputMeter
from mailward.adapters.models.prices import Price
from mailward.adapters.models.responses_format import ResponsesFormat
from mailward.adapters.models.stream import BadStream, Json, StreamParser, shaped
from mailward.domain.agents.model import (
    Abilities,
    Completion,
    FailureKind,
    ModelFailure,
    Prompt,
    Rates,
    Usage,
)
from mailward.domain.errors import Refusal, TryLater, misconfigured
from mailward.domain.shared.text import one_line

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 15

WireFormat = OpenAIFormat | ResponsesFormat | AnthropicFormat


class RemoteModel:
    def __init__(
        self,
        scheme: str,
        model: str,
        wire: WireFormat,
        endpoint: Endpoint,
        price: Price,
        abilities: Abilities,
        timeout_seconds: float,
    ) -> None:
        self.name = f"{scheme}:{model}"
        self.abilities = abilities
        self._model = model
        self._wire = wire
        self._endpoint = endpoint
        self._price = price
        self._timeout_seconds = timeout_seconds
        self._loading = threading.Lock()
        self._client: Any = None

    @property
    def rates(self) -> Rates:
        return self._price.rates

    def cost(self, usage: Usage) -> int:
        return self._price.cost(usage)

    async def warm(self) -> None:
        if self._client is None:
            await asyncio.to_thread(self._load)

    async def generate(
        self, prompt: Prompt, max_output_tokens: int, on_text: Callable[[str], None]
    ) -> Completion | ModelFailure:
        await self.warm()
        prompt = self._without_foreign_reasoning(prompt)
        body = orjson.dumps(self._wire.request(self._model, prompt, max_output_tokens), default=dict)
        parser = self._wire.parser(on_text, OutputMeter(max_output_tokens))
        try:
            await self._stream(body, parser)
            done = parser.completion(self.name)
        except Exception as error:
            found = self._fault(error, prompt.text)
            if found.cause is Cause.NO_PICTURES:
                self.abilities = evolve(self.abilities, sees=False)
            return ModelFailure(
                found.kind,
                found.detail,
                parser.usage_so_far if found.kind is FailureKind.OVERRUN else parser.usage,
                parser.has_output,
                found.retry_after_seconds,
                found.status,
                found.about_setup,
                certain=found.cause is not None,
            )
        finally:
            if parser.has_thought:
                self.abilities = evolve(self.abilities, thinks=True)
        if self._endpoint.is_vendor:
            return done
        return evolve(done, prompt_cut=was_cut(prompt, done.usage.input_tokens))

    async def check(self) -> str:
        await self.warm()
        place = self._endpoint.shown
        path = f"/models/{quote(self._model, safe=':')}" if self._endpoint.is_vendor else "/models"
        try:
            async with asyncio.timeout(min(self._timeout_seconds, _CHECK_SECONDS)):
                answer = shaped(await self._client.get(path, cast_to=object), dict)
            listed = [shaped(entry, dict) for entry in shaped(answer.get("data"), list)]
        except Exception as error:
            raise self._refusal(self._fault(error)) from None
        if self._endpoint.is_vendor or any(_serves(entry, self._model) for entry in listed):
            return f"{place} answers and serves {self._model}."
        names = one_line(", ".join(str(entry.get("id")) for entry in listed), 200) or "none"
        raise misconfigured("MAILWARD_MODEL", f"{place} does not list {self._model}. Its models: {names}.")

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    @property
    def _sdk(self) -> ModuleType:
        return importlib.import_module(self._wire.vendor)

    def _without_foreign_reasoning(self, prompt: Prompt) -> Prompt:
        """The operator may have changed the model while a run was suspended."""
        turns = (
            evolve(turn, reasoning=None) if turn.reasoning and turn.reasoning.model != self.name else turn
            for turn in prompt.turns
        )
        return evolve(prompt, turns=tuple(turns))

    def _load(self) -> None:
        import httpx2

        from mailward.adapters.models.http_client import http_client

        with self._loading:
            if self._client is not None:
                return
            # Without a key of its own, an SDK would look for one in the environment.
            key = self._endpoint.key or "none"
            omitted = dict.fromkeys(self._endpoint.omitted_headers, self._sdk.omit)
            self._client = getattr(self._sdk, self._wire.client_class)(
                api_key=key,
                base_url=self._endpoint.url,
                default_headers=omitted | {"Authorization": f"Bearer {key}"},
                default_query=self._endpoint.query,
                max_retries=0,
                timeout=httpx2.Timeout(_silence_seconds(self._timeout_seconds), connect=_CONNECT_SECONDS),
                http_client=http_client(use_proxy=not self._endpoint.is_loopback),
            )

    async def _stream(self, body: bytes, parser: StreamParser) -> None:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                # The SDKs' way to make a custom request. It spares a typed model per parameter and chunk.
                stream = await self._client.post(
                    self._wire.path,
                    content=body,
                    cast_to=object,
                    stream=True,
                    stream_cls=self._sdk.AsyncStream[object],
                )
                async with stream:
                    async for chunk in stream:
                        parser.read(shaped(chunk, dict))
        except Exception as error:
            # Once the answer and its counts are in, a connection that ends badly has lost nothing.
            lost = self._fault(error).kind in (FailureKind.CONNECTION, FailureKind.TIMEOUT)
            if not (lost and parser.has_everything):
                raise
        if not parser.stopped:
            raise BadStream("The model server's answer ended early.", FailureKind.INCOMPLETE)

    def _fault(self, error: Exception, sent: str = "") -> Fault:
        found = fault(error, self._sdk, sent, self._endpoint.secrets)
        if found is None:
            raise error
        return found

    def _refusal(self, found: Fault) -> Refusal:
        problem = f"{found.detail} ({self._endpoint.shown})"
        if found.status in (401, 403) or found.cause is Cause.BAD_KEY:
            return misconfigured(self._endpoint.key_setting, problem)
        if found.kind in (FailureKind.REJECTED, FailureKind.MALFORMED):
            return misconfigured("MAILWARD_MODEL" if self._endpoint.is_vendor else URL_SETTING, problem)
        return TryLater(problem)


def _silence_seconds(whole: float) -> float:
    """A slow machine says nothing while it reads the prompt, so this is generous."""
    return max(120, whole / 2)


def _serves(entry: Json, model: str) -> bool:
    """llama.cpp answers to any name, Ollama adds a tag, and Gemini a prefix."""
    return entry.get("owned_by") == "llamacpp" or entry.get("id") in (
        model,
        f"{model}:latest",
        f"models/{model}",
    )
