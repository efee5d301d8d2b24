"""The owner's lists and searches."""

import re
from datetime import UTC, date, datetime, time
from enum import StrEnum
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.errors import BadArgument
from mailward.domain.inboxes.inbound import PREVIEW_LENGTH, InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import NEEDS_PERSON, worst
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail.search import MAX_QUERY_LENGTH, Highlight, Query, highlights, parse_query, snippet
from mailward.domain.shared.cursors import decode_cursor, encode_cursor
from mailward.domain.shared.text import one_line
from mailward.domain.shared.windows import DAY
from mailward.domain.shared.wire import spec
from mailward.domain.team.assignments import Assigned, assigned_to
from mailward.domain.usecases.shared.core import Core, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.ports.mail_index import Listed, MailIndex, Match, Position, Selection
from mailward.ports.store import Between, Not, OneOf, Where, newest, place_in_time, where

# Matches are ranked this many at a time, newest first, so a common word costs no more than a rare one.
RANKING_WINDOW = 120

# With the year first, a date reads only one way, however it is punctuated.
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)")


class Folder(StrEnum):
    INBOX = "inbox"
    NEEDS_YOU = "needs_you"
    QUARANTINE = "quarantine"
    SENT = "sent"


class StatusFilter(StrEnum):
    DISPATCHED = "dispatched"
    QUARANTINED = "quarantined"
    DISCARDED = "discarded"
    FAILED = "failed"
    ALL = "all"


class GroupBy(StrEnum):
    CONVERSATION = "conversation"
    MESSAGE = "message"


_NOT_DISPATCHED = (StatusFilter.QUARANTINED, StatusFilter.DISCARDED, StatusFilter.FAILED)
_FOLDERS = {
    Folder.INBOX: where(InboundEmail, status=Status.DISPATCHED),
    Folder.NEEDS_YOU: where(InboundEmail, reason=OneOf(NEEDS_PERSON), status=Not(Status.DISCARDED)),
    Folder.QUARANTINE: where(InboundEmail, status=OneOf((Status.QUARANTINED, Status.FAILED))),
    Folder.SENT: where(InboundEmail, answered=True),
}


@frozen
class MailQuery(PageRequest):
    q: str = field(
        default="",
        metadata=spec("Words, `prefix*`, parts of a sender, and `from:NAME`.", most=MAX_QUERY_LENGTH),
    )
    folder: Folder | None = None
    status: StatusFilter | None = None
    reason: Reason | None = field(default=None, metadata=spec("By itself, it looks in every folder."))
    assigned: Assigned | None = None
    unread: bool | None = None
    has_attachment: bool | None = None
    from_: str | None = field(
        default=None, metadata=spec("The earliest ISO date or time. UTC unless it says.", most=100)
    )
    to: str | None = field(
        default=None, metadata=spec("The latest ISO date or time. A date includes its day.", most=100)
    )
    group_by: GroupBy = GroupBy.CONVERSATION


@frozen
class Found:
    listed: Listed
    snippet: str
    inbox_paused: bool
    snippet_highlights: tuple[Highlight, ...] = ()
    subject_highlights: tuple[Highlight, ...] = ()
    # In a list of threads: the thread's worst open mail, where that is not the listed one.
    worse: InboundEmail | None = None
    # In the Sent list of threads: when the last reply went out, which the snippet is of.
    replied_at: datetime | None = None


@frozen
class FoundPage(Page[Found]):
    indexing: bool = False


