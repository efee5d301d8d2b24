"""Running a rehearsal's takes. Each is an ordinary run, in a hidden conversation that reaches nobody."""

from datetime import datetime, timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent
from mailward.domain.agents import context
from mailward.domain.agents.conversations import Conversation, Subtype, Surface
from mailward.domain.agents.rehearsal import LANES, Rehearsal, Source, Take
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.knowledge.articles import Library
from mailward.domain.shared.jobs import AFTER_ALL_MAIL, JobKind
from mailward.domain.usecases.agents.briefing import Brief, Briefing, Topic, briefed
from mailward.domain.usecases.agents.contexts import past_context
from mailward.domain.usecases.agents.hosted_agent import HostedAgent
from mailward.domain.usecases.agents.reservations import ModelCall, first_call
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.runs.subjects import Obstacle
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import OneOf, ordered_by

_IN_ORDER = ordered_by(Take, "place", limit=1)
_LOOK_AGAIN = timedelta(seconds=5)


@frozen
class Playing:
    core: Core
    hosted: HostedAgent | None
    briefing: Briefing

    async def play_next(self, owner_id: UUID, rehearsal_id: UUID) -> None:
        """One take, and then a job for the next."""
        async with self.core.store.read() as reader:
            rehearsal = found(await reader.first(Rehearsal, id=rehearsal_id, owner_id=owner_id), "rehearsal")
            if (
                take := await reader.first(Take, _IN_ORDER, rehearsal_id=rehearsal_id, started=False)
            ) is None:
                return
        brief = await self.briefing.brief(_topic(rehearsal, take))
        async with self.core.locked(owner_id) as work:
            step = await self._start(work, rehearsal, take.id, brief)
            if not isinstance(step, ModelCall):
                work.enqueue(JobKind.REHEARSE, rehearsal_id, step, AFTER_ALL_MAIL)
        if isinstance(step, ModelCall) and self.hosted:
            await self.hosted.drive(step)
            async with self.core.locked(owner_id) as work:
                work.enqueue(JobKind.REHEARSE, rehearsal_id, priority=AFTER_ALL_MAIL)

    async def _start(
        self, work: Work, rehearsal: Rehearsal, take_id: UUID, brief: Brief
    ) -> ModelCall | datetime | None:
        """The first call, or else when to look again."""
        await reconcile(work)
        started = OneOf(await work.tx.ids(Take, "id", rehearsal_id=rehearsal.id, started=True))
        if (under_way := await work.tx.count(Run, id=started, state=OneOf(LIVE))) >= LANES:
            return work.now + _LOOK_AGAIN
        if (take := await work.tx.first(Take, id=take_id, started=False)) is None:
            return None
        if self.hosted is None:
            work.tx.save(evolve(take, started=True, problem="The worker has no model."))
            return None
        inbox = found(await work.tx.get(Inbox, rehearsal.inbox_id), "inbox")
        stage = Conversation(
            take.id,
            work.owner.id,
            inbox.agent_id,
            Subtype.REHEARSAL,
            work.now,
            True,
            work.now,
            take_id=take.id,
        )
        work.tx.save(stage)
        call = await first_call(work, self.hosted.model, stage, inbox, await _run(work, inbox, take, brief))
        if isinstance(call, ModelCall):
            sources = tuple(
                dict.fromkeys(Source(each.article_id, each.title) for each in brief.findings.passages)
            )
            work.tx.save(
                evolve(take, started=True, problem=None, model=self.hosted.model.name, sources=sources)
            )
            if under_way + 1 < LANES:
                work.enqueue(JobKind.REHEARSE, rehearsal.id, priority=AFTER_ALL_MAIL)
            return call
        passes = await _will_pass(work, call)
        # What the budget refuses is not kept for tomorrow, when it would take the customers' share.
        why = (
            call.detail
            if call.reason is Reason.BUDGET
            else f"{EXPLANATIONS[call.reason]} {call.detail or ''}"
        )
        work.tx.save(evolve(take, started=not passes, problem=(why or "").strip()))
        return work.now + _LOOK_AGAIN if passes else None


async def _will_pass(work: Work, obstacle: Obstacle) -> bool:
    held_by_others = obstacle.reason is Reason.BUDGET and (await budget_status(work)).day.reserved > 0
    return held_by_others or obstacle.reason is Reason.MODEL_DOWN


def _topic(rehearsal: Rehearsal, take: Take) -> Topic:
    typed = f"{take.sample.subject}\n\n{take.sample.text}" if take.sample else ""
    return Topic(rehearsal.inbox_id, (take.inbound_id,) if take.inbound_id else (), typed)


async def _run(work: Work, inbox: Inbox, take: Take, brief: Brief) -> Run:
    agent, library = await work.owned(Agent, inbox.agent_id, "agent"), await work.tx.get(Library, inbox.id)
    if take.sample:
        shown = context.render([context.sample_row(take.id, take.sample, work.now)], take.id, None)
    else:
        shown = await past_context(
            work.tx, found(await work.tx.first(InboundEmail, id=take.inbound_id), "mail")
        )
    return Run(
        id=take.id,
        owner_id=work.owner.id,
        agent_id=agent.id,
        conversation_id=take.id,
        surface=Surface.REHEARSAL,
        created_at=work.now,
        state=RunState.QUEUED,
        inbound_id=take.inbound_id,
        message_id=None,
        system=context.email_system(agent.name, inbox, work.now),
        context=briefed(shown, library, brief.topic, brief),
    )
