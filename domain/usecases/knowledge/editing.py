"""The owner adds, reads, changes and deletes articles. Nothing else ever does."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.knowledge.articles import (
    MAX_FILE_BYTES,
    MAX_TITLE_LENGTH,
    Article,
    Content,
    Library,
    Origin,
    check_room,
    checked,
    identity,
)
from mailward.domain.knowledge.sites import Site
from mailward.domain.usecases.knowledge import shelving
from mailward.domain.usecases.knowledge.shelving import Shelved, Source
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.knowledge import Documents
from mailward.ports.store import Containing, where


@frozen
class Articles:
    core: Core
    documents: Documents

    async def add_text(self, caller: OwnerCaller, agent_id: UUID, content: Content) -> Article:
        """It takes the place of a typed article with the same title."""
        content = checked(content)
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            shelved = await shelving.put(
                work, inbox.id, Source(Origin.TYPED), {_typed(inbox.id, content): content}
            )
            work.audit(caller, "knowledge.saved", shelved.ids[0], content.title)
            return found(await work.tx.get(Article, shelved.ids[0]), "article")

    async def add_file(self, caller: OwnerCaller, agent_id: UUID, name: str, data: bytes) -> Shelved:
        """It takes the place of all that a file of the same name said."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, caller.owner_id, agent_id)
        if len(data) > MAX_FILE_BYTES:
            raise Refusal(Code.TOO_LARGE, f"It is larger than {MAX_FILE_BYTES // 1024**2} MiB.")
        read = await self.documents.read(name, data)
        check_room(Library(inbox.id, caller.owner_id, articles=len(read)))
        contents = _by_identity(inbox.id, name, read)
        async with self.core.locked(caller.owner_id) as work:
            await work.inbox(agent_id)
            from_file = where(Article, origin=Origin.FILE, source=name)
            removed = await shelving.remove_all_but(work, inbox.id, from_file, set(contents))
            shelved = await shelving.put(work, inbox.id, Source(Origin.FILE, name), contents)
            work.audit(caller, "knowledge.file_added", inbox.id, name)
        return evolve(shelved, removed=removed)

    async def page(
        self, owner_id: UUID, agent_id: UUID, request: PageRequest, title: str | None = None
    ) -> Page[Article]:
        async with self.core.store.read() as reader:
            articles = where(Article, inbox_id=(await inbox_of(reader, owner_id, agent_id)).id)
            return await newest_page(
                reader, articles.also(title=Containing(title)) if title else articles, request
            )

    async def get(self, owner_id: UUID, agent_id: UUID, article_id: UUID) -> Article:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            return found(await reader.first(Article, id=article_id, inbox_id=inbox.id), "article")

    async def edit(
        self, caller: OwnerCaller, agent_id: UUID, article_id: UUID, title: str | None, text: str | None
    ) -> Article:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            old = found(await work.tx.first(Article, id=article_id, inbox_id=inbox.id), "article")
            content = checked(
                Content(old.title if title is None else title, old.text if text is None else text)
            )
            key = _typed(inbox.id, content) if old.origin is Origin.TYPED else old.identity
            if key != old.identity and await work.tx.count(Article, inbox_id=inbox.id, identity=key):
                raise conflict("Another article has this title.")
            new = evolve(old, identity=key, title=content.title, text=content.text, length=len(content.text))
            if new != old:
                await shelving.rewrite(work, inbox.id, [(old, new)])
                work.audit(caller, "knowledge.saved", old.id, content.title)
            return found(await work.tx.get(Article, old.id), "article")

    async def delete(self, caller: OwnerCaller, agent_id: UUID, article_id: UUID) -> None:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            article = found(await work.tx.first(Article, id=article_id, inbox_id=inbox.id), "article")
            if article.url and (site := await work.tx.get(Site, article.site_id)):
                work.tx.save(evolve(site, left_out=(*site.left_out, article.url)))
            await shelving.remove(work, inbox.id, where(Article, id=article.id))
            work.audit(caller, "knowledge.deleted", article.id, article.title)

    async def delete_file(self, caller: OwnerCaller, agent_id: UUID, name: str) -> int:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            removed = await shelving.remove(work, inbox.id, where(Article, origin=Origin.FILE, source=name))
            work.audit(caller, "knowledge.file_deleted", inbox.id, name)
            return found(removed or None, "file")


def _typed(inbox_id: UUID, content: Content) -> UUID:
    return identity(inbox_id, Origin.TYPED, content.title.casefold())


def _by_identity(inbox_id: UUID, name: str, read: Sequence[Content]) -> dict[UUID, Content]:
    """A question that a file asks twice keeps both answers, and a long one keeps all of its words."""
    titles: dict[UUID, str] = {}
    texts: dict[UUID, dict[str, None]] = {}
    for each in read:
        title = " ".join(each.title.split())
        key = identity(inbox_id, Origin.FILE, name, title.casefold() if len(read) > 1 else "")
        titles.setdefault(key, title)
        texts.setdefault(key, {title: None} if len(title) > MAX_TITLE_LENGTH else {})[each.text] = None
    return {key: checked(Content(title, "\n\n".join(texts[key]))) for key, title in titles.items()}
