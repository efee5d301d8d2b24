"""Sending stored mail on its way again: out of quarantine, or after it has stopped."""

from attrs import evolve

from mailward.domain.addresses.allowlist import matching_pattern
from mailward.domain.agents.run import Run, RunState
from mailward.domain.inboxes import admission, mail_states
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import CAN_RUN_AGAIN, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Attachment
from mailward.domain.replies import reply_states
from mailward.domain.usecases.intake.dispatch import Dispatcher, admission_facts
from mailward.domain.usecases.replies.reply_records import replies_to, save_reply
from mailward.domain.usecases.runs.failed_messages import try_again
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.runs.waiting import resume
from mailward.domain.usecases.shared.core import Work, found
from mailward.domain.usecases.workflows.steps import resume_failed
from mailward.domain.workflows.workflow import ActorType, Trigger, WorkflowRun, WorkflowState
from mailward.ports.store import where


async def let_in(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    dispatcher, attachments = await _dispatcher(work, inbox, mail)
    dispatched = dispatcher.dispatch(work, inbox, mail, attachments)
    dispatcher.workflows.trigger(work, Trigger.RELEASED, mail)
    work.save_mail(dispatched)
    work.announce_counts(inbox.id)


async def admit_again(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    """Held mail meets the checks as they stand now, and shows the first one that it still fails."""
    checked = evolve(mail, matched_pattern=matching_pattern(inbox.allowlist, mail.sender))
    if (reason := admission.reason_to_hold(admission_facts(work, inbox, checked))) is None:
        await let_in(work, inbox, checked)
    elif reason is not mail.reason:
        work.save_mail(mail_states.hold(checked, reason))


async def go_on(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    """From the step at which the mail stopped."""
    if mail.status is Status.QUARANTINED:
        await admit_again(work, inbox, mail)
    elif mail.reason is Reason.MESSAGE_UNANSWERED:
        await try_again(work, mail.thread_key)
    elif mail.reason is Reason.WEBHOOK_DOWN:
        for run in await work.tx.find(Run, conversation_id=mail.thread_key, state=RunState.SUSPENDED):
            resume(work, run)
    elif restored := [each for each in await replies_to(work.tx, [mail]) if each.restored]:
        for reply in restored:
            await save_reply(work, reply_states.still_owed(reply, work.now))
    elif mail.reason in CAN_RUN_AGAIN:
        await _queue_behind_the_rest(work, mail)
    else:
        await _route_again(work, inbox, mail)


async def _route_again(work: Work, inbox: Inbox, mail: InboundEmail) -> None:
    """A failed workflow goes on from its step. Mail that never had one takes today's receive path."""
    its_own = where(WorkflowRun, inbound_id=mail.id, actor_type=ActorType.EMAIL)
    # The new try takes the place of a skipped one, under the same key.
    await work.tx.delete(its_own, state=WorkflowState.SKIPPED)
    flows = await work.tx.find(its_own)
    if failed := next((flow for flow in flows if flow.state is WorkflowState.FAILED), None):
        await resume_failed(work, failed)
        work.save_mail(set_state(mail, Reason.WORKFLOW_RUNNING))
    elif flows:
        await _queue_behind_the_rest(work, mail)
    else:
        dispatcher, attachments = await _dispatcher(work, inbox, mail)
        if (reason := dispatcher.route(work, inbox, mail, attachments)) is not mail.reason:
            work.save_mail(set_state(mail, reason))


async def _queue_behind_the_rest(work: Work, mail: InboundEmail) -> None:
    queue(work, [mail], await work.tx.total(Tally, "queued", inbox_id=mail.inbox_id))


async def _dispatcher(
    work: Work, inbox: Inbox, mail: InboundEmail
) -> tuple[Dispatcher, tuple[Attachment, ...]]:
    content = work.tx.get(MailContent, mail.id)
    dispatcher = await Dispatcher.load(work.tx, {work.owner.id: work}, [inbox], [mail.thread_key])
    return dispatcher, found(await content, "mail").attachments
