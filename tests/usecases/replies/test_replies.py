"""The life of a reply: approval, limits, credit, retries, and never a second copy."""

import asyncio
import mailbox
from datetime import timedelta
from email.utils import format_datetime

import pytest

from mailward.adapters.mail import archives
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.adapters.providers.services.maildir import MaildirTransport
from mailward.domain.agents.run import Run
from mailward.domain.errors import Code
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import EntryKind
from mailward.domain.outgoing import Outcome, SendResult
from mailward.domain.replies.reply import MAX_REPLIES_PER_MAIL, Reply, ReplySlot
from mailward.domain.replies.reply_states import Hold, ReplyState
from mailward.domain.usecases.archive import importing
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.agents import details_of, reason_of, refused
from tests.support.decisions import approve, hosted_reply, reject, retry
from tests.support.mails import CUSTOMER, compose
from tests.support.money import (
    ACCEPTED,
    PERMANENT,
    TRANSIENT,
    UNKNOWN,
    auto_desk,
    balance,
    entries,
    grant,
    in_turn,
    only,
    pass_time,
    replies_with,
    reply,
    start_run,
    start_send,
)
from tests.support.world import FORGED, World, says


async def test_the_row_the_debit_and_the_attempt_are_committed_before_the_mail_leaves(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)

    sending = await start_send(world, reply(world, desk, mail))
    row = await only(world, Reply)
    assert (row.state, row.attempts, await balance(world, desk)) == (ReplyState.SENDING, 1, 98)
    assert await reason_of(world, mail) is Reason.SENDING
    assert await reply(world, desk, mail) == row, "a repeat meanwhile starts nothing"

    assert (await sending.finish(ACCEPTED)).state is ReplyState.SENT
    await pass_time(world, hours=1)
    assert (len(world.transport.attempts), await reason_of(world, mail)) == (1, None)


async def test_a_fingerprint_is_one_reply_for_24_hours_even_at_a_limit(world):
    desk = await auto_desk(world)
    await world.set_limits(desk, replies_per_recipient_day=1)
    mail = await world.receive(desk)
    first = await reply(world, desk, mail, "Café hours:\nnine to five")

    world.advance(days=1, microseconds=-1)
    assert await reply(world, desk, mail, " Cafe\u0301  hours: \r\nnine to five\n") == first
    assert (len(world.transport.sent), await balance(world, desk)) == (1, 98)

    world.advance(microseconds=1)
    assert (await reply(world, desk, mail, first.text, followUp=True)).id != first.id
    assert (len(world.transport.sent), await balance(world, desk)) == (2, 97)


async def test_other_words_or_another_mail_are_another_reply(world):
    desk = await auto_desk(world)
    first = await world.receive(desk)
    second = await world.receive(desk, after=first)

    for mail, text in ((first, "Yes."), (first, "No."), (second, "Yes.")):
        await reply(world, desk, mail, text, followUp=True)

    assert len(world.transport.sent) == 3


async def test_an_imported_reply_is_found_by_its_fingerprint_from_the_new_session(world, tmp_path):
    desk = await auto_desk(world)
    date = format_datetime(world.clock.now() - timedelta(hours=23))
    asked = compose(desk.address, Message_ID="<old@example.com>", Date=date)
    answer = compose(CUSTOMER, desk.address, text="It shipped.", In_Reply_To="<old@example.com>", Date=date)
    for name, raw in (("asked.eml", asked), ("answer.eml", answer)):
        (tmp_path / name).write_bytes(raw)
    archive = importing.Archive(
        [each for file in tmp_path.iterdir() for each in archives.scan(file)], archives.load
    )
    await importing.import_mail(world.core, MimeReader({}), desk.owner, desk.agent.id, archive, ())
    mail, imported = await only(world, InboundEmail), await only(world, Reply)
    await discussion.ensure_session(world.core, desk.thread(mail))

    assert await reply(world, desk, mail, "It shipped.") == imported
    assert (world.transport.attempts, await balance(world, desk)) == ([], 100)

    world.advance(hours=1)
    world.transport.results += [TRANSIENT, PERMANENT]
    anew = await reply(world, desk, mail, "It shipped.", followUp=True)
    assert (anew.state, await balance(world, desk)) == (ReplyState.TRANSIENT_ERROR, 99)
    await pass_time(world, minutes=1)
    assert ((await world.fresh(anew)).refunded, await balance(world, desk)) == (True, 100)


