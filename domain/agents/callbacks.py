"""Signed requests to URLs that owners supply: agent wakeups, workflow steps and look-up tools."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Generic, TypeVar
from uuid import UUID

from attrs import field, frozen

from mailward.domain.shared.text import sentence
from mailward.domain.shared.wire import spec, to_wire

D = TypeVar("D")

TIMEOUT = timedelta(seconds=20)
# After this long with no result, whoever made the request has died.
ABANDONED_AFTER = TIMEOUT + timedelta(seconds=10)
MAX_ANSWER_BYTES = 16_000
PAYLOAD_VERSION = 1

_BACKOFF_SECONDS = (2, 10, 60, 300, 1_800, 7_200, 21_600, 43_200)
_GONE = 410


class WebhookType(StrEnum):
    WAKEUP = "agent.wakeup"
    LOOKUP = "tool.lookup"
    WORKFLOW_STEP = "workflow.step"


@frozen
class Webhook(Generic[D]):
    type: WebhookType
    version: int = field(
        metadata=spec(f"Now {PAYLOAD_VERSION}. It rises when a field goes or changes its meaning.")
    )
    timestamp: datetime
    data: D


@frozen
class AgentWakeup:
    run_id: UUID
    agent_id: UUID
    conversation_id: UUID
    inbound_id: UUID | None = field(metadata=spec("Null in a plain chat."))
    message_id: UUID | None = field(metadata=spec("Set when a person's message started the run."))
    api_url: str
    token: str = field(repr=False, metadata=spec("Confined to this thread, and dies with the run."))


@frozen
class ToolLookup:
    tool: str
    sender: str = field(metadata=spec("Authenticated. Choose records by this alone."))
    query: str = field(metadata=spec("Written by the model, so a stranger can dictate it."))
    inbound_id: UUID


def webhook(kind: WebhookType, at: datetime, data: object) -> Mapping[str, object]:
    payload: Mapping[str, object] = to_wire(Webhook(kind, PAYLOAD_VERSION, at, data))
    return payload


@frozen
class CallResult:
    status: int | None
    # The start of the answer's body, or why there was no answer.
    text: str
    truncated: bool = False

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def summary(self) -> str:
        return sentence(self.text) if self.status is None else f"It answered HTTP {self.status}."


def retry_delay(result: CallResult, attempts: int) -> timedelta | None:
    if result.status == _GONE or attempts > len(_BACKOFF_SECONDS):
        return None
    return timedelta(seconds=_BACKOFF_SECONDS[attempts - 1])
