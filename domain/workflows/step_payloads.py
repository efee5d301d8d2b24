"""What a webhook step posts: where its run stands, and the payload that the run was started with."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.wire import spec
from mailward.domain.workflows.workflow import ActorType, Trigger


@frozen
class _StepOfRun:
    workflow_id: UUID
    run_id: UUID
    step: int = field(metadata=spec("Counted from 0."))
    actor_type: ActorType
    inbox_id: UUID
    inbound_email_id: UUID


@frozen
class MailStep(_StepOfRun):
    message_id: UUID
    conversation_id: UUID
    sender: str
    subject: str
    received_at: datetime
    attachment_names: tuple[str, ...]
    matched_pattern: str = field(default="", metadata=spec("Left out if no allowlist entry matched."))


@frozen
class TriggerStep(_StepOfRun):
    source: Trigger
    reason: Reason | None = field(metadata=spec("Why the mail was held."))