async def test_the_discussion_tells_the_four_delivery_states_apart(world):
    desk = await auto_desk(world, points=3)
    mail = await world.receive(desk)
    world.transport.results += [PERMANENT, ACCEPTED, TRANSIENT]
    for text in ("One.", "Two.", "Three."):
        await reply(world, desk, mail, text, followUp=True)
    with refused(Code.INSUFFICIENT_CREDIT):
        await reply(world, desk, mail, "Four.", followUp=True)

    page = await discussion.timeline(world.core, desk.thread(mail), PageRequest())

    assert [(each.state, each.refunded) for _, each in reversed(page.items) if each] == [
        ("permanent_error", True),
        ("sent", False),
        ("transient_error", False),
        ("insufficient_credit", False),
    ]


async def test_a_reply_without_credit_is_kept_uncharged_and_reused_after_a_top_up(world):
    desk = await auto_desk(world, points=1)
    mail = await world.receive(desk)
    for _ in range(2):
        with refused(Code.INSUFFICIENT_CREDIT) as caught:
            await reply(world, desk, mail)
    kept = await only(world, Reply)
    assert details_of(caught.value)["replyId"] == str(kept.id)
    assert (kept.state, await reason_of(world, mail)) == (
        ReplyState.INSUFFICIENT_CREDIT,
        Reason.INSUFFICIENT_CREDIT,
    )
    assert world.transport.attempts == await world.all(ReplySlot) == []

    world.advance(days=3)
    await grant(world, desk, paid=5)
    world.transport.results.append(TRANSIENT)
    states = [(await reply(world, desk, mail)).state for _ in range(3)]

    assert states == [ReplyState.TRANSIENT_ERROR, ReplyState.SENT, ReplyState.SENT]
    assert (await only(world, Reply)).id == kept.id
    assert (len(world.transport.sent), await balance(world, desk)) == (1, 4)


async def test_the_hosted_agents_reply_without_credit_goes_at_the_owners_word(world):
    desk = await world.desk(owner=await world.owner(1))
    mail, kept = await hosted_reply(world, desk)
    assert (len(world.model.prompts), await reason_of(world, mail)) == (1, Reason.INSUFFICIENT_CREDIT)

    await grant(world, desk, free=1)

    assert (await retry(world, desk, kept)).state is ReplyState.SENT
    assert await balance(world, desk) == 0


@pytest.mark.parametrize(
    ("limit", "window", "sender"),
    [
        pytest.param(20, timedelta(hours=1), "customer{}@example.com", id="inbox"),
        pytest.param(5, timedelta(hours=24), "Customer+{}@Example.com", id="recipient"),
    ],
)
async def test_each_default_limit_rolls_and_comes_before_the_debit(world, limit, window, sender):
    desk = await auto_desk(world)
    *mails, over, further = [await world.receive(desk, sender.format(n)) for n in range(limit + 2)]
    opening = world.clock.now() + window
    for mail in mails:
        await reply(world, desk, mail)
        world.advance(seconds=1)
    before = await balance(world, desk)

    world.clock.advance(opening - world.clock.now() - timedelta.resolution)
    with refused(Code.CONFLICT) as caught:
        await reply(world, desk, over)
    assert details_of(caught.value) == {"retryAt": opening.isoformat(), "retryAfterSeconds": 1}
    assert (await balance(world, desk), len(await world.all(Reply))) == (before, limit)
    assert (len(world.transport.attempts), await reason_of(world, over)) == (limit, Reason.AWAITING_AGENT)

    world.advance(microseconds=1)
    assert (await reply(world, desk, over)).state is ReplyState.SENT
    with refused(Code.CONFLICT):
        await reply(world, desk, further)


