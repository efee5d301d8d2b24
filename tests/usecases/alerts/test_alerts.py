import asyncio
import logging
from datetime import timedelta
from uuid import uuid4

import pytest
from attrs import evolve

from mailward.adapters.mail.compose import compose as as_mime
from mailward.domain.accounts.people import Member, MemberRole, Role
from mailward.domain.alerts.recipients import Frequency
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.inbox import Alias, ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies.reply import ReplySlot
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.accounts import sign_in
from mailward.domain.usecases.alerts import choices
from mailward.domain.usecases.intake.second_tries import admit_again
from mailward.domain.usecases.replies.escalation import take_over
from mailward.domain.usecases.team import members
from mailward.domain.usecases.workflows.definitions import NewWorkflow
from mailward.domain.workflows.workflow import WorkflowRun
from mailward.entrypoints.views.alerts import alert_status
from tests.support.decisions import approve, from_many, hosted_reply, reject
from tests.support.servers.outside import Endpoint
from tests.support.world import DOMAIN, FORGED, World

BUSY = SendResult(Outcome.TRANSIENT, "451 Busy")


async def sweep(world):
    alerts = world.services.alerts
    await alerts.notice()
    await alerts.tell_people()
    await alerts.tell_channels()


async def told_within(world, **span):
    """The alerts that are mailed by a sweep now, and by another after that time."""
    before = len(world.transport.sent)
    await sweep(world)
    world.advance(**span)
    await sweep(world)
    return [mail for mail in world.transport.sent[before:] if not mail.is_reply]


def reviewed(world, **changes):
    return world.desk(reply_policy=ReplyPolicy.REVIEW, **changes)


async def add_member(world, desk, email):
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.add(member := Member(uuid4(), work.owner.id, email, Role.REVIEWER, work.now))
    return evolve(desk.owner, member=member.person)


async def status(world, caller):
    return alert_status(await choices.of_person(world.services.alerts, caller))


async def test_the_first_need_is_told_at_once_and_later_news_after_15_minutes(world):
    desk = await reviewed(world)
    await hosted_reply(world, desk)
    (first,) = await told_within(world, seconds=15)
    assert first.subject == "[Mailward alert] 1 mail needs a person"
    assert f"http://127.0.0.1:8025/email?tab=needs_you&inbox={desk.inbox.id}" in first.text

    await hosted_reply(world, desk)
    assert await told_within(world, minutes=14, seconds=58) == []
    (second,) = await told_within(world, seconds=1)
    assert "- 2 mails (1 new): A draft waits for your approval." in second.text

    assert await told_within(world, hours=5) == []
    await hosted_reply(world, desk)
    assert len(await told_within(world, seconds=15)) == 1


async def test_an_alert_holds_nothing_of_a_senders_and_costs_nothing(world):
    desk = await world.desk("mcp")
    await world.set_limits(desk, replies_per_inbox_hour=0)
    mail = await world.receive(desk, "Zebra <zebra@example.com>", subject="Zebra", text="Zebra")
    await world.act(desk.key, "escalate", inboundId=mail.id, reason="Zebra")
    ledger = await world.all(Entry)

    (alert,) = await told_within(world, seconds=15)

    assert "handed this thread" in alert.text
    assert b"zebra" not in as_mime(alert).lower()
    assert (await world.all(Entry), await world.all(ReplySlot)) == (ledger, [])


async def test_what_was_dealt_with_before_the_alert_is_no_news(world):
    desk = await reviewed(world)
    _, draft = await hosted_reply(world, desk)
    await sweep(world)
    await approve(world, desk, draft)
    assert await told_within(world, minutes=1) == []

    await hosted_reply(world, desk)
    assert len(await told_within(world, seconds=15)) == 1
    _, draft = await hosted_reply(world, desk)
    await sweep(world)
    await reject(world, desk, draft)
    assert await told_within(world, minutes=20) == []


