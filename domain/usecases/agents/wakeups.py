"""Starts the next run in a conversation, or records why it has to wait."""

from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.agents import context, strangers
from mailward.domain.agents.conversations import Conversation, Message, Surface, ThreadSession, surface_of
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.agents.contexts import chat_context, thread_context
from mailward.domain.usecases.agents.hosted_agent import HostedAgent, ModelCall
from mailward.domain.usecases.agents.webhook_agent import Wakeup, WebhookAgent
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.progress import end_run, suspend
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.runs.subjects import WAKEABLE, Subject, set_reason, set_subject_state
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.rolling_limits import opening
from mailward.domain.workflows.workflow import StepType, WorkflowRun, WorkflowState
from mailward.ports.store import OneOf, oldest, where

_NO_MODEL = "MAILWARD_MODEL is not set on the worker."
_OUR_FAULT = "It could not start, because of a fault in Mailward that has been logged."
_EXPLAINED_AT_ONCE = 1_000


@frozen
class Obstacle:
    reason: Reason
    detail: str | None = None
    until: datetime | None = None


@frozen
class Wakeups:
    core: Core
    hosted: HostedAgent | None
    webhooks: WebhookAgent

    async def wake(self, owner_id: UUID, conversation_id: UUID) -> None:
        try:
            async with self.core.locked(owner_id) as work:
                first_step = await self._start(work, conversation_id)
        except Refusal:
            raise
        except Exception:
            # A fault of ours would recur on every try, and keep the whole conversation waiting.
            async with self.core.locked(owner_id) as work:
                await _set_aside_next(work, conversation_id)
            raise
        await self._go(first_step)

    async def resume(self, owner_id: UUID, run_id: UUID) -> None:
        async with self.core.locked(owner_id) as work:
            run = await work.owned(Run, run_id, "run")
            if run.state not in (RunState.QUEUED, RunState.SUSPENDED):
                return
            agent, inbox = await _agent_and_inbox(work, run.agent_id)
            if run.surface is Surface.EMAIL and inbox and inbox.paused:
                await suspend(work, run, None)
                return
            await set_subject_state(work, run, Reason.RUNNING)
            next_step = await self._begin(work, agent, run, RunState.RESUMED)
        await self._go(next_step)

    async def _start(self, work: Work, conversation_id: UUID) -> ModelCall | Wakeup | None:
        await reconcile(work)
        tx = work.tx
        busy = tx.count(Run, conversation_id=conversation_id, state=OneOf(LIVE))
        session = tx.get(ThreadSession, conversation_id)
        conversation, subjects = await _waiting(work, conversation_id)
        if not subjects:
            return None
        agent, inbox = await _agent_and_inbox(work, conversation.agent_id)
        surface = surface_of(conversation)
        thread_inbox = found(inbox, "inbox") if surface is Surface.EMAIL else None
        if await busy and not (thread_inbox and thread_inbox.paused):
            return None  # the end of that run wakes the conversation again
        # Subjects of one kind meet the same obstacle, so a flood in one thread costs one look.
        obstacles: dict[tuple[type, UUID | None], Obstacle | None] = {}
        for subject in subjects:
            kind = type(subject), strangers.sender_key(subject) if isinstance(subject, InboundEmail) else None
            if kind not in obstacles:
                obstacles[kind] = await _obstacle(work, agent, thread_inbox, await session, subject)
            if (obstacle := obstacles[kind]) is None:
                run = await _new_run(work, agent, thread_inbox, conversation_id, subject)
                set_reason(work, subject, surface, Reason.RUNNING)
                return await self._begin(work, agent, run, RunState.RUNNING)
            said = subject.detail if isinstance(subject, Message) else subject.reason_detail
            if (subject.reason, said) != (obstacle.reason, obstacle.detail):
                set_reason(work, subject, surface, obstacle.reason, obstacle.detail)
            if obstacle.until:
                work.enqueue(JobKind.WAKE, conversation_id, obstacle.until)
        return None

    async def _begin(self, work: Work, agent: Agent, run: Run, state: RunState) -> ModelCall | Wakeup | None:
        if agent.runtime is Runtime.WEBHOOK:
            return await self.webhooks.prepare(work, agent, run, state)
        if self.hosted is None:
            await end_run(work, run, RunState.FAILED, Reason.MODEL_FAILURE, _NO_MODEL)
            return None
        return await self.hosted.prepare(work, run, state, run.turns)

    async def _go(self, step: ModelCall | Wakeup | None) -> None:
        if isinstance(step, Wakeup):
            await self.webhooks.deliver(step)
        elif step and self.hosted:
            await self.hosted.drive(step)


