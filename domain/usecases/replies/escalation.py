"""Handing a thread to the owner, and back."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import AgentCaller, OwnerCaller
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.errors import invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.replies.reply_records import refresh_mail_state
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.store import OneOf


async def escalate(core: Core, caller: AgentCaller, mail_id: UUID, reason: str) -> None:
    if not (reason := tidy(reason)):
        raise invalid("reason", "must not be blank")
    async with core.locked(caller.owner_id) as work:
        mail = await (await scope_of(work.tx, caller, work.now)).answerable(work.tx, mail_id)
        session = found(await work.tx.get(ThreadSession, mail.thread_key), "mail")
        for other in await work.tx.find(
            InboundEmail, thread_key=mail.thread_key, reason=OneOf(OPEN_TO_AGENT)
        ):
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
