"""Gives articles their vectors, a few at a time and outside any transaction."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.knowledge.articles import INDEXING_LEASE, NOTHING, WORDS_ALONE, Article, Library
from mailward.domain.usecases.knowledge.shelving import library_of
from mailward.domain.usecases.shared.core import Core, inbox_of
from mailward.ports.knowledge import KnowledgeIndex
from mailward.ports.store import Not, OneOf, Where, oldest, where

_BATCH = 32
_BATCH_LENGTH = 100_000


@frozen
class Progress:
    articles: int
    indexing: int
    # Why words alone are searched, if they are.
    words_only: str | None


@frozen
class Indexing:
    core: Core
    index: KnowledgeIndex

    async def progress(self, owner_id: UUID, agent_id: UUID) -> Progress:
        async with self.core.store.read() as reader:
            articles = where(Article, inbox_id=(await inbox_of(reader, owner_id, agent_id)).id)
            asked = reader.count(articles, indexed_with=NOTHING)
            count, waiting = await reader.count(articles), await asked
        # While all of them wait, the model may be on its way, and a page should not wait with it.
        return Progress(count, waiting, (await self.index.model()).problem if count > waiting else None)

    async def catch_up(self) -> None:
        """Libraries take turns, so that a large one holds up no other. A new model redoes them all."""
        moved = True
        while moved:
            async with self.core.store.read() as reader:
                libraries = await reader.find(Library, articles=Not(0))
            if not libraries:
                return
            wanted = (await self.index.model()).name or WORDS_ALONE
            behind = [each for each in libraries if each.indexed_with != wanted]
            moved = any([await self.step(each.owner_id, each.inbox_id) for each in behind])

    async def step(self, owner_id: UUID, inbox_id: UUID) -> bool:
        """False when there is nothing to do, or another process is doing it."""
        model = (await self.index.model()).name
        if not (batch := await self._take(owner_id, inbox_id, model)):
            return False
        embeddings = {each.id: await self.index.embed(each) for each in batch if model}
        async with self.core.locked(owner_id) as work:
            now = await work.tx.find(Article, id=OneOf([each.id for each in batch]))
            if (library := await work.tx.get(Library, inbox_id)) is None:
                return False
            revisions = {each.id: each.revision for each in batch}
            library = evolve(library, revision=library.revision + 1, indexing_until=None)
            work.tx.save(library)
            for article in now:
                if article.revision == revisions[article.id]:  # or it was edited meanwhile
                    work.tx.save(
                        evolve(article, indexed_with=model or WORDS_ALONE, revision=library.revision)
                    )
                    work.tx.save(*([embeddings[article.id]] if model else []))
        return True

    async def _take(self, owner_id: UUID, inbox_id: UUID, model: str | None) -> list[Article]:
        async with self.core.locked(owner_id) as work:
            library = await library_of(work, inbox_id)
            if not library.articles or (library.indexing_until and library.indexing_until > work.now):
                return []
            if not (waiting := await work.tx.find(_waiting(inbox_id, model), oldest(_BATCH))):
                work.tx.save(evolve(library, indexed_with=model or WORDS_ALONE))
                return []
            work.tx.save(evolve(library, indexing_until=work.now + INDEXING_LEASE))
        while len(waiting) > 1 and sum(each.length for each in waiting) > _BATCH_LENGTH:
            waiting.pop()
        return waiting


def _waiting(inbox_id: UUID, model: str | None) -> Where[Article]:
    """Without a model, vectors that are there stay for when it is back."""
    articles = where(Article, inbox_id=inbox_id)
    return articles.also(indexed_with=Not(model)) if model else articles.also(indexed_with=NOTHING)
