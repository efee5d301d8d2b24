"""The owner adds, reads, changes and deletes articles. Nothing else ever does."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.knowledge import clashes
from mailward.domain.knowledge.articles import (
    MAX_ARTICLES,
    MAX_FILE_BYTES,
    MAX_TITLE_LENGTH,
    Article,
    Content,
    Library,
    Origin,
    check_room,
    checked,
    content_digest,
    identity,
    title_key,
)
from mailward.domain.knowledge.sites import Site
from mailward.domain.shared.edits import Seen, require_seen
from mailward.domain.usecases.knowledge import shelving
from mailward.domain.usecases.knowledge.shelving import Shelved, Source
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.knowledge import Documents
from mailward.ports.store import Containing, OneOf, Where, oldest, where


@frozen
class Written:
    article: Article
    notes: tuple[str, ...]


@frozen
class _Editable:
    title: str
    text: str
    # It can stand for a text too long to send twice.
    updated_at: datetime


@frozen
class Articles:
    core: Core
    documents: Documents

    async def add_text(
        self, caller: OwnerCaller, agent_id: UUID, content: Content, *, ask: bool = False
    ) -> Written:
        """It replaces a typed article with the same title. With `ask`, a known title is refused."""
        content = checked(content)
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            key, there = _typed(inbox.id, content), await _titled(work, inbox.id, [content])
            replaced = [each for each in there if each.identity == key and each.text != content.text]
            others = [each for each in there if each.identity != key]
            if ask and (met := replaced or others):
                raise conflict(f"{clashes.named(met[:1])} has this title.", {"articleId": str(met[0].id)})
            shelved = await shelving.put(work, inbox.id, Source(Origin.TYPED), {key: content})
            work.audit(caller, "knowledge.saved", shelved.ids[0], content.title)
            article = found(await work.tx.get(Article, shelved.ids[0]), "article")
            return Written(article, clashes.notes(replaced=replaced, same_title=others))

    async def add_file(
        self, caller: OwnerCaller, agent_id: UUID, name: str, data: bytes, *, ask: bool = False
    ) -> Shelved:
        """It takes the place of all that the same file said. With `ask`, it is refused if text would go."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, caller.owner_id, agent_id)
        if len(data) > MAX_FILE_BYTES:
            raise Refusal(Code.TOO_LARGE, f"It is larger than {MAX_FILE_BYTES // 1024**2} MiB.")
        rows = await self.documents.read(name, data)
        read = [each for each in rows if each.text.strip()]
        check_room(Library(inbox.id, caller.owner_id, articles=len(read)))
        merged = _merged(read)
        async with self.core.locked(caller.owner_id) as work:
            await work.inbox(agent_id)
            titled = await _titled(work, inbox.id, merged.values())
            same_name = await work.tx.find(Article, inbox_id=inbox.id, origin=Origin.FILE, source=name)
            same = _from_same_file(name, merged.values(), titled, same_name)
            file_id = (same and same.file_id) or work.new_id()
            contents = {identity(file_id, key): each for key, each in merged.items()}
            from_file = where(Article, file_id=file_id)
            before = await work.tx.find(from_file)
            lost = [each for each in before if contents.get(each.identity) != Content(each.title, each.text)]
            if ask and lost:
                raise conflict(f"It would replace {clashes.named(lost)}.")
            removed = await shelving.remove_all_but(work, inbox.id, from_file, set(contents))
            fullest = max(name, (same and same.source) or "", key=len)
            source = Source(Origin.FILE, fullest, file_id=file_id)
            shelved = await shelving.put(work, inbox.id, source, contents)
            work.audit(caller, "knowledge.file_added", inbox.id, name)
        notes = clashes.notes(
            replaced=lost,
            same_title=[each for each in titled if each.file_id != file_id],
            same_name=[] if same else same_name,
        )
        return evolve(shelved, removed=removed, skipped=len(rows) - len(read), notes=notes)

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
        self,
        caller: OwnerCaller,
        agent_id: UUID,
        article_id: UUID,
        title: str | None,
        text: str | None,
        seen: Seen | None = None,
    ) -> Article:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            old = found(await work.tx.first(Article, id=article_id, inbox_id=inbox.id), "article")
            require_seen(old, seen, _Editable)
            content = checked(
                Content(old.title if title is None else title, old.text if text is None else text)
            )
            key = _typed(inbox.id, content) if old.origin is Origin.TYPED else old.identity
            if title_key(content.title) != old.title_key and await _titled(work, inbox.id, [content]):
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

    async def files_in(
        self, owner_id: UUID, agent_id: UUID, folder: str, *, but: Collection[str] = ()
    ) -> list[str]:
        """The files that have articles and came from this folder, `but` for the ones named."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            alike = await reader.find(
                Article, inbox_id=inbox.id, origin=Origin.FILE, source=Containing(folder)
            )
        return clashes.missing_from(folder, but, {each.source for each in alike if each.source})

    async def delete_file(self, caller: OwnerCaller, agent_id: UUID, name: str) -> int:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            files = where(Article, inbox_id=inbox.id, origin=Origin.FILE)
            source = name if await work.tx.count(files, source=name) else await _other_name(work, files, name)
            removed = await shelving.remove(work, inbox.id, files.also(source=source))
            work.audit(caller, "knowledge.file_deleted", inbox.id, name)
            return found(removed or None, "file")


def _typed(inbox_id: UUID, content: Content) -> UUID:
    return identity(inbox_id, Origin.TYPED, content.title.casefold())


async def _titled(work: Work, inbox_id: UUID, contents: Collection[Content]) -> list[Article]:
    keys = OneOf({title_key(each.title) for each in contents})
    return await work.tx.find(Article, oldest(MAX_ARTICLES), inbox_id=inbox_id, title_key=keys)


async def _other_name(work: Work, files: Where[Article], name: str) -> str:
    """Of a file that was added under more or less of its path."""
    alike = await work.tx.find(files, source=Containing(clashes.parts_of(name)[-1]))
    names = {each.source for each in alike if each.source and clashes.may_be_same_file(name, each.source)}
    if len(names) > 1:
        raise conflict("Several files have this name. Give the source as it is listed.")
    return found(next(iter(names), None), "file")


def _from_same_file(
    name: str, contents: Collection[Content], titled: Sequence[Article], same_name: Sequence[Article]
) -> Article | None:
    """Only a whole path proves it. Part of one needs a title in common too."""
    if same_name and clashes.is_whole_path(name):
        return same_name[0]
    digests = set(map(content_digest, contents))
    # The owner may have changed the title that the file gave it.
    known = [*(each for each in same_name if each.source_digest in digests), *titled]
    fitting = [each for each in known if each.file_id and clashes.may_be_same_file(name, each.source or "")]
    return max(fitting, key=lambda each: (each.source_digest in digests, each.source == name), default=None)


def _merged(read: Sequence[Content]) -> dict[str, Content]:
    """A question that a file asks twice keeps both answers, and a long one keeps all of its words."""
    titles: dict[str, str] = {}
    texts: dict[str, dict[str, None]] = {}
    for each in read:
        title = " ".join(each.title.split())
        key = title.casefold() if len(read) > 1 else ""
        titles.setdefault(key, title)
        texts.setdefault(key, {title: None} if len(title) > MAX_TITLE_LENGTH else {})[each.text] = None
    return {key: checked(Content(title, "\n\n".join(texts[key]))) for key, title in titles.items()}
