"""What a rehearsal wrote, beside what was really answered, and the owner's marks."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.rehearsal import (
    UNFINISHED,
    Mark,
    Rehearsal,
    Source,
    Take,
    TakeState,
    differs,
    problem_of,
    state_of,
)
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.knowledge.articles import Citation
from mailward.domain.money.budget import Task, counted
from mailward.domain.replies.formatting import Body, body_for
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState, answers_to
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.replies.reply_records import replies_to
from mailward.domain.usecases.runs.model_gate import read_health
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import OneOf, StoreReader, by_key, place_in_time, where


@frozen
class EarlierTake:
    draft: str | None
    escalation: str | None
    model: str | None
    mark: Mark | None


@frozen
class TakeResult:
    id: UUID = field(metadata=spec("Also the id of its run."))
    inbound_id: UUID | None
    sender: str
    subject: str
    question: str = field(metadata=spec("The start of the mail, or the whole of a sample."))
    state: TakeState
    draft: str | None
    body: Body | None = field(metadata=spec("The draft as it would be sent now: formatted and signed."))
    escalation: str | None
    note: str | None = field(metadata=spec("What the agent said to its owner."))
    problem: str | None
    answer: str | None = field(metadata=spec("The answer that was really given."))
    sources: tuple[Source, ...]
    model: str | None
    cost: int = field(metadata=spec("In millionths of a dollar, with any estimated charge."))
    estimated: bool = field(metadata=spec("A call failed, so the cost is the most that it can have been."))
    mark: Mark | None
    earlier: EarlierTake | None
    changed: bool | None = field(metadata=spec("Against the earlier take, once this one has finished."))


@frozen
class RehearsalSummary:
    id: UUID
    created_at: datetime
    repeats: UUID | None
    state: str = field(metadata=spec("`running`, and `done` at the end."))
    mails: int
    finished: int
    good: int
    bad: int
    cost: int


@frozen
class RehearsalResult(RehearsalSummary):
    items: tuple[TakeResult, ...]


async def page(core: Core, owner_id: UUID, agent_id: UUID, request: PageRequest) -> Page[RehearsalSummary]:
    async with core.store.read() as reader:
        inbox = await inbox_of(reader, owner_id, agent_id)
        listed = await newest_page(reader, where(Rehearsal, inbox_id=inbox.id), request)
        return Page(tuple([await _summary(reader, each) for each in listed.items]), listed.next_cursor)


async def result(
    core: Core, owner_id: UUID, agent_id: UUID, rehearsal_id: UUID
) -> tuple[RehearsalSummary, tuple[TakeResult, ...]]:
    async with core.store.read() as reader:
        rehearsal = await _owned(reader, owner_id, agent_id, rehearsal_id)
        # First, so that `done` is never said of takes that were read before they had finished.
        summary = await _summary(reader, rehearsal)
        takes = sorted(await reader.find(Take, rehearsal_id=rehearsal.id), key=lambda take: take.place)
        return summary, await _results(reader, rehearsal, takes)


async def mark(
    core: Core, owner_id: UUID, agent_id: UUID, rehearsal_id: UUID, take_id: UUID, given: Mark | None
) -> TakeResult:
    async with core.locked(owner_id) as work:
        rehearsal = await _owned(work.tx, owner_id, agent_id, rehearsal_id)
        take = found(await work.tx.first(Take, id=take_id, rehearsal_id=rehearsal_id), "draft")
        work.tx.save(take := evolve(take, mark=given))
        return (await _results(work.tx, rehearsal, [take]))[0]


async def _owned(reader: StoreReader, owner_id: UUID, agent_id: UUID, rehearsal_id: UUID) -> Rehearsal:
    inbox = await inbox_of(reader, owner_id, agent_id)
    return found(await reader.first(Rehearsal, id=rehearsal_id, inbox_id=inbox.id), "rehearsal")


async def _summary(reader: StoreReader, rehearsal: Rehearsal) -> RehearsalSummary:
    takes = where(Take, rehearsal_id=rehearsal.id)
    mails, started = reader.count(takes), OneOf(await reader.ids(takes, "id", started=True))
    good, bad = reader.count(takes, mark=Mark.GOOD), reader.count(takes, mark=Mark.BAD)
    live, tasks = reader.count(Run, id=started, state=OneOf(LIVE)), reader.find(Task, id=started)
    finished, cost = len(started.values) - await live, sum(sum(counted(task)) for task in await tasks)
    state = "done" if finished == await mails else "running"
    return RehearsalSummary(
        rehearsal.id,
        rehearsal.created_at,
        rehearsal.repeats,
        state,
        await mails,
        finished,
        await good,
        await bad,
        cost,
    )


async def _results(
    reader: StoreReader, rehearsal: Rehearsal, takes: Sequence[Take]
) -> tuple[TakeResult, ...]:
    inbox = found(await reader.get(Inbox, rehearsal.inbox_id), "inbox")
    ids, health = OneOf(by_key(takes)), await read_health(reader)
    asked_runs, asked_tasks = reader.find(Run, id=ids), reader.find(Task, id=ids)
    notes = reader.find(Message, conversation_id=ids, origin=EventOrigin.AGENT)
    citations = reader.find(Citation, run_id=ids)
    asked_earlier = reader.find(Take, id=OneOf([each.earlier_id for each in takes if each.earlier_id]))
    listed = await reader.find(InboundEmail, id=OneOf([each.inbound_id for each in takes if each.inbound_id]))
    replies, mails = await replies_to(reader, listed), by_key(listed)
    runs, tasks, earlier_takes = (
        by_key(await asked_runs),
        by_key(await asked_tasks),
        by_key(await asked_earlier),
    )
    last_notes = {each.conversation_id: each.text for each in sorted(await notes, key=place_in_time)}
    searched = sorted(await citations, key=lambda each: (each.created_at, each.rank))

    def shown(take: Take) -> TakeResult:
        run, task, state = runs.get(take.id), tasks.get(take.id), state_of(take, runs.get(take.id))
        mail = mails.get(take.inbound_id) if take.inbound_id else None
        earlier = earlier_takes.get(take.earlier_id) if take.earlier_id else None
        asker = take.sample or found(mail, "mail")
        found_later = (Source(each.article_id, each.title) for each in searched if each.run_id == take.id)
        return TakeResult(
            id=take.id,
            inbound_id=take.inbound_id,
            sender=asker.sender,
            subject=asker.subject,
            question=take.sample.text if take.sample else found(mail, "mail").preview,
            state=state,
            draft=take.draft,
            body=body_for(take.draft, inbox.signature) if take.draft else None,
            escalation=take.escalation,
            note=last_notes.get(take.id),
            problem=problem_of(take, run, health),
            answer=_given(answers_to(mail, replies)) if mail else None,
            sources=tuple(dict.fromkeys((*take.sources, *found_later))),
            model=take.model,
            cost=sum(counted(task)) if task else 0,
            estimated=task is not None and counted(task)[1] > 0,
            mark=take.mark,
            earlier=EarlierTake(earlier.draft, earlier.escalation, earlier.model, earlier.mark)
            if earlier
            else None,
            changed=differs(take, earlier) if earlier and state not in UNFINISHED else None,
        )

    return tuple(map(shown, takes))


def _given(replies: Sequence[Reply]) -> str | None:
    return next((each.text for each in replies if each.state is ReplyState.SENT), None)
