"""An agent writes a reply. Each turn of the sender's gets one, whoever writes and however often they try."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, AgentCaller
from mailward.domain.addresses.spelling import without_tag
from mailward.domain.agents.conversations import Message, ThreadSession
from mailward.domain.agents.run import MAX_WITHHELD, Run
from mailward.domain.archive import history
from mailward.domain.errors import Refusal, Risk, TryLater, Unconfirmed, conflict, invalid
from mailward.domain.inboxes.forwarders import may_miss_its_writer
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Alias
from mailward.domain.inboxes.mail_states import AWAITS_LEAVE, AWAITS_RUN, OPEN_TO_AGENT, set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail.conventions import reply_subject
from mailward.domain.replies import reply_states
from mailward.domain.replies.formatting import Body, body_for
from mailward.domain.replies.reply import (
    MAX_REPLIES_PER_MAIL,
    HoldFacts,
    Reply,
    fingerprint,
    hold_for,
    own_id,
    references_for,
    replayed,
)
from mailward.domain.replies.reply_states import DROPPED, STUCK, UNSENT, ReplyState
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.replies.reply_records import refresh_mail_states, replies_to, save_reply
from mailward.domain.usecases.replies.sending import (
    Sending,
    SendPlan,
    is_suppressed,
    kept_its_reply,
    suppressed,
)
from mailward.domain.usecases.runs.scope import Scope, scope_of
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.shared import ahead
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import OneOf, by_key, place_in_time, where

_UNANSWERED = (*AWAITS_RUN, Reason.AWAITING_AGENT, *AWAITS_LEAVE)


@frozen
class _Turn:
    """The mail that a new reply answers, and the replies that this mail has so far."""

    scope: Scope
    mail: InboundEmail
    # With the one above. A run also answers all else that waited in what it saw.
    mails: tuple[InboundEmail, ...]
    replies: tuple[Reply, ...]
    # What the sender wrote while the run worked.
    unseen: tuple[InboundEmail, ...]
    session: ThreadSession
    # The thread's replies that were refused, and could still be tried again.
    failed: tuple[Reply, ...]
    sender_suppressed: bool
    hands_over: bool = False


@frozen
class Writing:
    core: Core
    sending: Sending

    async def write(self, caller: AgentCaller, mail_id: UUID, text: str, *, follow_up: bool = False) -> Reply:
        if not (text := tidy(text)):
            raise invalid("text", "must not be blank")
        own_run = [where(Run, id=caller.run_id)] if caller.run_id else []
        async with self.core.locked(
            caller.owner_id, *ahead.mail(mail_id), *ahead.agent(caller.agent_id), *own_run
        ) as work:
            turn = await _load_turn(work, await scope_of(work.tx, caller, work.now), mail_id)
            plan = await self._plan(work, turn, text, follow_up)
        if isinstance(plan, Refusal):
            raise plan
        return await self.sending.carry_out(plan)

    async def plan_note(self, work: Work, scope: Scope, mail_id: UUID, text: str) -> SendPlan | Refusal:
        """For an escalation's note. Newer mail goes to a person too, so it does not hold the note back."""
        turn = evolve(await _load_turn(work, scope, mail_id), unseen=(), hands_over=True)
        try:
            return await self._plan(work, turn, text, follow_up=False)
        except TryLater:
            raise
        except Refusal as refusal:
            return refusal

    async def _plan(self, work: Work, turn: _Turn, text: str, follow_up: bool) -> SendPlan | Refusal:
        """A refusal is returned where it leaves something to commit."""
        run, mail = turn.scope.run, turn.mail
        if turn.session.taken_over and not (run and run.message_id):  # unless a person asked for it
            raise conflict("A person has taken this thread over. Leave it to them.")
        reply = _repeated(turn, text, work.now)
        adopts = run is not None and reply is not None and reply.state in UNSENT and reply.run_id != run.id
        if reply and not adopts and not (reply.state in STUCK and self.sending.may_repeat(reply, work.now)):
            return SendPlan(reply)
        if mail.reason is Reason.RESTORED or (reply and reply.restored):
            raise conflict(
                "A backup was restored, and this mail waits for its owner to say that it is still open."
            )
        if reply is None or adopts:
            await _refuse_second_answer(work, turn, follow_up)
        if turn.sender_suppressed:
            _note(work, turn.mails, Reason.SUPPRESSED, None)
            return suppressed()
        if reply is None:
            reply = await _draft(work, turn, text)
            if run and run.message_id is None and turn.unseen and run.withheld < MAX_WITHHELD:
                return SendPlan(await _withhold(work, turn, run, reply))
        elif run and adopts:
            reply = evolve(reply, run_id=run.id, stale=bool(turn.unseen))
        reply = reply_states.under_policy(reply, turn.scope.inbox.reply_policy)
        if reply.state is ReplyState.PENDING_APPROVAL and reply.hold:
            plan = SendPlan(await save_reply(work, reply))
        else:
            # A poller comes back to mail that a limit stopped. A run does not, so its reply is kept.
            is_stored = any(each.id == reply.id for each in turn.replies)
            plan = await self.sending.advance(work, reply, keep_if_limited=run is not None or is_stored)
        if plan.refusal and not kept_its_reply(plan.refusal):
            if mail.reason is Reason.AWAITING_AGENT:
                _note(work, [mail], mail.reason, f"Its last reply was refused. {plan.refusal.message}")
        else:
            await _take_the_turn(work, turn, plan.reply, follow_up)
        return plan


