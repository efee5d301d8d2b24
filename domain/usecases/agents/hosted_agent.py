"""The agent that we run ourselves: a bounded loop of reserved model calls and actions."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

from attrs import evolve, frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents import model_health, model_input
from mailward.domain.agents.catalog import settles_mail
from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.model import Completion, ModelFailure, Role, ToolCall, Turn
from mailward.domain.agents.model_health import ModelHealth
from mailward.domain.agents.run import (
    LEASE,
    MAX_TOOL_CALLS_AT_ONCE,
    Run,
    RunState,
    after_model_failure,
    may_act,
    retry_delay,
)
from mailward.domain.agents.untrusted import tool_result
from mailward.domain.errors import Refusal, TryLater, invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.shared.text import storable
from mailward.domain.usecases.agents.actions import Actions
from mailward.domain.usecases.agents.reservations import ModelCall, await_model, next_call
from mailward.domain.usecases.agents.streaming import streaming
from mailward.domain.usecases.money.spending import record_attempt
from mailward.domain.usecases.replies.sending import kept_its_reply
from mailward.domain.usecases.runs.closing import ONLY_TEXT
from mailward.domain.usecases.runs.model_gate import change_health, read_health
from mailward.domain.usecases.runs.progress import add_note, end_run, suspend
from mailward.domain.usecases.runs.scope import InboxPaused
from mailward.domain.usecases.runs.subjects import Obstacle
from mailward.domain.usecases.shared import ahead
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.outages import retry_on_outage
from mailward.ports.events import Events
from mailward.ports.model import Model
from mailward.ports.store import where

_RENEW_SECONDS = LEASE.total_seconds() / 4


@frozen
class HostedAgent:
    core: Core
    model: Model
    actions: Actions
    events: Events

    async def drive(self, first: ModelCall) -> None:
        call: ModelCall | None = first
        cancelled = asyncio.Event()
        async with self._holding_lease(first.run, cancelled) as ended:
            while call:
                shown: list[str] = []
                if not (outcome := await self._generate(call, ended, cancelled, shown)):
                    await retry_on_outage(partial(self._keep_unfinished, call, shown))
                    return
                call = await self._follow(call, outcome, shown)

    async def _keep_unfinished(self, call: ModelCall, shown: list[str]) -> None:
        if shown:
            async with self.core.locked(call.run.owner_id) as work:
                await _keep_if_stopped(work, call, shown)

    async def _generate(
        self, call: ModelCall, ended: asyncio.Task[None], cancelled: asyncio.Event, shown: list[str]
    ) -> Completion | ModelFailure | None:
        """None when the run was ended from outside, which leaves the attempt's usage unknown."""
        async with streaming(self.events, call.run) as show:

            def on_text(text: str) -> None:
                if not cancelled.is_set():
                    shown.append(text)
                    show(text)

            generating = asyncio.create_task(
                self.model.generate(call.prompt, call.max_output_tokens, on_text)
            )
            try:
                await asyncio.wait((generating, ended), return_when=asyncio.FIRST_COMPLETED)
                return generating.result() if generating.done() else None
            finally:
                generating.cancel()

    async def _follow(
        self, call: ModelCall, outcome: Completion | ModelFailure, shown: list[str]
    ) -> ModelCall | None:
        """The call has been paid for, so each step outlasts a lost connection."""
        run = await retry_on_outage(partial(self._record, call, outcome, shown))
        if run is None:
            return None
        if isinstance(outcome, ModelFailure):
            return await retry_on_outage(partial(self._go_on, run, run.turns, False))
        tool_calls = outcome.tool_calls[:MAX_TOOL_CALLS_AT_ONCE]
        try:
            answers = [await retry_on_outage(partial(self._act, run, tool_call)) for tool_call in tool_calls]
        except InboxPaused:
            # The model is asked again at the resume, and never hears a refusal that is no longer true.
            return await retry_on_outage(partial(self._go_on, run, call.prompt.turns[1:], False))
        said = Turn(Role.ASSISTANT, outcome.text, tool_calls, reasoning=outcome.reasoning)
        turns = (*call.prompt.turns[1:], said, *(turn for turn, _ in answers))
        return await retry_on_outage(partial(self._go_on, run, turns, any(settles for _, settles in answers)))

    async def _record(
        self, call: ModelCall, outcome: Completion | ModelFailure, shown: list[str]
    ) -> Run | None:
        """The run, if it has actions to take, or a lighter request to make with its `turns`."""
        lighter = None
        if isinstance(outcome, ModelFailure) and (lighter := _lighter_turns(call, outcome)) is not None:
            # Some servers answer a picture with 404, which must not pause the model for all other mail.
            outcome = evolve(outcome, about_setup=False)
        async with self.core.locked(call.run.owner_id, *ahead.run(call.run.id)) as work:
            asked = read_health(work.tx)
            await record_attempt(
                work, budget.with_outcome(call.attempt, outcome, self.model.cost(outcome.usage))
            )
            before = await asked
            health = await change_health(work, before, partial(_health_after, call, outcome, work.now))
            if (run := await _still_acting(work, call.run)) is None:
                await _keep_if_stopped(work, call, shown)
                return None
            if lighter is not None:
                return evolve(run, turns=lighter)
            if isinstance(outcome, ModelFailure):
                run = after_model_failure(evolve(run, turns=call.prompt.turns[1:]), outcome, before, work.now)
                await _after_failure(work, run, outcome, call.earlier_failures, health)
                return None
            add_note(work, run, outcome.text, call.attempt.id)
            if outcome.flaw:
                await end_run(work, run, RunState.FAILED, Reason.MODEL_FAILURE, outcome.flaw)
                return None
            if not outcome.tool_calls and run.surface is Surface.REHEARSAL:  # it has no mail to say so on
                await end_run(work, run, RunState.FAILED, Reason.AGENT_SILENT, ONLY_TEXT)
                return None
            if not outcome.tool_calls:
                await end_run(work, run, RunState.COMPLETED)
                return None
            return run

    async def _go_on(self, known: Run, turns: tuple[Turn, ...], settled: bool) -> ModelCall | None:
        mails = where(InboundEmail, thread_key=known.conversation_id)
        async with self.core.locked(known.owner_id, *ahead.run(known.id), mails) as work:
            if (run := await _still_acting(work, known)) is None:
                return None
            # With nobody waiting for a word, another call would only cost money.
            if run.message_id is None and settled:
                await end_run(work, run, RunState.COMPLETED)
                return None
            return await next_call(work, self.model, run, run.state, turns)

    async def _act(self, run: Run, call: ToolCall) -> tuple[Turn, bool]:
        """The tool's answer, and whether the mail is dealt with by it."""
        caller = AgentCaller(run.owner_id, run.agent_id, run.id)
        try:
            result = await self.actions.call(caller, call.name, _arguments(call), hosted=True)
            pictures = await self.actions.discovery.attachments.named_in(caller, result)
            settles = settles_mail(call.name)
        except TryLater:
            raise
        except Refusal as refusal:
            if isinstance(refusal, InboxPaused) and run.surface is Surface.EMAIL:
                raise
            result = {"error": {"code": refusal.code.value, "message": refusal.message}}
            pictures, settles = (), kept_its_reply(refusal)
        return Turn(Role.TOOL, tool_result(result), answers_call=call.id, pictures=pictures), settles

    @asynccontextmanager
    async def _holding_lease(self, run: Run, cancelled: asyncio.Event) -> AsyncIterator[asyncio.Task[None]]:
        """Yields a task that finishes when the run is no longer ours."""

        def notice(event: Event) -> None:
            if event.type is EventType.CANCELLED and event.data["runId"] == str(run.id):
                cancelled.set()

        with self.events.subscribe(run.owner_id, notice):
            renewing = asyncio.create_task(self._renew(run, cancelled))
            try:
                yield renewing
            finally:
                renewing.cancel()

    async def _renew(self, run: Run, cancelled: asyncio.Event) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(cancelled.wait(), _RENEW_SECONDS)
                return
            try:
                async with self.core.locked(run.owner_id) as work:
                    if (current := await _still_acting(work, run)) is None:
                        return
                    work.tx.save(evolve(current, lease_until=work.now + LEASE))
            except TryLater:
                continue
            except Refusal:
                return


