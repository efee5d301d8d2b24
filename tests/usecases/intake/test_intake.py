import asyncio

import pytest

from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents import context
from mailward.domain.agents.conversations import Conversation, Subtype, ThreadSession
from mailward.domain.errors import Code, QuarantineFull, Refusal, TryLater
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import DeliveryMode, Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.intake import receiving, triage
from mailward.domain.usecases.money import points
from tests.support.mails import CUSTOMER, compose
from tests.support.polling import until
from tests.support.postgres import sql
from tests.support.raw_mail import FROM, multipart, plain
from tests.support.world import FORGED


async def balance(world, desk):
    return (await world.get(Owner, desk.owner.owner_id)).paid_points


async def release(world, desk, mail, allow_sender=False):
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, allow_sender)
    return await world.fresh(mail)


async def test_creating_an_inbox_writes_the_inbox_and_nothing_else(world):
    owner = await world.owner()
    agent = await world.services.agents.create(owner, "Support", "mcp", None)
    before = {kind: len(await world.all(kind)) for kind in TABLES if kind.__name__ != "Tally"}

    inbox = await inbox_settings.create_inbox(world.core, owner, agent.id, inbox_settings.InboxChanges())

    assert [kind for kind, count in before.items() if len(await world.all(kind)) != count] == [Inbox]
    assert (inbox.delivery_mode, inbox.allowlist) == (DeliveryMode.AGENT, ())


async def test_admitted_mail_commits_with_its_debit_session_and_wakeup(world):
    desk = await world.desk()
    first = await world.receive(desk)
    second = await world.receive(desk, after=first)

    assert (first.status, first.reason, first.matched_pattern) == (
        Status.DISPATCHED,
        Reason.QUEUED,
        "*@example.com",
    )
    assert await balance(world, desk) == 998
    (session,), (conversation,) = await world.all(ThreadSession), await world.all(Conversation)
    assert session.thread_key == conversation.id == first.thread_key == second.thread_key
    assert (conversation.subtype, conversation.hidden) == (Subtype.EMAIL_THREAD, True)
    job = world.take_job()
    assert (job.kind, job.subject_id) == (JobKind.WAKE, first.thread_key)


@pytest.mark.parametrize(
    ("inbox", "mail", "reason"),
    [
        ({}, {"sender": FORGED}, Reason.UNAUTHENTICATED),
        ({}, {"sender": f"{CUSTOMER}, second@example.com"}, Reason.UNAUTHENTICATED),
        ({"allowlist": ["*"]}, {"sender": None}, Reason.UNAUTHENTICATED),
        ({}, {"sender": "stranger@example.net"}, Reason.NOT_ALLOWLISTED),
        ({"allowlist": []}, {}, Reason.NOT_ALLOWLISTED),
        ({}, {"Auto_Submitted": "auto-replied"}, Reason.AUTOMATIC),
        ({"allowlist": ["*"]}, {"List_Id": "<news.example.com>"}, Reason.AUTOMATIC),
        ({"paused": True}, {}, Reason.PAUSED),
    ],
)
async def test_held_mail_is_free_shows_why_and_wakes_nobody(world, inbox, mail, reason):
    desk = await world.desk(**inbox)
    held = await world.receive(desk, **mail)

    assert (held.status, held.reason) == (Status.QUARANTINED, reason)
    assert await balance(world, desk) == 1_000
    assert (world.take_job(), await world.all(Conversation)) == (None, [])


async def test_mail_beyond_the_balance_is_held_even_within_one_batch(world):
    desk = await world.desk(owner=await world.owner(points=3))
    mails = await asyncio.gather(*(world.receive(desk) for _ in range(5)))

    assert [mail.reason for mail in mails].count(Reason.INSUFFICIENT_CREDIT) == 2
    assert await balance(world, desk) == 0


async def test_automatic_mail_from_a_named_address_is_dispatched_and_never_answered(world):
    desk = await world.desk(allowlist=[CUSTOMER])
    mail = await world.receive(desk, Auto_Submitted="auto-generated")
    await world.run_jobs()

    assert (mail.status, (await world.fresh(mail)).reason) == (Status.DISPATCHED, Reason.AUTOMATIC)
    assert world.transport.attempts == []


