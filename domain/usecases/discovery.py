"""list_inbound and get_inbound: mail as an agent may read it, with no headers and all content marked."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts import AgentCaller
from mailward.domain.catalog import TEXT_PAGE_LENGTH, GetInbound, ListInbound
from mailward.domain.cursors import decode_cursor, encode_cursor
from mailward.domain.errors import conflict, not_found
from mailward.domain.events import Event, EventType
from mailward.domain.inbound import InboundEmail, MailContent
from mailward.domain.mail import Automatic, UnreadableMail
from mailward.domain.quoting import new_text
from mailward.domain.reasons import OPEN_TO_AGENT, Reason
from mailward.domain.text import one_line
from mailward.domain.untrusted import NOTICE, visible
from mailward.domain.usecases.core import Core, found
from mailward.domain.usecases.scope import scope_of
from mailward.ports.events import Events
from mailward.ports.mail import MailReader
from mailward.ports.store import OneOf, Order

_MOST_ATTACHMENTS = 50
_NEWS = (EventType.MAILBOX_CHANGED, EventType.RESYNC)


@frozen
class AttachmentLabel:
    id: str
    name: str
    content_type: str
    size: int


@frozen
class Untrusted:
    from_: str
    from_name: str
    subject: str
    # In a list, only its start.
    text: str
    attachments: tuple[AttachmentLabel, ...] | None


@frozen
class AgentMail:
    id: UUID
    thread_key: UUID
    received_at: datetime
    authenticated: bool
    automatic: Automatic | None
    answered: bool
    reason: Reason | None
    attachment_count: int
    untrusted: Untrusted


@frozen
class MailPage(AgentMail):
    next_offset: int | None
    notice: str = NOTICE


@frozen
class InboundList:
    items: tuple[AgentMail, ...]
    next_cursor: str | None
    # Where the next poll starts, also when there is no more yet.
    poll_cursor: str | None
    notice: str = NOTICE


@frozen
class Discovery:
    core: Core
    reader: MailReader
    events: Events

    async def list_inbound(
        self, caller: AgentCaller, request: ListInbound, only: Sequence[UUID] | None = None
    ) -> InboundList:
        news = asyncio.Event()

        def notice(event: Event) -> None:
            if event.type in _NEWS:
                news.set()

        loop = asyncio.get_running_loop()
        deadline = loop.time() + (request.wait_seconds if only is None else 0)
        # Subscribed before the first look, so that nothing can arrive unseen in between.
        with self.events.subscribe(caller.owner_id, notice):
            while not (page := await self._page(caller, request, only)).items and loop.time() < deadline:
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), deadline - loop.time())
                news.clear()
        return page

    async def get_inbound(self, caller: AgentCaller, request: GetInbound) -> MailPage:
        async with self.core.store.read() as store:
            scope = await scope_of(store, caller, self.core.clock.now())
            mail = await scope.readable(store, request.inbound_id)
            content = found(await store.get(MailContent, mail.id), "mail")
            raw = await store.raw_mail(mail.id) if request.attachment_id is not None else None
        if raw is not None:
            text = await self._attachment_text(raw, content, request.attachment_id or "")
        else:
            text = content.text if request.with_quotes else new_text(content.text)
        end = request.offset + TEXT_PAGE_LENGTH
        labels = tuple(
            AttachmentLabel(each.id, _short(each.name), _short(each.content_type), each.size)
            for each in content.attachments[:_MOST_ATTACHMENTS]
        )
        return MailPage(*_shown(mail, text[request.offset : end], labels), end if end < len(text) else None)

    async def _page(
        self, caller: AgentCaller, request: ListInbound, only: Sequence[UUID] | None
    ) -> InboundList:
        filters = (caller.agent_id, request.newest_first)
        after = decode_cursor(request.cursor, filters, (int,)) if request.cursor else None
        order = Order(("dispatch_seq",), request.limit + 1, descending=request.newest_first, after=after)
        async with self.core.store.read() as store:
            where = (await scope_of(store, caller, self.core.clock.now())).visible
            if only is not None:
                where["id"] = OneOf(only)
            elif request.unanswered:
                where["reason"] = OneOf(OPEN_TO_AGENT)
            mails = await store.find(InboundEmail, order, **where)
        page = mails[: request.limit]
        position = encode_cursor(filters, page[-1].dispatch_seq or 0) if page else request.cursor
        more = len(mails) > len(page) or len(only or ()) == request.limit
        items = tuple(AgentMail(*_shown(mail, mail.preview, None)) for mail in page)
        return InboundList(items, position if more else None, None if request.newest_first else position)

    async def _attachment_text(self, raw: bytes, content: MailContent, attachment_id: str) -> str:
        if all(each.id != attachment_id for each in content.attachments):
            raise not_found("attachment")
        try:
            text = await self.reader.attachment_text(raw, attachment_id)
        except UnreadableMail as error:
            raise conflict(f"The attachment cannot be read: {error}") from error
        if text is None:
            raise conflict("Only plain text, HTML, CSV and PDF attachments can be read.")
        return text


def _short(text: str) -> str:
    return visible(one_line(text, 200))


def _shown(
    mail: InboundEmail, text: str, attachments: tuple[AttachmentLabel, ...] | None
) -> tuple[UUID, UUID, datetime, bool, Automatic | None, bool, Reason | None, int, Untrusted]:
    content = Untrusted(
        visible(mail.sender), _short(mail.sender_name), _short(mail.subject), visible(text), attachments
    )
    return (
        mail.id,
        mail.thread_key,
        mail.created_at,
        mail.authenticated,
        mail.automatic,
        mail.answered,
        mail.reason,
        mail.attachment_count,
        content,
    )
