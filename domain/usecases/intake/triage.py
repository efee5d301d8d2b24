"""The owner's verdicts on mail: release, discard, restore, try again, dismiss, read."""

from collections.abc import Collection
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.addresses.allowlist import can_be_allowed, matching_pattern, parse_patterns
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.agents.events import EventType
from mailward.domain.errors import conflict, not_found
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import MailAction, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies import reply_states
from mailward.domain.usecases.inboxes.inbox_settings import follow_allowlist
from mailward.domain.usecases.intake.colleagues import accept_unverified
from mailward.domain.usecases.intake.readdressing import readdress_released
from mailward.domain.usecases.intake.second_tries import admit_again, go_on, let_in
from mailward.domain.usecases.replies.reply_records import replies_to, save_reply
from mailward.domain.usecases.runs.failed_messages import close_again
from mailward.domain.usecases.runs.scope import require_active
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import Not, OneOf, by_key, place_in_time


async def release(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID, allow_sender: bool) -> None:
    """Overrides the sender checks, and nothing else."""
    async with core.locked(caller.owner_id) as work:
        inbox, mail = await _owned(work, agent_id, mail_id)
        if mail.status is Status.DISPATCHED:
            return
        if mail.reason is Reason.UNREADABLE:
            raise conflict("This mail could not be read, so it cannot be released.")
        require_active(inbox)
        if mail.status is Status.DISCARDED:
            mail = mail_states.restore(mail)
        mail = await release_mail(work, caller, inbox, mail)
        if allow_sender:
            await _allow(work, caller, inbox, mail)


async def release_mail(work: Work, caller: OwnerCaller, inbox: Inbox, mail: InboundEmail) -> InboundEmail:
    """Gives the mail with the correspondent that it is let in under."""
    if mail.reason in mail_states.UNPROVED_ANSWERS:  # it is no question, so it never goes to the agent
        await accept_unverified(work, mail)
        work.audit(caller, "mail.recorded_as_answer", mail.id)
        return mail
    mail = await readdress_released(work, inbox, mail)
    await let_in(work, inbox, mail)
    work.audit(caller, "mail.released", mail.id)
    return mail


