"""Which articles an agent was given for a mail."""

from collections.abc import Sequence
from uuid import UUID

from attrs import frozen

from mailward.domain.knowledge.articles import Article, Citation, identity
from mailward.domain.knowledge.matches import Passage
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.ports.store import OneOf, after, until, where


@frozen
class Cited:
    article_id: UUID
    title: str
    deleted: bool
    # Its title or text is no longer what the writer was given.
    changed: bool


async def cite(work: Work, mail_id: UUID, run_id: UUID | None, passages: Sequence[Passage]) -> None:
    """An article that is given again keeps its first place."""
    keys = [identity(mail_id, str(run_id), str(each.article_id)) for each in passages]
    known = await work.tx.ids(Citation, "id", id=OneOf(keys)) if keys else []
    for rank, (key, each) in enumerate(zip(keys, passages, strict=True)):
        if key not in known:
            work.tx.add(Citation(key, mail_id, run_id, work.now, rank, each.article_id, each.title))


async def sources_of(core: Core, owner_id: UUID, agent_id: UUID, reply_id: UUID) -> list[Cited]:
    """In the order that they were given."""
    async with core.store.read() as reader:
        inbox = await inbox_of(reader, owner_id, agent_id)
        reply = found(await reader.first(Reply, id=reply_id, inbox_id=inbox.id), "reply")
        by_key = where(Citation, mail_id=reply.inbound_id, run_id=None, created_at=until(reply.created_at))
        given = await reader.find(where(Citation, run_id=reply.run_id) if reply.run_id else by_key)
        there = await reader.ids(Article, "id", id=OneOf([each.article_id for each in given]))
        asked = {
            each.id: reader.count(Article, id=each.article_id, updated_at=after(each.created_at))
            for each in given
        }
        return [
            Cited(each.article_id, each.title, each.article_id not in there, bool(await asked[each.id]))
            for each in sorted(given, key=lambda each: (each.created_at, each.rank))
        ]
