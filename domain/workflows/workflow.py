"""An owner's ordered steps, started by a mail or by a trigger."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.errors import invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import MAX_INSTRUCTIONS_LENGTH
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.text import one_line
from mailward.domain.shared.wire import spec

MAX_STEPS = 20
MAX_WORKFLOWS = 100
_PAYLOAD_TEXT_LENGTH = 200
_PAYLOAD_ATTACHMENTS = 50


class Trigger(StrEnum):
    QUARANTINED = "email.quarantined"
    RELEASED = "email.released"
    NEEDS_OWNER = "email.needs_owner"


class ActorType(StrEnum):
    EMAIL = "email"  # the workflow is the inbox's receive path
    TRIGGER = "trigger"


class StepType(StrEnum):
    CONDITION = "condition"
    AGENT = "agent"
    WEBHOOK = "webhook"


class Comparison(StrEnum):
    EQUALS = "equals"
    NOT_EQUALS = "not_equals"
    CONTAINS = "contains"
    NOT_CONTAINS = "not_contains"
    STARTS_WITH = "starts_with"
    ENDS_WITH = "ends_with"


class Otherwise(StrEnum):
    PERSON = "person"
    CLOSE = "close"


_MAIL_FIELDS = ("sender", "subject", "attachmentNames", "matchedPattern", "inboxId")
_TRIGGER_FIELDS = ("inboxId", "source", "reason")
CONDITION_FIELDS = tuple(dict.fromkeys((*_MAIL_FIELDS, *_TRIGGER_FIELDS)))
_FIELD_WORDS: Mapping[str | None, str] = {
    "attachmentNames": "attachment name",
    "matchedPattern": "matched pattern",
    "inboxId": "inbox ID",
}
_NEGATIONS: Mapping[Comparison | None, str] = {
    Comparison.NOT_EQUALS: "does not equal",
    Comparison.NOT_CONTAINS: "does not contain",
}


@frozen
class Step:
    type: StepType
    url: str | None = field(default=None, metadata=spec("For a webhook.", most=2_000))
    instructions: str | None = field(
        default=None, metadata=spec("For an agent.", most=MAX_INSTRUCTIONS_LENGTH)
    )
    field_: str | None = field(default=None, metadata=spec("For a condition: a field of the payload."))
    operator: Comparison | None = None
    value: str | None = field(default=None, metadata=spec(most=1_000))
    otherwise: Otherwise | None = field(
        default=None,
        metadata=spec("For a condition that stops mail which no agent has seen. By default, `person`."),
    )


@frozen
class Workflow:
    id: UUID
    owner_id: UUID
    created_at: datetime
    name: str
    active: bool
    triggers: tuple[Trigger, ...]
    steps: tuple[Step, ...]
    secret: str = field(repr=False)


class WorkflowState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    STOPPED = "stopped"  # a condition did not hold
    FAILED = "failed"
    SKIPPED = "skipped"


class RunAction(StrEnum):
    RETRY = "retry"
    STOP = "stop"


@frozen
class StepResult:
    finished_at: datetime
    detail: str


@frozen
class WorkflowRun:
    id: UUID
    owner_id: UUID
    workflow_id: UUID
    inbound_id: UUID
    created_at: datetime
    actor_type: ActorType
    idempotency_key: str
    payload: Mapping[str, object]
    # As they were at the start, so that an edit cannot shift a run that is under way.
    steps: tuple[Step, ...]
    state: WorkflowState = WorkflowState.RUNNING
    results: tuple[StepResult, ...] = ()
    # Of the step that comes next.
    attempts: int = 0
    due_at: datetime | None = None
    last_error: str | None = None
    # Its webhook has been called, and has not answered yet.
    calling: bool = False

    @property
    def step(self) -> Step:
        return self.steps[len(self.results)]


_NEEDED = {
    StepType.CONDITION: {"field", "operator", "value"},
    StepType.AGENT: set(),
    StepType.WEBHOOK: {"url"},
}


def checked_steps(typed: Sequence[Step], triggers: Sequence[Trigger]) -> tuple[Step, ...]:
    names = {_folded(name): name for name in CONDITION_FIELDS}
    steps = tuple(evolve(step, field_=names.get(_folded(step.field_ or ""), step.field_)) for step in typed)
    for at, step in enumerate(steps):
        values = {"field": step.field_, "operator": step.operator, "value": step.value, "url": step.url}
        given = {name for name, value in values.items() if value is not None}
        if step.instructions is not None and step.type is not StepType.AGENT:
            given.add("instructions")
        if step.otherwise is not None and step.type is not StepType.CONDITION:
            given.add("otherwise")
        for name in sorted(given ^ _NEEDED[step.type]):
            problem = "does not belong in" if name in given else "is required in"
            raise invalid(f"steps[{at}].{name}", f"{problem} a step of type {step.type}")
        if step.type is StepType.CONDITION and (fault := _field_problem(step, triggers)):
            raise invalid(f"steps[{at}].field", fault)
        if step.type is StepType.AGENT and triggers:
            raise invalid(f"steps[{at}].type", "a workflow with triggers has no access to mail, so no agent")
    return steps


def _field_problem(step: Step, triggers: Sequence[Trigger]) -> str | None:
    known = _TRIGGER_FIELDS if triggers else _MAIL_FIELDS
    if step.field_ in known:
        return None
    if step.field_ not in CONDITION_FIELDS:
        return "must be one of " + ", ".join(known)
    lacking = "a trigger has" if triggers else "a workflow without a trigger has"
    return f"{lacking} no {step.field_} to test. Use one of {', '.join(known)}."


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def holds(step: Step, payload: Mapping[str, object]) -> bool:
    """Without regard to case or spacing. On a list, one match is enough, and a negation needs none."""
    found = payload.get(step.field_ or "") or ""
    texts = [_folded(str(each)) for each in (found if isinstance(found, list) else [found])]
    wanted = _folded(step.value or "")
    match step.operator:
        case Comparison.EQUALS | Comparison.NOT_EQUALS:
            matched = wanted in texts
        case Comparison.CONTAINS | Comparison.NOT_CONTAINS:
            matched = any(wanted in text for text in texts)
        case Comparison.STARTS_WITH:
            matched = any(text.startswith(wanted) for text in texts)
        case _:
            matched = any(text.endswith(wanted) for text in texts)
    return matched != (step.operator in (Comparison.NOT_EQUALS, Comparison.NOT_CONTAINS))


def condition_in_words(step: Step) -> str:
    """Such as: subject contains "order"."""
    test = _NEGATIONS.get(step.operator) or str(step.operator).replace("_", " ")
    return f'{_FIELD_WORDS.get(step.field_, step.field_)} {test} "{step.value}"'


def reason_after(run: WorkflowRun) -> Reason:
    """What its mail shows after a step, unless that has a reply or is with a person."""
    if run.state is WorkflowState.RUNNING:
        return Reason.WORKFLOW_RUNNING
    if run.state is WorkflowState.FAILED:
        return Reason.WORKFLOW_FAILED
    taken = run.steps[: len(run.results)]
    unseen = run.state is WorkflowState.STOPPED and all(step.type is not StepType.AGENT for step in taken)
    needs_person = unseen and taken[-1].otherwise is not Otherwise.CLOSE
    return Reason.WORKFLOW_UNMATCHED if needs_person else Reason.WORKFLOW_FINISHED


def webhook_trouble(run: WorkflowRun) -> str | None:
    if run.state is WorkflowState.RUNNING and run.last_error:
        return f"A workflow's webhook failed for this mail, and will be called again. {run.last_error}"
    if run.state is WorkflowState.FAILED and run.steps[len(run.results) - 1].type is StepType.WEBHOOK:
        return f"A workflow's webhook failed for this mail, and is no longer called. {run.results[-1].detail}"
    return None


def resumed(run: WorkflowRun, workflow: Workflow) -> WorkflowRun:
    """A failed run, back at the step that failed. It takes up a repair of that step, such as a new URL."""
    done, steps = len(run.results) - 1, list(run.steps)
    same_until_then = len(workflow.steps) > done and workflow.steps[:done] == run.steps[:done]
    if same_until_then and workflow.steps[done].type is steps[done].type:
        steps[done] = workflow.steps[done]
    return evolve(
        run,
        state=WorkflowState.RUNNING,
        steps=tuple(steps),
        results=run.results[:done],
        last_error=None,
        calling=False,
    )


def with_corrected_urls(run: WorkflowRun, workflow: Workflow) -> WorkflowRun:
    """URLs that the workflow has lost give way, in order, to those that it has gained.

    If it has lost more than it gained, nothing says which took whose place, and the run keeps its own.
    """
    old, new = ({step.url: None for step in each.steps if step.url} for each in (run, workflow))
    lost, gained = [url for url in old if url not in new], [url for url in new if url not in old]
    if not lost or len(lost) > len(gained):
        return run
    corrected, done = dict(zip(lost, gained, strict=False)), len(run.results)
    ahead = (evolve(step, url=corrected.get(step.url or "", step.url)) for step in run.steps[done:])
    return evolve(run, steps=(*run.steps[:done], *ahead))


def next_try_at(run: WorkflowRun) -> datetime | None:
    """Of a webhook that has failed."""
    waits = run.state is WorkflowState.RUNNING and run.step.type is StepType.WEBHOOK and not run.calling
    return run.due_at if waits else None


def run_actions(run: WorkflowRun) -> tuple[RunAction, ...]:
    """An agent's run is stopped in its thread, or it would go on without the step's instructions."""
    if run.state is WorkflowState.FAILED:
        return (RunAction.RETRY,)
    if run.state is not WorkflowState.RUNNING or run.step.type is StepType.AGENT:
        return ()
    return (RunAction.RETRY, RunAction.STOP) if next_try_at(run) else (RunAction.STOP,)


def reason_to_skip(workflow: Workflow | None, runs_this_hour: int, limit: int) -> Reason | None:
    if workflow is None:
        return Reason.WORKFLOW_MISSING
    if not workflow.active:
        return Reason.WORKFLOW_INACTIVE
    return Reason.WORKFLOW_RATE_LIMITED if runs_this_hour >= limit else None


def mail_payload(mail: InboundEmail, attachment_names: Sequence[str]) -> dict[str, object]:
    """Never the body."""
    payload: dict[str, object] = {
        "inboxId": str(mail.inbox_id),
        "inboundEmailId": str(mail.id),
        "messageId": str(mail.runtime_message_id),
        "conversationId": str(mail.thread_key),
        "sender": mail.sender,
        "subject": one_line(mail.subject, _PAYLOAD_TEXT_LENGTH),
        "receivedAt": mail.created_at.isoformat(),
        "attachmentNames": [
            one_line(name, _PAYLOAD_TEXT_LENGTH) for name in attachment_names[:_PAYLOAD_ATTACHMENTS]
        ],
    }
    return {**payload, "matchedPattern": mail.matched_pattern} if mail.matched_pattern else payload


def trigger_key(trigger: Trigger, mail: InboundEmail) -> str:
    """A mail can come to need a person more than once."""
    if trigger is Trigger.NEEDS_OWNER and mail.noticed_at:
        return f"{trigger}:{mail.id}:{mail.noticed_at.isoformat()}"
    return f"{trigger}:{mail.id}"


def trigger_payload(trigger: Trigger, mail: InboundEmail) -> dict[str, object]:
    """Ids and the reason it was held or waits: nothing that the sender wrote."""
    ids = {"inboxId": str(mail.inbox_id), "inboundEmailId": str(mail.id)}
    return {"source": trigger.value, **ids, "reason": mail.reason and mail.reason.value}


def agent_instructions(runs: Sequence[WorkflowRun], *, polls: bool) -> Iterator[str]:
    """Of the steps that wait for the agent. None waits for an agent that polls, so those passed count too."""
    for run in sorted(runs, key=lambda each: (each.created_at, each.id)):
        passed = run.steps[: len(run.results)] if polls else ()
        current = (run.step,) if run.state is WorkflowState.RUNNING else ()
        yield from (step.instructions or "" for step in (*passed, *current) if step.type is StepType.AGENT)
