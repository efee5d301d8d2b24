"""Finds the passages for a mail or a query. Call it outside any transaction."""

from collections.abc import Collection, Sequence
from uuid import UUID

from attrs import frozen

from mailward.domain.agents.reference import fitting
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.knowledge.articles import Article, Embedding, Library
from mailward.domain.knowledge.matches import Matches, Passage, Question, in_order_of_need, offered
from mailward.domain.knowledge.passages import MAX_SENTENCES, SENTENCE_LENGTH, sentences
from mailward.domain.mail.quoting import new_text
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.ports.knowledge import KnowledgeIndex
from mailward.ports.store import OneOf, Store, by_key, ordered_by

_LOADED_AT_ONCE = 100
_LAST_ID = UUID(int=2**128 - 1)
_READ_LENGTH = 4 * MAX_SENTENCES * SENTENCE_LENGTH


@frozen
class Findings:
    passages: tuple[Passage, ...] = ()
    questions: tuple[Question, ...] = ()
    # The library's. Zero where the inbox has no knowledge.
    revision: int = 0


@frozen
class _Changes:
    store: Store
    inbox_id: UUID

    async def after(self, revision: int, article_id: UUID | None) -> list[tuple[Article, Embedding | None]]:
        order = ordered_by(
            Article, "revision", "id", limit=_LOADED_AT_ONCE, after=(revision, article_id or _LAST_ID)
        )
        async with self.store.read() as reader:
            articles = await reader.find(Article, order, inbox_id=self.inbox_id)
            embeddings = by_key(await reader.find(Embedding, article_id=OneOf(by_key(articles))))
        # One that came or went between the two reads belongs to a later revision, which is read next.
        return [(each, embeddings.get(each.id) if _fits(each, embeddings) else None) for each in articles]

    async def remaining(self) -> Collection[UUID]:
        async with self.store.read() as reader:
            return await reader.ids(Article, "id", inbox_id=self.inbox_id)


def _fits(article: Article, embeddings: dict[UUID, Embedding]) -> bool:
    return article.id in embeddings and embeddings[article.id].model == article.indexed_with


def sentences_of(subject: str, text: str) -> list[str]:
    """What a mail asks, without its quoted history."""
    return sentences(new_text(text[:_READ_LENGTH]), subject)


@frozen
class Retrieval:
    core: Core
    index: KnowledgeIndex

    async def for_query(self, owner_id: UUID, agent_id: UUID, query: str) -> Findings:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
        return await self.search(inbox.id, sentences(query) or query.split()[:MAX_SENTENCES])

    async def for_owned_mail(self, owner_id: UUID, agent_id: UUID, mail_id: UUID) -> Findings:
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            mail = found(await reader.first(InboundEmail, id=mail_id, inbox_id=inbox.id), "mail")
        return await self.for_mails(inbox.id, [mail.id])

    async def for_mails(self, inbox_id: UUID, mail_ids: Sequence[UUID], note: str = "") -> Findings:
        """The mails come oldest first. `note` is what the owner says about them."""
        asked = sentences(note)
        for mail_id in reversed(mail_ids):
            if len(asked) < MAX_SENTENCES:
                async with self.core.store.read() as reader:
                    wanted = reader.get(MailContent, mail_id)
                    mail, content = await reader.get(InboundEmail, mail_id), await wanted
                asked += sentences_of(mail.subject, content.text) if mail and content else []
        return await self.search(inbox_id, list(dict.fromkeys(asked))[: 2 * MAX_SENTENCES])

    async def search(self, inbox_id: UUID, asked: Sequence[str]) -> Findings:
        async with self.core.store.read() as reader:
            library = await reader.get(Library, inbox_id)
        if library is None or not library.articles:
            return Findings()
        matches = await self.matches(library, asked)
        needed = in_order_of_need(matches)
        async with self.core.store.read() as reader:
            ids = OneOf({each.article_id for each in needed})
            articles = by_key(await reader.find(Article, id=ids, inbox_id=inbox_id))
        return Findings(fitting(offered(needed, articles)), matches.questions, library.revision)

    async def matches(self, library: Library, asked: Sequence[str]) -> Matches:
        if not asked:
            return Matches((), ())
        changes = _Changes(self.core.store, library.inbox_id)
        return await self.index.search(library.inbox_id, library.revision, asked, changes)
