"""Trying the agent on old mail before it answers customers."""

import asyncio
from uuid import UUID

import click

from mailward.domain.agents.rehearsal import Mark, Sample, TakeState
from mailward.domain.money.budget import dollars
from mailward.domain.shared.text import quantity
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.rehearsals import planning, results
from mailward.domain.usecases.rehearsals.planning import RehearsalRequest
from mailward.domain.usecases.rehearsals.results import RehearsalResult, TakeResult
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.lookup import at_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, yes_option
from mailward.entrypoints.cli.terminal import facts, quoted
from mailward.entrypoints.views.rehearsals import shown_rehearsal

_POLL_SECONDS = 0.3
_UNTOUCHED_SECONDS = 30


@click.command()
@click.option("--last", type=int, metavar="N", help="The newest N mails, imported ones included.")
@click.option("--mail", "mail_ids", multiple=True, type=click.UUID, metavar="ID", help="This mail.")
@click.option("--text", help="A sample mail that you type.")
@click.option("--from", "sender", default=Sample("").sender, metavar="ADDRESS", help="The sample's sender.")
@click.option("--subject", default="", help="The sample's subject.")
@click.option("--again", type=click.UUID, metavar="ID", help="The mails of an earlier rehearsal.")
@click.option("--show", type=click.UUID, metavar="ID", help="Start nothing, and show this rehearsal.")
@click.option("--good", multiple=True, type=click.UUID, metavar="DRAFT", help="With --show, mark a draft.")
@click.option("--bad", multiple=True, type=click.UUID, metavar="DRAFT", help="The same.")
@inbox_option
@yes_option
@answering
async def rehearse(
    core: Core,
    last: int | None,
    mail_ids: tuple[UUID, ...],
    text: str | None,
    sender: str,
    subject: str,
    again: UUID | None,
    show: UUID | None,
    good: tuple[UUID, ...],
    bad: tuple[UUID, ...],
    inbox: str | None,
    yes: bool,
) -> Answer:
    """Run the agent on stored mail or a sample, and send nothing. A running server does the work."""
    if [last is not None, bool(mail_ids), text is not None, bool(again), bool(show)].count(True) != 1:
        raise click.UsageError("Give one of --last, --mail, --text, --again and --show.")
    if (good or bad) and not show:
        raise click.UsageError("--good and --bad go with --show.")
    caller, agent_id = await at_inbox(core, inbox)
    if show:
        for take_ids, mark in ((good, Mark.GOOD), (bad, Mark.BAD)):
            for take_id in take_ids:
                await results.mark(core, caller.owner_id, agent_id, show, take_id, mark)
        return _answer(await shown_rehearsal(core, caller.owner_id, agent_id, show))
    sample = None if text is None else {"text": text, "sender": sender, "subject": subject}
    asked = {
        "last": last,
        "inboundIds": [*map(str, mail_ids)] or None,
        "sample": sample,
        "again": again and str(again),
    }
    request = from_wire(RehearsalRequest, asked)
    quote = await planning.quote(core, caller.owner_id, agent_id, request)
    cost = f"{quantity(quote.mails, 'mail')} can cost at most {dollars(quote.most)}"
    click.echo(
        f"{cost}, or {dollars(quote.most_for_one_call_each)} if each is short and takes one call.", err=True
    )
    confirm("Rehearse?", yes)
    rehearsal = await planning.begin(core, caller, agent_id, request)
    click.echo(f"Started. If you leave, `mailward rehearse --show {rehearsal.id}` shows it.", err=True)
    return _answer(await _awaited(core, caller.owner_id, agent_id, rehearsal.id))


async def _awaited(core: Core, owner_id: UUID, agent_id: UUID, rehearsal_id: UUID) -> RehearsalResult:
    """Until it is done, or plainly held up."""
    now = asyncio.get_running_loop().time
    moved_at, finished = now(), 0
    while (shown := await shown_rehearsal(core, owner_id, agent_id, rehearsal_id)).state != "done":
        at_work = any(each.state is TakeState.RUNNING and not each.problem for each in shown.items)
        if at_work or shown.finished > finished:
            moved_at, finished = now(), shown.finished
        elif now() - moved_at > _UNTOUCHED_SECONDS:
            break
        await asyncio.sleep(_POLL_SECONDS)
    return shown


def _answer(shown: RehearsalResult) -> Answer:
    untouched = all(each.state is TakeState.WAITING and not each.problem for each in shown.items)
    changed = sum(bool(each.changed) for each in shown.items)
    summary = {
        "Rehearsal": shown.id,
        "Finished": f"{shown.finished} of {shown.mails}",
        "Changed": str(changed) if shown.repeats else None,
        "Marks": f"{shown.good} good, {shown.bad} bad" if shown.good or shown.bad else None,
        "Cost": dollars(shown.cost),
    }
    hint = ["Nothing has taken it up. Is `mailward serve` running?"] if untouched and shown.items else []
    failed = shown.state != "done" or any(each.state is TakeState.FAILED for each in shown.items)
    return Answer(shown, "\n\n".join([*map(_described, shown.items), facts(summary), *hint]), failed=failed)


def _described(take: TakeResult) -> str:
    about = {
        "Draft": take.id,
        "From": take.sender,
        "Subject": take.subject or None,
        "Outcome": take.state,
        "Problem": take.problem,
        "Sources": "; ".join(each.title for each in take.sources) or None,
        "Cost": dollars(take.cost) + " (estimated)" * take.estimated,
        "Mark": take.mark,
    }
    texts = {
        "Asked": take.question,
        "The agent would reply": take.body.text if take.body else None,
        "It would hand the thread to you": take.escalation,
        "Its note": None if take.draft else take.note,
        "Last time": take.earlier.draft or take.earlier.escalation if take.earlier and take.changed else None,
        "Really answered": take.answer,
    }
    return "\n".join([facts(about), *(f"{name}:\n{quoted(text)}" for name, text in texts.items() if text)])
