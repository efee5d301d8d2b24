"""Every change to an inbox's articles goes through here, so that its library's totals stay true."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.knowledge.articles import (
    NOTHING,
    Article,
    Content,
    Embedding,
    Library,
    Origin,
    check_room,
    content_digest,
    title_key,
)
from mailward.domain.usecases.shared.core import Work
from mailward.ports.store import OneOf, Where, where


@frozen
class Source:
    origin: Origin
    name: str | None = None
    site_id: UUID | None = None
    file_id: UUID | None = None


@frozen
class Shelved:
    ids: tuple[UUID, ...]
    added: int
    updated: int
    unchanged: int
    removed: int = 0
    # Rows of a CSV that have no answer.
    skipped: int = 0
    # Sentences for the owner, on articles that were replaced or may be duplicates.
    notes: tuple[str, ...] = ()


async def library_of(work: Work, inbox_id: UUID) -> Library:
    return await work.tx.get(Library, inbox_id) or Library(inbox_id, work.owner.id)


async def put(work: Work, inbox_id: UUID, source: Source, contents: Mapping[UUID, Content]) -> Shelved:
    """`contents` go by identity. The owner's edit of a site's page lasts until the page changes."""
    stored = await work.tx.find(Article, inbox_id=inbox_id, identity=OneOf(list(contents)))
    before = {each.identity: each for each in stored}
    ids, changes = [], []
    for key, content in contents.items():
        old, digest = before.get(key), content_digest(content)
        article = Article(
            id=old.id if old else work.new_id(),
            inbox_id=inbox_id,
            created_at=old.created_at if old else work.now,
            updated_at=work.now,
            origin=source.origin,
            source=source.name,
            site_id=source.site_id,
            identity=key,
            source_digest=digest,
            title=content.title,
            text=content.text,
            length=len(content.text),
            revision=0,
            file_id=source.file_id,
        )
        ids.append(article.id)
        if old is None or (
            old.source_digest != digest if source.site_id else Content(old.title, old.text) != content
        ):
            changes.append((old, article))
        elif old.source != source.name:
            work.tx.save(evolve(old, source=source.name))
    await rewrite(work, inbox_id, changes)
    added = len(contents) - len(before)
    return Shelved(tuple(ids), added, len(changes) - added, len(contents) - len(changes))


async def rewrite(work: Work, inbox_id: UUID, changes: Sequence[tuple[Article | None, Article]]) -> None:
    """Each is an article as it was, if it was, and as it is to be."""
    if not changes:
        return
    library, old = await library_of(work, inbox_id), [each for each, _ in changes if each]
    library = evolve(
        library,
        revision=library.revision + 1,
        articles=library.articles + len(changes) - len(old),
        length=library.length + sum(new.length for _, new in changes) - sum(each.length for each in old),
        indexed_with=NOTHING,
    )
    check_room(library)
    if old:
        await work.tx.delete(Embedding, article_id=OneOf([each.id for each in old]))
    fresh = [
        evolve(
            new,
            revision=library.revision,
            updated_at=work.now,
            indexed_with=NOTHING,
            title_key=title_key(new.title),
        )
        for _, new in changes
    ]
    work.tx.save(library, *fresh)


async def remove(work: Work, inbox_id: UUID, articles: Where[Article]) -> int:
    articles = articles.also(inbox_id=inbox_id)
    length, library = await work.tx.total(articles, "length"), await library_of(work, inbox_id)
    if count := await work.tx.delete(articles):
        left = evolve(library, articles=library.articles - count, length=library.length - length)
        work.tx.save(evolve(left, revision=library.revision + 1))
    return count


async def remove_all_but(work: Work, inbox_id: UUID, articles: Where[Article], kept: set[UUID]) -> int:
    """`kept` are identities."""
    gone = set(await work.tx.ids(articles, "identity", inbox_id=inbox_id)) - kept
    return await remove(work, inbox_id, where(Article, identity=OneOf(gone))) if gone else 0
