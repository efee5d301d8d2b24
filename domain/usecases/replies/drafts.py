"""An agent writes a reply. The owner can let it go or stop it, and can never write or change one."""

import secrets
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, AgentCaller, OwnerCaller
from mailward.domain.addresses.spelling import without_tag
from mailward.domain.agents.conversations import EventOrigin, Message, ThreadSession
from mailward.domain.errors import Refusal, Risk, Unconfirmed, conflict, invalid
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies import reply as replies
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply import MAX_UNSENT_PER_MAIL, Reply
from mailward.domain.replies.reply_states import STUCK, UNSENT, ReplyAction, ReplyState
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.replies.reply_records import save_reply
from mailward.domain.usecases.replies.sending import Sending, SendPlan, is_suppressed, kept_its_reply
from mailward.domain.usecases.runs.scope import Scope, require_active, scope_of
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import after

_SUPPRESSED = "The recipient is on the suppression list, after a bounce or a complaint."
_NOTHING_ON_ITS_WAY = (Reason.REPLY_REJECTED, Reason.DELIVERY_FAILED, Reason.NOT_DELIVERED)


@frozen
class Replies:
    core: Core
    sending: Sending

    async def write(self, caller: AgentCaller, mail_id: UUID, text: str, *, keep_if_limited: bool) -> Reply:
        if not (text := tidy(text)):
            raise invalid("text", "must not be blank")
        refusal: Refusal | None = None
        async with self.core.locked(caller.owner_id) as work:
            scope = await scope_of(work.tx, caller, work.now)
            earlier = work.tx.find(Reply, inbound_id=mail_id)
            mail = await scope.answerable(work.tx, mail_id)
            reply = replies.replayed(await earlier, replies.fingerprint(mail, text), work.now)
            if reply and not (reply.state in STUCK and self.sending.may_repeat(reply, work.now)):
                return reply
            if await is_suppressed(work, mail.sender):
                refusal = conflict(_SUPPRESSED)
                _note(work, mail, Reason.SUPPRESSED, None)
            else:
                reply = reply or await self._draft(work, scope, mail, text, await earlier)
                reply = reply_states.under_policy(reply, scope.inbox.reply_policy)
                if reply.state is ReplyState.PENDING_APPROVAL and reply.hold:
                    return await save_reply(work, reply)
                plan = await self.sending.advance(work, reply, keep_if_limited=keep_if_limited)
                if plan.refusal and not kept_its_reply(plan.refusal):
                    _note(work, mail, Reason.REPLY_LIMIT, plan.refusal.message)
        if refusal:
            raise refusal
        return await self.sending.carry_out(plan)

    async def approve(
        self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, even_if_stale: bool
    ) -> Reply:
        async with self.core.locked(caller.owner_id) as work:
            reply = await _sendable(work, agent_id, reply_id)
            if reply.state is ReplyState.REJECTED:
                raise conflict("This draft was rejected.")
            if reply.state is not ReplyState.PENDING_APPROVAL:
                return reply
            if reply.stale and not even_if_stale:
                raise Unconfirmed(Risk.STALE, "Newer mail arrived after this draft.")
            plan = await self._let_go(work, caller, reply, "reply.approved")
        return await self.sending.carry_out(plan)

    async def retry(
        self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, even_if_unknown: bool
    ) -> Reply:
        async with self.core.locked(caller.owner_id) as work:
            reply = await _sendable(work, agent_id, reply_id)
            if ReplyAction.RETRY not in reply_states.actions_for(reply, paused=False):
                raise conflict(f"A reply in the state {reply.state} cannot be tried again.")
            if not self.sending.may_repeat(reply, work.now) and not even_if_unknown:
                raise Unconfirmed(Risk.DUPLICATE, "It may have gone out already.")
            if reply.state is ReplyState.NOT_DELIVERED:
                reply = evolve(reply, first_attempt_at=None)
            plan = await self._let_go(work, caller, reply, "reply.retried")
        return await self.sending.carry_out(plan)

    async def reject(self, caller: OwnerCaller, agent_id: UUID, reply_id: UUID, redraft: bool) -> Reply:
        """Also how the owner lets an unknown outcome rest: it keeps its debit, and goes no further."""
        async with self.core.locked(caller.owner_id) as work:
            _, reply = await _owned(work, agent_id, reply_id)
            if reply.state is ReplyState.REJECTED:
                return reply
            if not {ReplyAction.REJECT, ReplyAction.LEAVE} & {*reply_states.actions_for(reply, paused=False)}:
                raise conflict(f"A reply in the state {reply.state} cannot be rejected.")
            reply = await save_reply(work, reply_states.reject(reply))
            mail = await work.owned(InboundEmail, reply.inbound_id, "mail")
            # Any other reason is another draft, or an escalation, which the owner has to deal with first.
            if redraft and (mail.reason is None or mail.reason in _NOTHING_ON_ITS_WAY):
                queue(work, [mail])
            work.audit(caller, "reply.rejected", reply.id)
            return reply

    async def _let_go(self, work: Work, caller: OwnerCaller, reply: Reply, action: str) -> SendPlan:
        plan = await self.sending.advance(work, reply, keep_if_limited=False)
        if plan.reply != reply:
            work.audit(caller, action, reply.id)
        return plan

    async def _draft(
        self, work: Work, scope: Scope, mail: InboundEmail, text: str, earlier: list[Reply]
    ) -> Reply:
        tx, inbox, domain = work.tx, scope.inbox, self.core.domain
        session, content = tx.get(ThreadSession, mail.thread_key), tx.get(MailContent, mail.id)
        agent, aliases = tx.get(Agent, inbox.agent_id), tx.find(Alias, inbox_id=inbox.id)
        started_by = tx.get(InboundEmail, (scope.run and scope.run.inbound_id) or mail.id)
        # Mail that came while the agent was writing is newer than the draft, too.
        seen_until = scope.run.created_at if scope.run else work.now
        unseen = tx.count(
            Message,
            conversation_id=mail.thread_key,
            origin=EventOrigin.INBOUND_EMAIL,
            created_at=after(seen_until),
        )
        own = {inbox.address(domain), *(alias.address for alias in await aliases)}
        if mail.automatic:
            raise conflict("Automatic mail is never answered.")
        if not mail.sender or without_tag(mail.sender) in own:
            raise conflict("This mail has no sender that can be answered.")
        if sum(each.state in UNSENT for each in earlier) >= MAX_UNSENT_PER_MAIL:
            raise conflict(f"This mail already has {MAX_UNSENT_PER_MAIL} replies waiting.")
        header_id, thread_id = (replies.own_id(secrets.token_hex(16), domain) for _ in range(2))
        return Reply(
            id=work.new_id(),
            owner_id=mail.owner_id,
            inbox_id=inbox.id,
            thread_key=mail.thread_key,
            inbound_id=mail.id,
            fingerprint=replies.fingerprint(mail, text),
            created_at=work.now,
            state=ReplyState.PENDING_APPROVAL,
            # An address that has since been retired could take no answer.
            sender=mail.recipient if mail.recipient in own else inbox.address(domain),
            sender_name=found(await agent, "agent").name,
            recipient=mail.sender,
            subject=replies.reply_subject(mail.subject),
            text=text,
            header_id=header_id,
            thread_id=thread_id,
            in_reply_to=mail.header_id,
            reference_ids=replies.references_for(
                found(await content, "mail").reference_ids, mail.header_id, thread_id
            ),
            hold=replies.hold_for(
                inbox.reply_policy,
                # A forged mail in a real thread must not pass for authenticated because its neighbours are.
                authenticated=mail.authenticated and found(await started_by, "mail").authenticated,
                confined=scope.run is not None,
                private_notes=found(await session, "mail").has_private_notes,
            ),
            stale=await unseen > 0,
        )


def _note(work: Work, mail: InboundEmail, reason: Reason, detail: str | None) -> None:
    if mail.reason in OPEN_TO_AGENT:
        work.save_mail(set_state(mail, reason, detail))


async def _owned(work: Work, agent_id: UUID, reply_id: UUID) -> tuple[Inbox, Reply]:
    inbox = await work.inbox(agent_id)
    return inbox, found(await work.tx.first(Reply, id=reply_id, inbox_id=inbox.id), "reply")


async def _sendable(work: Work, agent_id: UUID, reply_id: UUID) -> Reply:
    inbox, reply = await _owned(work, agent_id, reply_id)
    require_active(inbox)
    if await is_suppressed(work, reply.recipient):
        raise conflict(_SUPPRESSED)
    return reply
