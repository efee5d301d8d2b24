"""The actions list_inbound and get_inbound."""

from collections.abc import Sequence
from uuid import UUID

from attrs import asdict, evolve, frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import MAX_RESULT_LENGTH, GetInbound, ListInbound, text_page
from mailward.domain.agents.conversations import ThreadSession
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
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, UNANSWERED
from mailward.domain.inboxes.presentation import local_time
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.cursors import decode_cursor, encode_cursor
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.agents.attachments import Attachments
from mailward.domain.usecases.agents.contexts import mail_text, wanted_redraft
from mailward.domain.usecases.agents.long_polls import LongPolls
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.mail import MailReader
from mailward.ports.store import Not, OneOf, newest, ordered_by

_MOST_ATTACHMENTS = 50
_DRAFT_LENGTH = 1_000
# What the cursors and the notice leave of a result.
_LIST_ROOM = MAX_RESULT_LENGTH - 1_000
# A key leaves alone what a run or a claim is working on.
_UNCLAIMED = tuple(reason for reason in OPEN_TO_AGENT if reason is not Reason.RUNNING)


@frozen
class Discovery:
    core: Core
    reader: MailReader
    polls: LongPolls

    @property
    def attachments(self) -> Attachments:
        return Attachments(self.core, self.reader)

    async def list_inbound(
        self, caller: AgentCaller, request: ListInbound, only: Sequence[UUID] | None = None
    ) -> InboundList:
        with self.polls.looks(caller.owner_id, request.wait_seconds if only is None else 0) as looks:
            async for _ in looks:
                if (page := await self._page(caller, request, only)).items:
                    break
        return page

    async def instructions(self, caller: AgentCaller) -> str:
        """The owner's, for a key. A run has them in its system prompt."""
        if caller.run_id:
            return ""
        async with self.core.store.read() as store:
            inbox = await store.first(Inbox, agent_id=caller.agent_id)
        return inbox.instructions if inbox else ""

    async def get_inbound(self, caller: AgentCaller, request: GetInbound) -> MailPage:
        async with self.core.store.read() as store:
            scope = await scope_of(store, caller, self.core.clock.now())
            mail = await scope.readable(store, request.inbound_id)
            by_person = store.first(
                Reply, newest(1), thread_key=mail.thread_key, written_by=Not(None), state=ReplyState.SENT
            )
            content = found(await store.get(MailContent, mail.id), "mail")
            said = None if scope.in_rehearsal else await by_person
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
        # A run has it in its context, in its place among the owner's words.
        redraft = (
            Redraft(one_line(wanted[0].text, _DRAFT_LENGTH), wanted[1])
            if wanted and scope.run is None
            else None
        )
        return MailPage(
            **asdict(shown, recurse=False),
            next_offset=next_offset,
            redraft=redraft,
            colleague_reply=one_line(said.text, _DRAFT_LENGTH) if said else None,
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
            scope = await scope_of(store, caller, self.core.clock.now())
            # A chat reports on the inbox. Everybody else asks for work that is theirs to do.
            own_work = OPEN_TO_AGENT if caller.run_id else _UNCLAIMED
            visible, open_reasons = scope.visible, OneOf(UNANSWERED if scope.in_chat else own_work)
            wanted = visible.also(reason=open_reasons) if request.unanswered else visible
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