@frozen
class MailLists:
    core: Core
    mail_index: MailIndex

    async def page(
        self, owner_id: UUID, agent_id: UUID, request: MailQuery, person_id: UUID | None = None
    ) -> FoundPage:
        """`person_id` is who asks, where that is not the owner."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
        selection = Selection(
            _wanted(request).also(inbox_id=inbox.id),
            request.group_by is GroupBy.CONVERSATION,
            assigned=assigned_to(request.assigned, person_id or owner_id) if request.assigned else None,
        )
        indexing = False
        if (query := parse_query(request.q)).terms:
            # Asked first, so that indexing which ends during the search is still reported.
            indexing = await self.mail_index.is_behind(inbox.id)
            page = await self._search(inbox, selection, query, request)
        elif request.folder is Folder.SENT and selection.by_thread:
            page = await self._sent(inbox, selection, request)
        else:
            page = await self._recent(inbox, selection, request)
        # A list of held mail, or of one reason, is about the mail that it selects.
        shows_threads = not (
            request.reason or request.folder is Folder.QUARANTINE or request.status in _NOT_DISPATCHED
        )
        if selection.by_thread and shows_threads:
            page = await self._with_worst_mail(page)
        return FoundPage(page.items, page.next_cursor, indexing)

    async def _with_worst_mail(self, page: Page[Found]) -> Page[Found]:
        """A thread must not read as answered while an earlier mail in it has failed."""
        worse = {
            at: where(
                InboundEmail, thread_key=each.listed.mail.thread_key, status=Status.DISPATCHED, reason=reason
            )
            for at, each in enumerate(page.items)
            if (reason := worst(each.listed.thread_reasons)) not in (None, each.listed.mail.reason)
        }
        if not worse:
            return page
        async with self.core.store.read() as reader:
            asked = {at: reader.first(mails, newest(1)) for at, mails in worse.items()}
            items = [
                evolve(each, worse=await asked[at]) if at in asked else each
                for at, each in enumerate(page.items)
            ]
        return Page(tuple(items), page.next_cursor)

    async def _recent(self, inbox: Inbox, filters: Selection, request: MailQuery) -> Page[Found]:
        selection = _resumed(filters, request)
        listed = await self.mail_index.recent(selection, request.limit + 1)
        rows = {place_in_time(each.mail): Found(each, each.mail.preview, inbox.paused) for each in listed}
        return _page(rows, filters, selection, request)

    async def _sent(self, inbox: Inbox, filters: Selection, request: MailQuery) -> Page[Found]:
        """Its order, its dates and its previews are the replies'."""
        undated = _wanted(evolve(request, from_=None, to=None)).also(inbox_id=inbox.id)
        selection = evolve(_resumed(filters, request), where=undated)
        rows = {
            (each.sent_at, each.reply_id): Found(
                each.listed, one_line(each.text, PREVIEW_LENGTH), inbox.paused, replied_at=each.sent_at
            )
            for each in await self.mail_index.sent(selection, _dates(request), request.limit + 1)
        }
        return _page(rows, filters, selection, request)

    async def _search(
        self, inbox: Inbox, filters: Selection, query: Query, request: MailQuery
    ) -> Page[Found]:
        """The cursor is an offset into one window. A window that starts at `up_to` is the first."""
        selection, offset = filters, 0
        if request.cursor:
            at = decode_cursor(request.cursor, (filters, query), (datetime, UUID, datetime, UUID, int, int))
            in_first_window, offset = at[4:]
            selection = evolve(filters, up_to=at[:2], before=None if in_first_window else at[2:4])
        chosen: list[Match] = []
        while window := await self.mail_index.matches(selection, query, RANKING_WINDOW):
            up_to = selection.up_to or (window[0].created_at, window[0].id)
            selection, ranked = evolve(selection, up_to=up_to), _ranked(window, selection.by_thread)
            room = request.limit - len(chosen)
            chosen += ranked[offset : offset + room]
            if offset + room < len(ranked):
                start = selection.before or up_to
                cursor = encode_cursor(
                    (filters, query), *up_to, *start, int(not selection.before), offset + room
                )
                return Page(await self._found(inbox, chosen, query), cursor)
            if len(window) < RANKING_WINDOW:
                break
            selection, offset = evolve(selection, before=(window[-1].created_at, window[-1].id)), 0
        return Page(await self._found(inbox, chosen, query))

    async def _found(self, inbox: Inbox, matches: list[Match], query: Query) -> tuple[Found, ...]:
        by_id = {}
        for listed, text in await self.mail_index.with_text([match.id for match in matches]):
            shown = snippet(text, query) or listed.mail.preview
            by_id[listed.mail.id] = Found(
                listed, shown, inbox.paused, highlights(shown, query), highlights(listed.mail.subject, query)
            )
        return tuple(by_id[match.id] for match in matches if match.id in by_id)


def _resumed(filters: Selection, request: MailQuery) -> Selection:
    if not request.cursor:
        return filters
    position = decode_cursor(request.cursor, filters, (datetime, UUID) * 2)
    return evolve(filters, up_to=position[:2], before=position[2:])


def _page(
    rows: dict[Position, Found], filters: Selection, selection: Selection, request: MailQuery
) -> Page[Found]:
    """`rows` has one more than a page if there is another page."""
    items, places = tuple(rows.values())[: request.limit], list(rows)
    if len(rows) <= request.limit:
        return Page(items)
    return Page(items, encode_cursor(filters, *(selection.up_to or places[0]), *places[request.limit - 1]))


def _ranked(window: list[Match], by_thread: bool) -> list[Match]:
    """Best first, and among equals newest first, as the window came."""
    ranked = sorted(window, key=lambda match: -match.rank)
    if not by_thread:
        return ranked
    best: dict[UUID, Match] = {}
    for match in ranked:
        best.setdefault(match.thread_key, match)
    return list(best.values())


def _wanted(request: MailQuery) -> Where[InboundEmail]:
    in_a_folder = request.folder or not (request.status or request.reason)
    mails = _FOLDERS[request.folder or Folder.INBOX] if in_a_folder else where(InboundEmail)
    if request.status not in (None, StatusFilter.ALL):
        mails = mails.also(status=Status(str(request.status)))
    if request.reason:
        in_folder = request.folder is not Folder.NEEDS_YOU or request.reason in NEEDS_PERSON
        mails = mails.also(reason=request.reason if in_folder else OneOf(()))
        if not (request.folder or request.status):
            mails = mails.also(status=Not(Status.DISCARDED))
    if request.unread is not None:
        mails = mails.also(read_at=None if request.unread else Not(None))
    if request.has_attachment is not None:
        mails = mails.also(attachment_count=Not(0) if request.has_attachment else 0)
    dates = _dates(request)
    return mails.also(created_at=dates) if dates.start or dates.end else mails


def _dates(request: MailQuery) -> Between:
    start, end = _span("from", request.from_)[0], _span("to", request.to)[1]
    if start and end and start >= end:
        raise BadArgument("from", "is later than the end of the range")
    return Between(start, end)


def _span(name: str, typed: str | None) -> tuple[datetime | None, datetime | None]:
    """Where a date or a time begins, and the first moment after it."""
    if not typed or typed.isspace():
        return None, None
    # In a query string, the plus of an unescaped offset arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) \+?(\d\d:?\d\d)$", r"\1+\2", " ".join(typed.upper().split()))
    text = _YEAR_FIRST.sub(lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text.removesuffix(" UTC"))
    try:
        if len(text) <= len("2000-01-01"):
            start = datetime.combine(date.fromisoformat(text), time(), UTC)
            return start, start + DAY if start.date() < date.max else None
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return moment, moment + datetime.resolution
    except (ValueError, OverflowError):
        raise BadArgument(
            name, "must be an ISO date or time, such as 2030-01-31 or 2030-01-31T09:00:00Z"
        ) from None
