"""What becomes of mail that a condition stops."""

import pytest

from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.intake import triage
from tests.support.agents import reason_of, refused
from tests.support.world import calls, selected_id
from tests.usecases.workflows.test_workflows import ABOUT_INVOICE, AGENT, create, delivering, hook, retry

CLOSING = {**ABOUT_INVOICE, "otherwise": "close"}


async def stopped(world, *steps, runtime="model"):
    desk, _ = await delivering(world, *steps, runtime=runtime)
    mail = await world.receive(desk, subject="Refund please")
    await world.run_jobs()
    return desk, await world.fresh(mail)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([ABOUT_INVOICE, AGENT], Reason.WORKFLOW_UNMATCHED),
        ([hook("a"), {**ABOUT_INVOICE, "otherwise": "person"}], Reason.WORKFLOW_UNMATCHED),
        ([{**CLOSING, "operator": "not_contains"}, ABOUT_INVOICE], Reason.WORKFLOW_UNMATCHED),
        ([CLOSING, AGENT], Reason.WORKFLOW_FINISHED),
        ([AGENT, ABOUT_INVOICE, hook("a")], Reason.WORKFLOW_FINISHED),
    ],
)
async def test_mail_that_no_agent_saw_needs_a_person_unless_that_condition_closes_it(world, steps, reason):
    world.model.respond = lambda prompt: calls(
        "arinova_email_no_reply", inboundId=selected_id(prompt.turns[0].text), reason="Nothing to say."
    )
    _, mail = await stopped(world, *steps)
    (tally,) = await world.all(Tally)
    assert (mail.reason, tally.needs_owner) == (reason, reason is Reason.WORKFLOW_UNMATCHED)
    assert mail.reason_detail == 'It does not meet the condition: subject contains "invoice".'


@pytest.mark.parametrize(("runtime", "reason"), [("model", None), ("mcp", Reason.AWAITING_AGENT)])
async def test_a_retry_gives_it_to_the_agent(world, runtime, reason):
    desk, mail = await stopped(world, ABOUT_INVOICE, AGENT, runtime=runtime)
    await retry(world, desk, mail)
    assert await reason_of(world, mail) is reason


async def test_it_can_be_dismissed(world):
    desk, mail = await stopped(world, ABOUT_INVOICE, AGENT)
    await triage.dismiss(world.core, desk.owner, desk.agent.id, mail.id)
    assert await reason_of(world, mail) is Reason.DISMISSED


async def test_only_a_condition_takes_the_choice(world):
    with refused("invalid_request", "otherwise"):
        await create(world, await world.owner(), {**AGENT, "otherwise": "close"})
