"""One decision for many mails. What it does not apply to, or would need a confirmation for, is skipped."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from attrs import define, field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import invalid
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import OPEN, Condition, MailAction, condition_of
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.ledger import balance
from mailward.domain.replies import reply_states
from mailward.domain.replies.reply_states import UNSENT, Hold, ReplyAction
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.replies.decisions import Replies
from mailward.domain.usecases.replies.reply_records import replies_to
from mailward.domain.usecases.replies.sending import is_suppressed
from mailward.domain.usecases.runs.scope import require_active
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.domain.usecases.shared.paging import locked_batches
from mailward.ports.store import Not, OneOf, Where, where

MAX_SELECTED = 1_000


class BulkAction(StrEnum):
    RETRY = "retry"
    APPROVE = "approve"
    RELEASE = "release"
    DISCARD = "discard"
    DISMISS = "dismiss"


@frozen
class BulkRequest:
    """It applies to the mail that meets every condition given."""

    action: BulkAction
    ids: tuple[UUID, ...] | None = field(default=None, metadata=spec(most=MAX_SELECTED))
    thread_keys: tuple[UUID, ...] | None = field(default=None, metadata=spec(most=MAX_SELECTED))
    reason: Reason | None = None
    # A span, since the caller's clock may differ from ours.
    decided_ms_ago: int = field(
        default=0, metadata=spec("A draft that is younger than this is not approved.", least=0, most=10**10)
    )


@define
class BulkResult:
    """Counts of mails."""

    done: int = 0
    skipped: int = field(default=0, metadata=spec("Open or held mails that need a decision of their own."))


@frozen
class Bulk:
    core: Core
    replies: Replies

    async def apply(self, caller: OwnerCaller, agent_id: UUID, request: BulkRequest) -> BulkResult:
        async with self.core.store.read() as reader:
            inbox_id = (await inbox_of(reader, caller.owner_id, agent_id)).id
            named = _named(request).also(inbox_id=inbox_id)
            if request.ids or request.thread_keys:
                found(await reader.first(named), "mail")
        mails, result = _narrowed(named, request), BulkResult()
        decided_at = self.core.clock.now() - timedelta(milliseconds=request.decided_ms_ago)

        async def change(work: Work, batch: Sequence[InboundEmail]) -> None:
            inbox = await work.inbox(agent_id)
            if request.action not in (BulkAction.DISCARD, BulkAction.DISMISS):
                require_active(inbox)
            for listed in batch:
                # An earlier mail's reply may have moved this one along with it.
                mail = found(await work.tx.get(InboundEmail, listed.id), "mail")
                if mail.reason != listed.reason or await self._apply(
                    work, caller, inbox, mail, request.action, decided_at
                ):
                    result.done += 1
                elif mail.status is Status.QUARANTINED or condition_of(mail) is Condition.NEEDS_PERSON:
                    result.skipped += 1

        await locked_batches(self.core, caller.owner_id, mails, change)
        return result

    async def _apply(
        self,
        work: Work,
        caller: OwnerCaller,
        inbox: Inbox,
        mail: InboundEmail,
        action: BulkAction,
        decided_at: datetime,
    ) -> bool:
        allowed = mail_states.actions_for(mail, paused=inbox.paused)
        match action:
            case BulkAction.RELEASE if MailAction.RELEASE in allowed:
                if balance(work.owner) < work.limits.inbound_price:
                    return False
                await triage.release_mail(work, caller, inbox, mail)
            case BulkAction.DISCARD if MailAction.DISCARD in allowed:
                triage.discard_mail(work, caller, mail)
            case BulkAction.DISMISS if MailAction.DISMISS in allowed:
                await triage.dismiss_mail(work, caller, mail)
            case BulkAction.RETRY if MailAction.RETRY in allowed:
                await triage.retry_mail(work, caller, inbox, mail)
            case BulkAction.RETRY | BulkAction.APPROVE if condition_of(mail) is not Condition.CLOSED:
                return await self._let_go(work, caller, mail, ReplyAction(action.value), decided_at)
            case _:
                return False
        return True

    async def _let_go(
        self, work: Work, caller: OwnerCaller, mail: InboundEmail, action: ReplyAction, decided_at: datetime
    ) -> bool:
        blocked = await is_suppressed(work, mail.sender)
        for reply in await replies_to(work.tx, [mail]):
            needs_a_look = reply_states.risk_of_sending(reply) or (reply.stale and reply.state in UNSENT)
            # Approving everything must not send answers to a form, and show them as sent.
            misdirected = action is ReplyAction.APPROVE and reply.hold is Hold.REPLY_TO
            unseen = action is ReplyAction.APPROVE and reply.created_at > decided_at
            if action in reply_states.actions_for(reply, blocked=blocked) and not (
                needs_a_look or misdirected or unseen
            ):
                done = "reply.approved" if action is ReplyAction.APPROVE else "reply.retried"
                await self.replies.let_go(work, caller, reply, done, by_job=True)
                return True
        return False


def _named(request: BulkRequest) -> Where[InboundEmail]:
    if (request.ids, request.thread_keys, request.reason) == (None, None, None):
        raise invalid("reason", "is needed, unless mails or threads are named")
    mails = where(InboundEmail)
    if request.ids is not None:
        mails = mails.also(id=OneOf(request.ids))
    return mails if request.thread_keys is None else mails.also(thread_key=OneOf(request.thread_keys))


def _narrowed(named: Where[InboundEmail], request: BulkRequest) -> Where[InboundEmail]:
    mails = named.also(status=Not(Status.DISCARDED))
    if request.reason:
        return mails.also(reason=request.reason)
    # Choosing a thread must not reopen what was closed in it.
    reopens = request.action is BulkAction.RETRY and request.thread_keys is not None
    return mails.also(reason=OneOf(OPEN)) if reopens else mails
