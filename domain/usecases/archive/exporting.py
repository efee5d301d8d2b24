"""Taking an inbox's mail out."""

from collections.abc import AsyncIterator
from datetime import datetime
from uuid import UUID

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.archive.history import Mark
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import OneOf, by_key, oldest, place_in_time

_PAGE_MAILS = 100


async def export_mail(
    core: Core, caller: OwnerCaller, agent_id: UUID
) -> AsyncIterator[tuple[Mark, datetime, bytes | Reply]]:
    """All mail as it arrived, oldest first, each followed by the replies that were sent to it."""
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        work.audit(caller, "history.exported", inbox.id)
    position = None
    while True:
        async with core.store.read() as store:
            mails = await store.find(InboundEmail, oldest(_PAGE_MAILS, position), inbox_id=inbox.id)
            replies = await store.find(Reply, inbound_id=OneOf(by_key(mails)), state=ReplyState.SENT)
        if not mails:
            return
        replies.sort(key=place_in_time)
        for mail in mails:
            async with core.store.read() as store:
                raw = await store.raw_mail(mail.id)
            if raw is None:
                continue  # deleted meanwhile
            reason = None if mail.status is Status.DISPATCHED else mail.reason
            yield Mark(mail.thread_key, mail.id, mail.status, reason), mail.created_at, raw
            for reply in replies:
                if reply.inbound_id == mail.id:
                    yield Mark(mail.thread_key, mail.id), reply.sent_at or reply.created_at, reply
        position = place_in_time(mails[-1])