async def discard(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        _, mail = await _owned(work, agent_id, mail_id)
        if mail.status is Status.DISPATCHED:
            raise conflict("Only held mail can be discarded. Delete the thread instead.")
        if mail.status is not Status.DISCARDED:
            discard_mail(work, caller, mail)


def discard_mail(work: Work, caller: OwnerCaller, mail: InboundEmail) -> None:
    work.save_mail(mail_states.discard(mail, work.now))
    work.audit(caller, "mail.discarded", mail.id)


async def restore(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    """Takes a discard back. The mail then stands as it would if it had been held all along."""
    async with core.locked(caller.owner_id) as work:
        inbox, mail = await _owned(work, agent_id, mail_id)
        if mail.status is not Status.DISCARDED:
            return
        mail = mail_states.restore(mail)
        if mail.reason in (Reason.NOT_ALLOWLISTED, Reason.NOW_ALLOWED):
            is_allowed = matching_pattern(inbox.allowlist, mail.sender)
            mail = mail_states.hold(mail, Reason.NOW_ALLOWED if is_allowed else Reason.NOT_ALLOWLISTED)
        work.save_mail(mail)
        work.audit(caller, "mail.restored", mail.id)
        if mail.reason in (Reason.PAUSED, Reason.INSUFFICIENT_CREDIT):
            await admit_again(work, inbox, mail)


async def retry(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    """Another go for mail that nothing is working on. It is not charged again."""
    async with core.locked(caller.owner_id) as work:
        inbox, mail = await _owned(work, agent_id, mail_id)
        require_active(inbox)
        if MailAction.RETRY in mail_states.actions_for(mail, paused=False):
            await retry_mail(work, caller, inbox, mail)
        # Its cause may have gone a moment ago, and then it is on its way already.
        elif mail.reason not in (Reason.QUEUED, Reason.RUNNING, Reason.WORKFLOW_RUNNING):
            raise conflict("There is nothing to try again for this mail.")


async def retry_mail(work: Work, caller: OwnerCaller, inbox: Inbox, mail: InboundEmail) -> None:
    await go_on(work, inbox, mail)
    work.audit(caller, "mail.retried", mail.id)


async def dismiss(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    """Closes a mail whose answer failed, as when the owner has answered it some other way."""
    async with core.locked(caller.owner_id) as work:
        _, mail = await _owned(work, agent_id, mail_id)
        if MailAction.DISMISS in mail_states.actions_for(mail, paused=False):
            await dismiss_mail(work, caller, mail)
        elif mail.reason is not Reason.DISMISSED:
            raise conflict("Only mail that has stopped without an answer can be dismissed.")


async def dismiss_mail(work: Work, caller: OwnerCaller, mail: InboundEmail) -> None:
    """With the thread's earlier mail that stopped in the same way, since one answer covers a turn."""
    if mail.reason is Reason.MESSAGE_UNANSWERED:
        await close_again(work, mail.thread_key)
        work.audit(caller, "mail.dismissed", mail.id)
        return
    same = await work.tx.find(
        InboundEmail, thread_key=mail.thread_key, status=mail.status, reason=mail.reason
    )
    turn = [each for each in same if place_in_time(each) <= place_in_time(mail)]
    for reply in await replies_to(work.tx, turn):
        if reply.restored:
            await save_reply(work, reply_states.reject(reply))
    for session in await work.tx.find(ThreadSession, thread_key=mail.thread_key, redraft_of=Not(None)):
        work.tx.save(evolve(session, redraft_of=None, redraft_note=""))
    for each in turn:
        work.save_mail(set_state(each, Reason.DISMISSED))
        work.audit(caller, "mail.dismissed", each.id)


async def mark_read(
    core: Core,
    owner_id: UUID,
    agent_id: UUID,
    read: bool,
    *,
    mail_ids: Collection[UUID] = (),
    thread_keys: Collection[UUID] = (),
    up_to: UUID | None = None,
) -> None:
    """Mail that came after `up_to` stays as it is."""
    async with core.locked(owner_id) as work:
        inbox = await work.inbox(agent_id)
        by_id = work.tx.find(InboundEmail, inbox_id=inbox.id, id=OneOf(mail_ids))
        mails = [
            *await work.tx.find(InboundEmail, inbox_id=inbox.id, thread_key=OneOf(thread_keys)),
            *await by_id,
        ]
        if not {*mail_ids, *thread_keys} <= {each for mail in mails for each in (mail.id, mail.thread_key)}:
            raise not_found("mail")
        if up_to:
            last = place_in_time(found(by_key(mails).get(up_to), "mail"))
            mails = [mail for mail in mails if place_in_time(mail) <= last]
        changed = [mail for mail in mails if (mail.read_at is not None) != read]
        work.tx.save(*(evolve(mail, read_at=work.now if read else None) for mail in changed))
        work.announce(EventType.UNREAD_COUNT, inbox.id)


async def _owned(work: Work, agent_id: UUID, mail_id: UUID) -> tuple[Inbox, InboundEmail]:
    inbox = await work.inbox(agent_id)
    return inbox, found(await work.tx.first(InboundEmail, id=mail_id, inbox_id=inbox.id), "mail")


async def _allow(work: Work, caller: OwnerCaller, inbox: Inbox, mail: InboundEmail) -> None:
    if not can_be_allowed(mail.sender):
        raise conflict("This mail has no plain sender address to allow.")
    allowing = evolve(inbox, allowlist=parse_patterns([*inbox.allowlist, f"<{mail.sender}>"]))
    work.tx.save(allowing)
    await follow_allowlist(work, inbox, allowing)
    work.audit(caller, "inbox.changed", inbox.id, "allowlist")