async def test_taking_a_thread_over_is_no_news_but_new_mail_in_it_is(world):
    desk = await reviewed(world)
    mail, _ = await hosted_reply(world, desk)
    await sweep(world)
    await take_over(world.core, desk.owner, desk.agent.id, mail.thread_key)
    assert await told_within(world, minutes=1) == []

    await world.receive(desk, after=mail)
    (alert,) = await told_within(world, seconds=15)
    assert "- 2 mails (1 new): " in alert.text


async def test_each_person_gets_what_they_chose_and_another_owner_nothing(world):
    desk, _ = await reviewed(world, time_zone="Asia/Tokyo"), await reviewed(world)
    daily, never, _ = [await add_member(world, desk, f"{name}@shop.example") for name in ("d", "n", "usual")]
    await choices.choose(world.core, daily, Frequency.DAILY)
    await choices.choose(world.core, never, Frequency.NEVER)
    await hosted_reply(world, desk)

    async def recipients(**span):
        return {mail.recipient for mail in await told_within(world, **span)}

    assert await recipients(seconds=15) == {(await status(world, desk.owner)).to, "usual@shop.example"}
    # It is just past 21:00 in Tokyo.
    assert await recipients(hours=10, minutes=59) == set()
    assert await recipients(minutes=1) == {"d@shop.example"}
    assert await recipients(hours=23) == set()
    assert await recipients(hours=1) == {"d@shop.example"}


async def test_a_removed_member_is_not_told(world):
    desk = await reviewed(world)
    member = await add_member(world, desk, "gone@shop.example")
    await hosted_reply(world, desk)
    await sweep(world)
    async with world.core.locked(desk.owner.owner_id) as work:
        await work.tx.delete(Member, id=member.person_id)

    assert [mail.recipient[:5] for mail in await told_within(world, seconds=15)] == ["owner"]


async def test_a_backlog_is_news_when_it_forms_or_grows(world):
    desk = await world.desk()
    await world.set_limits(desk, replies_per_inbox_hour=1)
    await from_many(world, desk, 3)
    await world.run_jobs()

    (first,) = await told_within(world, seconds=15)
    assert (
        first.subject.endswith("Mail is held up by a reply limit")
        and "2 mails wait for a reply limit." in first.text
    )
    assert await told_within(world, minutes=16) == []

    await from_many(world, desk, 1)
    await world.run_jobs()
    (second,) = await told_within(world, seconds=15)
    assert "3 mails wait for a reply limit." in second.text


async def test_a_full_quarantine_is_news_and_a_pause_or_spam_is_not(world):
    desk = await world.desk(paused=True)
    await world.receive(desk)
    await world.receive(desk, FORGED)
    assert await told_within(world, seconds=15) == []

    await world.set_limits(desk, quarantine_mails=1)
    (alert,) = await told_within(world, seconds=15)
    assert "The quarantine is full of unverified mail" in alert.text


async def test_a_failed_alert_shows_and_is_tried_again_with_the_latest_counts(world):
    desk = await reviewed(world)
    await hosted_reply(world, desk)
    world.transport.results += [BUSY, BUSY]
    assert await told_within(world, seconds=15) == await told_within(world, seconds=15) == []
    failing = await status(world, desk.owner)
    assert failing.problem == "The last alert failed. 451 Busy"
    assert failing.next_try_at == world.clock.now() + timedelta(seconds=30)

    await hosted_reply(world, desk)
    (alert,) = await told_within(world, seconds=30)
    assert "2 mails need" in alert.subject
    assert (await status(world, desk.owner)).problem is None


async def test_a_refused_address_is_left_alone_until_it_is_changed(world):
    desk = await reviewed(world)
    await hosted_reply(world, desk)
    world.transport.results.append(SendResult(Outcome.PERMANENT, "550 No such user"))
    assert await told_within(world, seconds=15) == await told_within(world, hours=5) == []

    await choices.change_owner_address(world.core, desk.owner, " Boss@Shop.Example ")
    assert [mail.recipient for mail in await told_within(world, seconds=15)] == ["boss@shop.example"]


