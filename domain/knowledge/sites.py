"""A help site whose pages are articles, and which of its addresses belong to it."""

import re
from datetime import datetime, timedelta
from enum import StrEnum
from urllib.parse import urlsplit
from uuid import UUID

from attrs import frozen

from mailward.domain.knowledge.articles import Content

MAX_SITES = 20
MAX_PAGES = 2_000
MAX_URL_LENGTH = 2_000
MAX_REDIRECTS = 5
REFRESH_AFTER = timedelta(days=1)
RETRY_AFTER = timedelta(hours=1)
# Renewed with each page. When it runs out, the reader has died and another starts again.
READING_LEASE = timedelta(minutes=3)

_NO_PAGE = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|svg|ico|css|js|json|rss|atom|zip|mp[34]|mov|webm|woff2?|ttf|exe|dmg)$", re.I
)
_FILE_NAME = re.compile(r"/[^/]*\.[a-z]{2,5}$", re.I)


class SiteState(StrEnum):
    WAITING = "waiting"
    READING = "reading"
    READ = "read"
    FAILED = "failed"


@frozen
class Site:
    id: UUID
    inbox_id: UUID
    owner_id: UUID
    created_at: datetime
    url: str
    state: SiteState
    due_at: datetime
    pages_found: int = 0
    # The addresses tried so far and, once it is read, the different pages with text.
    pages_read: int = 0
    read_at: datetime | None = None
    detail: str | None = None
    # Pages whose articles the owner deleted, which a refresh must not bring back.
    left_out: tuple[str, ...] = ()


@frozen
class WebPage:
    # None where it has no words, or asks not to be indexed.
    content: Content | None
    links: tuple[str, ...] = ()
    is_sitemap: bool = False


@frozen
class Moved:
    url: str


class PageGone(Exception):
    """It is not there, or not for us. The message says which."""


class PageBarred(PageGone):
    """By robots.txt."""


class PageUnavailable(Exception):
    """It may be there another time, so what it said before is kept."""


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def same_host(url: str, other: str) -> bool:
    ours, theirs = (urlsplit(each).netloc.removeprefix("www.") for each in (url, other))
    return ours == theirs


def is_below(url: str, start: str) -> bool:
    """Whether it is in the folder of the page that the owner named."""
    folder = _FILE_NAME.sub("", urlsplit(start).path).rstrip("/")
    return same_host(url, start) and f"{urlsplit(url).path}/".startswith(f"{folder}/")


def may_be_page(url: str) -> bool:
    return len(url) <= MAX_URL_LENGTH and not _NO_PAGE.search(urlsplit(url).path)
