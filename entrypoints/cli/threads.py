"""Stepping into a thread: taking it over, answering in it, resolving it and handing it back."""

from collections.abc import Awaitable, Callable
from uuid import UUID

import click

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import conflict
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.replies import escalation
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.cli.lookup import at
from mailward.entrypoints.cli.mail import described
from mailward.entrypoints.cli.running import Answer, answering
from mailward.entrypoints.views.threads import ThreadView, shown_thread

thread_argument = click.argument("key", metavar="ID", type=click.UUID)


@click.group()
def thread() -> None:
    """Take a thread over, answer it yourself, resolve it or hand it back.

    ID is the thread's key, or the id of any mail in it.
    """


@thread.command()
@thread_argument
@answering
async def show(core: Core, reading: Reading, key: UUID) -> Answer:
    """Show its newest mail and replies, and who has it."""
    shown = await _after(None, core, reading, key)
    return Answer(shown, "\n\n".join([*map(described, shown.items), _standing(shown)]))


@thread.command("take-over")
@thread_argument
@answering
async def take_over(core: Core, reading: Reading, key: UUID) -> Answer:
    """Stop the agent in it, and withdraw what is unsent."""
    shown = await _after(escalation.take_over, core, reading, key)
    return Answer(shown, _standing(shown))


@thread.command()
@thread_argument
@answering
async def answer(core: Core, reading: Reading, key: UUID) -> Answer:
    """Take it over, and print a mailto: link for your own mail program."""
    if (await _after(None, core, reading, key)).answer_url is None:
        raise conflict("This thread has no mail to answer: it is all held or automatic.")
    shown = await _after(escalation.take_over, core, reading, key)
    return Answer(shown, shown.answer_url or "")


@thread.command()
@thread_argument
@answering
async def resolve(core: Core, reading: Reading, key: UUID) -> Answer:
    """Close all that waits in it. The sender's next mail goes to the agent."""
    shown = await _after(escalation.resolve, core, reading, key)
    return Answer(shown, "Nothing in it waits now. The sender's next mail goes to the agent.")


@thread.command("hand-back")
@thread_argument
@answering
async def hand_back(core: Core, reading: Reading, key: UUID) -> Answer:
    """Give it back to the agent, which runs on what still waits."""
    shown = await _after(escalation.hand_back, core, reading, key)
    return Answer(shown, _standing(shown))


async def _after(
    step: Callable[[Core, OwnerCaller, UUID, UUID], Awaitable[None]] | None,
    core: Core,
    reading: Reading,
    key: UUID,
) -> ThreadView:
    inbox, thread_key = await directory.find_thread(core, key)
    if step:
        await step(core, *at(inbox), thread_key)
    return await shown_thread(reading, *at(inbox), thread_key, PageRequest())


def _standing(shown: ThreadView) -> str:
    if shown.taken_over_by:
        return f"{shown.taken_over_by} has this thread, until it is resolved or handed back."
    if shown.escalation_reason:
        return f"The agent has escalated this thread: {shown.escalation_reason}"
    return "The agent has this thread." if shown.has_session else "The agent has never had this thread."
