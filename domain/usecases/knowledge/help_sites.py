"""Adding help sites, and keeping their articles as their pages are."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.knowledge import clashes
from mailward.domain.knowledge.articles import Article, Content, Origin, checked, identity, title_key
from mailward.domain.knowledge.sites import (
    MAX_PAGES,
    MAX_SITES,
    READING_LEASE,
    REFRESH_AFTER,
    RETRY_AFTER,
    PageGone,
    PageUnavailable,
    Site,
    SiteState,
)
from mailward.domain.shared.text import storable
from mailward.domain.usecases.knowledge import shelving
from mailward.domain.usecases.knowledge.crawling import Crawl
from mailward.domain.usecases.knowledge.shelving import Source
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.ports.knowledge import Web
from mailward.ports.store import Not, OneOf, oldest, ordered_by, place_in_time, until, where

_LOADED_AT_ONCE = 100


@frozen
class Sites:
    core: Core
    web: Web

    async def add(self, caller: OwnerCaller, agent_id: UUID, url: str) -> Site:
        """One that is there already is read again."""
        url = self.web.checked(url)
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            sites = await work.tx.find(Site, inbox_id=inbox.id)
            site = next((each for each in sites if each.url.rstrip("/") == url.rstrip("/")), None)
            if site is None:
                if len(sites) >= MAX_SITES:
                    raise conflict(f"An inbox has at most {MAX_SITES} sites.")
                site = Site(
                    work.new_id(), inbox.id, caller.owner_id, work.now, url, SiteState.WAITING, work.now
                )
                work.audit(caller, "knowledge.site_added", site.id, url)
            elif site.state is not SiteState.READING:
                site = evolve(site, url=url, state=SiteState.WAITING, due_at=work.now)
            work.tx.save(site)
            return site

    async def all(self, owner_id: UUID, agent_id: UUID) -> list[Site]:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            return await reader.find(Site, oldest(MAX_SITES), inbox_id=inbox.id)

    async def delete(self, caller: OwnerCaller, agent_id: UUID, site_id: UUID) -> None:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            site = found(await work.tx.first(Site, id=site_id, inbox_id=inbox.id), "site")
            await shelving.remove(work, inbox.id, where(Article, site_id=site.id))
            await work.tx.delete(Site, id=site.id)
            work.audit(caller, "knowledge.site_deleted", site.id, site.url)

    async def read_next(self) -> None:
        """The one that has been due for longest, if any is."""
        async with self.core.store.read() as reader:
            order = ordered_by(Site, "due_at", limit=1)
            site = await reader.first(Site, order, due_at=until(self.core.clock.now()))
        if site:
            await self.read(site.owner_id, site.id)

    async def read(self, owner_id: UUID, site_id: UUID) -> None:
        """Does nothing if it is not due, as when another process is reading it."""
        try:
            async with self.core.locked(owner_id) as work:
                if (site := await work.owned(Site, site_id, "site")).due_at > work.now:
                    return
                reading = evolve(site, state=SiteState.READING, pages_found=0, pages_read=0, detail=None)
                work.tx.save(evolve(reading, due_at=work.now + READING_LEASE))
            try:
                await self._read(site)
            except (PageGone, PageUnavailable) as cause:
                async with self.core.locked(owner_id) as work:
                    failed = evolve(await work.owned(Site, site_id, "site"), state=SiteState.FAILED)
                    work.tx.save(evolve(failed, detail=storable(str(cause)), due_at=work.now + RETRY_AFTER))
        except Refusal as refusal:
            if refusal.code is not Code.NOT_FOUND:  # the owner may delete it at any time
                raise

    async def _read(self, site: Site) -> None:
        crawl = Crawl(self.web, site.url, await self._known_pages(site))
        kept: set[str] = set()
        texts: set[int] = set()
        titles: set[UUID] = set()
        async for url, content in crawl.pages():
            # Sites show one page under several addresses.
            is_new = content is not None and hash(content) not in texts
            try:
                await self._store(site, crawl, url, checked(content) if content and is_new else None)
            except Refusal as refusal:
                if refusal.code not in (Code.INVALID, Code.TOO_LARGE):
                    raise
                crawl.unavailable[url] = refusal.message
            else:
                if is_new:
                    kept.add(url)
                    texts.add(hash(content))
                    if content and url not in site.left_out:
                        titles.add(title_key(checked(content).title))
        if not kept:
            cause = next(iter(crawl.unavailable.values()), "Pages that need JavaScript cannot be read.")
            raise PageUnavailable(f"No page with text was found. {cause}")
        await self._finish(site, crawl, kept, titles)

    async def _store(self, site: Site, crawl: Crawl, url: str, content: Content | None) -> None:
        async with self.core.locked(site.owner_id) as work:
            site = await work.owned(Site, site.id, "site")
            work.tx.save(
                evolve(site, pages_found=crawl.found, pages_read=crawl.read, due_at=work.now + READING_LEASE)
            )
            if content and url not in site.left_out:
                source = Source(Origin.SITE, url, site.id)
                await shelving.put(work, site.inbox_id, source, {identity(site.id, url): content})

    async def _finish(self, site: Site, crawl: Crawl, kept: set[str], titles: set[UUID]) -> None:
        notes = [f"Only the first {MAX_PAGES:,} pages are read."] * crawl.cut_short
        for what, pages in (("Pages that could not be read", crawl.unavailable), ("Dead links", crawl.dead)):
            for url, cause in list(pages.items())[:1]:
                notes.append(f"{what}: {len(pages):,}, such as {url}. {cause}")
        async with self.core.locked(site.owner_id) as work:
            site = await work.owned(Site, site.id, "site")
            staying = {identity(site.id, url) for url in (*kept, *crawl.unavailable)}
            await shelving.remove_all_but(work, site.inbox_id, where(Article, site_id=site.id), staying)
            others = where(Article, inbox_id=site.inbox_id, origin=Not(Origin.SITE), title_key=OneOf(titles))
            notes += clashes.notes(same_title=await work.tx.find(others))
            read = evolve(site, state=SiteState.READ, read_at=work.now, due_at=work.now + REFRESH_AFTER)
            work.tx.save(evolve(read, pages_read=len(kept), detail=storable(" ".join(notes)) or None))

    async def _known_pages(self, site: Site) -> list[str]:
        urls: list[str] = []
        position = None
        async with self.core.store.read() as reader:
            while batch := await reader.find(Article, oldest(_LOADED_AT_ONCE, position), site_id=site.id):
                urls += (each.url for each in batch if each.url)
                position = place_in_time(batch[-1])
        return urls
