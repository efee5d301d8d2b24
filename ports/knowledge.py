from collections.abc import Collection, Sequence
from typing import Protocol
from uuid import UUID

from mailward.domain.knowledge.articles import Article, Content, Embedding
from mailward.domain.knowledge.matches import Matches, SearchModel
from mailward.domain.knowledge.sites import Moved, WebPage


class KnowledgeIndex(Protocol):
    """This process's copy of each library, ready to search. No call holds up the event loop."""

    async def model(self) -> SearchModel:
        """The first call loads it, and fetches it if need be."""

    async def embed(self, article: Article) -> Embedding:
        """Needs the model."""

    async def search(
        self, inbox_id: UUID, revision: int, sentences: Sequence[str], changes: "LibraryChanges"
    ) -> Matches:
        """A copy from before that revision first catches up."""

    async def alike(self, vectors: Sequence[str], least: float) -> list[list[int]]:
        """The places of questions' vectors, in groups."""


class LibraryChanges(Protocol):
    async def after(self, revision: int, article_id: UUID | None) -> list[tuple[Article, Embedding | None]]:
        """The next few by revision and id. Without an id, those of later revisions."""

    async def remaining(self) -> Collection[UUID]: ...


class Documents(Protocol):
    async def read(self, name: str, data: bytes) -> list[Content]:
        """One for a file, or for each row of a CSV, answered or not. Raises a Refusal with the cause."""

    def is_known(self, name: str) -> bool:
        """Whether files with such a name can be read."""


class Robots(Protocol):
    @property
    def sitemaps(self) -> Sequence[str]: ...

    @property
    def delay_seconds(self) -> float: ...

    def allows(self, url: str) -> bool: ...


class Web(Protocol):
    """Requests go through the guard on owners' URLs, and are bounded in time and size."""

    def checked(self, typed: str) -> str:
        """The URL in its normal form. Raises a Refusal."""

    async def robots(self, origin: str) -> Robots:
        """Raises PageUnavailable."""

    async def page(self, url: str) -> WebPage | Moved:
        """Raises PageGone and PageUnavailable."""