async def test_a_limit_is_named_before_a_lack_of_credit_and_the_later_opening_is_given(world):
    desk = await auto_desk(world, points=2)
    await world.set_limits(desk, replies_per_inbox_hour=1, replies_per_recipient_day=1)
    mail = await world.receive(desk)
    await reply(world, desk, mail)

    with refused(Code.CONFLICT) as caught:
        await reply(world, desk, mail, "More.", followUp=True)

    assert details_of(caught.value)["retryAfterSeconds"] == 24 * 3_600


async def test_the_recipient_limit_spans_an_owners_inboxes_and_outlives_them(world):
    desk, stranger = await auto_desk(world), await auto_desk(world)
    sibling = await world.desk("mcp", owner=desk.owner, reply_policy=ReplyPolicy.AUTO)
    await world.set_limits(desk, replies_per_recipient_day=1)
    await reply(world, desk, await world.receive(desk))
    await deletion.delete_agent(world.core, desk.owner, desk.agent.id)
    mail = await world.receive(sibling)

    with refused(Code.CONFLICT):
        await reply(world, sibling, mail)
    await reply(world, stranger, await world.receive(stranger))
    await world.set_limits(desk, replies_per_recipient_day=2)
    await reply(world, sibling, mail)

    assert len(world.transport.sent) == 3


async def limited_reply(world):
    desk = await world.desk()
    await world.set_limits(desk, replies_per_inbox_hour=1)
    await hosted_reply(world, desk)
    return desk, *await hosted_reply(world, desk)


async def test_the_hosted_agents_limited_reply_stays_visible_and_goes_when_the_limit_opens(world):
    desk, mail, kept = await limited_reply(world)
    assert (kept.state, await reason_of(world, mail)) == (ReplyState.LIMITED, Reason.REPLY_LIMIT)
    assert await balance(world, desk) == 997
    assert (await retry(world, desk, kept)).state is ReplyState.LIMITED

    await pass_time(world, hours=1)

    assert (await world.fresh(kept)).state is ReplyState.SENT
    assert (len(world.model.prompts), await balance(world, desk)) == (2, 996)


async def test_a_limited_reply_that_newer_mail_overtook_goes_only_at_the_owners_word(world):
    desk, mail, kept = await limited_reply(world)
    in_turn(world, says("Nothing to add."))
    await world.receive(desk, after=mail)

    await pass_time(world, hours=1)

    assert len(world.transport.sent) == 1
    assert await reason_of(world, mail) is Reason.REPLY_OVERTAKEN
    assert (await retry(world, desk, kept)).state is ReplyState.SENT


async def test_a_change_to_review_covers_replies_that_were_held_up(world):
    desk, mail, kept = await limited_reply(world)
    broke = await auto_desk(world, points=1)
    unpaid = await world.receive(broke)
    with refused(Code.INSUFFICIENT_CREDIT):
        await reply(world, broke, unpaid)
    for each in (desk, broke):
        await world.change(each, reply_policy=ReplyPolicy.REVIEW)
    await grant(world, broke, paid=1)

    await pass_time(world, hours=1)

    assert (await reply(world, broke, unpaid)).hold is (await world.fresh(kept)).hold is Hold.REVIEW
    assert (len(world.transport.sent), await reason_of(world, mail)) == (1, Reason.PENDING_APPROVAL)