async def test_the_inbox_never_answers_itself(world):
    desk = await world.desk(allowlist=["*"], reply_policy="auto")
    await world.receive(desk)
    await world.run_jobs()
    (sent,) = world.transport.sent

    from_itself = await world.receive(desk, desk.address.replace("@", "+loop@"))
    echoed = await world.receive(desk, Message_ID=sent.header_id)
    assert (from_itself.reason, echoed.reason) == (Reason.OWN_MAIL, Reason.OWN_MAIL)

    await release(world, desk, from_itself)
    await world.run_jobs()
    assert world.transport.sent == [sent]


async def test_routing_follows_the_envelope_whatever_its_case_or_tag(world):
    desk, named_in_headers = await world.desk(), await world.desk()
    tagged = desk.address.upper().replace("@", "+Order-7@")

    (mail,) = await world.deliver(
        compose(named_in_headers.address), tagged, desk.address, "nobody@agents.example"
    )

    assert (mail.inbox_id, mail.recipient) == (desk.inbox.id, desk.address)
    assert (await world.get(MailContent, mail.id)).envelope_recipient == tagged
    assert len(await world.all(InboundEmail)) == 1


async def test_unknown_foreign_and_retired_addresses_store_nothing(world):
    desk = await world.desk()
    assert await world.services.intake.hosts(desk.address)
    await world.services.addresses.rotate(desk.owner, desk.agent.id, False)
    world.services.intake.routes.forget()

    for address in (
        desk.address,
        "nobody@agents.example",
        f"{desk.inbox.slug}@example.net",
        "%@agents.example",
    ):
        assert not await world.services.intake.hosts(address)
        assert await world.deliver(compose(desk.address), address) == []
    assert await world.all(InboundEmail) == []


async def test_a_remembered_route_is_checked_again_before_mail_is_stored(world, monkeypatch):
    desk = await world.desk()
    assert await world.services.intake.hosts(desk.address)
    remembered = await world.services.intake.routes.find(desk.address)
    await world.services.addresses.rotate(desk.owner, desk.agent.id, False)

    async def stale(_, __):
        return remembered

    monkeypatch.setattr(type(world.services.intake.routes), "find", stale)
    with pytest.raises(TryLater):
        await world.receive(desk)
    assert await world.all(InboundEmail) == []


async def test_one_mail_for_two_owners_is_stored_and_charged_for_each(world):
    desks = [await world.desk(), await world.desk()]
    mails = await world.deliver(compose("list@example.com"), *(desk.address for desk in desks))

    assert len({mail.thread_key for mail in mails}) == 2
    assert [await balance(world, desk) for desk in desks] == [999, 999]


async def test_a_replay_reuses_the_first_id_even_through_another_hop_or_at_once(world):
    desk = await world.desk()
    raw = compose(desk.address)
    copies = [raw, raw, b"Received: from relay.example by mx.example\r\n" + raw]

    stored = await asyncio.gather(*(world.deliver(copy, desk.address) for copy in copies))
    stored.append(await world.deliver(raw, desk.address))

    assert len({mail.id for (mail,) in stored}) == 1
    assert await balance(world, desk) == 999


@pytest.mark.parametrize("header_id", [None, "<same@example.com>"])
async def test_a_missing_or_repeated_message_id_loses_no_mail(world, header_id):
    desk = await world.desk()
    mails = [await world.receive(desk, text=text, Message_ID=header_id) for text in ("one", "two")]

    assert len(await world.all(InboundEmail)) == 2
    assert header_id or mails[0].thread_key != mails[1].thread_key


async def test_a_forged_copy_does_not_displace_the_real_mail(world):
    desk = await world.desk()
    raw = compose(desk.address)
    world.sender_check.forged.add("example.com")
    (copy,) = await world.deliver(raw, desk.address)
    world.sender_check.forged.clear()
    (real,) = await world.deliver(raw, desk.address)

    assert (copy.status, real.status) == (Status.QUARANTINED, Status.DISPATCHED)


