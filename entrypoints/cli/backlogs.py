"""What mail waits for, in the command line's terms, and the model's pause."""

from collections.abc import Mapping
from uuid import UUID

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.model_health import ModelHealth, Pause
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.mailbox.backlogs import FAILING, QUARANTINE_FULL, Backlog, backlogs_of
from mailward.domain.usecases.runs import model_gate
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.lookup import as_operator
from mailward.entrypoints.cli.running import Answer, answering
from mailward.entrypoints.cli.terminal import facts
from mailward.entrypoints.views.backlogs import ModelStatus, backlog_view
from mailward.entrypoints.views.projection import view

_COMMANDS: Mapping[str, str] = {
    Reason.WEBHOOK_DOWN: "mailward mail bulk retry --reason webhook_down",
    Reason.DELIVERY_DELAYED: "mailward mail bulk retry --reason delivery_delayed",
    Reason.BUDGET: "mailward settings set budgetDay DOLLARS",
    Reason.INSUFFICIENT_CREDIT: "mailward points grant AMOUNT",
    Reason.REPLY_LIMIT: "mailward settings set repliesPerInboxHour NUMBER",
    Reason.SENDER_CAP: "mailward inbox allowlist --add SENDER",
    Reason.PAUSED: "mailward inbox resume",
    Reason.RESTORED: "mailward mail bulk retry --reason restored",
    Reason.NOW_ALLOWED: "mailward mail bulk release --reason sender_now_allowed",
    **dict.fromkeys(FAILING, "mailward doctor"),
    QUARANTINE_FULL: "mailward mail bulk discard --reason REASON",
}


def described(backlog: Backlog) -> str:
    shown = backlog_view(backlog)
    command = "mailward model resume" if backlog.pause is Pause.OVERRUN else _COMMANDS.get(backlog.cause)
    parts = (
        shown.summary,
        shown.detail,
        shown.clears_at and f"It should clear by {shown.clears_at.astimezone():%Y-%m-%d %H:%M}.",
        shown.remedy,
        command and f"See `{command}`.",
    )
    return " ".join(str(part) for part in parts if part)


async def offer_release(core: Core, caller: OwnerCaller, agent_id: UUID) -> None:
    """After a sender has been allowed."""
    for backlog in await backlogs_of(core, caller.owner_id, agent_id):
        if backlog.cause == Reason.NOW_ALLOWED:
            click.echo(described(backlog), err=True)


@click.group()
def model() -> None:
    """Whether the model is paused, and lifting that."""


@model.command()
@answering
async def show(core: Core) -> Answer:
    """Say whether the model is paused, and why."""
    return _shown(await model_gate.current_health(core))


@model.command()
@answering
async def resume(core: Core) -> Answer:
    """Lift the pause. One for passing the output cap ends in no other way."""
    return _shown(await model_gate.resume_model(core, await as_operator(core)))


def _shown(health: ModelHealth) -> Answer:
    about = {
        "Paused": health.pause,
        "Since": health.paused_at,
        "Because": health.detail,
        "Next try": health.next_probe_at,
    }
    return Answer(view(ModelStatus, health), facts(about) if health.pause else "The model is not paused.")
