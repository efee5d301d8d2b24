"""Looking at an owner's books, and stopping a run or a send half way."""

import asyncio
from contextlib import suppress
from uuid import UUID

import pytest
from attrs import frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.model import FailureKind, ModelFailure, Usage
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.money.budget import Task
from mailward.domain.money.ledger import Entry
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.money import points
from mailward.domain.usecases.operations import housekeeping
from mailward.domain.usecases.runs import recovery
from tests.support.world import World, calls, selected_id


async def _first_reservation():
    async with World(None).open() as world:
        await world.receive(await world.desk())
        await world.run_jobs()
        return (await world.all(Task))[0].reservation


# Of a run's first call for the usual mail. It moves with the prompt's wording, and one test checks its sum.
RESERVATION = asyncio.run(_first_reservation())
RUN_LIMIT = 500_000
# Of the usual 100 tokens in and 20 out, at $3 and $15 a million.
CALL_COST = 600

ACCEPTED = SendResult(Outcome.ACCEPTED)
TRANSIENT = SendResult(Outcome.TRANSIENT, "451 Busy")
PERMANENT = SendResult(Outcome.PERMANENT, "550 No such user")
UNKNOWN = SendResult(Outcome.UNKNOWN, "No answer came.")


def fails(kind=FailureKind.TIMEOUT, *, after_output=True, tokens=(None, None), retry_after=None):
    return ModelFailure(kind, "It broke.", Usage(*tokens), after_output, retry_after)


def replies_with(text):
    return lambda prompt: calls("arinova_email_reply", inboundId=selected_id(prompt.turns[0].text), text=text)


def in_turn(world, *outcomes):
    """The model gives these, and then goes back to what it did before."""
    waiting, usual = list(outcomes), world.model.respond
    world.model.respond = lambda prompt: waiting.pop(0) if waiting else usual(prompt)


@frozen
class Halted:
    """Work that waits for the outside world's answer."""

    task: asyncio.Task
    answer: asyncio.Future

    async def finish(self, outcome):
        if not self.answer.done():
            self.answer.set_result(outcome)
        return await self.task

    async def die(self):
        self.answer.cancel()
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task


async def _halt(work, reached, answer):
    task = asyncio.create_task(work)
    await asyncio.wait((task, reached), return_when=asyncio.FIRST_COMPLETED)
    return Halted(task, answer) if reached.done() else task.result()


async def start_call(world, work):
    """Runs `work` until it calls the model. None if it ends without."""
    usual, reached, answer = world.model.respond, asyncio.Future(), asyncio.Future()

    def respond(_):
        reached.set_result(None)
        return answer

    world.model.respond = respond
    try:
        return await _halt(work, reached, answer)
    finally:
        world.model.respond = usual


async def start_run(world):
    """Runs jobs until one calls the model. None if none does."""
    while job := world.take_job():
        if halted := await start_call(world, world.run_job(job)):
            return halted
    return None


async def start_send(world, sending):
    """Runs `sending` until its mail is with the transport. Later sends are not held up."""
    kind, reached, answer = type(world.transport), asyncio.Future(), asyncio.Future()

    async def send(transport, mail):
        transport.attempts.append(mail)
        reached.set_result(None)
        return await answer

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "send", send)
        return await _halt(sending, reached, answer)


async def pass_time(world, **span):
    """With the chores and jobs that a worker would do."""
    world.advance(**span)
    await housekeeping.recover(world.core)
    await world.run_jobs()


async def standing(world, desk):
    return await recovery.current_budget(world.core, desk.owner.owner_id)


def figures(period):
    return period.actual, period.estimated, period.reserved


async def balance(world, desk):
    """Checked against the ledger."""
    owner = await world.get(Owner, desk.owner.owner_id)
    entries = await world.all(Entry, owner_id=owner.id)
    assert owner.paid_points == sum(entry.paid for entry in entries)
    assert owner.free_points == sum(entry.free for entry in entries)
    return owner.paid_points + owner.free_points


async def grant(world, desk, paid=0, free=0, key=None):
    return await points.grant(
        world.core, desk.owner, desk.owner.owner_id, paid=paid, free=free, note="", key=key
    )


async def reply(world, desk, mail, text="It ships today.", **more):
    """As an outside agent writes it."""
    receipt = await world.act(desk.key, "reply", inboundId=mail.id, text=text, **more)
    return await world.get(Reply, UUID(str(receipt["id"])))


async def only(world, kind, **where):
    (record,) = await world.all(kind, **where)
    return record


async def auto_desk(world, points=100, **changes):
    """For an outside agent, whose replies leave by themselves."""
    return await world.desk("mcp", owner=await world.owner(points), reply_policy=ReplyPolicy.AUTO, **changes)


async def entries(world, kind):
    return [entry for entry in await world.all(Entry) if entry.kind is kind]
