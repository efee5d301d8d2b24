import asyncio

import pytest

from mailward.domain.agents.callbacks import CallResult
from mailward.domain.agents.model import FailureKind, ModelFailure, Usage
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import DeliveryMode
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.shared.jobs import Job, JobKind
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations import housekeeping
from mailward.domain.usecases.replies.escalation import hand_back
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.domain.usecases.workflows.definitions import NewWorkflow, WorkflowChanges
from mailward.domain.workflows.workflow import WorkflowRun
from mailward.entrypoints.settings.environment import load_settings
from tests.support.agents import ids, listed, reason_of, refused, release, woken
from tests.support.mails import CUSTOMER, compose
from tests.support.polling import until
from tests.support.world import FORGED, answers_the_mail, calls, says, selected_id

AGENT = {"type": "agent", "instructions": "step-words"}
ABOUT_INVOICE = {"type": "condition", "field": "subject", "operator": "contains", "value": "invoice"}
GONE, DOWN, OK = CallResult(410, ""), CallResult(503, ""), CallResult(200, "")


def hook(name):
    return {"type": "webhook", "url": f"https://hooks.example/{name}"}


def called(world):
    return [url.rpartition("/")[2] for url, _, _ in world.callbacks.posted]


async def create(world, owner, *steps, **more):
    new = from_wire(NewWorkflow, {"name": "Orders", "steps": list(steps), "active": True, **more})
    return await world.services.workflows.create(owner, new)


async def change(world, desk, flow, **changes):
    await world.services.workflows.change(desk.owner, flow.id, from_wire(WorkflowChanges, changes))


async def delivering(world, *steps, runtime="model"):
    owner = await world.owner()
    flow = await create(world, owner, *steps)
    return await world.desk(runtime, owner=owner, workflow_id=flow.id), flow


async def only_run(world):
    (run,) = await world.all(WorkflowRun)
    return run


async def debits(world):
    return [
        entry.kind for entry in await world.all(Entry) if entry.kind in (EntryKind.INBOUND, EntryKind.MESSAGE)
    ]


async def retry(world, desk, mail):
    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    await world.run_jobs()


async def let_pass(world, **span):
    world.advance(**span)
    await world.run_jobs()


async def test_by_default_only_admitted_and_paid_mail_wakes_the_agent(world):
    desk = await world.desk(owner=await world.owner(points=1))
    await create(world, desk.owner, hook("unused"))
    await world.receive(desk, FORGED)
    await world.receive(desk, "stranger@example.net")
    mail = await world.receive(desk)
    unpaid = await world.receive(desk)

    job = world.take_job()
    assert (desk.inbox.delivery_mode, unpaid.reason) == (DeliveryMode.AGENT, Reason.INSUFFICIENT_CREDIT)
    assert (job.kind, job.subject_id, world.take_job()) == (JobKind.WAKE, mail.thread_key, None)
    assert await world.all(WorkflowRun) == []


async def test_a_note_lets_the_workflow_go_on_whatever_words_were_stored_for_it(world, monkeypatch):
    monkeypatch.setattr("mailward.domain.usecases.runs.closing.ONLY_TEXT", "The words of another release.")
    desk, _ = await delivering(world, AGENT, hook("after"))
    world.model.respond = lambda _: says("It is about an invoice.")
    mail = await world.receive(desk)
    await world.run_jobs()

    assert (called(world), await reason_of(world, mail)) == (["after"], Reason.AGENT_SILENT)


async def test_a_webhook_agent_that_does_not_finish_fails_its_step(world):
    desk, _ = await delivering(world, AGENT, hook("after"), runtime="webhook")
    await world.receive(desk)
    await world.run_jobs()
    world.advance(minutes=6)
    await housekeeping.recover(world.core)
    await world.run_jobs()

    assert (await only_run(world)).state == "failed"


