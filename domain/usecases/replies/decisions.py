"""The owner can let a reply go or stop it, and can never write or change one."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.errors import BadArgument, Refusal, Risk, Unconfirmed, conflict
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import MAX_REDRAFT_NOTE_LENGTH, Reply
from mailward.domain.replies.reply_states import ReplyAction, ReplyState
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.replies.reply_records import mails_answered_by, save_reply
from mailward.domain.usecases.replies.sending import Sending, SendPlan, is_suppressed, suppressed
from mailward.domain.usecases.runs.scope import require_active
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, Work, found

_STANDING = {
    ReplyState.PENDING_APPROVAL: "waits for approval",
    ReplyState.REJECTED: "was rejected",
    ReplyState.SENDING: "is being sent",
    ReplyState.SENT: "has been sent",
    ReplyState.TRANSIENT_ERROR: "may be on its way",
    ReplyState.UNRESOLVED: "may have gone out",
}


@frozen
class Replies:
    core: Core
    sending: Sending

    async def approve(
        self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, even_if_stale: bool
    ) -> Reply:
        async with self.core.locked(caller.owner_id) as work:
            inbox, reply = await _owned(work, agent_id, reply_id)
            if reply.withdrawn and reply.state is ReplyState.REJECTED:
                raise _not_allowed(reply, "approved")
            if reply.state in (ReplyState.REJECTED, ReplyState.SUPERSEDED):
                raise conflict(
                    "A newer draft replaced this one." if reply.replaced else "This draft was rejected."
                )
            if reply.state is not ReplyState.PENDING_APPROVAL:
                return reply
            await _require(work, inbox, reply, ReplyAction.APPROVE, "approved")
            if reply.stale and not even_if_stale:
                raise Unconfirmed(
                    Risk.STALE, "The thread has had newer mail or another reply since this draft."
                )
            plan = await self.let_go(work, caller, reply, "reply.approved")
        return await self._carry_out(plan)

    async def retry(
        self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, even_if_unknown: bool
    ) -> Reply:
        async with self.core.locked(caller.owner_id) as work:
            inbox, reply = await _owned(work, agent_id, reply_id)
            await _require(work, inbox, reply, ReplyAction.RETRY, "tried again")
            if not self.sending.may_repeat(reply, work.now) and not even_if_unknown:
                raise Unconfirmed(Risk.DUPLICATE, "It may have gone out already.")
            plan = await self.let_go(work, caller, reply, "reply.retried")
        return await self._carry_out(plan)

    async def reject(
        self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, redraft: bool, note: str = ""
    ) -> Reply:
        """Also withdraws a delayed reply, and leaves an unknown outcome as it is, with its debit."""
        if len(note) > MAX_REDRAFT_NOTE_LENGTH:
            raise BadArgument("note", f"may have at most {MAX_REDRAFT_NOTE_LENGTH:,} characters")
        if note and not redraft:
            raise BadArgument("note", "goes only with a request for another draft")
        async with self.core.locked(caller.owner_id) as work:
            _, reply = await _owned(work, agent_id, reply_id)
            if reply.state in (ReplyState.REJECTED, ReplyState.UNRESOLVED) and not redraft:
                return reply
            session = found(await work.tx.get(ThreadSession, reply.thread_key), "thread")
            if reply.state is ReplyState.REJECTED and session.redraft_of == reply.id:
                if session.redraft_note == tidy(note):
                    return reply
                raise conflict(
                    "Another draft has been asked for already, with other words. Wait for that one."
                )
            allowed = {*reply_states.actions_for(reply, blocked=False)}
            if not allowed & ({ReplyAction.REDRAFT} if redraft else {ReplyAction.REJECT, ReplyAction.LEAVE}):
                raise _not_allowed(reply, "written again" if redraft else "rejected")
            reply = await save_reply(
                work, evolve(reply_states.reject(reply), rejected_by=work.email_of(caller))
            )
            if redraft:
                work.tx.save(
                    evolve(session, redraft_of=reply.id, redraft_note=tidy(note), redraft_at=work.now)
                )
                mails = await mails_answered_by(work, reply)
                queue(work, [mail for mail in mails if mail.reason not in (Reason.ESCALATED, Reason.RUNNING)])
            work.audit(caller, "reply.left" if reply.outcome_unknown else "reply.rejected", reply.id)
            return reply

    async def let_go(
        self, work: Work, caller: OwnerCaller, reply: Reply, action: str, *, by_job: bool = False
    ) -> SendPlan:
        """The owner has seen the newer mail, if there is any, so the reply may wait its turn by itself."""
        chosen = evolve(reply_states.afresh(reply), stale=False)
        if reply.state is ReplyState.PENDING_APPROVAL:
            chosen = evolve(chosen, approved_by=work.email_of(caller))
        plan = await self.sending.advance(work, chosen, by_job=by_job)
        if plan.reply.state is not reply.state:
            work.audit(caller, action, reply.id)
        return plan

    async def _carry_out(self, plan: SendPlan) -> Reply:
        """A reply that a limit stopped is queued, which is no refusal to its owner."""
        return plan.reply if plan.reply.state is ReplyState.LIMITED else await self.sending.carry_out(plan)


async def _owned(work: Work, agent_id: UUID, reply_id: UUID) -> tuple[Inbox, Reply]:
    inbox = await work.inbox(agent_id)
    return inbox, found(await work.tx.first(Reply, id=reply_id, inbox_id=inbox.id), "reply")


async def _require(work: Work, inbox: Inbox, reply: Reply, action: ReplyAction, verb: str) -> None:
    require_active(inbox)
    if await is_suppressed(work, reply.recipient):
        raise suppressed()
    if action not in reply_states.actions_for(reply, blocked=False):
        raise _not_allowed(reply, verb)


def _not_allowed(reply: Reply, verb: str) -> Refusal:
    if reply.restored:
        return conflict(
            "A backup was restored, and this reply may have left since. Let its mail go on first."
        )
    if reply.withdrawn:
        return conflict(f"This reply was withdrawn when a person stepped in, so it cannot be {verb}.")
    if reply.replaced:
        return conflict(f"A newer reply replaced this one, so it cannot be {verb}.")
    return conflict(f"This reply {_STANDING.get(reply.state, 'has not gone out')}, so it cannot be {verb}.")