@pytest.mark.parametrize("policy", ReplyPolicy)
async def test_which_replies_wait_under_each_policy(world, policy):
    desk = await world.desk(reply_policy=policy)
    mail, plain = await hosted_reply(world, desk)
    by_key = await reply(world, desk, mail, "From outside.", followUp=True)
    forged = await world.receive(desk, FORGED)
    await triage.release(world.core, desk.owner, desk.agent.id, forged.id, False)
    await world.run_jobs()
    in_turn(world, says("Understood."))
    await discussion.post(world.core, desk.thread(mail), Posting("Our cost price is 3."))
    await world.run_jobs()
    _, after_notes = await hosted_reply(world, desk, after=mail)

    written = [plain, by_key, await only(world, Reply, inbound_id=forged.id), after_notes]
    holds = {
        ReplyPolicy.GUARDED: [None, Hold.AGENT_KEY, Hold.UNAUTHENTICATED, Hold.PRIVATE_NOTES],
        ReplyPolicy.REVIEW: [Hold.REVIEW] * 4,
        ReplyPolicy.AUTO: [None] * 4,
    }[policy]
    assert [each.hold for each in written] == holds
    assert [each.state is ReplyState.PENDING_APPROVAL for each in written] == list(map(bool, holds))
    assert len(world.transport.sent) == len(await entries(world, EntryKind.REPLY)) == holds.count(None)


async def test_a_draft_is_charged_and_sent_once_at_approval_and_only_by_its_owner(world):
    desk, other = await world.desk(reply_policy=ReplyPolicy.REVIEW), await world.desk()
    mail, draft = await hosted_reply(world, desk)
    world.advance(days=2)
    assert await reply(world, desk, mail, draft.text) == draft, "writing it again does not approve it"
    assert (await reason_of(world, mail), await balance(world, desk)) == (Reason.PENDING_APPROVAL, 999)
    with refused(Code.NOT_FOUND):
        await approve(world, other, draft)
    with refused(Code.CONFLICT):
        await retry(world, desk, draft)

    await asyncio.gather(*(approve(world, desk, draft) for _ in range(3)))
    await reply(world, desk, mail, draft.text)

    assert [sent.text for sent in world.transport.sent] == [draft.text]
    assert (await reason_of(world, mail), await balance(world, desk)) == (None, 998)
    with refused(Code.CONFLICT):
        await reject(world, desk, draft)


async def test_pause_limits_and_credit_apply_at_approval(world):
    desk = await world.desk(owner=await world.owner(1), reply_policy=ReplyPolicy.REVIEW)
    mail, draft = await hosted_reply(world, desk)

    await world.change(desk, paused=True)
    with refused(Code.CONFLICT):
        await approve(world, desk, draft)
    await world.change(desk, paused=False)
    await world.set_limits(desk, replies_per_inbox_hour=0)
    assert (await approve(world, desk, draft)).state is ReplyState.LIMITED

    await world.set_limits(desk, replies_per_inbox_hour=None)
    await world.run_jobs()
    assert await reason_of(world, mail) is Reason.INSUFFICIENT_CREDIT
    await grant(world, desk, paid=1)
    await world.run_jobs()
    assert (await world.fresh(draft)).state is ReplyState.SENT