async def _load_turn(work: Work, scope: Scope, mail_id: UUID) -> _Turn:
    tx, run = work.tx, scope.run
    mail = await scope.answerable(tx, mail_id)
    tx.read_ahead(*ahead.thread(mail.thread_key), where(Alias, inbox_id=mail.inbox_id))
    suppression = await is_suppressed(work, mail.sender)
    thread = OneOf([run.conversation_id] if run else [])
    waiting = await tx.find(scope.visible, thread_key=thread, reason=OneOf(_UNANSWERED), automatic=None)
    # A run can read newer mail than it started with, and shows that it has by answering that mail.
    seen_seq = max(run.seen_seq if run else 0, mail.dispatch_seq or 0)
    seen = [each for each in waiting if (each.dispatch_seq or 0) <= seen_seq]
    unseen = [each for each in waiting if (each.dispatch_seq or 0) > seen_seq]
    mails = tuple(sorted(by_key([mail, *seen]).values(), key=place_in_time))
    session = tx.get(ThreadSession, mail.thread_key)
    failed = tx.find(Reply, thread_key=mail.thread_key, state=ReplyState.PERMANENT_ERROR, stale=False)
    replies = await replies_to(tx, mails)
    # Whatever a replaced reply answered, its successor answers too.
    replaceable = OneOf([each.id for each in replies if reply_states.can_withdraw(each)])
    along = tx.find(InboundEmail, thread_key=mail.thread_key, answered_with=replaceable)
    leads = await tx.find(
        InboundEmail, id=OneOf({each.inbound_id for each in replies if each.id in replaceable.values})
    )
    mails = tuple(sorted(by_key([*mails, *await along, *leads]).values(), key=place_in_time))
    return _Turn(
        scope,
        mail,
        mails,
        tuple(replies),
        tuple(unseen),
        found(await session, "mail"),
        tuple(await failed),
        suppression,
    )


def _repeated(turn: _Turn, text: str, now: datetime) -> Reply | None:
    """The same words to the same mail are the same reply, unless it was dropped and another is wanted."""
    reply, run = replayed(turn.replies, fingerprint(turn.mail, text), now), turn.scope.run
    if reply is None or reply.state not in DROPPED:
        return reply
    wanted = reply.run_id != run.id if run else turn.mail.reason in OPEN_TO_AGENT
    return None if wanted else reply


async def _refuse_second_answer(work: Work, turn: _Turn, follow_up: bool) -> None:
    run, mail = turn.scope.run, turn.mail
    if run and await work.tx.count(Reply, thread_key=mail.thread_key, run_id=run.id):
        raise conflict("This run has written its one reply already.")
    if run and run.message_id:  # the owner asked for it
        return
    answers = [each for each in turn.replies if reply_states.counts_as_answer(each) and not each.replaced]
    if mail.reason in OPEN_TO_AGENT:  # it was handed back, so its escalation's note is not the last word
        answers = [each for each in answers if not each.hands_over]
    if mail.reason is Reason.RESOLVED and not follow_up:
        raise Unconfirmed(Risk.SECOND_ANSWER, "A person has resolved this mail.")
    if run:
        if answers and not any(each.reason in _UNANSWERED for each in turn.mails):
            raise conflict("This mail is answered already.")
    elif answers and not follow_up and not turn.session.redraft_of:
        raise Unconfirmed(Risk.SECOND_ANSWER, "This mail is answered already.")


async def _answered_meanwhile(work: Work, turn: _Turn) -> bool:
    """Whether somebody let a reply go after the owner had asked for this one."""
    run = turn.scope.run
    if (
        run is None
        or run.message_id is None
        or (message := await work.tx.get(Message, run.message_id)) is None
    ):
        return False
    answers = filter(reply_states.counts_as_answer, turn.replies)
    return any((each.first_attempt_at or each.sent_at or work.now) > message.created_at for each in answers)


