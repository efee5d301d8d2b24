"""Admitting the hosted agent's model calls: each needs the model's turn, and room in the budget."""

from collections.abc import Sequence

from attrs import evolve, frozen

from mailward.domain.agents import model_input
from mailward.domain.agents.conversations import Conversation, Surface
from mailward.domain.agents.model import Prompt, Role, Turn
from mailward.domain.agents.model_health import ModelHealth
from mailward.domain.agents.run import ACTING, LEASE, MAX_MODEL_CALLS, Run, RunState
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.money.budget import Attempt, BudgetStatus, PlannedCall, Task
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.agents.actions import tools_for
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.model_gate import read_health, take_turn
from mailward.domain.usecases.runs.progress import end_run, suspend
from mailward.domain.usecases.runs.subjects import Obstacle, set_reason, subjects_of
from mailward.domain.usecases.shared.core import Work, found
from mailward.ports.model import Model
from mailward.ports.store import OneOf

# Pictures are left out rather than leave less than this for the answer.
_ANSWER_TOKENS = 2_048


@frozen
class ModelCall:
    run: Run
    attempt: Attempt
    prompt: Prompt
    max_output_tokens: int
    earlier_failures: int


async def first_call(
    work: Work, model: Model, conversation: Conversation, inbox: Inbox | None, run: Run
) -> ModelCall | Obstacle:
    """Stores the run with its task and first attempt, or stores none of them."""
    for_mail = [run.inbound_id] if run.inbound_id and run.surface is Surface.EMAIL else []
    mails = work.tx.find(InboundEmail, id=OneOf(for_mail))
    health, prompt = read_health(work.tx), await _prompt(work, inbox, run, ())
    status = await budget_status(work)
    call = _plan(model, prompt, (), status.most_for_a_run)
    least = call.ceiling if call else budget.least_call(budget.input_bound(prompt), model.rates)
    if least > status.run_limit:
        return _over_run_limit(work, conversation, status)
    # A run that ran out of room midway would only do so again with less.
    needed = max(least, min(conversation.awaited_budget, status.most_for_a_run))
    if call is None or needed > status.left:
        return _over_budget(work, conversation, status, needed)
    if not await take_turn(work, await health, new_run=True):
        return Obstacle(Reason.MODEL_DOWN)
    if conversation.awaited_budget:
        work.tx.save(evolve(conversation, awaited_budget=0))
    task = Task(run.id, run.owner_id, work.now, call.ceiling)
    for mail in await mails:
        task = evolve(task, inbox_id=mail.inbox_id, mail_received_at=mail.created_at)
    work.tx.add(run, task)
    return _attempt(work, evolve(run, state=RunState.RUNNING), prompt, call, ())


async def next_call(
    work: Work, model: Model, run: Run, state: RunState, turns: tuple[Turn, ...]
) -> ModelCall | None:
    """Grows the reservation and stores the next attempt, or else suspends or ends the run."""
    tx, waiting = work.tx, evolve(run, turns=turns)
    health, asked_task, earlier = read_health(tx), tx.get(Task, run.id), tx.find(Attempt, task_id=run.id)
    inbox = await tx.first(Inbox, agent_id=run.agent_id)
    if run.surface is Surface.EMAIL and inbox and inbox.paused:
        await suspend(work, waiting, Obstacle(Reason.PAUSED))
        return None
    if not await take_turn(work, await health, new_run=False):
        await await_model(work, waiting)
        return None
    task, attempts = found(await asked_task, "task"), await earlier
    if sum(each.failure is None for each in attempts) >= MAX_MODEL_CALLS:
        detail = f"It had not finished after {MAX_MODEL_CALLS} calls."
        await end_run(work, run, RunState.FAILED, Reason.MODEL_FAILURE, detail)
        return None
    prompt, status = await _prompt(work, inbox, run, turns), await budget_status(work)
    most = max(task.reservation, status.most_for_a_run)
    prompt = _with_pictures_that_fit(model, prompt, attempts, most)
    call = _plan(model, prompt, attempts, most)
    if call and (larger := budget.grown(task, attempts, call, status)):
        tx.save(larger)
        if run.state not in ACTING:
            set_reason(work, await subjects_of(work, run), run.surface, Obstacle(Reason.RUNNING))
        return _attempt(work, evolve(run, state=state), prompt, call, attempts)
    why = await _no_room(work, run, attempts, call, status, await health)
    await end_run(work, run, RunState.FAILED, why.reason, why.detail)
    return None


