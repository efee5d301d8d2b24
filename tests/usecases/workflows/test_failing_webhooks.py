from datetime import timedelta

import pytest
from attrs import evolve

from mailward.domain.agents.callbacks import CallResult
from mailward.domain.inboxes.inbox import DeliveryMode
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.workflows.workflow import Trigger, WorkflowRun, next_try_at, run_actions
from mailward.entrypoints.views.mail import shown_mail
from tests.support.agents import reason_of, refused
from tests.usecases.workflows.test_workflows import (
    ABOUT_INVOICE,
    AGENT,
    DOWN,
    GONE,
    called,
    change,
    create,
    delivering,
    hook,
    let_pass,
    only_run,
    retry,
)


async def failing(world, *steps, result=DOWN):
    desk, flow = await delivering(world, *steps)
    world.callbacks.results.append(result)
    mail = await world.receive(desk, subject="Invoice")
    await world.run_jobs()
    return desk, flow, mail


@pytest.mark.parametrize("result", [CallResult(404, ""), CallResult(None, "No answer in time.")])
async def test_a_run_and_its_mail_show_the_error_and_the_run_can_be_retried_at_once(world, result):
    desk, flow, mail = await failing(world, hook("a"), result=result)
    run = await only_run(world)
    assert (run.last_error, run_actions(run)) == (result.summary, ("retry", "stop"))
    assert next_try_at(run) == world.clock.now() + timedelta(seconds=2)
    assert result.summary in (await world.fresh(mail)).reason_detail

    await world.services.workflows.retry_run(desk.owner, flow.id, run.id)
    await world.run_jobs()
    await let_pass(world, hours=1)

    run = await only_run(world)
    assert (called(world), run.state, run.last_error) == (["a", "a"], "succeeded", None)


@pytest.mark.parametrize(
    ("steps", "calls"),
    [
        ([hook("right"), hook("b")], ["typo", "right", "b"]),
        ([ABOUT_INVOICE, hook("right"), hook("mended")], ["typo", "right", "mended"]),
        ([hook("b"), hook("typo")], ["typo"]),
        ([hook("b")], ["typo"]),
    ],
)
async def test_a_corrected_url_is_called_at_once_and_a_moved_one_is_not(world, steps, calls):
    desk, flow, _ = await failing(world, hook("typo"), hook("b"))
    await change(world, desk, flow, steps=steps)
    await world.run_jobs()
    assert called(world) == calls


async def test_a_stopped_run_calls_no_more_and_its_mail_can_go_on(world):
    desk, flow, mail = await failing(world, hook("a"), AGENT)
    run, workflows = await only_run(world), world.services.workflows
    with refused("resource_not_found"):
        await workflows.stop_run(await world.owner(), flow.id, run.id)

    for _ in range(2):
        stopped = await workflows.stop_run(desk.owner, flow.id, run.id)
    await let_pass(world, hours=24)

    (result,) = stopped.results
    assert result.detail.startswith("Stopped by hand") and "HTTP 503" in result.detail
    assert (called(world), await reason_of(world, mail)) == (["a"], Reason.WORKFLOW_FAILED)
    await retry(world, desk, mail)
    assert (await world.fresh(mail)).answered


async def test_a_run_stopped_during_its_call_takes_no_further_step(world, monkeypatch):
    desk, flow = await delivering(world, hook("a"), hook("b"))
    await world.receive(desk)
    post = world.callbacks.post

    async def stopped_meanwhile(*arguments):
        await world.services.workflows.stop_run(desk.owner, flow.id, (await only_run(world)).id)
        return await post(*arguments)

    monkeypatch.setattr(world.callbacks, "post", stopped_meanwhile)
    await world.run_jobs()
    await let_pass(world, hours=1)
    assert (called(world), (await only_run(world)).state) == (["a"], "failed")


async def test_a_run_that_is_with_the_agent_is_not_stopped_behind_its_back(world):
    desk, flow = await delivering(world, AGENT)
    await world.set_limits(desk, budget_day=0)
    await world.receive(desk)
    await world.run_jobs()
    with refused("resource_conflict", "thread"):
        await world.services.workflows.stop_run(desk.owner, flow.id, (await only_run(world)).id)


async def test_skipped_mail_is_listed_once_until_a_real_run_takes_its_place(world):
    desk, flow = await delivering(world, hook("a"))
    await change(world, desk, flow, active=False)
    mail = await world.receive(desk)
    await retry(world, desk, mail)
    skipped = await only_run(world)
    assert (skipped.state, skipped.inbound_id) == ("skipped", mail.id)
    assert "not active" in skipped.results[0].detail

    await world.change(desk, delivery_mode=DeliveryMode.AGENT)
    await retry(world, desk, mail)
    assert (await world.fresh(mail)).answered and await world.all(WorkflowRun) == []


async def test_a_condition_on_a_field_that_never_comes_is_refused_but_an_old_one_can_be_switched_off(world):
    desk, flow = await delivering(world, ABOUT_INVOICE, hook("a"))
    with refused("invalid_request", "a trigger has no subject"):
        await change(world, desk, flow, triggers=["email.released"])
    with refused("invalid_request", "without a trigger has no reason"):
        await create(world, desk.owner, {**ABOUT_INVOICE, "field": "reason"})

    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.save(evolve(flow, triggers=(Trigger.RELEASED,)))
    await change(world, desk, flow, active=False)
    assert not (await world.fresh(flow)).active


async def troubles(world, desk, flow, mail):
    counts = (await world.services.workflows.failures([flow]))[flow.id]
    shown = await shown_mail(world.services.reading, desk.owner, desk.agent.id, mail.id)
    return counts.failing_runs, counts.failed_runs, " ".join(shown.workflow_problems)


async def test_a_webhook_that_fails_after_the_reply_shows_on_the_workflow_and_the_mail(world):
    desk, flow, mail = await failing(world, AGENT, hook("a"))
    failing_runs, failed_runs, line = await troubles(world, desk, flow, mail)
    assert (await world.fresh(mail)).answered and (failing_runs, failed_runs) == (1, 0)
    assert line.endswith("will be called again. It answered HTTP 503.")

    world.callbacks.results.append(GONE)
    await let_pass(world, seconds=2)
    failing_runs, failed_runs, line = await troubles(world, desk, flow, mail)
    assert (failing_runs, failed_runs) == (0, 1) and line.endswith("no longer called. It answered HTTP 410.")

    await world.services.workflows.retry_run(desk.owner, flow.id, (await only_run(world)).id)
    await world.run_jobs()
    assert await troubles(world, desk, flow, mail) == (0, 0, "")


async def test_a_failure_is_told_once_on_its_mail_and_counts_for_a_week(world):
    desk, flow, mail = await failing(world, hook("a"), result=GONE)
    assert await troubles(world, desk, flow, mail) == (0, 1, "")
    world.advance(days=7)
    assert await troubles(world, desk, flow, mail) == (0, 0, "")
