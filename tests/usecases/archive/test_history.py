import mailbox
from datetime import UTC, datetime
from itertools import permutations

import pytest

from mailward.adapters.mail import archives
from mailward.adapters.mail.compose import compose as compose_reply
from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.conversations import Conversation, EventOrigin, Message, Subtype, ThreadSession
from mailward.domain.archive.history import Archived
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import ReplyPolicy, Tally
from mailward.domain.inboxes.mail_states import Condition, condition_of
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply, ReplySlot, as_outgoing, fingerprint
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.usecases.archive import exporting, importing
from mailward.domain.usecases.conversations import chat, discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.agents import details_of
from tests.support.mails import CUSTOMER, compose
from tests.support.world import FORGED

OLD = "support@shop.example"


def day(number):
    return f"{number} Mar 2024 10:00:00 +0100"


QUESTION = compose(OLD, text="Where is order A-1234?", Message_ID="<q@example.com>", Date=day(1))
ANSWER = compose(
    CUSTOMER,
    OLD,
    "Re: My order",
    "It left on Friday.\n\nOn 1 Mar 2024, customer@example.com wrote:\n> Where is order A-1234?\n",
    Message_ID="<a@shop.example>",
    In_Reply_To="<q@example.com>",
    Date=day(2),
)
THANKS = compose(
    OLD, text="Thanks.", Message_ID="<t@example.com>", In_Reply_To="<a@shop.example>", Date=day(3)
)


@pytest.fixture
def bring(world, tmp_path):
    """Imports raw mails through an mbox that the standard library wrote."""

    async def run(desk, *raws, own=(OLD,), advance=lambda _: None):
        path = tmp_path / "in.mbox"
        path.unlink(missing_ok=True)
        box = mailbox.mbox(path)
        for raw in raws:
            box.add(raw.replace(b"\r\n", b"\n"))
        box.close()
        return await import_file(world, desk, path, own, advance)

    return run


async def import_file(world, desk, path, own=(), advance=lambda _: None):
    archive = importing.Archive(
        [e for e in archives.scan(path) if isinstance(e, Archived)], archives.load, advance
    )
    reader = world.services.reading.reader
    return await importing.import_mail(world.core, reader, desk.owner, desk.agent.id, archive, own)


async def export_file(world, desk, path):
    with path.open("wb") as file:
        async for mark, at, content in exporting.export_mail(world.core, desk.owner, desk.agent.id):
            raw = compose_reply(as_outgoing(content)) if isinstance(content, Reply) else content
            file.write(archives.mbox_entry(mark, at, raw))
    return path


async def test_imported_mail_is_read_free_hidden_from_agents_and_wakes_nobody(world, bring):
    desk = await world.desk()
    summary = await bring(desk, QUESTION)

    (mail,) = await world.all(InboundEmail)
    assert (summary.imported, mail.status, mail.reason) == (1, Status.DISPATCHED, Reason.IMPORTED)
    assert mail.created_at == datetime(2024, 3, 1, 9, tzinfo=UTC)
    assert (await world.get(Tally, desk.inbox.id)).unread == 0
    assert (await world.get(Owner, desk.owner.owner_id)).paid_points == 1_000
    assert world.take_job() is None
    assert (await world.act(desk.key, "list_inbound"))["items"] == []
    with pytest.raises(Refusal, match="No such mail"):
        await world.act(desk.key, "get_inbound", inboundId=mail.id)


@pytest.mark.parametrize(("name", "label"), [("Sent Items.mbox", b"Opened"), ("All.mbox", b"Opened,Sent")])
async def test_what_was_filed_as_sent_is_an_answer_from_any_address(world, bring, tmp_path, name, label):
    desk = await world.desk()
    await bring(desk, QUESTION, own=())
    (tmp_path / name).write_bytes(b"From -\nX-Gmail-Labels: %s\r\n" % label + ANSWER)
    summary = await import_file(world, desk, tmp_path / name)

    assert (summary.imported, summary.replies) == (0, 1)


