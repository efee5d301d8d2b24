from collections.abc import Sequence
from uuid import UUID

from attrs import evolve

from mailward.adapters.memory.store import MemoryStore
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.mail.search import (
    ADDED_CHARACTERS,
    INDEXED_CHARACTERS,
    Query,
    body_words,
    is_met,
    sender_text,
    spaced_words,
)
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.team.assignments import Assignment
from mailward.ports.mail_index import STANDING, Listed, Match, Selection, Sent
from mailward.ports.store import Between, OneOf, by_key, place_in_time

_UNSAID = (ReplyState.REJECTED, ReplyState.SUPERSEDED)


class MemoryMailIndex:
    """Reads everything on each call, and gives every match the same rank."""

    def __init__(self, store: MemoryStore) -> None:
        self._store = store

    async def recent(self, selection: Selection, limit: int) -> list[Listed]:
        mails = self._selected(selection)
        if selection.by_thread:
            any_status = "status" not in selection.where.conditions
            best_first = sorted(mails, key=lambda mail: STANDING.index(mail.status) if any_status else 0)
            newest = {mail.thread_key: mail for mail in reversed(best_first)}
            mails = [mail for mail in mails if newest[mail.thread_key] is mail]
        return [self._listed(mail) for mail in mails if _is_before(mail, selection)][:limit]

    async def sent(self, selection: Selection, span: Between, limit: int) -> list[Sent]:
        mails = by_key(self._selected(evolve(selection, up_to=None)))
        wanted = {"inbound_id": OneOf(mails), "state": ReplyState.SENT, "sent_at": span}
        replies = {
            (r.sent_at, r.id): r for r in self._store.committed.select(Reply, None, wanted) if r.sent_at
        }
        last = {replies[at].thread_key: at for at in sorted(replies) if at <= (selection.up_to or at)}
        places = [at for at in last.values() if selection.before is None or at < selection.before]
        return [
            Sent(self._listed(mails[replies[at].inbound_id]), at[1], at[0], replies[at].text)
            for at in sorted(places, reverse=True)[:limit]
        ]

    async def matches(self, selection: Selection, query: Query, limit: int) -> list[Match]:
        found = [mail for mail in self._selected(selection) if self._matches(mail, query)]
        seen = {mail.thread_key for mail in found if selection.by_thread and not _is_before(mail, selection)}
        rest = [mail for mail in found if _is_before(mail, selection) and mail.thread_key not in seen]
        return [Match(mail.created_at, mail.id, mail.thread_key, 0.0) for mail in rest[:limit]]

    async def with_text(self, ids: Sequence[UUID]) -> list[tuple[Listed, str]]:
        mails = self._store.committed.select(InboundEmail, None, {"id": OneOf(ids)})
        return [(self._listed(mail), self._text(mail)) for mail in mails]

    async def is_behind(self, inbox_id: UUID) -> bool:
        return False

    async def index(self) -> bool:
        return False

    def _selected(self, selection: Selection) -> list[InboundEmail]:
        mails = self._store.committed.select(InboundEmail, None, selection.where.conditions)
        kept = [
            mail for mail in mails if not selection.up_to or (mail.created_at, mail.id) <= selection.up_to
        ]
        if selection.assigned:
            kept = [mail for mail in kept if self._assignee(mail) == selection.assigned.person_id]
        return sorted(kept, key=lambda mail: (mail.created_at, mail.id), reverse=True)

    def _listed(self, mail: InboundEmail) -> Listed:
        select = self._store.committed.select
        thread = select(InboundEmail, None, {"thread_key": mail.thread_key, "status": mail.status})
        replies = select(Reply, None, {"thread_key": mail.thread_key})
        counted = sum(each.state not in _UNSAID for each in replies)
        dispatched = select(InboundEmail, None, {"thread_key": mail.thread_key, "status": Status.DISPATCHED})
        reasons = tuple(sorted({each.reason for each in dispatched if each.reason}))
        everything = select(InboundEmail, None, {"thread_key": mail.thread_key})
        unread = sum(each.read_at is None for each in thread)
        return Listed(mail, len(everything), len(thread), unread, counted, reasons, self._assignee(mail))

    def _assignee(self, mail: InboundEmail) -> UUID | None:
        found = self._store.committed.select(Assignment, None, {"thread_key": mail.thread_key})
        return found[0].person_id if found else None

    def _content(self, mail: InboundEmail) -> MailContent:
        content: MailContent = self._store.committed.tables[MailContent][mail.id]
        return content

    def _added(self, mail: InboundEmail) -> str:
        replies = self._store.committed.select(Reply, None, {"inbound_id": mail.id})
        names = [each.name for each in self._content(mail).attachments if mail.attachment_count]
        said = [each.text for each in sorted(replies, key=place_in_time) if each.state not in _UNSAID]
        return "\n".join(names + said)[:ADDED_CHARACTERS]

    def _text(self, mail: InboundEmail) -> str:
        return "\n".join(filter(None, (self._content(mail).text[:INDEXED_CHARACTERS], self._added(mail))))

    def _matches(self, mail: InboundEmail, query: Query) -> bool:
        thread = self._store.committed.select(
            InboundEmail, None, {"thread_key": mail.thread_key, "status": Status.DISPATCHED}
        )
        before = [each for each in thread if place_in_time(each) < place_in_time(mail)]
        earlier = self._text(max(before, key=place_in_time)) if before else ""
        body = body_words(self._content(mail).text, self._added(mail), earlier)
        return is_met(query, sender_text(mail.sender_name, mail.sender), (spaced_words(mail.subject), body))


def _is_before(mail: InboundEmail, selection: Selection) -> bool:
    return selection.before is None or (mail.created_at, mail.id) < selection.before
