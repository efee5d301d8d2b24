"""Work for later. A job names its subject and nothing else, and is harmless to run twice."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import frozen

_BACKLOG_STEP = 16
# Below the priority of any backlog.
AFTER_ALL_MAIL = -100


class JobKind(StrEnum):
    WAKE = "wake"  # a conversation has something for its agent
    RESUME = "resume"  # a run that waits may go on
    SEND = "send"  # a reply is due
    WORKFLOW = "workflow"  # a workflow run may take its next step
    REHEARSE = "rehearse"  # a rehearsal may start its next take
    RECHECK = "recheck"  # something that kept an owner's mail waiting may have gone


# These must not wait for a place behind runs, each of which can hold one for minutes.
URGENT_KINDS = (JobKind.SEND, JobKind.RECHECK)


@frozen
class Job:
    kind: JobKind
    owner_id: UUID
    subject_id: UUID
    not_before: datetime | None = None
    priority: int = 0


def fair_priority(backlog: int) -> int:
    """Sinks as an inbox's backlog doubles, so that a flood waits behind every other inbox's mail."""
    return -(backlog // _BACKLOG_STEP).bit_length()
