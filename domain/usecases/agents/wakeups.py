"""Starts the next run in a conversation, or records why it has to wait."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.agents import context, strangers
from mailward.domain.agents.catalog import Claimed
from mailward.domain.agents.conversations import (
    MAX_WAITING_MESSAGES,
    Conversation,
    Message,
    Surface,
    ThreadSession,
    reason_with_person,
    surface_of,
)
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import AWAITS_START
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.knowledge.articles import Library
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.jobs import JobKind
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.agents.briefing import Brief, Briefing, Topic, Unbriefed, briefed, record
from mailward.domain.usecases.agents.claims import Claimant, hand_out
from mailward.domain.usecases.agents.contexts import chat_context, thread_context
from mailward.domain.usecases.agents.hosted_agent import HostedAgent
from mailward.domain.usecases.agents.reservations import ModelCall, first_call, next_call
from mailward.domain.usecases.agents.webhook_agent import Wakeup, WebhookAgent
from mailward.domain.usecases.runs.failed_messages import raise_if_failed
from mailward.domain.usecases.runs.model_gate import is_turn, read_health
from mailward.domain.usecases.runs.progress import end_run, suspend
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.runs.subjects import (
    Obstacle,
    Subject,
    set_reason,
    subjects_of,
)
from mailward.domain.usecases.shared import ahead
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.rolling_limits import RollingLimit, openings
from mailward.domain.workflows.workflow import Workflow, WorkflowRun, agent_instructions
from mailward.ports.store import Not, OneOf, Where, by_key, newest, oldest, ordered_by, place_in_time, where

_NO_MODEL = "MAILWARD_MODEL is not set on the worker."
_OUR_FAULT = "It could not start, because of a fault in Mailward that has been logged."

_Step = ModelCall | Wakeup | Claimed | None


@frozen
class _Place:
    """Where a run would work. A chat has no inbox and no session."""

    conversation: Conversation
    agent: Agent
    inbox: Inbox | None
    session: ThreadSession | None
    # The passages for its next run, once they have been looked up.
    brief: Brief | None
    # The polling agent that asks for its next run.
    claimant: Claimant | None = None

    @property
    def surface(self) -> Surface:
        return surface_of(self.conversation)

    @property
    def is_paused(self) -> bool:
        return self.inbox is not None and self.inbox.paused

    def obstacle(self, model_down: bool) -> Obstacle | None:
        if self.agent.runtime is Runtime.MCP and self.claimant is None:
            return Obstacle(Reason.AWAITING_AGENT)
        if self.is_paused:
            return Obstacle(Reason.PAUSED)
        return Obstacle(Reason.MODEL_DOWN) if model_down else None


@frozen
class Wakeups:
    core: Core
    hosted: HostedAgent | None
    webhooks: WebhookAgent
    briefing: Briefing

    async def wake(self, owner_id: UUID, conversation_id: UUID) -> None:
        await self._go(await self._start_briefed(owner_id, conversation_id, None))

    async def claim(self, conversation_id: UUID, claimant: Claimant) -> Claimed | None:
        step = await self._start_briefed(claimant.caller.owner_id, conversation_id, claimant)
        return step if isinstance(step, Claimed) else None

    async def _start_briefed(self, owner_id: UUID, conversation_id: UUID, claimant: Claimant | None) -> _Step:
        wanted = ahead.conversation(conversation_id)
        try:
            try:
                async with self.core.locked(owner_id, *wanted) as work:
                    return await self._start(work, conversation_id, None, claimant)
            except Unbriefed as unbriefed:
                brief = await self.briefing.brief(unbriefed.topic)
                async with self.core.locked(owner_id, *wanted) as work:
                    return await self._start(work, conversation_id, brief, claimant)
        except Refusal:
            raise
        except Exception:
            # A fault of ours would recur on every try, and keep the whole conversation waiting.
            async with self.core.locked(owner_id) as work:
                await _set_aside_next(work, conversation_id, claimant)
            raise

    async def resume(self, owner_id: UUID, run_id: UUID) -> None:
        async with self.core.locked(owner_id) as work:
            next_step = await self._resume(work, await work.owned(Run, run_id, "run"))
        await self._go(next_step)

    async def _resume(self, work: Work, run: Run) -> ModelCall | Wakeup | None:
        if run.state not in (RunState.QUEUED, RunState.SUSPENDED):
            return None
        agent, inbox = await _agent_and_inbox(work, run.agent_id)
        subjects = await subjects_of(work, run)
        if not subjects and run.surface is not Surface.REHEARSAL:  # answered or escalated meanwhile
            await end_run(work, run, RunState.COMPLETED)
        elif run.surface is Surface.EMAIL and inbox and inbox.paused:
            await suspend(work, run, Obstacle(Reason.PAUSED))
        elif agent.runtime is Runtime.WEBHOOK:
            set_reason(work, subjects, run.surface, Obstacle(Reason.RUNNING))
            return await self.webhooks.prepare(work, agent, run, RunState.RESUMED)
        elif self.hosted:
            return await next_call(work, self.hosted.model, run, RunState.RESUMED, run.turns)
        else:
            await end_run(work, run, RunState.FAILED, Reason.MODEL_FAILURE, _NO_MODEL)
        return None

    async def _start(
        self, work: Work, conversation_id: UUID, brief: Brief | None, claimant: Claimant | None
    ) -> _Step:
        tx = work.tx
        conversation = await work.owned(Conversation, conversation_id, "conversation")
        tx.read_ahead(*ahead.agent(conversation.agent_id))
        await reconcile(work)
        live = tx.first(Run, conversation_id=conversation_id, state=OneOf(LIVE))
        session, health = tx.get(ThreadSession, conversation_id), read_health(tx)
        messages, mails = _waiting_in(conversation_id, claimant)
        # Only the ends of the line are loaded until something changes, so a flood in one thread stays cheap.
        waiting_messages = tx.find(messages, oldest(MAX_WAITING_MESSAGES))
        first_mail, last_mail = tx.first(mails, oldest(1)), tx.first(mails, newest(1))
        if not (await waiting_messages or await last_mail):
            return None
        agent, inbox = await _agent_and_inbox(work, conversation.agent_id)
        tx.read_ahead(*ahead.start(inbox) if inbox else ())
        is_mail = surface_of(conversation) is Surface.EMAIL
        place = _Place(
            conversation, agent, found(inbox, "inbox") if is_mail else None, await session, brief, claimant
        )
        busy = await live
        if busy and not (place.is_paused or busy.awaits_model):
            return None  # the end of that run wakes the conversation again
        model_down = agent.runtime is Runtime.MODEL and bool(
            busy or not await is_turn(work, await health, new_run=True)
        )
        # The owner is waiting, so their messages go first.
        for message in await waiting_messages:
            outcome = place.obstacle(model_down) or await self._begin(work, place, [message])
            if not isinstance(outcome, Obstacle):
                return outcome
            set_reason(work, [message], place.surface, outcome)
            await raise_if_failed(work, message.id)
        if (newest_mail := await last_mail) is None:
            return None
        obstacle = await _mail_obstacle(work, place, newest_mail) or place.obstacle(model_down)
        outcome = obstacle or await self._begin(work, place, sorted(await tx.find(mails), key=place_in_time))
        if not isinstance(outcome, Obstacle):
            return outcome
        oldest_mail = await first_mail or newest_mail
        unchanged = (oldest_mail.reason, oldest_mail.due_at) == (outcome.reason, outcome.until)
        set_reason(
            work,
            await tx.find(mails.also(reason=Reason.QUEUED) if unchanged and not claimant else mails),
            place.surface,
            outcome,
        )
        if outcome.until:
            work.enqueue(JobKind.WAKE, conversation_id, outcome.until)
        return None

    async def _begin(self, work: Work, place: _Place, subjects: Sequence[Subject]) -> _Step | Obstacle:
        """One run for a message of the owner's, or for all of the thread's waiting mail."""
        run = await _new_run(work, place, subjects)
        if place.claimant or place.agent.runtime is Runtime.WEBHOOK:
            work.tx.add(run)
            await record(work, run.inbound_id, run.id, place.brief)
            set_reason(work, subjects, run.surface, Obstacle(Reason.RUNNING))
            if place.claimant:
                return await hand_out(work, run, place.claimant)
            return await self.webhooks.prepare(work, place.agent, run, RunState.RUNNING)
        if self.hosted is None:
            return Obstacle(Reason.MODEL_FAILURE, _NO_MODEL)
        call = await first_call(work, self.hosted.model, place.conversation, place.inbox, run)
        if isinstance(call, ModelCall):
            set_reason(work, subjects, run.surface, Obstacle(Reason.RUNNING))
            await record(work, run.inbound_id, run.id, place.brief)
        return call

    async def _go(self, step: _Step) -> None:
        if isinstance(step, Wakeup):
            await self.webhooks.deliver(step)
        elif isinstance(step, ModelCall) and self.hosted:
            await self.hosted.drive(step)


def _waiting_in(
    conversation_id: UUID, claimant: Claimant | None
) -> tuple[Where[Message], Where[InboundEmail]]:
    reasons = OneOf((*AWAITS_START, Reason.AWAITING_AGENT) if claimant else AWAITS_START)
    return (
        where(Message, conversation_id=conversation_id, reason=reasons),
        where(InboundEmail, thread_key=conversation_id, status=Status.DISPATCHED, reason=reasons),
    )


async def _set_aside_next(work: Work, conversation_id: UUID, claimant: Claimant | None) -> None:
    messages, mails = _waiting_in(conversation_id, claimant)
    message, mail = work.tx.first(messages, oldest(1)), work.tx.first(mails, oldest(1))
    conversation = await work.owned(Conversation, conversation_id, "conversation")
    if subject := await message or await mail:
        set_reason(work, [subject], surface_of(conversation), Obstacle(Reason.INTERRUPTED, _OUR_FAULT))
        if isinstance(subject, Message):
            await raise_if_failed(work, subject.id)


async def _agent_and_inbox(work: Work, agent_id: UUID) -> tuple[Agent, Inbox | None]:
    inbox = work.tx.first(Inbox, agent_id=agent_id)
    return await work.owned(Agent, agent_id, "agent"), await inbox


async def _mail_obstacle(work: Work, place: _Place, mail: InboundEmail) -> Obstacle | None:
    if reason := reason_with_person(place.session):
        return Obstacle(reason)
    # The cap is on what a stranger can start, and a redraft is the owner's own request.
    redraft_of = place.session.redraft_of if place.session else None
    draft = await work.tx.get(Reply, redraft_of) if redraft_of else None
    redrafting = draft is not None and mail.created_at <= draft.created_at
    if place.obstacle(model_down=False) or redrafting or (until := await _capped_until(work, mail)) is None:
        return None
    return Obstacle(Reason.SENDER_CAP, until=until)


async def _capped_until(work: Work, mail: InboundEmail) -> datetime | None:
    sender, domain = strangers.sender_key(mail), strangers.domain_key(mail)
    caps = (
        (sender, where(Run, capped_sender=sender), work.limits.runs_per_sender_day),
        (domain, where(Run, capped_domain=domain), work.limits.runs_per_domain_day),
    )
    limits = [RollingLimit(runs, cap, DAY) for key, runs, cap in caps if key]
    return max(filter(None, await openings(work, *limits)), default=None)


async def _new_run(work: Work, place: _Place, subjects: Sequence[Subject]) -> Run:
    agent, inbox, conversation_id = place.agent, place.inbox, place.conversation.id
    message = next((each for each in subjects if isinstance(each, Message)), None)
    mails = [each for each in subjects if isinstance(each, InboundEmail)]
    # The newest that can be answered.
    selected = max(reversed(mails), key=lambda mail: mail.automatic is None, default=None)
    mail_id = message.inbound_id if message else selected.id if selected else None
    seen_seq, withheld = 0, 0
    if inbox and mail_id:
        library = work.tx.get(Library, inbox.id)
        has_workflows = work.tx.first(Workflow, owner_id=work.owner.id)
        by_dispatch = ordered_by(InboundEmail, "dispatch_seq", limit=1, descending=True)
        latest = work.tx.first(InboundEmail, by_dispatch, thread_key=conversation_id, dispatch_seq=Not(None))
        previous = work.tx.first(Run, newest(1), conversation_id=conversation_id)
        shown = await thread_context(work.tx, inbox, conversation_id, mail_id, message)
        topic = Topic(inbox.id, tuple(by_key(mails)) or (mail_id,), message.text if message else "")
        shown = briefed(shown, await library, topic, place.brief)
        in_flows = OneOf(by_key(mails if await has_workflows else []))
        flows = await work.tx.find(WorkflowRun, inbound_id=in_flows)
        steps = dict.fromkeys(agent_instructions(flows, polls=place.claimant is not None))
        system = context.email_system(agent.name, inbox, work.now, *steps)
        seen_seq = (last.dispatch_seq or 0) if (last := await latest) else 0
        withheld = before.withheld if (before := await previous) and before.withheld_own else 0
    else:
        system = context.chat_system(agent.name)
        shown = await chat_context(work.tx, found(message, "message"))
    return Run(
        id=work.new_id(),
        owner_id=work.owner.id,
        agent_id=agent.id,
        conversation_id=conversation_id,
        surface=place.surface,
        created_at=work.now,
        state=RunState.QUEUED,
        inbound_id=mail_id,
        message_id=message.id if message else None,
        system=system,
        context=shown,
        capped_sender=strangers.sender_key(selected) if selected else None,
        capped_domain=strangers.domain_key(selected) if selected else None,
        seen_seq=seen_seq,
        withheld=withheld,
    )