async def test_processes_that_sweep_together_send_one_alert_and_fire_one_trigger(postgres_world):
    world = postgres_world
    desk = await reviewed(world)
    await on_needs_owner(world, desk)
    await hosted_reply(world, desk)
    for _ in range(2):
        await asyncio.gather(*(sweep(world) for _ in range(6)))
        world.advance(seconds=15)

    assert (len(world.transport.attempts), len(await world.all(WorkflowRun))) == (1, 1)


async def test_an_alert_whose_process_died_is_repeated_only_after_the_gap(world, monkeypatch):
    desk = await reviewed(world)
    await hosted_reply(world, desk)

    async def die(*_):
        raise SystemError

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(type(world.transport), "send", die)
        await told_within(world, seconds=15)

    assert await told_within(world, minutes=14) == []
    assert len(await told_within(world, minutes=1)) == 1


@pytest.mark.parametrize("problem", ["belongs to an inbox", "placeholder", "MAILWARD_TRANSPORT"])
async def test_an_address_that_cannot_be_told_says_why_and_hears_once_it_can(world, problem):
    desk, other = await reviewed(world), await world.desk()
    typed = {"belongs to an inbox": other.address.replace("@", "+me@"), "placeholder": f"owner@{DOMAIN}"}
    await choices.change_owner_address(world.core, desk.owner, typed.get(problem, "boss@shop.example"))
    world.transport.delivers = problem in typed
    await hosted_reply(world, desk)

    assert await told_within(world, minutes=1) == []
    assert problem in (await status(world, desk.owner)).problem

    world.transport.delivers = True
    await choices.change_owner_address(world.core, desk.owner, "boss@shop.example")
    assert len(await told_within(world, minutes=15)) == 1


async def test_an_alert_that_is_forwarded_or_answered_reaches_no_agent(world):
    desk = await reviewed(world, allowlist=("*", "boss@example.com"))
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.add(Alias("support@shop.example", desk.inbox.id, work.now))
    await hosted_reply(world, desk)
    (alert,) = await told_within(world, seconds=15)
    assert alert.sender.address == "support@shop.example"
    assert b"Auto-Submitted: auto-generated" in as_mime(alert)

    boss, renamed = "boss@example.com", evolve(alert, header_id="<its-own@provider.example>", subject="News")
    back = [
        *await world.deliver(as_mime(alert), desk.address),
        *await world.deliver(as_mime(renamed), desk.address),
        await world.receive(desk, boss, subject="I am away", In_Reply_To=alert.header_id),
        await world.receive(desk, boss, subject=f"Re: {alert.subject}"),
    ]
    async with world.core.locked(desk.owner.owner_id) as work:
        await admit_again(work, desk.inbox, back[-1])
    await world.run_jobs()

    stored = [await world.fresh(mail) for mail in back]
    assert [(mail.status, mail.reason) for mail in stored] == [(Status.QUARANTINED, Reason.ALERT)] * 4
    assert await told_within(world, hours=1) == []


async def on_needs_owner(world, desk):
    steps = [{"type": "webhook", "url": "https://hooks.example/page"}]
    new = {"name": "Page", "steps": steps, "active": True, "triggers": ["email.needs_owner"]}
    await world.services.workflows.create(desk.owner, from_wire(NewWorkflow, new))


async def test_the_trigger_fires_each_time_that_a_mail_comes_to_need_a_person(world):
    desk = await reviewed(world)
    await on_needs_owner(world, desk)
    await choices.choose(world.core, desk.owner, Frequency.NEVER)
    mail, draft = await hosted_reply(world, desk)
    await told_within(world, minutes=1)
    (run,) = await world.all(WorkflowRun)
    ids = {"inboxId": str(desk.inbox.id), "inboundEmailId": str(mail.id)}
    assert run.payload == {"source": "email.needs_owner", **ids, "reason": "pending_approval"}

    await reject(world, desk, draft, redraft=True)
    await world.run_jobs()
    await sweep(world)
    await world.run_jobs()
    assert len(world.callbacks.posted) == 2


