"""Stored mail gets its writer as the correspondent, in a thread that holds nobody else's words."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve

from mailward.domain.addresses.allowlist import matching_pattern
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.run import LIVE, Run, RunState
from mailward.domain.inboxes.forwarders import forwarded
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import Condition, condition_of, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import ThreadLink, link_ids
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.intake.dispatch import Dispatcher, add_anchor
from mailward.domain.usecases.intake.second_tries import admit_again, go_on
from mailward.domain.usecases.replies.reply_records import replies_to, save_reply
from mailward.domain.usecases.runs.progress import end_run
from mailward.domain.usecases.shared.core import Work, found
from mailward.ports.store import Not, OneOf, place_in_time

# Each of these ends in a way of its own, which a new correspondent does not change.
_LEFT_TO_END = (Reason.RESTORED, Reason.WORKFLOW_RUNNING)


async def readdress_thread(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    """The mail goes on, and so does all else in its thread that a named forwarder sent."""
    if forwarded(mail, inbox.forwarders, released=True) == mail:
        return
    thread = sorted(await work.tx.find(InboundEmail, thread_key=mail.thread_key), key=place_in_time)
    changes = [(old, new) for old in thread if (new := await _for_its_writer(work, inbox, old)) != old]
    if any(old.status is Status.DISPATCHED for old, _ in changes):
        await _stop_answering(work, mail.thread_key, [old for old, _ in changes])
    for old, new in zip((old for old, _ in changes), await _rethread(work, thread, changes), strict=True):
        if new.status is Status.DISPATCHED:
            await _dispatch_again(work, inbox, old, new)
        else:
            work.save_mail(new)
    # Even where the forwarder is not proved, the reason that holds its mail may be another by now.
    for each in {mail.id: None, **{old.id: None for old, _ in changes}}:
        held = await work.tx.first(InboundEmail, id=each, status=Status.QUARANTINED)
        if held and held.reason not in _LEFT_TO_END:
            await admit_again(work, inbox, held)
    if changes and not await work.tx.count(InboundEmail, thread_key=mail.thread_key):
        await work.tx.delete(Conversation, id=mail.thread_key)
    work.announce_counts(inbox.id)


async def readdress_released(work: Work, inbox: Inbox, mail: InboundEmail) -> InboundEmail:
    """For held mail that names a forwarder without proof. The caller saves it."""
    if (new := _readdressed(inbox, mail, released=True)) == mail:
        return mail
    thread = await work.tx.find(InboundEmail, thread_key=mail.thread_key)
    return (await _rethread(work, thread, [(mail, new)]))[0]


def _readdressed(inbox: Inbox, mail: InboundEmail, *, released: bool) -> InboundEmail:
    if (new := forwarded(mail, inbox.forwarders, released=released)) == mail:
        return mail
    return evolve(new, matched_pattern=matching_pattern(inbox.allowlist, new.sender))


async def _for_its_writer(work: Work, inbox: Inbox, mail: InboundEmail) -> InboundEmail:
    """Mail keeps its correspondent once a reply has left for them, or may have."""
    new = _readdressed(inbox, mail, released=mail.status is Status.DISPATCHED)
    replies = await replies_to(work.tx, [mail]) if new != mail else []
    unsent = all(reply_states.can_withdraw(each) or each.state in reply_states.DROPPED for each in replies)
    return new if unsent else mail


async def _stop_answering(work: Work, thread_key: UUID, mails: Sequence[InboundEmail]) -> None:
    for run in await work.tx.find(Run, conversation_id=thread_key, state=OneOf(LIVE)):
        await end_run(work, run, RunState.CANCELLED, Reason.QUEUED)
    for reply in await replies_to(work.tx, mails):
        if (replaced := reply_states.replace(reply)) != reply:
            await save_reply(work, replaced)


async def _rethread(
    work: Work, thread: Sequence[InboundEmail], changes: Sequence[tuple[InboundEmail, InboundEmail]]
) -> list[InboundEmail]:
    """The thread stays if all of it goes to one writer. Otherwise each writer gets a new one."""
    old_key = thread[0].thread_key
    keys = {(new.sender, new.authenticated): work.new_id() for _, new in changes}
    # The runs that were about mail which has left the thread may have written of it in the discussion.
    runs = work.tx.find(Run, conversation_id=old_key, inbound_id=Not(None)) if len(keys) == 1 else None
    if runs and len(changes) == len(thread) and {r.inbound_id for r in await runs} <= {m.id for m in thread}:
        keys = dict.fromkeys(keys, old_key)
        await work.tx.delete(ThreadLink, inbox_id=thread[0].inbox_id, thread_key=old_key)
    placed = []
    for old, new in changes:
        as_before = old.authenticated and new.authenticated and old.sender == new.sender
        mail = new if as_before else evolve(new, thread_key=keys[new.sender, new.authenticated])
        if mail.authenticated:
            cited = found(await work.tx.get(MailContent, mail.id), "mail").reference_ids
            links = link_ids(mail.inbox_id, mail.sender, filter(None, (*cited, mail.header_id)))
            known = await work.tx.ids(ThreadLink, "id", id=OneOf(links))
            work.tx.add(*(ThreadLink(each, mail.inbox_id, mail.thread_key) for each in {*links} - {*known}))
        placed.append(mail)
    return placed


async def _dispatch_again(work: Work, inbox: Inbox, old: InboundEmail, mail: InboundEmail) -> None:
    """With no second debit, and at a new place in the order, so that a poller sees it."""
    dispatcher = await Dispatcher.load(work.tx, {work.owner.id: work}, [inbox], [mail.thread_key])
    mail = evolve(mail, dispatch_seq=dispatcher.next_place(inbox), answered_with=None)
    moved = mail.thread_key != old.thread_key
    if moved:
        await _leave_thread(work, old)
        dispatcher.ensure_session(work, inbox, mail.thread_key)
        anchor_id = add_anchor(work, mail)
        mail = evolve(mail, message_id=anchor_id, runtime_message_id=anchor_id)
    waits = old.reason is Reason.AUTOMATIC or condition_of(old) is not Condition.CLOSED
    if not waits or old.reason in _LEFT_TO_END or (old.reason is Reason.ESCALATED and not moved):
        work.save_mail(mail)
        return
    # Closed mail can start on any receive path.
    closed = set_state(mail, Reason.DISMISSED)
    work.save_mail(closed)
    await go_on(work, inbox, closed)


async def _leave_thread(work: Work, mail: InboundEmail) -> None:
    """Its drafts go too, since they were written with other people's mail in view."""
    await work.tx.delete(Message, conversation_id=mail.thread_key, inbound_id=mail.id)
    await work.tx.delete(Reply, inbound_id=mail.id)
    for session in await work.tx.find(ThreadSession, thread_key=mail.thread_key, escalated_mail_id=mail.id):
        work.tx.save(evolve(session, escalated_mail_id=None, escalation_reason=None))
