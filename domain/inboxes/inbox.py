from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import frozen

MAX_INSTRUCTIONS_LENGTH = 8_000


class ReplyPolicy(StrEnum):
    GUARDED = "guarded"
    REVIEW = "review"
    AUTO = "auto"


class DeliveryMode(StrEnum):
    AGENT = "agent"
    WORKFLOW = "workflow"


class ForwarderKind(StrEnum):
    FORM = "form"
    GROUP = "group"


@frozen
class Forwarder:
    """An address that writes on behalf of others."""

    address: str
    kind: ForwarderKind


@frozen
class Inbox:
    id: UUID
    owner_id: UUID
    agent_id: UUID
    slug: str
    created_at: datetime
    is_custom: bool = False
    paused: bool = False
    allowlist: tuple[str, ...] = ()
    instructions: str = ""
    reply_policy: ReplyPolicy = ReplyPolicy.GUARDED
    delivery_mode: DeliveryMode = DeliveryMode.AGENT
    workflow_id: UUID | None = None
    # The inbox-wide conversation of imported history, once there is any.
    conversation_id: UUID | None = None
    forwarders: tuple[Forwarder, ...] = ()
    signature: str = ""
    time_zone: str = "UTC"

    def address(self, domain: str) -> str:
        return f"{self.slug}@{domain}"


@frozen
class Alias:
    """A whole address, on any domain, that the operator gave to an inbox."""

    address: str
    inbox_id: UUID
    created_at: datetime


@frozen
class Tally:
    """Counts over an inbox's mail. The store keeps them, so that reading them never scans."""

    inbox_id: UUID
    owner_id: UUID
    dispatched: int = 0
    unread: int = 0
    queued: int = 0
    needs_owner: int = 0
    answered: int = 0
    # Quarantined and failed mail.
    held: int = 0
    held_bytes: int = 0
    last_dispatch: int = 0
    # Waiting for the budget or the model.
    polled: int = 0
    # Of the held mail: that which is not authenticated, and that which passed every sender check.
    unproved: int = 0
    unproved_bytes: int = 0
    trusted: int = 0
    trusted_bytes: int = 0
