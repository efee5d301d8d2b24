"""What an inbox's owner has told its agent about the business. Any sender may learn what it says."""

import unicodedata
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID, uuid5

from attrs import field, frozen

from mailward.domain.errors import Code, Refusal, invalid
from mailward.domain.shared.text import one_line, storable, tidy

MAX_TITLE_LENGTH = 300
MAX_TEXT_LENGTH = 200_000
MAX_FILE_BYTES = 20 * 1024**2
# For an inbox. Its index is held in memory.
MAX_ARTICLES = 10_000
MAX_TOTAL_LENGTH = 25_000_000
# After this long, another process takes over the indexing from one that has died.
INDEXING_LEASE = timedelta(minutes=1)

# What an article is indexed with, where that is not a model.
NOTHING = ""
WORDS_ALONE = "words"


class Origin(StrEnum):
    TYPED = "typed"
    FILE = "file"
    SITE = "site"


class ArticleState(StrEnum):
    INDEXING = "indexing"
    READY = "ready"


@frozen
class Content:
    title: str
    text: str = field(repr=False)


@frozen
class Article:
    id: UUID
    inbox_id: UUID
    created_at: datetime
    updated_at: datetime
    origin: Origin
    # A file's name or a page's URL.
    source: str | None
    site_id: UUID | None
    # The same when the same thing is added again.
    identity: UUID
    # Of what its source said, which the owner may have edited since.
    source_digest: UUID
    title: str
    text: str = field(repr=False)
    length: int
    # The library's, when it last changed.
    revision: int
    indexed_with: str = NOTHING
    # Shared by the articles of one file, since two files can have one name.
    file_id: UUID | None = None
    # The same for the same title in any case. It is set when the article is stored.
    title_key: UUID | None = None

    @property
    def state(self) -> ArticleState:
        return ArticleState.INDEXING if self.indexed_with == NOTHING else ArticleState.READY

    @property
    def url(self) -> str | None:
        return self.source if self.origin is Origin.SITE else None


@frozen
class Embedding:
    """An article's vectors, in a form that only the index reads."""

    article_id: UUID
    model: str
    vectors: str = field(repr=False)


@frozen
class Library:
    """All of an inbox's articles."""

    inbox_id: UUID
    owner_id: UUID
    # Grows with every change, so that each process can tell what its index lacks.
    revision: int = 0
    articles: int = 0
    length: int = 0
    # What all of them are indexed with.
    indexed_with: str = NOTHING
    indexing_until: datetime | None = None


@frozen
class Citation:
    """An article that an agent was given for a mail. It outlives the article."""

    id: UUID
    mail_id: UUID
    # None for an agent that works with its key.
    run_id: UUID | None
    created_at: datetime
    rank: int
    article_id: UUID
    title: str


def checked(content: Content) -> Content:
    title, text = (unicodedata.normalize("NFC", storable(each)) for each in (content.title, content.text))
    if not (title := one_line(title.strip(), MAX_TITLE_LENGTH)):
        raise invalid("title", "must not be blank")
    if not (text := tidy(text.replace("\xa0", " "))):
        raise invalid("text", "must not be blank")
    if len(text) > MAX_TEXT_LENGTH:
        raise invalid("text", f"has more than {MAX_TEXT_LENGTH:,} characters; split it")
    return Content(title, text)


def identity(inbox_id: UUID, *names: str) -> UUID:
    return uuid5(inbox_id, "\x00".join(names))


def title_key(title: str) -> UUID:
    return identity(UUID(int=0), title.casefold())


def content_digest(content: Content) -> UUID:
    return identity(UUID(int=0), content.title, content.text)


def check_room(library: Library) -> None:
    if library.articles > MAX_ARTICLES or library.length > MAX_TOTAL_LENGTH:
        raise Refusal(
            Code.TOO_LARGE,
            f"An inbox holds at most {MAX_ARTICLES:,} articles and {MAX_TOTAL_LENGTH:,} characters.",
        )
