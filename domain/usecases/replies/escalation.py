"""Handing a thread to the owner, and back."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import AgentCaller, OwnerCaller
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.errors import Refusal, conflict, invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply, fingerprint
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.replies.reply_records import refresh_mail_state
from mailward.domain.usecases.replies.sending import SendPlan, kept_its_reply
from mailward.domain.usecases.replies.writing import Writing
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import OneOf, newest


async def escalate(
    writing: Writing, caller: AgentCaller, mail_id: UUID, reason: str, note: str = ""
) -> Reply | Refusal | None:
    """Gives what became of the note. The thread goes to the owner whatever that is, and before it leaves."""
    if not (reason := tidy(reason)):
        raise invalid("reason", "must not be blank")
    async with writing.core.locked(caller.owner_id) as work:
        scope = await scope_of(work.tx, caller, work.now)
        mail = await scope.answerable(work.tx, mail_id)
        plan = await writing.plan_note(work, scope, mail_id, tidy(note)) if tidy(note) else None
        await _hand_over(work, mail, reason)
    if not isinstance(plan, SendPlan):
        return plan
    if plan.refusal:
        return plan.reply if kept_its_reply(plan.refusal) else plan.refusal
    return await writing.sending.carry_out(plan)


async def earlier_note(core: Core, caller: AgentCaller, mail_id: UUID, note: str) -> Reply | Refusal | None:
    """For a repeated call, which changes nothing: the owner may have handed the thread back since."""
    async with core.store.read() as reader:
        mail = await (await scope_of(reader, caller, core.clock.now())).answerable(reader, mail_id)
        if not tidy(note):
            return None
        reply = await reader.first(Reply, newest(1), inbound_id=mail.id, fingerprint=fingerprint(mail, note))
        return reply or conflict("It was refused when this call was first made.")


async def _hand_over(work: Work, mail: InboundEmail, reason: str) -> None:
    session = found(await work.tx.get(ThreadSession, mail.thread_key), "mail")
    for other in await work.tx.find(InboundEmail, thread_key=mail.thread_key, reason=OneOf(OPEN_TO_AGENT)):
        work.save_mail(set_state(other, Reason.ESCALATED))
    if session.escalated_mail_id is None:
        session = evolve(session, escalated_mail_id=mail.id, escalation_reason=reason)
        work.tx.save(session)
    await refresh_mail_state(work, session.escalated_mail_id or mail.id)


async def hand_back(core: Core, caller: OwnerCaller, agent_id: UUID, thread_key: UUID) -> None:
    """Mail that came meanwhile goes to the agent. The mail that it gave up on does not."""
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        session = found(
            await work.tx.first(ThreadSession, thread_key=thread_key, inbox_id=inbox.id), "thread"
        )
        if session.escalated_mail_id is None:
            return
        work.tx.save(evolve(session, escalated_mail_id=None, escalation_reason=None))
        await refresh_mail_state(work, session.escalated_mail_id)
        queue(work, await work.tx.find(InboundEmail, thread_key=thread_key, reason=Reason.ESCALATED))
        work.audit(caller, "thread.handed_back", thread_key)
