"""A rehearsal runs the hosted agent on a set of mails, and keeps what it would have done. Nothing leaves."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import field, frozen

from mailward.domain.agents.model_health import ModelHealth
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.shared.wire import spec

MAX_TAKES = 200
MAX_SAMPLE_LENGTH = 10_000
# An inbox keeps its newest ones.
MAX_REHEARSALS = 50
# Takes under way at once, which leaves the workers and the model's rate limit to real mail.
LANES = 4


class Mark(StrEnum):
    GOOD = "good"
    BAD = "bad"


class TakeState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DRAFTED = "drafted"
    ESCALATED = "escalated"
    DECLINED = "declined"
    FAILED = "failed"


UNFINISHED = (TakeState.WAITING, TakeState.RUNNING)


@frozen
class Sample:
    """A mail that the owner typed."""

    text: str = field(repr=False, metadata=spec(least=1, most=MAX_SAMPLE_LENGTH))
    sender: str = field(default="customer@example.com", metadata=spec(most=320))
    subject: str = field(default="", metadata=spec(most=300))


@frozen
class Source:
    article_id: UUID
    title: str


@frozen
class Rehearsal:
    id: UUID
    owner_id: UUID
    inbox_id: UUID
    created_at: datetime
    # The one whose mails it runs again.
    repeats: UUID | None = None


@frozen
class Take:
    """One mail's part in a rehearsal. Its run, and that run's hidden conversation, have its id."""

    id: UUID
    rehearsal_id: UUID
    place: int
    inbound_id: UUID | None
    sample: Sample | None
    earlier_id: UUID | None = None
    started: bool = False
    model: str | None = None
    # The articles that its run started with.
    sources: tuple[Source, ...] = ()
    draft: str | None = field(default=None, repr=False)
    escalation: str | None = field(default=None, repr=False)
    # Why no run could start.
    problem: str | None = None
    mark: Mark | None = None


def state_of(take: Take, run: Run | None) -> TakeState:
    if not take.started:
        return TakeState.WAITING
    if run and run.state in LIVE:
        return TakeState.RUNNING
    if take.escalation is not None:
        return TakeState.ESCALATED
    if take.draft is not None:
        return TakeState.DRAFTED
    return TakeState.DECLINED if run and run.state is RunState.COMPLETED else TakeState.FAILED


def problem_of(take: Take, run: Run | None, health: ModelHealth) -> str | None:
    suspended = run is not None and run.state is RunState.SUSPENDED
    if suspended or (health.pause and not take.started):
        return f"It waits until the model works. {health.detail}".strip()
    if state_of(take, run) is TakeState.FAILED:
        return take.problem or (run and run.detail) or "Its run was interrupted."
    return take.problem


def differs(take: Take, earlier: Take) -> bool:
    def outcome(each: Take) -> tuple[Sequence[str], bool]:
        return (each.draft or "").split(), each.escalation is None

    return outcome(take) != outcome(earlier)
