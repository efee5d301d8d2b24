"""Moving on what waited for the budget, the model or a paused inbox."""

from collections.abc import Sequence
from itertools import zip_longest

from attrs import evolve

from mailward.domain.agents.conversations import Conversation, Message
from mailward.domain.agents.model_health import ModelHealth, runs_allowed
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import POLLED
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.model_gate import is_turn, read_health
from mailward.domain.usecases.runs.subjects import Subject, conversation_of, queue
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import Not, OneOf, Order, newest, oldest, ordered_by, place_in_time, where

_TAKEN_UP_AT_ONCE = 100


async def take_up(work: Work) -> None:
    """Queues as much as now has a chance. Each inbox's mail goes oldest first, and the inboxes take turns."""
    tx, mine = work.tx, work.owner.id
    longest_ago = ordered_by(Run, "failed_at", "id", limit=_TAKEN_UP_AT_ONCE)
    asked_health, runs = read_health(tx), tx.find(Run, longest_ago, owner_id=mine, awaits_model=True)
    messages = tx.find(Message, oldest(_TAKEN_UP_AT_ONCE), owner_id=mine, reason=OneOf(POLLED))
    if not (
        await tx.first(InboundEmail, owner_id=mine, reason=OneOf(POLLED)) or await messages or await runs
    ):
        return
    tallies = await tx.find(Tally, owner_id=mine, polled=Not(0))
    health = await asked_health
    if health.pause:
        await _send_probe(work, health, await runs, await messages, tallies)
        return
    room = await _room(work, health, tallies)
    for run in (await runs)[:room]:
        resume(work, run)
    if (room := room - len(await runs)) > 0:
        subjects = await _idle(work, [*await messages, *await _in_turns(work, tallies, oldest(room))])
        queue(work, (await _affordable(work, subjects))[:room])


async def _room(work: Work, health: ModelHealth, tallies: Sequence[Tally]) -> int:
    """How many more may start. Queued mail holds no reservation yet, so not too much is queued at once."""
    queued = sum(tally.queued for tally in tallies)
    if (allowed := runs_allowed(health, work.now)) is None:
        return max(0, _TAKEN_UP_AT_ONCE - queued)
    busy = await work.tx.count(Run, owner_id=work.owner.id, state=OneOf(LIVE), awaits_model=False)
    return max(0, min(allowed - busy, _TAKEN_UP_AT_ONCE) - queued)


async def _send_probe(
    work: Work,
    health: ModelHealth,
    runs: Sequence[Run],
    messages: Sequence[Message],
    tallies: Sequence[Tally],
) -> None:
    if await is_turn(work, health, new_run=True):
        # The newest, since the failures may have come from a flood that is still at the head of the queue.
        order = newest(_TAKEN_UP_AT_ONCE) if health.doubtful else oldest(_TAKEN_UP_AT_ONCE)
        subjects = await _idle(work, [*messages, *await _in_turns(work, tallies, order)])
        if probe := (await _affordable(work, subjects))[:1]:
            queue(work, probe)
            return
    if runs and await is_turn(work, health, new_run=False):
        work.enqueue(JobKind.RESUME, runs[0].id)


async def _in_turns(work: Work, tallies: Sequence[Tally], order: Order) -> list[InboundEmail]:
    """Inboxes with fewer mails waiting go first, so that one flood cannot take all of a small allowance."""
    asked = [
        [work.tx.find(InboundEmail, order, inbox_id=tally.inbox_id, reason=reason) for reason in POLLED]
        for tally in sorted(tallies, key=lambda tally: tally.polled)
    ]
    lines = [
        sorted([mail for mails in line for mail in await mails], key=place_in_time, reverse=order.descending)
        for line in asked
    ]
    return [mail for turn in zip_longest(*lines) for mail in turn if mail]


async def _idle(work: Work, subjects: Sequence[Subject]) -> list[Subject]:
    """Those whose conversation has no run already."""
    conversations = OneOf({conversation_of(subject) for subject in subjects})
    busy = set(await work.tx.ids(Run, "conversation_id", conversation_id=conversations, state=OneOf(LIVE)))
    return [subject for subject in subjects if conversation_of(subject) not in busy]


async def _affordable(work: Work, subjects: Sequence[Subject]) -> list[Subject]:
    """Of what the budget refused, as many from the front as it has room for. The rest has yet to ask."""
    refused = OneOf({conversation_of(subject) for subject in subjects if subject.reason is Reason.BUDGET})
    if not refused.values:
        return list(subjects)
    asked = work.tx.find(Conversation, id=refused)
    status = await budget_status(work)
    needs = {each.id: min(each.awaited_budget, status.run_limit) for each in await asked}
    left, chosen = status.left, []
    for subject in subjects:
        if subject.reason is not Reason.BUDGET or (
            (needed := needs[conversation_of(subject)]) <= status.most_for_a_run
            and (left := left - needed) >= 0
        ):
            chosen.append(subject)
    return chosen


def resume(work: Work, run: Run) -> None:
    work.save_run(evolve(run, state=RunState.QUEUED, awaits_model=False))
    work.enqueue(JobKind.RESUME, run.id)


async def resume_paused(work: Work, inbox: Inbox) -> None:
    tx = work.tx
    runs = tx.find(Run, owner_id=inbox.owner_id, agent_id=inbox.agent_id, state=RunState.SUSPENDED)
    mails = tx.find(
        InboundEmail,
        owner_id=inbox.owner_id,
        inbox_id=inbox.id,
        status=Status.DISPATCHED,
        reason=Reason.PAUSED,
    )
    messages = where(Message, owner_id=inbox.owner_id, reason=Reason.PAUSED)
    waiting = await tx.ids(messages, "conversation_id")
    threads = await tx.ids(Conversation, "id", id=OneOf(waiting), agent_id=inbox.agent_id)
    queue(
        work,
        [*sorted(await mails, key=place_in_time), *await tx.find(messages, conversation_id=OneOf(threads))],
    )
    for run in await runs:
        resume(work, run)