async def test_an_inbox_takes_only_an_active_workflow_of_its_owner(world):
    desk = await world.desk()
    inactive = await create(world, desk.owner, AGENT, active=False)
    foreign = await create(world, await world.owner(), AGENT)

    with refused("resource_conflict", "active"):
        await world.change(desk, workflow_id=inactive.id)
    with refused("resource_not_found"):
        await world.change(desk, workflow_id=foreign.id)
    with refused("invalid_request", "workflowId"):
        await world.change(desk, delivery_mode=DeliveryMode.WORKFLOW)
    workflows = world.services.workflows
    for attempt in (
        change(world, desk, foreign, active=False),
        workflows.delete(desk.owner, foreign.id),
        workflows.runs(desk.owner.owner_id, foreign.id, PageRequest()),
    ):
        with refused("resource_not_found"):
            await attempt


async def test_a_mail_starts_one_run_with_a_payload_that_has_no_body(world):
    desk, _ = await delivering(world, hook("a"))
    raw = compose(
        desk.address, subject="s" * 500, text="body-words", files=[("a.pdf", "application/pdf", b"")]
    )
    (mail,), _ = [await world.deliver(raw, desk.address, provider_id="one") for _ in range(2)]
    assert mail.reason is Reason.WORKFLOW_RUNNING
    await world.run_jobs()

    run = await only_run(world)
    assert (run.actor_type, run.idempotency_key, run.state) == ("email", str(mail.id), "succeeded")
    assert run.payload == {
        "inboxId": str(desk.inbox.id),
        "inboundEmailId": str(mail.id),
        "messageId": str(mail.message_id),
        "conversationId": str(mail.thread_key),
        "sender": CUSTOMER,
        "subject": "s" * 199 + "…",
        "receivedAt": mail.created_at.isoformat(),
        "attachmentNames": ["a.pdf"],
        "matchedPattern": "*@example.com",
    }
    ((_, _, sent),) = world.callbacks.posted
    assert run.payload.items() <= sent["data"].items() and "body-words" not in str(sent)
    assert (await world.all(Run), await debits(world)) == ([], [EntryKind.INBOUND])
    assert await reason_of(world, mail) is Reason.WORKFLOW_FINISHED


async def test_steps_run_in_order_and_a_condition_stops_them(world):
    desk, _ = await delivering(world, ABOUT_INVOICE, hook("before"), AGENT, hook("after"))
    seen_by_model = []

    def reads_then_answers(prompt):
        seen_by_model.append(called(world))
        mail_id = selected_id(prompt.turns[0].text)
        if len(prompt.turns) == 1:
            return calls("arinova_email_get_inbound", inboundId=mail_id)
        return calls("arinova_email_reply", inboundId=mail_id, text="Paid.")

    world.model.respond = reads_then_answers
    other, invoice = (
        await world.receive(desk),
        await world.receive(desk, subject="INVOICE", text="body-words"),
    )
    await world.run_jobs()

    assert [run.state for run in await world.all(WorkflowRun)] == ["stopped", "succeeded"]
    assert (seen_by_model[0], called(world)) == (["before"], ["before", "after"])
    assert "step-words" in world.model.prompts[0].system
    assert "body-words" in world.model.prompts[1].turns[-1].text
    assert (await reason_of(world, other), await reason_of(world, invoice)) == (
        Reason.WORKFLOW_UNMATCHED,
        None,
    )
    assert await debits(world) == [EntryKind.INBOUND] * 2


async def test_a_crash_repeats_only_the_step_under_way_and_under_its_id(world, monkeypatch):
    desk, flow = await delivering(world, hook("a"), AGENT, hook("b"), hook("c"))
    await world.receive(desk)
    post = world.callbacks.post

    async def dies_in_b(url, *more):
        result = await post(url, *more)
        if url.endswith("/b"):
            raise SystemError
        return result

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(world.callbacks, "post", dies_in_b)
        await world.run_jobs()
    await change(world, desk, flow, steps=[hook("edited")])
    await let_pass(world, minutes=1)

    message_ids = [message_id for _, message_id, _ in world.callbacks.posted]
    assert called(world) == ["a", "b", "b", "c"]
    assert message_ids[1] == message_ids[2] and len(set(message_ids)) == 3
    assert ((await only_run(world)).state, len(world.model.prompts)) == ("succeeded", 1)