async def _waiting(work: Work, conversation_id: UUID) -> tuple[Conversation, list[Subject]]:
    """The owner is waiting, so their messages go first."""
    order = oldest(_EXPLAINED_AT_ONCE)
    messages = work.tx.find(Message, order, conversation_id=conversation_id, reason=WAKEABLE)
    mails = work.tx.find(InboundEmail, order, thread_key=conversation_id, reason=WAKEABLE)
    return await work.owned(Conversation, conversation_id, "conversation"), [*await messages, *await mails]


async def _set_aside_next(work: Work, conversation_id: UUID) -> None:
    conversation, subjects = await _waiting(work, conversation_id)
    if subjects:
        set_reason(work, subjects[0], surface_of(conversation), Reason.INTERRUPTED, _OUR_FAULT)


async def _agent_and_inbox(work: Work, agent_id: UUID) -> tuple[Agent, Inbox | None]:
    inbox = work.tx.first(Inbox, agent_id=agent_id)
    return await work.owned(Agent, agent_id, "agent"), await inbox


async def _obstacle(
    work: Work, agent: Agent, inbox: Inbox | None, session: ThreadSession | None, subject: Subject
) -> Obstacle | None:
    if agent.runtime is Runtime.MCP:
        return Obstacle(Reason.AWAITING_AGENT)
    if inbox and inbox.paused:
        return Obstacle(Reason.PAUSED)
    if isinstance(subject, InboundEmail) and session and session.escalated_mail_id:
        return Obstacle(Reason.ESCALATED)
    if isinstance(subject, InboundEmail) and (until := await _capped_until(work, subject)):
        return Obstacle(Reason.SENDER_CAP, f"It runs at {until:%Y-%m-%d %H:%M} UTC.", until)
    if agent.runtime is Runtime.MODEL and not budget.runs_that_fit(books := await budget_status(work)):
        return Obstacle(Reason.BUDGET, budget.refusal(books).message)
    return None


async def _capped_until(work: Work, mail: InboundEmail) -> datetime | None:
    sender, domain = strangers.sender_key(mail), strangers.domain_key(mail)
    caps = (
        (sender, where(Run, capped_sender=sender), work.limits.runs_per_sender_day),
        (domain, where(Run, capped_domain=domain), work.limits.runs_per_domain_day),
    )
    openings = [await opening(work, runs, cap, DAY) for key, runs, cap in caps if key]
    return max(filter(None, openings), default=None)


async def _new_run(
    work: Work, agent: Agent, inbox: Inbox | None, conversation_id: UUID, subject: Subject
) -> Run:
    message = subject if isinstance(subject, Message) else None
    mail_id = message.inbound_id if message else subject.id
    if inbox and mail_id:
        flows = work.tx.find(WorkflowRun, inbound_id=subject.id, state=WorkflowState.RUNNING)
        shown = await thread_context(work.tx, inbox, conversation_id, mail_id, message)
        steps = [flow.step.instructions or "" for flow in await flows if flow.step.type is StepType.AGENT]
        system = context.email_system(agent.name, inbox.instructions, *steps)
    else:
        system = context.chat_system(agent.name)
        shown = await chat_context(work.tx, found(message, "message"))
    run = Run(
        id=work.new_id(),
        owner_id=work.owner.id,
        agent_id=agent.id,
        conversation_id=conversation_id,
        surface=Surface.EMAIL if inbox else Surface.CHAT,
        created_at=work.now,
        state=RunState.QUEUED,
        inbound_id=mail_id,
        message_id=message.id if message else None,
        system=system,
        context=shown,
        capped_sender=strangers.sender_key(subject) if isinstance(subject, InboundEmail) else None,
        capped_domain=strangers.domain_key(subject) if isinstance(subject, InboundEmail) else None,
    )
    work.tx.add(run)
    if agent.runtime is Runtime.MODEL:
        work.tx.add(budget.Task(run.id, work.owner.id, work.now, work.limits.budget_run))
    return run
