"""Bounces, complaints and the suppression list, and threads across providers."""

from itertools import permutations
from uuid import uuid4

import pytest

from mailward.domain.errors import Code
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.money.ledger import EntryKind
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies.reply import Suppression
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.replies import suppressions
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.agents import reason_of, refused
from tests.support.mails import CUSTOMER
from tests.support.money import (
    ACCEPTED,
    TRANSIENT,
    UNKNOWN,
    auto_desk,
    balance,
    entries,
    only,
    pass_time,
    reply,
    start_send,
)


def report_mail(
    desk, quoted_id, *, recipient=CUSTOMER, status="5.1.1", action="failed", complaint=False, references=()
):
    """After RFC 3464, or RFC 5965 for a complaint."""
    kind = "feedback-report" if complaint else "delivery-status"
    bounce = f"Reporting-MTA: dns; mx.example.com\n\nFinal-Recipient: rfc822; {recipient}\nAction: {action}"
    fields = "Feedback-Type: abuse\nVersion: 1" if complaint else f"{bounce}\nStatus: {status}"
    text = f"""From: mailer-daemon@mx.example.com
To: {desk.address}
Subject: Report
Message-ID: <{uuid4().hex}@mx.example.com>
Content-Type: multipart/report; report-type={kind}; boundary=part

--part
Content-Type: text/plain

About your mail.
--part
Content-Type: message/{kind}

{fields}

--part
Content-Type: text/rfc822-headers

To: {recipient}
Message-ID: {quoted_id}
References: {" ".join(references)}

--part--
"""
    return text.replace("\n", "\r\n").encode()


async def mail_report(world, desk, quoted_id, **parts):
    (mail,) = await world.deliver(report_mail(desk, quoted_id, **parts), desk.address, return_path="")
    return mail


def event(world, about, trouble):
    return world.services.sink.report(
        DeliveryReport(trouble, (f"memory-{about.id}",), "Said so.", (CUSTOMER,))
    )


async def answered(world, *results):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.results += results
    return desk, mail, await reply(world, desk, mail)


async def listed(world, desk):
    page = await suppressions.suppressed_addresses(world.core, desk.owner.owner_id, PageRequest())
    return [(each.address, each.trouble) for each in page.items]


@pytest.mark.parametrize("by_mail", [False, True], ids=["event", "report mail"])
@pytest.mark.parametrize(
    ("trouble", "parts", "state", "why"),
    [
        (Trouble.HARD_BOUNCE, {}, ReplyState.PERMANENT_ERROR, Reason.DELIVERY_FAILED),
        *(
            (Trouble.UNDELIVERED, {"status": status}, ReplyState.PERMANENT_ERROR, Reason.DELIVERY_FAILED)
            for status in ("5.2.2", "5.7.1", "5.1.8")
        ),
        (Trouble.SOFT_BOUNCE, {"status": "4.4.1", "action": "delayed"}, ReplyState.SENT, None),
        (Trouble.COMPLAINT, {"complaint": True}, ReplyState.SENT, None),
    ],
)
async def test_a_report_updates_its_reply_once_however_often_it_comes(
    world, by_mail, trouble, parts, state, why
):
    desk, mail, sent = await answered(world)

    for _ in range(2):
        if by_mail:
            held = await mail_report(world, desk, sent.header_id, **parts)
            assert (held.status, held.reason) == (Status.QUARANTINED, Reason.AUTOMATIC)
        else:
            await event(world, sent, trouble)

    sent, bounced = await world.fresh(sent), state is ReplyState.PERMANENT_ERROR
    assert (sent.state, sent.trouble, sent.refunded, await reason_of(world, mail)) == (
        state,
        trouble,
        bounced,
        why,
    )
    assert await balance(world, desk) == 98 + bounced
    suppresses = trouble in (Trouble.HARD_BOUNCE, Trouble.COMPLAINT)
    assert await listed(world, desk) == ([(CUSTOMER, trouble)] if suppresses else [])


async def test_reports_end_in_the_same_state_in_any_order(world):
    for order in permutations(Trouble):
        desk, _, sent = await answered(world)
        for trouble in order:
            await event(world, sent, trouble)

        sent = await world.fresh(sent)
        assert (sent.state, sent.trouble) == (ReplyState.PERMANENT_ERROR, Trouble.COMPLAINT), order
        assert (await listed(world, desk), await balance(world, desk)) == (
            [(CUSTOMER, Trouble.COMPLAINT)],
            99,
        )


