"""The ledger, and the prices that the operator sets."""

import pytest
from attrs import evolve

from mailward.domain.accounts.identities import AuditEntry
from mailward.domain.errors import Code
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.shared.limits import MAX_AMOUNT, Limits
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox.mail_lists import Folder, GroupBy, MailQuery
from mailward.domain.usecases.money import points
from mailward.domain.usecases.operations import limit_settings
from tests.support.agents import refused
from tests.support.mails import compose
from tests.support.money import PERMANENT, auto_desk, balance, entries, grant, pass_time, reply, start_send
from tests.support.world import FORGED, says


async def debits(world):
    entries = [entry for entry in await world.all(Entry) if entry.kind is not EntryKind.GRANT]
    return sorted((entry.kind, entry.paid, entry.free) for entry in entries)


async def test_mail_replies_and_messages_each_cost_their_own_price(world):
    desk = await world.desk()
    await world.set_limits(desk, inbound_price=2, reply_price=30, message_price=400)
    mail = await world.receive(desk)
    await world.run_jobs()
    world.model.respond = lambda _: says("I told them that it ships.")
    for _ in range(2):
        await discussion.post(
            world.core, desk.thread(mail), Posting("What did you say?", idempotency_key="a")
        )
    await world.run_jobs()

    assert await debits(world) == [
        ("agent_message", -400, 0),
        ("email_inbound", -2, 0),
        ("email_reply", -30, 0),
    ]
    assert await balance(world, desk) == 568


async def test_a_replayed_mail_is_debited_once_and_quarantine_is_free(world):
    desk = await auto_desk(world, points=5)
    raw = compose(desk.address)
    for _ in range(2):
        await world.deliver(raw, desk.address)
    await world.receive(desk, FORGED)

    assert await balance(world, desk) == 4


async def test_mail_without_credit_is_held_and_debited_once_at_release(world):
    desk = await auto_desk(world, points=0)
    mail = await world.receive(desk)
    assert (mail.status, mail.reason) == (Status.QUARANTINED, Reason.INSUFFICIENT_CREDIT)
    with refused(Code.INSUFFICIENT_CREDIT):
        await triage.release(world.core, desk.owner, desk.agent.id, mail.id, False)

    await grant(world, desk, paid=3)
    for _ in range(2):
        await triage.release(world.core, desk.owner, desk.agent.id, mail.id, False)

    assert await balance(world, desk) == 2


async def test_free_points_go_first_and_a_refund_returns_each_to_its_place(world):
    desk = await auto_desk(world, points=10)
    await grant(world, desk, free=3)
    await world.set_limits(desk, reply_price=5)
    mail = await world.receive(desk)
    world.transport.results.append(PERMANENT)

    await reply(world, desk, mail)

    assert await debits(world) == [("email_inbound", 0, -1), ("email_reply", -3, -2), ("refund", 3, 2)]
    assert await balance(world, desk) == 12


async def test_a_refund_is_of_the_price_paid_and_passes_the_ceiling_on_balances(world):
    desk = await auto_desk(world, points=2)
    sending = await start_send(world, reply(world, desk, await world.receive(desk)))
    await world.set_limits(desk, reply_price=50)
    await grant(world, desk, paid=MAX_AMOUNT)
    with refused(Code.CONFLICT):
        await grant(world, desk, free=1)

    assert (await sending.finish(PERMANENT)).refunded
    assert await balance(world, desk) == MAX_AMOUNT + 1


async def test_a_price_of_zero_needs_no_points_and_refunds_none(world):
    desk = await auto_desk(world, points=0)
    await world.set_limits(desk, inbound_price=0, reply_price=0)
    world.transport.results.append(PERMANENT)

    failed = await reply(world, desk, await world.receive(desk))

    assert (failed.attempts, failed.refunded, await world.all(Entry)) == (1, False, [])


async def test_a_grant_with_a_key_happens_once_for_each_owner(world):
    desk, other = await auto_desk(world, points=0), await auto_desk(world, points=0)

    assert await grant(world, desk, 5, key="invoice") == await grant(world, desk, 5, key="invoice")
    await grant(world, other, 7, key="invoice")
    with refused(Code.CONFLICT):
        await grant(world, desk, 6, key="invoice")
    for paid, free in ((0, 0), (-1, 5)):
        with refused(Code.INVALID):
            await grant(world, desk, paid, free)

    assert (await balance(world, desk), await balance(world, other)) == (5, 7)


async def test_a_debit_is_undone_once_whether_by_reversal_or_refund(world):
    desk = await auto_desk(world, points=10)
    sending = await start_send(world, reply(world, desk, await world.receive(desk)))
    (debit,) = await entries(world, EntryKind.REPLY)

    first, second = [await points.reverse(world.core, desk.owner, debit.id, "Goodwill") for _ in range(2)]
    await sending.finish(PERMANENT)

    assert first == second
    assert await balance(world, desk) == 9
    assert len(await world.all(AuditEntry, action="points.reversed")) == 1
    with refused(Code.CONFLICT):
        await points.reverse(world.core, desk.owner, first.id, "")


async def test_a_grant_that_is_partly_spent_cannot_be_reversed(world):
    desk = await auto_desk(world, points=0)
    spent = await grant(world, desk, free=2)
    unspent = await grant(world, desk, paid=9)
    await world.receive(desk)

    with refused(Code.CONFLICT):
        await points.reverse(world.core, desk.owner, spent.id, "")
    await points.reverse(world.core, desk.owner, unspent.id, "")

    assert await balance(world, desk) == 1


@pytest.mark.parametrize("wrong", [{"replyPrise": 1}, {"inboundPrice": -1}, {"retentionDays": 10**6}])
async def test_settings_change_together_or_not_at_all(world, wrong):
    desk = await auto_desk(world)
    await limit_settings.change_limits(world.core, desk.owner, {" Reply-Price ": 7, "message_price": 8})
    await world.set_limits(desk, messagePrice=None)

    with refused(Code.INVALID):
        await world.set_limits(desk, replyPrice=9, **wrong)

    assert await limit_settings.current_limits(world.core) == Limits(reply_price=7)


async def test_reply_limits_never_quarantine_mail_and_an_old_rate_limited_row_stays_readable(world):
    desk = await world.desk()
    await world.set_limits(desk, replies_per_inbox_hour=0, replies_per_recipient_day=0)
    for _ in range(3):
        await world.receive(desk)
    await pass_time(world)
    assert {(m.status, m.reason) for m in await world.all(InboundEmail)} == {
        (Status.DISPATCHED, Reason.REPLY_LIMIT)
    }

    old = evolve(await world.receive(desk, FORGED), reason=Reason.RATE_LIMITED)
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.save(old)

    query = MailQuery(folder=Folder.QUARANTINE, group_by=GroupBy.MESSAGE)
    page = await world.services.lists.page(desk.owner.owner_id, desk.agent.id, query)
    assert [found.listed.mail for found in page.items] == [old]
    assert (await world.services.reading.mail(desk.owner.owner_id, desk.agent.id, old.id)).mail == old