async def _withhold(work: Work, turn: _Turn, run: Run, reply: Reply) -> Reply:
    """The sender wrote again meanwhile, so one more run covers everything. This one spares their cap."""
    work.tx.save(
        evolve(run, withheld=run.withheld + 1, withheld_own=True, capped_sender=None, capped_domain=None)
    )
    queue(work, [mail for mail in turn.mails if mail.reason is Reason.RUNNING])
    withheld = evolve(reply_states.replace(reply), detail="The sender wrote again before it could leave.")
    work.tx.save(withheld)
    return withheld


async def _take_the_turn(work: Work, turn: _Turn, reply: Reply, follow_up: bool) -> None:
    """The stored reply replaces the unsent ones, and answers the turn's other mail too."""
    if turn.session.redraft_of:
        work.tx.save(evolve(turn.session, redraft_of=None, redraft_note=""))
    others = [evolve(mail, answered_with=reply.id) for mail in turn.mails if mail.id != turn.mail.id]
    outdated = [evolve(each, stale=True) for each in turn.failed if each.id != reply.id]
    work.tx.save(*others, *outdated)
    for earlier in turn.replies:
        stays = earlier.id == reply.id or (follow_up and reply_states.counts_as_answer(earlier))
        if not stays and (replaced := reply_states.replace(earlier)) != earlier:
            await save_reply(work, replaced)
    if others:
        await refresh_mail_states(work, await work.tx.find(InboundEmail, id=OneOf(by_key(others))))


def _note(work: Work, mails: Sequence[InboundEmail], reason: Reason, detail: str | None) -> None:
    for mail in mails:
        if mail.reason in OPEN_TO_AGENT:
            work.save_mail(set_state(mail, reason, detail))


async def _draft(work: Work, turn: _Turn, text: str) -> Reply:
    tx, mail, inbox, run, domain = work.tx, turn.mail, turn.scope.inbox, turn.scope.run, work.core.domain
    content, agent = tx.get(MailContent, mail.id), tx.get(Agent, inbox.agent_id)
    started_by = tx.get(InboundEmail, (run and run.inbound_id) or mail.id)
    imported_mail = tx.count(InboundEmail, thread_key=mail.thread_key, imported=True)
    imported_replies = tx.count(Reply, thread_key=mail.thread_key, transport=history.SOURCE)
    own = {inbox.address(domain), *(alias.address for alias in await tx.find(Alias, inbox_id=inbox.id))}
    if mail.automatic:
        raise conflict("Automatic mail is never answered.")
    if not mail.sender or without_tag(mail.sender) in own:
        raise conflict("This mail has no sender that can be answered.")
    if sum(each.inbound_id == mail.id for each in turn.replies) >= MAX_REPLIES_PER_MAIL:
        raise conflict(f"This mail already has {MAX_REPLIES_PER_MAIL} replies and drafts.")
    header_id, thread_id = (own_id(secrets.token_hex(16), domain) for _ in range(2))
    facts = HoldFacts(
        # A forged mail in a real thread must not pass for authenticated because its neighbours are.
        authenticated=all(each.authenticated for each in (*turn.mails, found(await started_by, "mail"))),
        confined=turn.scope.confined,
        private_notes=turn.session.has_private_notes,
        imported_history=bool(await imported_mail or await imported_replies),
        redraft=turn.session.redraft_of is not None,
        may_miss_writer=any(may_miss_its_writer(each, inbox.forwarders) for each in turn.mails),
    )
    body = body_for(text, inbox.signature)
    return Reply(
        id=work.new_id(),
        owner_id=mail.owner_id,
        inbox_id=inbox.id,
        thread_key=mail.thread_key,
        inbound_id=mail.id,
        fingerprint=fingerprint(mail, text),
        created_at=work.now,
        state=ReplyState.PENDING_APPROVAL,
        # An address that has since been retired could take no answer.
        sender=mail.recipient if mail.recipient in own else inbox.address(domain),
        sender_name=found(await agent, "agent").name,
        recipient=mail.sender,
        subject=reply_subject(mail.subject),
        text=text,
        body=None if body == Body(text) else body,
        hands_over=turn.hands_over,
        header_id=header_id,
        thread_id=thread_id,
        in_reply_to=mail.header_id,
        reference_ids=references_for(found(await content, "mail").reference_ids, mail.header_id, thread_id),
        hold=hold_for(inbox.reply_policy, facts),
        stale=bool(turn.unseen) or await _answered_meanwhile(work, turn),
        run_id=run.id if run else None,
        outlook_thread=found(await content, "mail").outlook_thread,
    )