async def test_newer_mail_makes_a_draft_stale(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    _, elsewhere = await hosted_reply(world, desk)
    first, early = await hosted_reply(world, desk)
    await world.receive(desk, after=first)

    assert [(await world.fresh(each)).stale for each in (elsewhere, early)] == [False, True]
    with refused(Code.CONFLICT) as caught:
        await approve(world, desk, early)
    assert details_of(caught.value) == {"field": "confirmStale"}
    assert (await approve(world, desk, early, even_if_stale=True)).state is ReplyState.SENT


async def test_a_rejected_draft_never_goes_and_costs_nothing(world):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail, draft = await hosted_reply(world, desk)

    assert await reject(world, desk, draft) == await reject(world, desk, draft)
    for let_go in (approve, retry):
        with refused(Code.CONFLICT):
            await let_go(world, desk, draft)
    await world.change(desk, reply_policy=ReplyPolicy.AUTO)
    assert (await reply(world, desk, mail, draft.text)).state is ReplyState.REJECTED
    await pass_time(world, hours=1)

    assert (world.transport.attempts, await balance(world, desk)) == ([], 999)
    assert await reason_of(world, mail) is Reason.REPLY_REJECTED


@pytest.mark.parametrize("text", ["Better words.", "It ships today."])
async def test_a_redraft_runs_the_agent_again_with_no_second_debit(world, text):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail, draft = await hosted_reply(world, desk)
    world.model.respond = replies_with(text)

    await reject(world, desk, draft, redraft=True)
    await world.run_jobs()

    assert "rejected" in world.model.prompts[1].turns[0].text
    assert (await reason_of(world, mail), await balance(world, desk)) == (Reason.PENDING_APPROVAL, 999)


@pytest.mark.parametrize(("redrafts", "words"), [(False, "was rejected"), (True, "asked for already")])
async def test_a_request_for_a_redraft_that_comes_second_is_told_so(world, redrafts, words):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    _, draft = await hosted_reply(world, desk)
    for _ in range(2):
        await reject(world, desk, draft, redraft=redrafts, note="Shorter." * redrafts)

    with refused("resource_conflict", words):
        await reject(world, desk, draft, redraft=True, note="Name the carrier.")


async def test_a_redraft_that_is_asked_for_before_the_run_has_ended_is_not_lost(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    call = await start_run(world)
    await reject(world, desk, await reply(world, desk, mail, "From outside."), redraft=True)
    await world.run_jobs()

    await call.finish(says("Nothing to do."))
    await world.run_jobs()

    assert (await only(world, Reply, state=ReplyState.PENDING_APPROVAL)).hold is Hold.REDRAFT


async def test_a_second_reply_to_answered_mail_can_be_redrafted(world):
    desk = await world.desk()
    mail, _ = await hosted_reply(world, desk)
    in_turn(world, says("I have nothing better."))

    await reject(world, desk, await reply(world, desk, mail, "One more thing.", followUp=True), redraft=True)
    await world.run_jobs()

    assert (len(world.model.prompts), await reason_of(world, mail)) == (2, Reason.NO_NEW_DRAFT)


async def test_blank_replies_replies_to_robots_and_a_pile_of_drafts_are_refused(world):
    desk = await world.desk("mcp", allowlist=(CUSTOMER,))
    mail, robot = await world.receive(desk), await world.receive(desk, Auto_Submitted="auto-replied")
    with refused(Code.INVALID):
        await reply(world, desk, mail, " \r\n")
    with refused(Code.CONFLICT):
        await reply(world, desk, robot)

    for number in range(MAX_REPLIES_PER_MAIL):
        await reply(world, desk, mail, f"Draft {number}.")
    with refused(Code.CONFLICT):
        await reply(world, desk, mail)


async def test_a_transient_failure_backs_off_and_sends_the_same_mail_for_one_debit(world):
    desk = await auto_desk(world)
    await world.set_limits(desk, replies_per_inbox_hour=1)
    mail = await world.receive(desk)
    world.transport.results += [TRANSIENT, TRANSIENT, SendResult(Outcome.TRANSIENT, retry_after_seconds=90)]
    await reply(world, desk, mail)

    for made, wait in enumerate((5, 20, 90), 1):
        await pass_time(world, seconds=wait - 0.5)
        assert (len(world.transport.attempts), await reason_of(world, mail)) == (
            made,
            Reason.DELIVERY_DELAYED,
        )
        await pass_time(world, seconds=0.5)
        assert len(world.transport.attempts) == made + 1

    await pass_time(world, days=1)
    assert world.transport.attempts == world.transport.sent * 4
    assert (await reason_of(world, mail), await balance(world, desk)) == (None, 98)


async def test_retries_end_within_a_day_in_a_refund(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.results += [TRANSIENT] * 50
    delayed = await reply(world, desk, mail)

    for _ in range(8):
        await pass_time(world, hours=3)

    failed = await world.fresh(delayed)
    assert (failed.state, failed.refunded, failed.due_at) == (ReplyState.PERMANENT_ERROR, True, None)
    assert (await reason_of(world, mail), await balance(world, desk)) == (Reason.DELIVERY_FAILED, 99)


async def test_a_permanent_failure_is_refunded_once_and_goes_again_only_at_the_owners_word(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.results.append(SendResult(Outcome.PERMANENT, "550 No\r\n" + "x" * 5_000))

    failed = await reply(world, desk, mail)
    await pass_time(world, hours=1)

    assert await reply(world, desk, mail) == failed
    assert (failed.refunded, len(failed.detail), len(world.transport.attempts)) == (True, 500, 1)
    assert await balance(world, desk) == 99

    world.transport.results.append(PERMANENT)
    assert ((await retry(world, desk, failed)).refunded, await balance(world, desk)) == (True, 99)
    sent = await retry(world, desk, failed)
    assert (sent.state, sent.refunded, await balance(world, desk)) == (ReplyState.SENT, False, 98)
    assert (len(await world.all(ReplySlot)), await reason_of(world, mail)) == (1, None)


async def test_a_delayed_reply_waits_while_its_inbox_is_paused(world):
    desk = await auto_desk(world)
    world.transport.results.append(TRANSIENT)
    await reply(world, desk, await world.receive(desk))
    await world.change(desk, paused=True)

    await pass_time(world, minutes=10)
    assert world.transport.sent == []
    await world.change(desk, paused=False)
    await pass_time(world, minutes=2)

    assert len(world.transport.sent) == 1


async def test_a_failed_reply_shows_on_its_mail_beside_one_that_is_on_its_way(world):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.results += [TRANSIENT, PERMANENT]

    await reply(world, desk, mail, "One.")
    await reply(world, desk, mail, "Two.", followUp=True)
    await world.run_jobs()

    assert await reason_of(world, mail) is Reason.DELIVERY_FAILED


async def unknown_reply(world, *, deduplicates):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    world.transport.deduplicates = deduplicates
    world.transport.results.append(UNKNOWN)
    return desk, mail, await reply(world, desk, mail)


async def test_an_unknown_outcome_keeps_its_debit_and_goes_again_only_at_the_owners_word(world):
    desk, mail, unknown = await unknown_reply(world, deduplicates=False)
    assert (unknown.state, unknown.outcome_unknown) == (ReplyState.TRANSIENT_ERROR, True)

    await pass_time(world, days=3)
    assert await reply(world, desk, mail) == unknown
    with refused(Code.CONFLICT) as caught:
        await retry(world, desk, unknown)
    assert details_of(caught.value) == {"field": "confirmDuplicate"}
    assert (len(world.transport.attempts), await reason_of(world, mail)) == (1, Reason.DELIVERY_UNKNOWN)

    sent = await retry(world, desk, unknown, even_if_unknown=True)
    assert (sent.state, sent.outcome_unknown, await balance(world, desk)) == (ReplyState.SENT, False, 98)


@pytest.mark.parametrize("refusal", [TRANSIENT, PERMANENT], ids=["transient", "permanent"])
async def test_a_later_refusal_does_not_prove_that_an_unknown_attempt_failed(world, refusal):
    desk, mail, unknown = await unknown_reply(world, deduplicates=False)
    world.transport.results.append(refusal)

    await retry(world, desk, unknown, even_if_unknown=True)
    await pass_time(world, hours=1)

    assert (len(world.transport.attempts), await balance(world, desk)) == (2, 98)
    assert await reason_of(world, mail) is Reason.DELIVERY_UNKNOWN


async def test_an_unknown_outcome_is_retried_through_a_transport_that_deduplicates(world):
    desk, mail, _ = await unknown_reply(world, deduplicates=True)

    await pass_time(world, seconds=5)

    assert (len(world.transport.attempts), len(world.transport.sent)) == (2, 1)
    assert (await reason_of(world, mail), await balance(world, desk)) == (None, 98)


@pytest.mark.parametrize("change", ["another provider", "a day later"])
async def test_deduplication_is_not_trusted_where_the_key_is_not_remembered(world, change):
    desk, mail, _ = await unknown_reply(world, deduplicates=True)
    if change == "another provider":
        world.transport.name = "other"

    await pass_time(world, hours=23 if change == "a day later" else 1)
    await reply(world, desk, mail)

    assert (len(world.transport.attempts), await reason_of(world, mail)) == (1, Reason.DELIVERY_UNKNOWN)


async def test_an_old_draft_whose_unknown_outcome_was_let_rest_still_blocks_its_fingerprint(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    draft = await reply(world, desk, mail)
    world.advance(days=2)
    world.transport.results.append(UNKNOWN)
    await approve(world, desk, draft)

    rested = await reject(world, desk, draft)

    assert await reply(world, desk, mail) == rested
    assert (rested.outcome_unknown, await balance(world, desk)) == (True, 998)


@pytest.mark.parametrize(
    ("deduplicates", "attempts", "why"), [(False, 1, Reason.DELIVERY_UNKNOWN), (True, 2, None)]
)
async def test_a_sender_that_died_leaves_an_unknown_outcome(world, deduplicates, attempts, why):
    desk = await auto_desk(world)
    world.transport.deduplicates = deduplicates
    mail = await world.receive(desk)
    await (await start_send(world, reply(world, desk, mail))).die()

    await pass_time(world, seconds=39)
    assert await reason_of(world, mail) is Reason.SENDING
    for _ in range(2):
        await pass_time(world, minutes=10)

    assert (len(world.transport.attempts), await reason_of(world, mail)) == (attempts, why)
    assert await balance(world, desk) == 98


@pytest.mark.parametrize("let_rest", [False, True])
async def test_a_sender_that_was_taken_for_dead_still_records_its_success(world, let_rest):
    desk = await auto_desk(world)
    mail = await world.receive(desk)
    sending = await start_send(world, reply(world, desk, mail))
    await pass_time(world, minutes=1)
    if let_rest:
        await reject(world, desk, await only(world, Reply))

    sent = await sending.finish(ACCEPTED)

    assert (sent.state, sent.outcome_unknown, await reason_of(world, mail)) == (ReplyState.SENT, False, None)


async def test_cancelling_a_run_cannot_recall_its_send(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    sending = await start_send(world, world.run_jobs())

    await discussion.cancel(world.core, desk.owner, desk.thread(mail))
    await sending.finish(ACCEPTED)

    assert ((await only(world, Reply)).state, await reason_of(world, mail)) == (ReplyState.SENT, None)


async def test_a_reply_in_the_maildir_is_not_delivered_and_can_be_sent_later(database_url, tmp_path):
    bare, configured = World(database_url), World(database_url)
    bare.transport = MaildirTransport(tmp_path)
    async with bare.open(), configured.open():
        desk = await bare.desk()
        mail, kept = await hosted_reply(bare, desk)
        await reply(bare, desk, mail)
        assert (kept.state, await reason_of(bare, mail)) == (ReplyState.NOT_DELIVERED, Reason.NOT_DELIVERED)
        assert [each["Message-ID"] for each in mailbox.Maildir(tmp_path)] == [kept.header_id]
        assert not (await bare.fresh(mail)).answered

        configured.advance(days=7)
        configured.transport.results.append(TRANSIENT)
        await retry(configured, desk, kept)
        await pass_time(configured, minutes=1)

        assert (await configured.fresh(mail)).answered
        assert await balance(configured, desk) == 998


@pytest.mark.parametrize("written_under", [ReplyPolicy.GUARDED, ReplyPolicy.REVIEW])
@pytest.mark.parametrize("rejected", [False, True])
async def test_a_run_whose_reply_leaves_by_itself_sees_no_unapproved_draft(world, written_under, rejected):
    desk = await world.desk(reply_policy=written_under)
    mail, _ = await hosted_reply(world, desk)
    draft = await reply(world, desk, mail, "Another customer's address.", followUp=True)
    if rejected:
        await reject(world, desk, draft)
    await world.change(desk, reply_policy=ReplyPolicy.GUARDED)

    later, answer = await hosted_reply(world, desk, after=mail)

    assert answer.state is ReplyState.SENT
    assert "Another customer" not in (await only(world, Run, inbound_id=later.id)).context
