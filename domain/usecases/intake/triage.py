"""The owner's verdicts on mail: release, discard, try again, read."""

from collections.abc import Collection
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.addresses.allowlist import can_be_allowed, parse_patterns
from mailward.domain.agents.events import EventType
from mailward.domain.errors import conflict, not_found
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import CAN_RETRY, CAN_RUN_AGAIN, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Attachment
from mailward.domain.usecases.intake.dispatch import Dispatcher
from mailward.domain.usecases.runs.scope import require_active
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.workflows.steps import resume_failed
from mailward.domain.workflows.workflow import ActorType, Trigger, WorkflowRun, WorkflowState
from mailward.ports.store import OneOf


async def release(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID, allow_sender: bool) -> None:
    """Overrides the sender checks, and nothing else."""
    async with core.locked(caller.owner_id) as work:
        inbox, mail = await _owned(work, agent_id, mail_id)
        if mail.status is Status.DISPATCHED:
            return
        if mail.status is not Status.QUARANTINED:
            raise conflict(f"Mail that is {mail.status} cannot be released.")
        require_active(inbox)
        if allow_sender:
            _allow(work, caller, inbox, mail)
        dispatcher, attachments = await _dispatcher(work, inbox, mail)
        dispatcher.workflows.trigger(work, Trigger.RELEASED, mail)
        work.save_mail(dispatcher.dispatch(work, inbox, mail, attachments))
        work.announce_counts(inbox.id)
        work.audit(caller, "mail.released", mail.id)


async def discard(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        _, mail = await _owned(work, agent_id, mail_id)
        if mail.status is Status.DISPATCHED:
            raise conflict("Only held mail can be discarded. Delete the thread instead.")
        if mail.status is not Status.DISCARDED:
            work.save_mail(mail_states.discard(mail))
            work.audit(caller, "mail.discarded", mail.id)


async def retry(core: Core, caller: OwnerCaller, agent_id: UUID, mail_id: UUID) -> None:
    """Another go for dispatched mail that nothing is working on. It is not charged again."""
    async with core.locked(caller.owner_id) as work:
        inbox, mail = await _owned(work, agent_id, mail_id)
        require_active(inbox)
        if mail.reason in CAN_RUN_AGAIN:
            queue(work, [mail])
        elif mail.reason in CAN_RETRY:
            work.save_mail(await _retry_workflow(work, inbox, mail))
        else:
            raise conflict("There is nothing to try again for this mail.")
        work.audit(caller, "mail.retried", mail.id)


async def mark_read(
    core: Core,
    owner_id: UUID,
    agent_id: UUID,
    read: bool,
    *,
    mail_ids: Collection[UUID] = (),
    thread_keys: Collection[UUID] = (),
) -> None:
    async with core.locked(owner_id) as work:
        inbox = await work.inbox(agent_id)
        by_id = work.tx.find(InboundEmail, inbox_id=inbox.id, id=OneOf(mail_ids))
        mails = [
            *await work.tx.find(InboundEmail, inbox_id=inbox.id, thread_key=OneOf(thread_keys)),
            *await by_id,
        ]
        if not {*mail_ids, *thread_keys} <= {each for mail in mails for each in (mail.id, mail.thread_key)}:
            raise not_found("mail")
        changed = [mail for mail in mails if (mail.read_at is not None) != read]
        work.tx.save(*(evolve(mail, read_at=work.now if read else None) for mail in changed))
        work.announce(EventType.UNREAD_COUNT, inbox.id)


async def _owned(work: Work, agent_id: UUID, mail_id: UUID) -> tuple[Inbox, InboundEmail]:
    inbox = await work.inbox(agent_id)
    return inbox, found(await work.tx.first(InboundEmail, id=mail_id, inbox_id=inbox.id), "mail")


def _allow(work: Work, caller: OwnerCaller, inbox: Inbox, mail: InboundEmail) -> None:
    if not can_be_allowed(mail.sender):
        raise conflict("This mail has no plain sender address to allow.")
    work.tx.save(evolve(inbox, allowlist=parse_patterns([*inbox.allowlist, f"<{mail.sender}>"])))
    work.audit(caller, "inbox.changed", inbox.id, "allowlist")


async def _dispatcher(
    work: Work, inbox: Inbox, mail: InboundEmail
) -> tuple[Dispatcher, tuple[Attachment, ...]]:
    content = work.tx.get(MailContent, mail.id)
    dispatcher = await Dispatcher.load(work.tx, {work.owner.id: work}, [inbox], [mail.thread_key])
    return dispatcher, found(await content, "mail").attachments


async def _retry_workflow(work: Work, inbox: Inbox, mail: InboundEmail) -> InboundEmail:
    """A failed run goes on from the step that failed. Otherwise the mail takes today's receive path."""
    failed = await work.tx.first(
        WorkflowRun, inbound_id=mail.id, actor_type=ActorType.EMAIL, state=WorkflowState.FAILED
    )
    if failed is None:
        dispatcher, attachments = await _dispatcher(work, inbox, mail)
        return set_state(mail, dispatcher.route(work, inbox, mail, attachments))
    await resume_failed(work, failed)
    return set_state(mail, Reason.WORKFLOW_RUNNING)