async def test_the_owners_address_must_be_free_and_is_theirs_alone_to_change(world):
    desk, other = await world.desk(), await world.desk()
    member = await add_member(world, desk, "member@shop.example")
    refused = [
        (desk.owner, (await status(world, other.owner)).to, "resource_conflict"),
        (desk.owner, "Member@shop.example", "resource_conflict"),
        (desk.owner, "nobody", "invalid_request"),
        (member, "mine@shop.example", "forbidden"),
    ]
    for caller, email, code in refused:
        with pytest.raises(Refusal) as raised:
            await choices.change_owner_address(world.core, caller, email)
        assert raised.value.code == code


async def test_a_channel_works_without_the_relay_and_names_no_other_owner(database_url, caplog):
    caplog.set_level(logging.INFO)
    posted = []
    with Endpoint(lambda body: posted.append(body) or {}) as endpoint:
        url = endpoint.url.replace("http", "json") + "/hunter2"
        async with World(database_url).open(alert_urls=(url,)) as world:
            operators, theirs = await reviewed(world), await reviewed(world)
            for desk in (operators, theirs, theirs):
                await hosted_reply(world, desk)
            world.transport.results += [BUSY] * 10
            endpoint.status = 500
            await told_within(world, seconds=15)
            (failing,) = map(alert_status, await choices.of_channels(world.services.alerts))
            endpoint.status = 200
            assert await told_within(world, seconds=15) == await told_within(world, minutes=20) == []

    assert failing.to == "URL 1 (json)"
    assert failing.problem == "The last alert failed. The service answered with status 500."
    _, taken = posted
    assert taken["title"] == "[Mailward alert] 3 mails need a person"
    assert operators.address in taken["message"]
    assert "In other owners' inboxes\n- 2 mails: A draft waits" in taken["message"].replace("\r", "")
    assert theirs.inbox.slug not in taken["message"] and str(theirs.inbox.id) not in taken["message"]
    assert "URL 1 (json) failed" in caplog.text and "hunter2" not in caplog.text


async def test_a_new_kind_of_backlog_skips_the_gap_once(world):
    desk = await reviewed(world)
    drafts = [(await hosted_reply(world, desk))[1] for _ in range(3)]
    assert len(await told_within(world, seconds=15)) == 1

    async def relay_fails(draft):
        world.transport.results.append(BUSY)
        await approve(world, desk, draft)

    world.advance(minutes=4)
    await relay_fails(drafts[0])
    (alert,) = await told_within(world, seconds=15)
    assert alert.subject.endswith("mail is held up by the mail relay")

    await world.run_jobs()
    assert await told_within(world, minutes=1) == []
    await relay_fails(drafts[1])
    assert await told_within(world, minutes=13) == []
    assert len(await told_within(world, minutes=1)) == 1


async def test_a_backlog_that_clears_at_once_lets_no_other_news_skip_the_gap(world):
    desk = await reviewed(world)
    _, draft = await hosted_reply(world, desk)
    await told_within(world, seconds=15)
    await hosted_reply(world, desk)
    world.transport.results.append(BUSY)
    await approve(world, desk, draft)
    await sweep(world)
    world.advance(seconds=10)
    await world.run_jobs()

    assert await told_within(world, minutes=1) == []
    assert len(await told_within(world, minutes=14)) == 1


async def test_an_invited_address_gets_no_alerts_until_somebody_signs_in_as_it(world):
    desk = await reviewed(world)
    invited = await members.invite(world.core, desk.owner, "invited@shop.example", MemberRole.REVIEWER)
    await members.invite(world.core, desk.owner, "added@shop.example", MemberRole.REVIEWER, by_operator=True)
    await hosted_reply(world, desk)

    told = {each.recipient for each in await told_within(world, seconds=15)}
    assert "added@shop.example" in told and "invited@shop.example" not in told
    assert "signed in" in (await status(world, evolve(desk.owner, member=invited.member.person))).problem

    await sign_in.by_link(world.core, invited.link.token, sign_in.Visitor("127.0.0.1"))
    assert "invited@shop.example" in {each.recipient for each in await told_within(world, minutes=15)}