def _plan(model: Model, prompt: Prompt, attempts: Sequence[Attempt], most: int) -> PlannedCall | None:
    input_tokens = budget.input_bound(prompt, model.abilities.picture_tokens)
    wanted = budget.output_cap(model.rates, model.abilities, attempts)
    return budget.plan_call(attempts, input_tokens, model.rates, most, wanted)


def _with_pictures_that_fit(model: Model, prompt: Prompt, attempts: Sequence[Attempt], most: int) -> Prompt:
    def keeping(count: int, why: str = model_input.NO_ROOM) -> Prompt:
        return evolve(prompt, turns=model_input.with_fewer_pictures(prompt.turns, count, why))

    if not model.abilities.sees:
        return keeping(0, model_input.NOT_TAKEN)
    for count in range(model_input.picture_allowance(prompt.turns), 0, -1):
        if (call := _plan(model, keeping(count), attempts, most)) and call.output_cap >= _ANSWER_TOKENS:
            return keeping(count)
    return keeping(0)


async def await_model(work: Work, run: Run) -> None:
    waiting = evolve(run, failed_at=run.failed_at or work.now)
    await suspend(work, waiting, Obstacle(Reason.MODEL_DOWN), awaits_model=True)


async def _no_room(
    work: Work,
    run: Run,
    attempts: Sequence[Attempt],
    call: PlannedCall | None,
    status: BudgetStatus,
    health: ModelHealth,
) -> Obstacle:
    """A run that waited for room would hold what others need, so it ends, and a new one takes its mail."""
    conversation = await work.owned(Conversation, run.conversation_id, "conversation")
    # A run for the owner's message may have replied already, so it is not repeated.
    repeatable = not (
        run.message_id and await work.tx.count(Reply, thread_key=run.conversation_id, run_id=run.id)
    )
    if call and repeatable:
        return _over_budget(work, conversation, status, call.run_ceiling)
    if not max(attempts, key=lambda each: each.id).failure:
        return _over_run_limit(work, conversation, status)
    # Calls that got no answer have used the run up.
    if health.pause and repeatable:
        return Obstacle(Reason.MODEL_DOWN)
    return Obstacle(Reason.MODEL_FAILURE, health.detail or None)


def _over_budget(work: Work, conversation: Conversation, status: BudgetStatus, needed: int) -> Obstacle:
    work.tx.save(evolve(conversation, awaited_budget=needed))
    return Obstacle(Reason.BUDGET, budget.shortfall(status, needed))


def _over_run_limit(work: Work, conversation: Conversation, status: BudgetStatus) -> Obstacle:
    work.tx.save(evolve(conversation, awaited_budget=status.most_for_a_run + 1))
    return Obstacle(Reason.RUN_LIMIT, f"The limit was {budget.dollars(status.most_for_a_run)}.")


async def _prompt(work: Work, inbox: Inbox | None, run: Run, turns: tuple[Turn, ...]) -> Prompt:
    return Prompt(run.system, (Turn(Role.USER, run.context), *turns), await tools_for(work.tx, inbox, run))


def _attempt(
    work: Work, run: Run, prompt: Prompt, call: PlannedCall, earlier: Sequence[Attempt]
) -> ModelCall:
    attempt = Attempt(work.new_id(), run.id, work.now, call.ceiling)
    work.tx.add(attempt)
    run = work.save_run(evolve(run, lease_until=work.now + LEASE, turns=(), awaits_model=False))
    return ModelCall(run, attempt, prompt, call.output_cap, sum(each.failure is not None for each in earlier))