async def test_a_dns_error_defers_the_mail(world):
    desk = await world.desk()
    world.sender_check.unreachable.add("example.com")
    with pytest.raises(TryLater):
        await world.receive(desk)
    assert await world.all(InboundEmail) == []


async def test_another_sender_or_a_shared_subject_never_joins_a_thread(world):
    desk = await world.desk()
    first = await world.receive(desk, subject="Help")
    others = [
        await world.receive(desk, "outsider@example.com", after=first, References=first.header_id),
        await world.receive(desk, "outsider@example.com", subject="Help"),
        await world.receive(desk, subject="Re: Help"),
    ]
    assert len({mail.thread_key for mail in [first, *others]}) == 4


async def test_any_reference_joins_and_so_does_a_parent_that_comes_late(world):
    desk = await world.desk()
    child = await world.receive(desk, References="<root@example.com> <parent@example.com>")
    parent = await world.receive(desk, Message_ID="<parent@example.com>")
    cousin = await world.receive(
        desk, CUSTOMER.upper(), References="<root@example.com> <unknown@example.com>"
    )

    assert child.thread_key == parent.thread_key == cousin.thread_key


async def test_unauthenticated_mail_is_shown_in_a_thread_but_decides_nothing(world):
    desk = await world.desk()
    real = await world.receive(desk)
    world.sender_check.forged.add("example.com")
    forged = await world.receive(desk, after=real, Message_ID="<planted@example.com>")
    world.sender_check.forged.clear()
    later = await world.receive(desk, In_Reply_To="<planted@example.com>")

    assert forged.thread_key == real.thread_key != later.thread_key


async def test_an_answers_preview_leaves_out_what_it_quotes(world):
    desk = await world.desk()
    text = "Thanks,\nthat helps.\n\nOn Monday, Support wrote:\n" + "> It ships today.\n" * 100
    mail = await world.receive(desk, text=text, In_Reply_To="<earlier@example.com>")

    assert mail.preview == "Thanks, that helps."


async def test_unreadable_mail_is_kept_whole_with_its_cause(world):
    desk = await world.desk()
    raw = FROM + multipart("mixed", *[plain("x")] * 2_000)
    (mail,) = await world.deliver(raw, desk.address)

    assert (mail.status, mail.reason) == (Status.FAILED, Reason.UNREADABLE)
    assert "parts" in mail.reason_detail
    assert await world.services.reading.raw(desk.owner.owner_id, desk.agent.id, mail.id) == raw
    with pytest.raises(Refusal, match="cannot be released"):
        await release(world, desk, mail)


async def test_nul_is_removed_from_every_string_and_kept_in_the_original(world):
    desk = await world.desk()
    raw = compose(
        desk.address, "N~ame <customer@example.com>", "Sub~ject", "Bo~dy", files=[("fi~le", "a/b", b"")]
    )
    raw = raw.replace(b"~", b"\x00")
    (mail,) = await world.deliver(raw, desk.address)

    content = await world.get(MailContent, mail.id)
    assert (mail.sender_name, mail.subject) == ("Name", "Subject")
    assert (content.text.strip(), content.attachments[0].name) == ("Body", "file")
    assert await world.services.reading.raw(desk.owner.owner_id, desk.agent.id, mail.id) == raw


async def test_one_bad_mail_does_not_fail_those_that_share_its_transaction(world, monkeypatch):
    desk = await world.desk()
    real = receiving.content_of

    def fussy(arrival, *rest):
        if arrival.parsed.subject == "bad":
            raise ValueError("cannot be stored")
        return real(arrival, *rest)

    monkeypatch.setattr(receiving, "content_of", fussy)
    await world.services.intake.hosts(desk.address)
    results = await asyncio.gather(
        *(world.receive(desk, subject=subject) for subject in ("one", "bad", "two")), return_exceptions=True
    )

    assert [type(result) for result in results] == [InboundEmail, ValueError, InboundEmail]
    assert await balance(world, desk) == 998