async def test_history_lives_in_one_hidden_conversation_that_is_read_up_to_date(world, bring):
    desk = await world.desk()
    lookalike = await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "Email inbox")
    await bring(desk, QUESTION)
    world.advance(days=1)
    await bring(desk, compose(OLD))

    legacy = await world.get(Conversation, (await world.fresh(desk.inbox)).conversation_id)
    assert (legacy.subtype, legacy.hidden, legacy.read_at) == (Subtype.EMAIL_LEGACY, True, world.clock.now())
    entries = await world.all(Message, conversation_id=legacy.id)
    assert {(e.id, e.inbound_id) for e in entries} == {
        (m.message_id, m.id) for m in await world.all(InboundEmail)
    }
    assert await world.fresh(lookalike.conversation) == lookalike.conversation


@pytest.mark.parametrize("order", list(permutations((QUESTION, ANSWER, THANKS))), ids=range(6))
async def test_a_past_answer_joins_its_mail_and_thread_in_any_order(world, bring, order):
    desk = await world.desk()
    summary = await bring(desk, *order)

    question, thanks = sorted(await world.all(InboundEmail), key=lambda mail: mail.created_at)
    (reply,) = await world.all(Reply)
    assert (summary.imported, summary.replies, summary.answered_nothing) == (2, 1, 0)
    assert question.thread_key == thanks.thread_key == reply.thread_key
    assert (question.answered, thanks.answered) == (True, False)
    assert (reply.inbound_id, reply.state, reply.text) == (question.id, ReplyState.SENT, "It left on Friday.")
    assert reply.fingerprint == fingerprint(question, "It left on Friday.")
    assert await world.all(ReplySlot) == []
    assert (await world.get(Owner, desk.owner.owner_id)).paid_points == 1_000


async def test_answers_can_come_in_a_later_import_and_from_an_alias(world, bring):
    desk = await world.desk()
    await world.services.addresses.add_alias(desk.owner, desk.agent.id, OLD)

    assert (await bring(desk, ANSWER, own=())).answered_nothing == 1
    await bring(desk, QUESTION, own=())
    assert (await bring(desk, ANSWER, own=())).replies == 1


async def test_a_forward_to_somebody_else_is_no_answer(world, bring):
    desk = await world.desk()
    forward = compose("colleague@shop.example", OLD, text="A difficult one.", References="<q@example.com>")

    summary = await bring(desk, QUESTION, forward, compose(CUSTOMER, OLD))

    assert (summary.replies, summary.answered_nothing) == (0, 2)
    assert await world.all(Reply) == []


@pytest.mark.parametrize("subject", ["Fwd: My order", "FW: My order", "WG: My order"])
async def test_a_forward_is_no_answer_even_with_the_sender_among_its_recipients(world, bring, subject):
    remark = {"text": "A difficult one.", "In_Reply_To": "<q@example.com>", "Cc": CUSTOMER}

    await bring(await world.desk(), QUESTION, compose("colleague@shop.example", OLD, subject, **remark))

    assert await world.all(Reply) == []


async def test_a_reply_in_a_thread_with_imported_history_waits(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION, ANSWER)

    mail = await world.receive(desk, In_Reply_To="<a@shop.example>")
    await world.run_jobs()

    (draft,) = await world.all(Reply, inbound_id=mail.id)
    assert (draft.state, draft.hold, world.transport.sent) == ("pending_approval", "imported_history", [])


async def test_an_answer_to_a_reply_to_address_finds_its_mail(world, bring):
    desk = await world.desk()
    form = compose(OLD, "form@example.com", Message_ID="<f@example.com>", Reply_To="visitor@example.net")

    await bring(desk, compose("visitor@example.net", OLD, In_Reply_To="<f@example.com>"), form)

    (reply,) = await world.all(Reply)
    assert reply.recipient == "visitor@example.net"


async def test_another_senders_references_join_no_imported_thread(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION, compose(OLD, "other@example.com", References="<q@example.com>"))

    assert len({mail.thread_key for mail in await world.all(InboundEmail)}) == 2


async def test_a_second_import_adds_nothing_even_from_a_copy_with_other_flags(world, bring):
    desk = await world.desk()
    nameless = compose(OLD, Message_ID=None)
    await bring(desk, QUESTION, ANSWER, nameless, QUESTION)

    again = await bring(desk, b"Status: RO\r\n" + QUESTION, ANSWER, nameless)

    assert (again.imported, again.replies, again.already_there) == (0, 0, 3)
    assert (len(await world.all(InboundEmail)), len(await world.all(Reply))) == (2, 1)