async def test_a_job_that_runs_many_times_at_once_takes_each_step_once(world):
    desk, _ = await delivering(world, hook("a"), AGENT, hook("b"))
    await world.receive(desk)
    job = Job(JobKind.WORKFLOW, desk.owner.owner_id, (await only_run(world)).id)

    for _ in range(3):
        await asyncio.gather(*(world.run_job(job) for _ in range(5)))
        await let_pass(world, minutes=1)

    assert (called(world), len(world.model.prompts)) == (["a", "b"], 1)
    assert world.take_job() is None


async def test_a_webhook_is_tried_again_with_backoff_and_then_fails_the_run(world):
    desk, _ = await delivering(world, hook("a"), hook("b"), hook("c"))
    world.callbacks.results += [OK, *[DOWN] * 9]
    mail = await world.receive(desk)
    for seconds, tries in ((0, 1), (1, 1), (1, 2), (10, 3)):
        await let_pass(world, seconds=seconds)
        assert called(world).count("b") == tries
    for _ in range(7):
        await let_pass(world, hours=12)

    failed = await world.fresh(mail)
    assert (failed.reason, failed.reason_detail) == (Reason.WORKFLOW_FAILED, "It answered HTTP 503.")
    await retry(world, desk, mail)
    run = await only_run(world)
    assert called(world) == ["a", *["b"] * 10, "c"]
    assert (run.state, run.idempotency_key, len(run.results)) == ("succeeded", str(mail.id), 3)


async def test_a_failure_after_the_reply_can_be_repaired_and_sends_no_second_reply(world):
    desk, flow = await delivering(world, AGENT, hook("typo"))
    world.callbacks.results.append(GONE)
    mail = await world.receive(desk)
    await world.run_jobs()
    run, workflows = await only_run(world), world.services.workflows
    assert (run.state, await reason_of(world, mail)) == ("failed", None)

    await change(world, desk, flow, steps=[AGENT, hook("right")])
    with refused("resource_not_found"):
        await workflows.retry_run(await world.owner(), flow.id, run.id)
    await workflows.retry_run(desk.owner, flow.id, run.id)
    await world.run_jobs()

    assert (called(world), len(world.model.prompts)) == (["typo", "right"], 1)
    with refused("resource_conflict"):
        await workflows.retry_run(desk.owner, flow.id, run.id)


async def test_a_failed_agent_step_is_tried_again_with_its_instructions_and_the_rest(world):
    desk, _ = await delivering(world, hook("a"), AGENT, hook("b"))
    world.model.respond = lambda _: ModelFailure(FailureKind.REJECTED, "No key", Usage(), False)
    mail = await world.receive(desk)
    await world.run_jobs()
    failed = await world.fresh(mail)
    assert failed.reason is Reason.WORKFLOW_FAILED and "No key" in failed.reason_detail

    world.model.respond = answers_the_mail
    await retry(world, desk, mail)

    assert "step-words" in world.model.prompts[-1].system
    assert (called(world), (await world.fresh(mail)).answered) == (["a", "b"], True)


async def test_a_failure_after_an_agent_that_declined_shows_on_the_mail(world):
    desk, _ = await delivering(world, AGENT, hook("a"))
    world.model.respond = lambda _: says("Nothing to say.")
    world.callbacks.results.append(GONE)
    mail = await world.receive(desk)
    await world.run_jobs()
    assert await reason_of(world, mail) is Reason.WORKFLOW_FAILED


async def test_a_second_agent_step_leaves_answered_mail_alone(world):
    desk, _ = await delivering(world, AGENT, AGENT)
    mail = await world.receive(desk)
    await world.run_jobs()
    assert (len(world.model.prompts), await reason_of(world, mail)) == (1, None)
    assert (await only_run(world)).state == "succeeded"


async def test_an_agent_step_waits_for_a_webhook_agent(world):
    desk, _ = await delivering(world, AGENT, hook("after"), runtime="webhook")
    await world.receive(desk)
    agent = await woken(world, desk)
    await let_pass(world, minutes=1)
    assert called(world) == ["wake"]

    await world.services.webhook_agent.finish(agent, "")
    await world.run_jobs()

    assert called(world) == ["wake", "after"]