async def test_a_forged_report_changes_nothing(world):
    desk, mail, sent = await answered(world)
    other = await reply(world, desk, await world.receive(desk, "other@example.com"))

    await mail_report(world, desk, f"<mailward.{'0' * 32}@agents.example>")
    await mail_report(world, desk, mail.header_id)
    # Another correspondent knows an id of ours, but only one that we sent to them.
    await mail_report(world, desk, other.header_id)
    await mail_report(world, desk, other.header_id, complaint=True)
    await world.services.sink.report(DeliveryReport(Trouble.COMPLAINT, ("\x00", "")))

    assert (await world.fresh(sent), await world.fresh(other)) == (sent, other)
    assert (await listed(world, desk), await entries(world, EntryKind.REFUND)) == ([], [])


async def test_a_bounce_with_a_replaced_message_id_finds_its_reply_and_not_an_earlier_one(world):
    desk, _, first = await answered(world)
    follow_up = await world.receive(desk, References=" ".join((*first.reference_ids, first.header_id)))
    second = await reply(world, desk, follow_up)
    assert first.header_id in second.reference_ids

    await mail_report(world, desk, "<replaced@provider.example>", references=second.reference_ids)

    assert [(await world.fresh(each)).trouble for each in (first, second)] == [None, Trouble.HARD_BOUNCE]


@pytest.mark.parametrize(
    ("parts", "state"),
    [
        ({}, ReplyState.PERMANENT_ERROR),
        ({"status": "4.4.1", "action": "delayed"}, ReplyState.SENT),
        ({"complaint": True}, ReplyState.SENT),
    ],
)
async def test_any_report_ends_the_doubt_about_an_unknown_outcome(world, parts, state):
    desk, mail, unknown = await answered(world, UNKNOWN)

    await mail_report(world, desk, unknown.header_id, **parts)

    known = await world.fresh(unknown)
    assert (known.state, known.outcome_unknown) == (state, False)
    assert await reason_of(world, mail) is not Reason.DELIVERY_UNKNOWN


async def test_a_bounce_that_overtakes_the_transports_answer_stands(world):
    desk = await auto_desk(world)
    sending = await start_send(world, reply(world, desk, await world.receive(desk)))

    await mail_report(world, desk, world.transport.attempts[0].header_id)

    assert (await sending.finish(ACCEPTED)).state is ReplyState.PERMANENT_ERROR
    assert await balance(world, desk) == 99


async def test_a_suppressed_address_gets_nothing_until_its_owner_clears_it(world):
    desk, _, sent = await answered(world)
    await event(world, sent, Trouble.COMPLAINT)
    hosted, stranger = await world.desk(owner=desk.owner), await auto_desk(world)
    mail = await world.receive(hosted)
    await world.run_jobs()
    assert (await reason_of(world, mail), len(world.transport.attempts)) == (Reason.SUPPRESSED, 1)
    assert (await reply(world, stranger, await world.receive(stranger))).state is ReplyState.SENT
    entry = await only(world, Suppression)
    with refused(Code.NOT_FOUND):
        await suppressions.clear_suppression(world.core, stranger.owner, entry.id)

    await suppressions.clear_suppression(world.core, desk.owner, entry.id)
    await event(world, sent, Trouble.COMPLAINT)
    await triage.retry(world.core, desk.owner, hosted.agent.id, mail.id)
    await world.run_jobs()

    assert await listed(world, desk) == []
    assert (await world.fresh(mail)).answered


async def test_suppression_stops_replies_that_were_already_waiting(world):
    desk, mail, sent = await answered(world)
    world.transport.results.append(TRANSIENT)
    delayed = await reply(world, desk, mail, "More.", followUp=True)
    guarded = await world.desk("mcp", owner=desk.owner)
    draft = await reply(world, guarded, await world.receive(guarded))

    await event(world, sent, Trouble.COMPLAINT)
    await pass_time(world, minutes=1)

    with refused(Code.CONFLICT):
        await world.services.replies.approve(desk.owner, guarded.agent.id, draft.id, False)
    delayed = await world.fresh(delayed)
    assert (delayed.state, delayed.refunded, len(world.transport.sent)) == (
        ReplyState.PERMANENT_ERROR,
        True,
        1,
    )


async def test_a_thread_survives_replaced_message_ids_and_a_change_of_provider(world):
    desk = await auto_desk(world)
    first = await world.receive(desk, Message_ID=None)
    world.transport.results.append(SendResult(Outcome.ACCEPTED, delivered_ids=("<one@first.example>",)))
    await reply(world, desk, first)
    # This mail program keeps only the id that it saw, which the first provider told us.
    second = await world.receive(desk, In_Reply_To="<one@first.example>", Message_ID=None)
    world.transport.name = "second"
    await reply(world, desk, second)
    # The second provider replaces the id without telling us.
    own_reference = world.transport.sent[-1].references[-1]
    chain = {"In_Reply_To": "<two@second.example>", "References": f"{own_reference} <two@second.example>"}

    third = await world.receive(desk, **chain)
    intruder = await world.receive(desk, "other@example.com", **chain)

    assert first.thread_key == second.thread_key == third.thread_key != intruder.thread_key
