"""Who has a thread: the agent escalates it, and a person takes it over, resolves it or hands it back."""

from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import AgentCaller, OwnerCaller
from mailward.domain.agents.conversations import ThreadSession, is_with_person
from mailward.domain.agents.events import EventType
from mailward.domain.errors import BadArgument, Code, Refusal, Risk, Unconfirmed, conflict, invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, WITH_PERSON, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply, fingerprint
from mailward.domain.replies.reply_states import can_be_stopped, withdraw
from mailward.domain.shared.text import tidy
from mailward.domain.team.assignments import Assignment
from mailward.domain.usecases.replies.reply_records import refresh_mail_state, save_reply
from mailward.domain.usecases.replies.sending import SendPlan, kept_its_reply
from mailward.domain.usecases.replies.stopping import (
    carry_on,
    give_to_agent,
    open_mail,
    stop_agent,
    without_escalation,
    without_redraft,
)
from mailward.domain.usecases.replies.writing import Writing
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.people import assignee_of
from mailward.ports.store import OneOf, newest, place_in_time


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
    if session.taken_over or mail.reason in (Reason.ANSWERED_BY_PERSON, Reason.RESOLVED):
        return  # a person was there first
    for other in await work.tx.find(InboundEmail, thread_key=mail.thread_key, reason=OneOf(OPEN_TO_AGENT)):
        work.save_mail(set_state(other, Reason.ESCALATED))
    if session.escalated_mail_id is None:
        session = evolve(session, escalated_mail_id=mail.id, escalation_reason=reason)
        work.tx.save(session)
    await refresh_mail_state(work, session.escalated_mail_id or mail.id)


async def take_over(
    core: Core, caller: OwnerCaller, agent_id: UUID, thread_key: UUID, *, confirmed: bool = False
) -> None:
    """Until the thread is resolved or handed back, its mail needs a person and wakes nobody."""
    async with core.locked(caller.owner_id) as work:
        session = await _session(work, agent_id, thread_key)
        if await _holder(work, caller, session, confirmed) == caller.person_id:
            return
        work.tx.save(evolve(without_redraft(session), taken_over=True))
        work.tx.save(Assignment(thread_key, session.inbox_id, caller.person_id))
        for mail in await stop_agent(work, thread_key):
            work.save_mail(set_state(mail, Reason.TAKEN_OVER))
        _tell(work, caller, session, "thread.taken_over")


async def resolve(
    core: Core,
    caller: OwnerCaller,
    agent_id: UUID,
    thread_key: UUID,
    *,
    confirmed: bool = False,
    up_to: UUID | None = None,
) -> None:
    """Closes what waits, and lets the thread go unless mail that came after `up_to` still waits in it."""
    async with core.locked(caller.owner_id) as work:
        session = await _session(work, agent_id, thread_key)
        waiting = await open_mail(work, thread_key)
        seen = {mail.id for mail in await _up_to(work, thread_key, waiting, up_to)}
        if not seen and (waiting or not is_with_person(session)):
            return
        await _holder(work, caller, session, confirmed)
        stopped = await stop_agent(work, thread_key)
        if newer := [mail for mail in stopped if mail.id not in seen]:
            await carry_on(work, session, seen, newer)
        else:
            work.tx.save(_released(session))
        for mail in stopped:
            if mail.id in seen:
                work.save_mail(set_state(mail, Reason.RESOLVED, f"By {_person(work, caller)}."))
        _tell(work, caller, session, "thread.resolved")


async def _up_to(
    work: Work, thread_key: UUID, mails: list[InboundEmail], mail_id: UUID | None
) -> list[InboundEmail]:
    if mail_id is None:
        return mails
    if (last := await work.tx.first(InboundEmail, id=mail_id, thread_key=thread_key)) is None:
        raise BadArgument("up_to", "is not a mail of this thread")
    return [mail for mail in mails if place_in_time(mail) <= place_in_time(last)]


async def hand_back(
    core: Core, caller: OwnerCaller, agent_id: UUID, thread_key: UUID, *, confirmed: bool = False
) -> None:
    """The agent runs on all that still waits, the mail that it escalated included."""
    async with core.locked(caller.owner_id) as work:
        session = await _session(work, agent_id, thread_key)
        await _holder(work, caller, session, confirmed)
        if not is_with_person(session):
            return
        # A note that says a person will answer is no longer true.
        notes = await work.tx.find(Reply, thread_key=thread_key, hands_over=True)
        for note in filter(can_be_stopped, notes):
            await save_reply(work, withdraw(note))
        work.tx.save(evolve(_released(session), handed_back_at=work.now))
        waiting = await work.tx.find(InboundEmail, thread_key=thread_key, reason=OneOf(WITH_PERSON))
        await give_to_agent(work, waiting)
        _tell(work, caller, session, "thread.handed_back")


async def _session(work: Work, agent_id: UUID, thread_key: UUID) -> ThreadSession:
    inbox = await work.inbox(agent_id)
    asked = work.tx.first(InboundEmail, thread_key=thread_key, inbox_id=inbox.id)
    session = await work.tx.first(ThreadSession, thread_key=thread_key, inbox_id=inbox.id)
    if session is None and await asked:
        raise Refusal(Code.NOT_FOUND, "The agent has never had this thread: its mail is held or imported.")
    return found(session, "thread")


async def _holder(work: Work, caller: OwnerCaller, session: ThreadSession, confirmed: bool) -> UUID | None:
    """Who has taken it over. If that is a colleague, the caller must have confirmed."""
    holder = await assignee_of(work.tx, work.owner.id, session.thread_key) if session.taken_over else None
    if holder and holder.id != caller.person_id and not confirmed:
        message = f"{holder.email} has this thread, and may be writing an answer."
        raise Unconfirmed(Risk.COLLEAGUE, message, {"taken_over_by": holder.email})
    return holder.id if holder else None


def _released(session: ThreadSession) -> ThreadSession:
    return evolve(without_redraft(without_escalation(session)), taken_over=False)


def _person(work: Work, caller: OwnerCaller) -> str:
    return work.email_of(caller) or work.owner.email


def _tell(work: Work, caller: OwnerCaller, session: ThreadSession, action: str) -> None:
    work.audit(caller, action, session.thread_key)
    work.announce(EventType.MAILBOX_CHANGED, session.inbox_id, session.thread_key)