async def test_an_agent_step_offers_the_mail_to_a_polling_agent_and_goes_on(world):
    desk, _ = await delivering(world, ABOUT_INVOICE, AGENT, hook("after"), runtime="mcp")
    await world.receive(desk)
    invoice = await world.receive(desk, subject="Invoice")
    await world.run_jobs()
    assert (await listed(world, desk.key, unanswered=True), called(world)) == (ids(invoice), ["after"])


async def test_an_agent_step_waits_while_its_thread_is_with_the_owner(world):
    desk, _ = await delivering(world, AGENT, hook("after"))
    world.model.respond = lambda prompt: calls(
        "arinova_email_escalate", inboundId=selected_id(prompt.turns[0].text), reason="A refund"
    )
    first = await world.receive(desk)
    await world.run_jobs()
    second = await world.receive(desk, after=first)
    await let_pass(world, hours=1)
    assert (called(world), await reason_of(world, second)) == (["after"], Reason.ESCALATED)

    world.model.respond = answers_the_mail
    await hand_back(world.core, desk.owner, desk.agent.id, first.thread_key)
    await world.run_jobs()

    assert "step-words" in world.model.prompts[-1].system
    assert (called(world), (await world.fresh(second)).answered) == (["after"] * 2, True)


async def test_an_agent_step_goes_on_when_the_mail_is_answered_without_a_run(world):
    desk, _ = await delivering(world, AGENT, hook("after"))
    await world.set_limits(desk, budget_day=0)
    mail = await world.receive(desk)
    await let_pass(world, hours=1)
    assert (await reason_of(world, mail), called(world)) == (Reason.BUDGET, [])

    await world.act(desk.key, "reply", inboundId=mail.id, text="Hi")
    await let_pass(world, minutes=15)

    assert (await reason_of(world, mail), called(world)) == (Reason.PENDING_APPROVAL, ["after"])


async def test_mail_for_an_inactive_workflow_is_kept_charged_and_can_be_tried_again(world):
    desk, flow = await delivering(world, hook("a"))
    await change(world, desk, flow, active=False)
    mail = await world.receive(desk)
    await retry(world, desk, mail)
    assert (mail.status, await reason_of(world, mail)) == (Status.DISPATCHED, Reason.WORKFLOW_INACTIVE)

    await change(world, desk, flow, active=True)
    await retry(world, desk, mail)

    assert (await only_run(world)).idempotency_key == str(mail.id)
    assert (called(world), await debits(world), world.model.prompts) == (["a"], [EntryKind.INBOUND], [])
    with refused("resource_conflict"):
        await retry(world, desk, mail)


async def test_a_workflow_runs_ten_times_an_hour_unless_the_operator_allows_more(world):
    desk, _ = await delivering(world, ABOUT_INVOICE)
    batches = await asyncio.gather(*(world.deliver(compose(desk.address), desk.address) for _ in range(12)))
    skipped = await world.all(InboundEmail, reason=Reason.WORKFLOW_RATE_LIMITED)
    assert (len(batches), len(skipped), len(await world.all(WorkflowRun))) == (12, 2, 12)
    neighbour = await world.desk(owner=desk.owner, workflow_id=(await create(world, desk.owner, AGENT)).id)
    assert (await world.receive(neighbour)).reason is Reason.WORKFLOW_RUNNING

    await world.set_limits(desk, workflow_runs_per_hour=11)
    for mail in skipped:
        await retry(world, desk, mail)
    reasons = [await reason_of(world, mail) for mail in skipped]
    assert reasons == [Reason.WORKFLOW_UNMATCHED, Reason.WORKFLOW_RATE_LIMITED]

    world.advance(hours=1)
    await retry(world, desk, skipped[1])
    assert await reason_of(world, skipped[1]) is Reason.WORKFLOW_UNMATCHED


def test_the_hourly_limit_has_a_setting_of_its_own_name():
    assert load_settings({"WORKFLOW_RUNS_PER_HOUR": "50"}).default_limits.workflow_runs_per_hour == 50


