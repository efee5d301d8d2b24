"""The KnowledgeIndex. Its libraries are imported at first use, on its own threads."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING, TypeVar
from uuid import UUID

from attrs import frozen

from mailward.domain.knowledge.articles import Article, Embedding
from mailward.domain.knowledge.courtesies import COURTESIES
from mailward.domain.knowledge.matches import Matches, SearchModel
from mailward.domain.knowledge.passages import CUTS_VERSION
from mailward.domain.shared.text import one_line
from mailward.ports.knowledge import LibraryChanges

if TYPE_CHECKING:
    from mailward.adapters.knowledge.embedder import Embedder
    from mailward.adapters.knowledge.ranking import Shelf, Vectors

log = logging.getLogger(__name__)

OFF = "off"
_SETTING = "MAILWARD_EMBEDDING_MODEL"
# Mail waits this long for the first download, and is then searched by its words.
_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 300
# Past this, the libraries that were searched longest ago leave memory.
_MOST_PASSAGES = 40_000

R = TypeVar("R")


@frozen(eq=False)
class _Loaded:
    model: SearchModel
    embedder: "Embedder | None" = None
    courtesies: "Vectors | None" = None


class LocalIndex:
    def __init__(self, model_name: str) -> None:
        self._name = model_name
        self._loaded = _Loaded(SearchModel(None, f"{model_name} is still being fetched."))
        self._first_load: Future[None] | None = None
        self._wait_until = self._retry_at = 0.0
        # Two threads, so that a mail never waits behind a folder of articles.
        self._searching = ThreadPoolExecutor(1, thread_name_prefix="knowledge-search")
        self._embedding = ThreadPoolExecutor(1, thread_name_prefix="knowledge-embed")
        self._shelves: dict[UUID, tuple[int, Shelf]] = {}
        self._turns: defaultdict[UUID, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def model(self) -> SearchModel:
        if self._name.lower() == OFF:
            return SearchModel(None, f"{_SETTING} is {OFF}.")
        if self._loaded.embedder is None and monotonic() >= self._retry_at:
            self._retry_at = float("inf")
            done: Future[None] = Future()
            done.set_running_or_notify_cancel()
            if self._first_load is None:
                self._first_load, self._wait_until = done, monotonic() + _PATIENCE_SECONDS
            # A daemon, so that a download that hangs does not hold up a shutdown.
            Thread(target=self._load, args=[done], name="knowledge-load", daemon=True).start()
        if self._first_load and not self._first_load.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(self._first_load), self._wait_until - monotonic())
        return self._loaded.model

    def _load(self, done: Future[None]) -> None:
        try:
            from mailward.adapters.knowledge.embedder import Embedder

            embedder = Embedder(self._name)
            model = SearchModel(f"{embedder.fingerprint}/{CUTS_VERSION}")
            self._loaded = _Loaded(model, embedder, embedder.embed(COURTESIES))
        except Exception as error:  # the hub, the tokenizer and the runtime share no kind of error
            problem = f"{_SETTING}: {self._name} could not be loaded: {one_line(str(error), 200)}"
            log.warning("knowledge is searched by words alone. %s", problem)
            self._loaded, self._retry_at = _Loaded(SearchModel(None, problem)), monotonic() + _RETRY_SECONDS
        done.set_result(None)

    async def embed(self, article: Article) -> Embedding:
        from mailward.adapters.knowledge.ranking import packed, texts_to_embed

        embedder, name = self._loaded.embedder, self._loaded.model.name
        assert embedder and name
        vectors = await _on(self._embedding, lambda: packed(embedder.embed(texts_to_embed(article))))
        return Embedding(article.id, name, vectors)

    async def search(
        self, inbox_id: UUID, revision: int, sentences: Sequence[str], changes: LibraryChanges
    ) -> Matches:
        await self.model()
        loaded = self._loaded
        async with self._turns[inbox_id]:
            kept = self._shelves.pop(inbox_id, None)
            seen, shelf = kept or (0, await _on(self._searching, _new_shelf))
            if seen < revision:
                await self._catch_up(shelf, seen, changes)
            self._shelves[inbox_id] = max(seen, revision), shelf

            def rank() -> Matches:
                vectors = loaded.embedder.embed(sentences) if loaded.embedder else None
                return shelf.search(sentences, loaded.model.name, vectors, loaded.courtesies)

            matches = await _on(self._searching, rank)
        while (
            len(self._shelves) > 1 and sum(len(each) for _, each in self._shelves.values()) > _MOST_PASSAGES
        ):
            del self._shelves[next(iter(self._shelves))]
        return matches

    async def _catch_up(self, shelf: "Shelf", revision: int, changes: LibraryChanges) -> None:
        last = None
        while batch := await changes.after(revision, last):
            await _on(self._searching, shelf.put, batch)
            revision, last = batch[-1][0].revision, batch[-1][0].id
        await _on(self._searching, shelf.keep_only, await changes.remaining())

    async def alike(self, vectors: Sequence[str], least: float) -> list[list[int]]:
        from mailward.adapters.knowledge.ranking import alike

        return await _on(self._searching, alike, vectors, least)


def _new_shelf() -> "Shelf":
    from mailward.adapters.knowledge.ranking import Shelf

    return Shelf()


async def _on(thread: ThreadPoolExecutor, work: Callable[..., R], *arguments: object) -> R:
    return await asyncio.get_running_loop().run_in_executor(thread, work, *arguments)