async def test_different_mails_under_one_message_id_are_both_kept(world, bring):
    desk = await world.desk()
    twins = [compose(OLD, text=text, Message_ID="<same@example.com>") for text in ("One", "Two")]

    assert (await bring(desk, *twins)).imported == 2


async def test_a_saved_copy_of_mail_that_came_by_itself_is_not_added(world, bring):
    desk = await world.desk("mcp")
    await world.deliver(QUESTION, desk.address)

    summary = await bring(desk, QUESTION, ANSWER)

    (mail,) = await world.all(InboundEmail)
    assert (summary.already_there, mail.answered, mail.reason) == (1, True, None)


async def test_an_interrupted_import_goes_on_into_the_same_threads(world, bring, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_MAILS", 1)
    desk = await world.desk()

    def stop(done):
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        await bring(desk, THANKS, QUESTION, ANSWER, advance=stop)
    summary = await bring(desk, THANKS, QUESTION, ANSWER)

    assert (summary.already_there, summary.imported, summary.replies) == (1, 1, 1)
    assert len({mail.thread_key for mail in await world.all(InboundEmail)}) == 1


async def test_unreadable_mail_is_kept_as_failed_or_reported(world, bring):
    desk = await world.desk()
    await world.set_limits(desk, quarantine_mails=1)
    broken = [b"X-Long: " + letter * 300_000 + b"\n\nText\n" for letter in (b"a", b"b")]

    summary = await bring(desk, *broken)

    (mail,) = await world.all(InboundEmail)
    assert (summary.failed, mail.status, mail.created_at) == (1, Status.FAILED, world.clock.now())
    assert "headers are larger" in mail.reason_detail
    assert await world.services.reading.raw(desk.owner.owner_id, desk.agent.id, mail.id) == broken[0]
    assert [each.place.rpartition(", ")[2] for each in summary.skipped] == ["mail 2"]


async def test_a_date_in_the_future_is_not_believed_and_one_past_retention_is_counted(world, bring):
    desk = await world.desk()
    await world.set_limits(desk, retention_days=5 * 365)

    summary = await bring(desk, compose(OLD, Date="1 Jan 2099 00:00:00 +0000"), QUESTION)

    assert max(mail.created_at for mail in await world.all(InboundEmail)) <= world.clock.now()
    assert summary.past_retention == 1


@pytest.mark.parametrize("parent", ["<q@example.com>", "<a@shop.example>"])
async def test_new_mail_joins_an_imported_thread_without_showing_it_to_the_agent(world, bring, parent):
    desk = await world.desk()
    await bring(desk, QUESTION, ANSWER)

    new = await world.receive(desk, text="Any news?", In_Reply_To=parent)
    await world.run_jobs()

    assert {mail.thread_key for mail in await world.all(InboundEmail)} == {new.thread_key}
    shown = world.model.prompts[0].turns[0].text
    assert "Any news?" in shown
    assert "A-1234" not in shown


async def test_past_answers_stay_hidden_from_the_agent_as_their_mail_does(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION, ANSWER)

    await world.receive(desk, In_Reply_To="<q@example.com>")
    await world.run_jobs()

    assert "It left on Friday." not in world.model.prompts[0].turns[0].text


async def test_the_first_discussion_makes_the_session_and_exactly_one_anchor(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION, ANSWER, THANKS, compose(OLD, text="Another matter"))
    (before,) = await world.all(InboundEmail, header_id="<q@example.com>")
    thread = desk.thread(before)

    async def readable():
        ids = (desk.owner.owner_id, desk.agent.id, before.thread_key)
        page = (await world.services.reading.thread(*ids, PageRequest())).page
        return [(each.mail.header_id, [reply.text for reply in each.replies]) for each in page.items]

    evidence = [("<q@example.com>", ["It left on Friday."]), ("<t@example.com>", [])]
    assert (await readable(), await world.all(ThreadSession)) == (evidence, [])

    await discussion.ensure_session(world.core, thread)
    await discussion.ensure_session(world.core, thread)
    await discussion.post(world.core, thread, Posting("Sum this up."))
    await world.run_jobs()

    (anchor,) = await world.all(Message, conversation_id=before.thread_key, origin=EventOrigin.INBOUND_EMAIL)
    after = await world.fresh(before)
    assert (after.message_id, after.runtime_message_id) == (before.message_id, anchor.id)
    assert (await readable())[0] == evidence[0]
    shown = world.model.prompts[0].turns[0].text
    assert ("A-1234" in shown, "It left on Friday." in shown, "Another matter" in shown) == (
        True,
        True,
        False,
    )
    assert len((await world.act(desk.key, "list_inbound"))["items"]) == 2


async def test_the_legacy_conversation_is_no_chat_and_points_to_its_mail(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION)
    legacy_id, (mail,) = (await world.fresh(desk.inbox)).conversation_id, await world.all(InboundEmail)

    assert (await chat.page(world.core, desk.owner.owner_id, "", PageRequest())).items == ()
    for use in (chat.get, chat.transcript, chat.mark_read, chat.cancel):
        with pytest.raises(Refusal) as refused:
            await use(world.core, desk.owner.owner_id, legacy_id)
        assert refused.value.code is Code.NOT_FOUND
        assert details_of(refused.value) == {
            "location": f"/email?tab=inbox&inbox={desk.inbox.id}&email={mail.id}&view=mail"
        }


async def test_deleting_takes_imported_entries_along(world, bring):
    desk = await world.desk()
    await bring(desk, QUESTION, ANSWER, compose(OLD))
    (question,) = await world.all(InboundEmail, answered=True)

    await deletion.delete_thread(world.core, desk.owner, desk.agent.id, question.thread_key)
    assert (len(await world.all(Message)), await world.all(Reply)) == (1, [])
    await deletion.delete_inbox(world.core, desk.owner, desk.agent.id)
    assert await world.all(Conversation) == await world.all(Message) == []


async def threads_of(world, desk):
    threads = {}
    for mail in await world.all(InboundEmail, inbox_id=desk.inbox.id):
        raw = await world.services.reading.raw(desk.owner.owner_id, desk.agent.id, mail.id)
        replies = [reply.text for reply in await world.all(Reply, inbound_id=mail.id)]
        text = (await world.get(MailContent, mail.id)).text
        threads.setdefault(mail.thread_key, []).append((raw, text, mail.status, mail.created_at, replies))
    return sorted(map(sorted, threads.values()))


async def test_an_export_imports_into_a_new_inbox_as_the_same_threads(world, bring, tmp_path):
    old, new = await world.desk(), await world.desk()
    await bring(old, QUESTION, ANSWER)
    first = await world.receive(
        old, text="From here\n>From there\n\nFrom a@example.com Mon Jan  1 00:00:00 2024\n"
    )
    await world.receive(old, Message_ID=None)
    await world.run_jobs()
    (ours,) = await world.all(Reply, inbound_id=first.id)
    await world.receive(old, In_Reply_To=ours.header_id)
    await world.receive(old, FORGED)
    await world.receive(old, FORGED)
    await world.receive(old, new.address, text="Posing as an answer", To=CUSTOMER, after=first)

    path = await export_file(world, old, tmp_path / "out.mbox")
    summary = await import_file(world, new, path)

    assert await threads_of(world, new) == await threads_of(world, old)
    assert (summary.imported, summary.replies, summary.held) == (4, 3, 3)
    assert len(mailbox.mbox(path)) == 10
    for desk in (old, new):
        assert (await import_file(world, desk, path)).already_there == 10


async def test_an_imported_answer_withdraws_the_draft_that_waits_for_the_same_mail(world, bring):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mail = await world.receive(desk, Message_ID="<q@example.com>")
    await world.run_jobs()
    await bring(desk, ANSWER)
    await world.run_jobs()

    assert {reply.state for reply in await world.all(Reply)} == {ReplyState.REJECTED, ReplyState.SENT}
    assert condition_of(await world.get(InboundEmail, mail.id)) is Condition.CLOSED
    assert world.transport.sent == []


async def test_mail_to_us_alone_is_received_whatever_its_folder_and_from_our_own_form(world, tmp_path):
    desk, sent = await world.desk(), tmp_path / "Sent.mbox"
    us = desk.address
    mails = (compose(us), compose(us, us, Reply_To=CUSTOMER), compose(us, us))
    sent.write_bytes(b"".join(b"From -\n" + each + b"\n" for each in mails))
    summary = await import_file(world, desk, sent)

    assert (summary.imported, summary.answered_nothing) == (2, 1)