async def test_a_narrower_allowlist_keeps_mail_from_the_workflow(world):
    desk, _ = await delivering(world, hook("a"))
    await world.change(desk, allowlist=["other@example.com"])
    assert (await world.receive(desk)).reason is Reason.NOT_ALLOWLISTED
    assert await world.all(WorkflowRun) == []


async def test_deleting_a_workflow_returns_the_inbox_to_its_agent(world):
    desk, flow = await delivering(world, hook("a"))
    cut_short = await world.receive(desk)

    await world.services.workflows.delete(desk.owner, flow.id)
    later = await world.receive(desk)
    await world.run_jobs()

    inbox = await world.fresh(desk.inbox)
    assert (inbox.delivery_mode, inbox.workflow_id, called(world)) == (DeliveryMode.AGENT, None, [])
    assert (await world.fresh(later)).answered
    assert await reason_of(world, cut_short) is Reason.WORKFLOW_MISSING
    await retry(world, desk, cut_short)
    assert (await world.fresh(cut_short)).answered


async def test_mail_that_races_a_deletion_is_never_left_without_a_path(postgres_world):
    world = postgres_world
    desk, flow = await delivering(world, hook("a"))

    async def stream():
        for _ in range(5):
            await world.receive(desk)

    await world.receive(desk)
    await asyncio.gather(stream(), stream(), world.services.workflows.delete(desk.owner, flow.id))

    assert {mail.reason for mail in await world.all(InboundEmail)} == {Reason.WORKFLOW_MISSING, Reason.QUEUED}


async def test_triggers_fire_on_quarantine_and_release_with_ids_alone(world):
    desk, events = await world.desk("mcp"), []
    await create(world, desk.owner, hook("held"), triggers=["email.quarantined"])
    await create(world, desk.owner, hook("released"), triggers=["email.released"])
    await create(world, desk.owner, hook("inactive"), triggers=["email.released"], active=False)
    await create(world, await world.owner(), hook("foreign"), triggers=["email.quarantined"])

    with world.services.events.subscribe(desk.owner.owner_id, events.append):
        await world.receive(desk)
        held = await world.receive(desk, FORGED)
        await world.run_jobs()
        assert await reason_of(world, held) is Reason.UNAUTHENTICATED
        for _ in range(2):
            await release(world, desk, held)
        await world.run_jobs()
        await until(lambda: any(event.type == "email.released" for event in events))

    sources = ["email.quarantined", "email.released"]
    about = {"inboxId": str(desk.inbox.id), "inboundEmailId": str(held.id), "reason": "unauthenticated"}
    assert [event.type for event in events if event.type.startswith("email.")] == sources
    assert [run.payload for run in await world.all(WorkflowRun)] == [{"source": s, **about} for s in sources]
    assert (called(world), await reason_of(world, held)) == (["held", "released"], Reason.AWAITING_AGENT)


async def test_a_trigger_over_the_limit_is_recorded_as_skipped(world):
    desk = await world.desk()
    await world.set_limits(desk, workflow_runs_per_hour=1)
    await create(world, desk.owner, hook("held"), triggers=["email.quarantined"])
    for _ in range(2):
        await world.receive(desk, FORGED)
    await world.run_jobs()
    assert [run.state for run in await world.all(WorkflowRun)] == ["succeeded", "skipped"]


async def test_a_trigger_cannot_be_added_to_a_workflow_with_an_agent_step(world):
    desk, flow = await delivering(world, AGENT)
    with refused("invalid_request", "no access to mail"):
        await change(world, desk, flow, triggers=["email.quarantined"])


async def test_released_mail_takes_the_path_of_that_moment(world):
    desk = await world.desk()
    held = await world.receive(desk, "stranger@example.net")
    await world.change(desk, workflow_id=(await create(world, desk.owner, hook("a"))).id)

    await release(world, desk, held)
    await world.run_jobs()

    assert (called(world), world.model.prompts) == (["a"], [])
    assert "matchedPattern" not in (await only_run(world)).payload
