"""Stepping into a thread: taking it over, answering in it, resolving it and handing it back."""

from collections.abc import Awaitable, Callable
from functools import partial
from uuid import UUID

import click

from mailward.domain.errors import Unconfirmed, conflict
from mailward.domain.inboxes.mail_states import MailAction
from mailward.domain.usecases.alerts.choices import as_person
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.replies import escalation
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.domain.usecases.team import sharing
from mailward.entrypoints.cli.lookup import at
from mailward.entrypoints.cli.mail import described
from mailward.entrypoints.cli.running import Answer, answering, confirm, yes_option
from mailward.entrypoints.views.threads import ThreadView, shown_thread

thread_argument = click.argument("key", metavar="ID", type=click.UUID)


@click.group()
def thread() -> None:
    """Assign a thread, take it over, answer it yourself, resolve it or hand it back.

    ID is the thread's key, or the id of any mail in it.
    """


@thread.command()
@thread_argument
@answering
async def show(core: Core, reading: Reading, key: UUID) -> Answer:
    """Show its newest mail and replies, and who has it."""
    shown = await _shown(core, reading, key)
    held = (
        f"The held mail {each.id}, from {each.sender}, may answer this thread." for each in shown.held_answers
    )
    return Answer(shown, "\n\n".join([*map(described, shown.items), *held, _standing(shown)]))


@thread.command()
@thread_argument
@click.argument("email")
@answering
async def assign(core: Core, key: UUID, email: str) -> Answer:
    """Assign it to the owner or a member, who then has it if it is taken over."""
    inbox, thread_key = await directory.find_thread(core, key)
    caller, agent_id = at(inbox)
    named = await as_person(core, caller, email)
    person = await sharing.assign(core, caller, agent_id, thread_key, named.person_id)
    return Answer({"assignee": person}, f"Assigned to {email.strip()}.")


@thread.command()
@thread_argument
@answering
async def unassign(core: Core, key: UUID) -> Answer:
    """Assign it to nobody."""
    inbox, thread_key = await directory.find_thread(core, key)
    await sharing.assign(core, *at(inbox), thread_key, None)
    return Answer({"assignee": None}, "It is assigned to nobody.")


@thread.command("take-over")
@thread_argument
@yes_option
@answering
async def take_over(core: Core, reading: Reading, key: UUID, yes: bool) -> Answer:
    """Stop the agent in it, and withdraw what is unsent."""
    shown = await _after(escalation.take_over, core, reading, key, yes)
    return Answer(shown, _standing(shown))


@thread.command()
@thread_argument
@yes_option
@answering
async def answer(core: Core, reading: Reading, key: UUID, yes: bool) -> Answer:
    """Take it over, and print a mailto: link for your own mail program."""
    if (await _shown(core, reading, key)).answer_url is None:
        raise conflict("This thread has no mail to answer: it is all held or automatic.")
    shown = await _after(escalation.take_over, core, reading, key, yes)
    return Answer(shown, shown.answer_url or "")


@thread.command()
@thread_argument
@click.option(
    "--up-to", metavar="MAIL", type=click.UUID, help="The last mail that you saw. Later ones stay open."
)
@yes_option
@answering
async def resolve(core: Core, reading: Reading, key: UUID, up_to: UUID | None, yes: bool) -> Answer:
    """Close all that waits in it. The sender's next mail goes to the agent."""
    shown = await _after(partial(escalation.resolve, up_to=up_to), core, reading, key, yes)
    if MailAction.RESOLVE in shown.actions:
        return Answer(shown, f"Later mail is still open. {_standing(shown)}")
    return Answer(shown, "Nothing in it waits now. The sender's next mail goes to the agent.")


@thread.command("hand-back")
@thread_argument
@yes_option
@answering
async def hand_back(core: Core, reading: Reading, key: UUID, yes: bool) -> Answer:
    """Give it back to the agent, which runs on what still waits."""
    shown = await _after(escalation.hand_back, core, reading, key, yes)
    return Answer(shown, _standing(shown))


async def _after(
    step: Callable[..., Awaitable[None]], core: Core, reading: Reading, key: UUID, yes: bool
) -> ThreadView:
    inbox, thread_key = await directory.find_thread(core, key)
    try:
        await step(core, *at(inbox), thread_key, confirmed=yes)
    except Unconfirmed as risk:
        confirm(f"{risk.message} Go on?", yes)
        await step(core, *at(inbox), thread_key, confirmed=True)
    return await _shown(core, reading, key)


async def _shown(core: Core, reading: Reading, key: UUID) -> ThreadView:
    inbox, thread_key = await directory.find_thread(core, key)
    return await shown_thread(reading, *at(inbox), thread_key, PageRequest())


def _standing(shown: ThreadView) -> str:
    if shown.taken_over_by:
        return f"{shown.taken_over_by} has this thread, until it is resolved or handed back."
    if shown.taken_over:
        return "This thread was taken over, and nobody has it now. The agent leaves it alone."
    if shown.escalation_reason:
        return f"The agent has escalated this thread: {shown.escalation_reason}"
    return "The agent has this thread." if shown.has_session else "The agent has never had this thread."
