"""The actions list_inbound and get_inbound."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from attrs import asdict, define, evolve, field

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import MAX_RESULT_LENGTH, GetInbound, ListInbound, text_page
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.shown_mail import (
    AttachmentLabel,
    InboundList,
    MailPage,
    Redraft,
    agent_mail,
    as_many_as_fit,
    short_label,
)
from mailward.domain.agents.untrusted import label, tool_result
from mailward.domain.inboxes.inbound import PREVIEW_LENGTH, InboundEmail, MailContent
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT
from mailward.domain.inboxes.presentation import local_time
from mailward.domain.shared.cursors import decode_cursor, encode_cursor
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.agents.attachments import Attachments
from mailward.domain.usecases.agents.contexts import mail_text, wanted_redraft
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.events import Events
from mailward.ports.mail import MailReader
from mailward.ports.store import OneOf, ordered_by

_MOST_ATTACHMENTS = 50
_DRAFT_LENGTH = 1_000
# What the cursors and the notice leave of a result.
_LIST_ROOM = MAX_RESULT_LENGTH - 1_000
_NEWS = (EventType.MAILBOX_CHANGED, EventType.RESYNC)


@define
class Discovery:
    core: Core
    reader: MailReader
    events: Events
    _waiting: set[asyncio.Event] = field(factory=set, init=False)
    _closing: bool = field(default=False, init=False)

    @property
    def attachments(self) -> Attachments:
        return Attachments(self.core, self.reader)

    def stop_waiting(self) -> None:
        """Long polls answer now, so that they do not hold up a shutdown."""
        self._closing = True
        for news in self._waiting:
            news.set()

    async def list_inbound(
        self, caller: AgentCaller, request: ListInbound, only: Sequence[UUID] | None = None
    ) -> InboundList:
        news = asyncio.Event()

        def notice(event: Event) -> None:
            if event.type in _NEWS:
                news.set()

        loop = asyncio.get_running_loop()
        deadline = loop.time() + (request.wait_seconds if only is None else 0)
        self._waiting.add(news)
        try:
            # Subscribed before the first look, so that nothing can arrive unseen in between.
            with self.events.subscribe(caller.owner_id, notice):
                while True:
                    page = await self._page(caller, request, only)
                    if page.items or self._closing or loop.time() >= deadline:
                        return page
                    with suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), deadline - loop.time())
                    news.clear()
        finally:
            self._waiting.remove(news)

    async def get_inbound(self, caller: AgentCaller, request: GetInbound) -> MailPage:
        async with self.core.store.read() as store:
            scope = await scope_of(store, caller, self.core.clock.now())
            mail = await scope.readable(store, request.inbound_id)
            content = found(await store.get(MailContent, mail.id), "mail")
            wanted = await wanted_redraft(store, await store.get(ThreadSession, mail.thread_key))
            raw = await store.raw_mail(mail.id) if request.attachment_id else None
            whole = request.with_quotes or raw is not None
            text = content.text if whole else await mail_text(store, mail, content)
        if raw is not None:
            attachment_id = request.attachment_id or ""
            part, images, next_offset = await self.attachments.read(
                raw, content, attachment_id, request.offset
            )
        else:
            (part, next_offset), images = text_page(text, request.offset), ()
        labels = [
            AttachmentLabel(each.id, short_label(each.name), short_label(each.content_type), each.size)
            for each in content.attachments[:_MOST_ATTACHMENTS]
        ]
        instructions = scope.inbox.instructions if scope.run is None and request.is_start else ""
        room = max(0, MAX_RESULT_LENGTH // 3 - len(tool_result(instructions)))
        shown = agent_mail(mail, part, as_many_as_fit(labels, room))
        # A chat has no part in a thread's drafts.
        redraft = (
            Redraft(one_line(wanted[0].text, _DRAFT_LENGTH), wanted[1])
            if wanted and not (scope.in_chat or scope.in_rehearsal)
            else None
        )
        return MailPage(
            **asdict(shown, recurse=False),
            next_offset=next_offset,
            redraft=redraft,
            images=images,
            instructions=instructions or None,
            now=local_time(self.core.clock.now(), scope.inbox.time_zone),
            signature_added=bool(scope.inbox.signature),
        )

    async def _page(
        self, caller: AgentCaller, request: ListInbound, only: Sequence[UUID] | None
    ) -> InboundList:
        filters = (caller.agent_id, request.newest_first)
        after = decode_cursor(request.cursor, filters, (int,)) if request.cursor else None
        order = ordered_by(
            InboundEmail,
            "dispatch_seq",
            limit=request.limit + 1,
            descending=request.newest_first,
            after=after,
        )
        async with self.core.store.read() as store:
            visible = (await scope_of(store, caller, self.core.clock.now())).visible
            wanted = visible.also(reason=OneOf(OPEN_TO_AGENT)) if request.unanswered else visible
            mails = await store.find(wanted if only is None else visible.also(id=OneOf(only)), order)
            listed = [
                agent_mail(mail, label(mail.preview, PREVIEW_LENGTH), None) for mail in mails[: request.limit]
            ]
            if not (items := as_many_as_fit(listed, _LIST_ROOM)):
                return InboundList((), None, None if request.newest_first else request.cursor)
            last = mails[len(items) - 1].dispatch_seq or 0
            more = len(mails) > len(items)
            if only is not None:
                more = bool(await store.first(wanted, evolve(order, after=(last,))))
        position = encode_cursor(filters, last)
        return InboundList(items, position if more else None, None if request.newest_first else position)
