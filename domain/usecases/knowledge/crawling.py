"""Walks one help site, a page at a time, as its robots.txt allows."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import suppress

from attrs import define, field

from mailward.domain.knowledge.articles import Content
from mailward.domain.knowledge.sites import (
    MAX_PAGES,
    MAX_REDIRECTS,
    Moved,
    PageBarred,
    PageGone,
    PageUnavailable,
    WebPage,
    is_below,
    may_be_page,
    origin_of,
    same_host,
)
from mailward.ports.knowledge import Robots, Web


@define
class Crawl:
    web: Web
    start: str
    # The pages that are articles now.
    known: Collection[str]
    # Those that could not be read this time, with the cause.
    unavailable: dict[str, str] = field(factory=dict)
    # Those that are linked to and are not there, with the cause.
    dead: dict[str, str] = field(factory=dict)
    # It has more pages than are read.
    cut_short: bool = False
    _from_sitemap: bool = False
    _seen: set[str] = field(factory=set)
    _waiting: deque[str] = field(factory=deque)
    _robots: dict[str, Robots] = field(factory=dict)

    @property
    def found(self) -> int:
        return len(self._seen)

    @property
    def read(self) -> int:
        return self.found - len(self._waiting)

    async def pages(self) -> AsyncIterator[tuple[str, Content | None]]:
        """Gives something after each request. Raises PageGone and PageUnavailable for the first page."""
        self._seen.add(self.start)
        for _ in range(MAX_REDIRECTS + 1):
            if not isinstance(page := await self._fetch(self.start), Moved):
                break
            self.start = page.url
            self._seen.add(page.url)
        else:
            raise PageUnavailable("It redirects in a circle.")
        self._from_sitemap = page.is_sitemap
        self._follow(page)
        if not page.is_sitemap:
            sitemaps = self._robots[origin_of(self.start)].sitemaps
            self._queue(each for each in sitemaps if same_host(each, self.start))
        yield self.start, page.content
        while self._waiting:
            url = self._waiting.popleft()
            yield url, await self._visit(url)
            # A page that failed may have been the only way to others, so those are asked directly.
            if not self._waiting and self.unavailable:
                self._queue(self.known)

    async def _visit(self, url: str) -> Content | None:
        try:
            with suppress(PageBarred):
                if isinstance(page := await self._fetch(url), Moved):
                    self._queue([page.url] if self._belongs(page.url) else [])
                else:
                    self._follow(page)
                    return page.content
        except PageGone as cause:
            self.dead[url] = str(cause)
        except PageUnavailable as cause:
            self.unavailable[url] = str(cause)
        return None

    async def _fetch(self, url: str) -> WebPage | Moved:
        if (origin := origin_of(url)) not in self._robots:
            self._robots[origin] = await self.web.robots(origin)
        if not self._robots[origin].allows(url):
            raise PageBarred("Its robots.txt does not allow reading it.")
        await asyncio.sleep(self._robots[origin].delay_seconds)
        return await self.web.page(url)

    def _follow(self, page: WebPage) -> None:
        if page.is_sitemap or not self._from_sitemap:
            self._queue(filter(self._belongs, page.links))

    def _belongs(self, url: str) -> bool:
        anywhere = self._from_sitemap or url.partition("?")[0].endswith((".xml", ".xml.gz"))
        return may_be_page(url) and (same_host if anywhere else is_below)(url, self.start)

    def _queue(self, urls: Iterable[str]) -> None:
        for url in urls:
            if url not in self._seen:
                if len(self._seen) >= MAX_PAGES:
                    self.cut_short = True
                    return
                self._seen.add(url)
                self._waiting.append(url)