async def _still_acting(work: Work, run: Run) -> Run | None:
    current = await work.tx.get(Run, run.id)
    return current if current and may_act(current, work.now) else None


async def _keep_if_stopped(work: Work, call: ModelCall, shown: list[str]) -> None:
    """The owner has watched these words being written, and has paid for them."""
    text = storable("".join(shown)).strip()
    if text and (run := await work.tx.first(Run, id=call.run.id, state=RunState.CANCELLED)):
        add_note(work, run, f"{text} …", call.attempt.id)


def _health_after(
    call: ModelCall, outcome: Completion | ModelFailure, now: datetime, health: ModelHealth
) -> ModelHealth:
    if isinstance(outcome, ModelFailure):
        return model_health.after_failure(health, outcome, call.run.id, now)
    if budget.passed_cap(outcome.usage, call.max_output_tokens):
        wrote, cap = outcome.usage.output_tokens, call.max_output_tokens
        detail = f"The model server wrote {wrote:,} tokens under a cap of {cap:,}."
        return model_health.after_overrun(health, detail, now)
    return model_health.after_success(health, call.attempt.created_at, now)


def _lighter_turns(call: ModelCall, failure: ModelFailure) -> tuple[Turn, ...] | None:
    had_room_to_think = call.max_output_tokens > budget.MAX_OUTPUT_TOKENS
    return model_input.for_another_try(call.prompt.turns[1:], failure, had_room_to_think=had_room_to_think)


async def _after_failure(
    work: Work, run: Run, failure: ModelFailure, earlier_failures: int, health: ModelHealth
) -> None:
    if (delay := retry_delay(failure, earlier_failures, run.strikes)) is None:
        await end_run(work, run, RunState.FAILED, Reason.MODEL_FAILURE, failure.detail)
    elif health.pause:
        await await_model(work, run)
    else:
        await suspend(work, run, Obstacle(Reason.MODEL_DOWN, failure.detail, work.now + delay))


def _arguments(call: ToolCall) -> object:
    try:
        return json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        raise invalid("arguments", "are not valid JSON") from None
