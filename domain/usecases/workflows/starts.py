"""Starting workflow runs, in the transaction that stores or releases the mail."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from attrs import define

from mailward.domain.agents.events import Event, EventType
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.windows import HOUR
from mailward.domain.usecases.shared.core import Work
from mailward.domain.workflows.workflow import (
    ActorType,
    StepResult,
    Trigger,
    Workflow,
    WorkflowRun,
    WorkflowState,
    mail_payload,
    reason_to_skip,
    trigger_key,
    trigger_payload,
)
from mailward.ports.store import Not, OneOf, Transaction, after, by_key


@define
class WorkflowStarts:
    _workflows: dict[UUID, Workflow]
    _runs_this_hour: dict[UUID, int]

    @classmethod
    async def load(cls, tx: Transaction, works: Mapping[UUID, Work]) -> "WorkflowStarts":
        workflows = await tx.find(Workflow, owner_id=OneOf(works))
        counts = {
            each.id: tx.count(
                WorkflowRun,
                workflow_id=each.id,
                created_at=after(works[each.owner_id].now - HOUR),
                state=Not(WorkflowState.SKIPPED),
            )
            for each in workflows
            if each.active
        }
        return cls(by_key(workflows), {workflow_id: await count for workflow_id, count in counts.items()})

    def deliver(
        self, work: Work, inbox: Inbox, mail: InboundEmail, attachment_names: Sequence[str]
    ) -> Reason:
        workflow = self._workflows.get(inbox.workflow_id) if inbox.workflow_id else None
        skipped = self._reason_to_skip(work, workflow)
        if workflow:
            payload = mail_payload(mail, attachment_names)
            self._add(work, workflow, mail, ActorType.EMAIL, str(mail.id), payload, skipped)
        return skipped or Reason.WORKFLOW_RUNNING

    def trigger(self, work: Work, trigger: Trigger, mail: InboundEmail) -> None:
        payload = trigger_payload(trigger, mail)
        work.tx.emit(Event(mail.owner_id, EventType(trigger.value), payload))
        for workflow in self._workflows.values():
            if workflow.owner_id == mail.owner_id and workflow.active and trigger in workflow.triggers:
                skipped = self._reason_to_skip(work, workflow)
                self._add(
                    work, workflow, mail, ActorType.TRIGGER, trigger_key(trigger, mail), payload, skipped
                )

    def _reason_to_skip(self, work: Work, workflow: Workflow | None) -> Reason | None:
        runs = self._runs_this_hour.get(workflow.id, 0) if workflow else 0
        return reason_to_skip(workflow, runs, work.limits.workflow_runs_per_hour)

    def _add(
        self,
        work: Work,
        workflow: Workflow,
        mail: InboundEmail,
        actor_type: ActorType,
        key: str,
        payload: Mapping[str, object],
        skipped: Reason | None,
    ) -> None:
        run = WorkflowRun(
            id=work.new_id(),
            owner_id=mail.owner_id,
            workflow_id=workflow.id,
            inbound_id=mail.id,
            created_at=work.now,
            actor_type=actor_type,
            idempotency_key=key,
            payload=payload,
            steps=workflow.steps,
            state=WorkflowState.SKIPPED if skipped else WorkflowState.RUNNING,
            results=(StepResult(work.now, EXPLANATIONS[skipped]),) if skipped else (),
        )
        work.tx.add(run)
        if not skipped:
            self._runs_this_hour[workflow.id] += 1
            work.enqueue(JobKind.WORKFLOW, run.id)