async def test_mail_that_waits_together_shares_a_transaction(postgres_world):
    world, desk = postgres_world, await postgres_world.desk()
    await world.services.intake.hosts(desk.address)
    async with world.core.locked(desk.owner.owner_id):
        first = asyncio.create_task(world.receive(desk))
        await until(lambda: sql(world.database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        others = asyncio.gather(*(world.receive(desk) for _ in range(20)))
        for _ in range(500):  # each mail is read in a turn of the event loop of its own
            await asyncio.sleep(0)
    await asyncio.gather(first, others)

    by_transaction = "SELECT count(*) FROM inbound_emails GROUP BY xmin::text ORDER BY 1"
    assert sql(world.database_url, by_transaction) == [(1,), (20,)]


@pytest.mark.parametrize("limit", [{"quarantineMails": 2}, {"quarantineBytes": 700}])
async def test_a_full_quarantine_defers_held_mail_only(world, limit):
    desk = await world.desk()
    await world.set_limits(desk, **limit)
    results = await asyncio.gather(*(world.receive(desk, FORGED) for _ in range(20)), return_exceptions=True)
    kept = [result for result in results if not isinstance(result, QuarantineFull)]

    assert len(kept) == len(await world.all(InboundEmail)) == 2
    assert (await world.receive(desk)).status is Status.DISPATCHED
    await triage.discard(world.core, desk.owner, desk.agent.id, kept[0].id)
    assert (await world.receive(desk, FORGED)).status is Status.QUARANTINED


async def test_release_dispatches_and_debits_once(world):
    desk = await world.desk()
    held = await world.receive(desk, FORGED)

    released, again = await asyncio.gather(release(world, desk, held), release(world, desk, held))

    assert (released.status, released.reason, released.authenticated) == (
        Status.DISPATCHED,
        Reason.QUEUED,
        False,
    )
    assert released == again
    assert len(await world.all(Entry, kind=EntryKind.INBOUND)) == len(await world.all(ThreadSession)) == 1


async def test_release_overrides_neither_credit_nor_a_pause(world):
    desk = await world.desk(owner=await world.owner(points=0))
    held = await world.receive(desk)
    with pytest.raises(Refusal) as refused:
        await release(world, desk, held)
    assert refused.value.code is Code.INSUFFICIENT_CREDIT

    await points.grant(world.core, desk.owner, desk.owner.owner_id, paid=1, free=0, note="", key=None)
    await world.change(desk, paused=True)
    with pytest.raises(Refusal, match="paused"):
        await release(world, desk, held)
    assert await world.fresh(held) == held

    await world.change(desk, paused=False)
    assert (await release(world, desk, held)).status is Status.DISPATCHED


async def test_release_can_allow_the_sender_but_never_a_pattern(world):
    desk = await world.desk(allowlist=[])
    await release(world, desk, await world.receive(desk), allow_sender=True)
    with pytest.raises(Refusal, match="no plain sender"):
        await release(world, desk, await world.receive(desk, "*@example.com"), allow_sender=True)

    assert (await world.fresh(desk.inbox)).allowlist == (CUSTOMER,)


async def test_discarding_is_for_held_mail(world):
    desk = await world.desk()
    held, admitted = await world.receive(desk, FORGED), await world.receive(desk)

    await triage.discard(world.core, desk.owner, desk.agent.id, held.id)

    assert (await world.fresh(held)).status is Status.DISCARDED
    with pytest.raises(Refusal, match="Only held mail"):
        await triage.discard(world.core, desk.owner, desk.agent.id, admitted.id)


async def test_a_fault_of_ours_shows_on_the_mail_and_lets_the_next_one_run(world, monkeypatch):
    desk = await world.desk()
    first = await world.receive(desk)
    second = await world.receive(desk, after=first)
    with monkeypatch.context() as patch:
        patch.setattr(context, "render", None)
        with pytest.raises(TypeError):
            await world.run_jobs()
    await world.run_jobs()

    assert (await world.fresh(first)).reason is Reason.INTERRUPTED
    assert (await world.fresh(second)).answered
