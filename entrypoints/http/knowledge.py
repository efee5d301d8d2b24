from uuid import UUID

from attrs import field, frozen

from mailward.domain.knowledge.articles import MAX_TEXT_LENGTH, MAX_TITLE_LENGTH, Content
from mailward.domain.knowledge.gaps import MAX_GAPS_SHOWN
from mailward.domain.knowledge.matches import Passage
from mailward.domain.knowledge.sites import MAX_URL_LENGTH
from mailward.domain.shared.edits import Edit
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.knowledge.citations import Cited, sources_of
from mailward.domain.usecases.knowledge.editing import Articles
from mailward.domain.usecases.knowledge.help_sites import Sites
from mailward.domain.usecases.knowledge.indexing import Indexing, Progress
from mailward.domain.usecases.knowledge.open_questions import Gaps
from mailward.domain.usecases.knowledge.retrieval import Retrieval
from mailward.domain.usecases.knowledge.shelving import Shelved
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.inboxes import INBOX
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.knowledge import (
    ArticleDetail,
    ArticleItem,
    GapView,
    SiteView,
    article_detail,
    article_item,
    gap_view,
    site_view,
)
from mailward.entrypoints.views.projection import page_of, view, whole

route = Routes("knowledge")

KNOWLEDGE = INBOX + "/knowledge"
ARTICLE = KNOWLEDGE + "/{article_id}"
# In any script, this many characters fit in a request line.
_MOST_IN_A_URL = 500


@frozen
class NewArticle:
    title: str = field(metadata=spec(least=1, most=MAX_TITLE_LENGTH))
    text: str = field(metadata=spec("Any sender may learn what it says.", least=1, most=MAX_TEXT_LENGTH))
    ask: bool = field(default=False, metadata=spec("Answer 409 if an article has this title."))


@frozen
class ArticleChanges(Edit):
    title: str | None = field(default=None, metadata=spec(least=1, most=MAX_TITLE_LENGTH))
    text: str | None = field(default=None, metadata=spec(least=1, most=MAX_TEXT_LENGTH))


@frozen
class ArticleQuery(PageRequest):
    title: str | None = field(default=None, metadata=spec("Part of the title.", most=MAX_TITLE_LENGTH))


@frozen
class FileName:
    name: str = field(metadata=spec("Its ending says what kind of file it is.", least=1, most=_MOST_IN_A_URL))


@frozen
class NewFile(FileName):
    ask: bool = field(default=False, metadata=spec("Answer 409 if it would replace any text."))


@frozen
class FolderListing:
    folder: str = field(metadata=spec("Such as `help`.", least=1, most=_MOST_IN_A_URL))
    names: tuple[str, ...] = field(metadata=spec("All files that it has now, such as `help/returns.md`."))


@frozen
class Search:
    q: str = field(metadata=spec(least=1, most=_MOST_IN_A_URL))


@frozen
class NewSite:
    url: str = field(metadata=spec("A help site's first page, or a sitemap.", least=1, most=MAX_URL_LENGTH))


@frozen
class Dismissal:
    inbound_ids: tuple[UUID, ...] = field(metadata=spec(most=MAX_GAPS_SHOWN))


@frozen
class SavedArticle(ArticleDetail):
    notes: tuple[str, ...] = field(metadata=spec("What it replaced, and which others have its title."))


@route("POST", KNOWLEDGE, status=201)
async def add_article(articles: Articles, caller: Admin, agent_id: UUID, body: NewArticle) -> SavedArticle:
    """Add an article. It takes the place of a typed one with the same title."""
    written = await articles.add_text(caller, agent_id, Content(body.title, body.text), ask=body.ask)
    return view(SavedArticle, article_detail(written.article), written)


@route("GET", KNOWLEDGE)
async def list_articles(
    articles: Articles, caller: Admin, agent_id: UUID, query: ArticleQuery
) -> Page[ArticleItem]:
    """The inbox's articles, newest first."""
    return page_of(await articles.page(caller.owner_id, agent_id, query, query.title), article_item)


@route("GET", KNOWLEDGE + "/status")
async def get_knowledge_status(indexing: Indexing, caller: Admin, agent_id: UUID) -> Progress:
    """How many articles there are and how many are being indexed, and why only words are searched if so."""
    return await indexing.progress(caller.owner_id, agent_id)


@route("GET", KNOWLEDGE + "/search")
async def search_articles(
    retrieval: Retrieval, caller: Admin, agent_id: UUID, query: Search
) -> Page[Passage]:
    """What the agent would find, best first."""
    return Page((await retrieval.for_query(caller.owner_id, agent_id, query.q)).passages)


@route("POST", KNOWLEDGE + "/files", status=201)
async def add_file(articles: Articles, caller: Admin, agent_id: UUID, query: NewFile, body: bytes) -> Shelved:
    """Add a Markdown, text, HTML, PDF, docx or CSV file. Adding the same file again updates it."""
    return await articles.add_file(caller, agent_id, query.name, body, ask=query.ask)


@route("DELETE", KNOWLEDGE + "/files")
async def delete_file(articles: Articles, caller: Admin, agent_id: UUID, query: FileName) -> None:
    """Delete all articles that came from a file."""
    await articles.delete_file(caller, agent_id, query.name)


@route("POST", KNOWLEDGE + "/files/missing")
async def list_missing_files(
    articles: Articles, caller: Admin, agent_id: UUID, body: FolderListing
) -> Page[FileName]:
    """The files that were added from a folder of this name, and are no longer in it. Nothing is changed."""
    return whole(await articles.files_in(caller.owner_id, agent_id, body.folder, but=body.names), FileName)


@route("POST", KNOWLEDGE + "/sites", status=201)
async def add_site(sites: Sites, caller: Admin, agent_id: UUID, body: NewSite) -> SiteView:
    """Add a help site, or read one again. It is read in the background, and then every day."""
    return site_view(await sites.add(caller, agent_id, body.url))


@route("GET", KNOWLEDGE + "/sites")
async def list_sites(sites: Sites, caller: Admin, agent_id: UUID) -> Page[SiteView]:
    """The inbox's help sites, with their progress."""
    return whole(await sites.all(caller.owner_id, agent_id), site_view)


@route("DELETE", KNOWLEDGE + "/sites/{site_id}")
async def delete_site(sites: Sites, caller: Admin, agent_id: UUID, site_id: UUID) -> None:
    """Delete a help site with its articles."""
    await sites.delete(caller, agent_id, site_id)


@route("GET", KNOWLEDGE + "/gaps")
async def list_gaps(gaps: Gaps, caller: Admin, agent_id: UUID) -> Page[GapView]:
    """Recent questions that found no good article, grouped by likeness, the most asked first."""
    return whole(await gaps.groups(caller.owner_id, agent_id), gap_view)


@route("POST", KNOWLEDGE + "/gaps/dismiss")
async def dismiss_gaps(gaps: Gaps, caller: Admin, agent_id: UUID, body: Dismissal) -> None:
    """Take these mails' questions off the list."""
    await gaps.dismiss(caller, agent_id, body.inbound_ids)


@route("GET", ARTICLE)
async def get_article(
    articles: Articles, caller: Reviewer, agent_id: UUID, article_id: UUID
) -> ArticleDetail:
    """An article with its text."""
    return article_detail(await articles.get(caller.owner_id, agent_id, article_id))


@route("PATCH", ARTICLE)
async def change_article(
    articles: Articles, caller: Admin, agent_id: UUID, article_id: UUID, body: ArticleChanges
) -> ArticleDetail:
    """Change an article's title or text."""
    return article_detail(await articles.edit(caller, agent_id, article_id, body.title, body.text, body.seen))


@route("DELETE", ARTICLE)
async def delete_article(articles: Articles, caller: Admin, agent_id: UUID, article_id: UUID) -> None:
    """Delete an article. A site's page stays out when the site is read again."""
    await articles.delete(caller, agent_id, article_id)


@route("GET", INBOX + "/emails/{mail_id}/knowledge")
async def get_mail_knowledge(
    retrieval: Retrieval, caller: Reviewer, agent_id: UUID, mail_id: UUID
) -> Page[Passage]:
    """What a run on this mail is offered now, best first."""
    return Page((await retrieval.for_owned_mail(caller.owner_id, agent_id, mail_id)).passages)


@route("GET", INBOX + "/replies/{reply_id}/sources")
async def list_reply_sources(core: Core, caller: Reviewer, agent_id: UUID, reply_id: UUID) -> Page[Cited]:
    """The articles that the reply's writer was given."""
    return Page(tuple(await sources_of(core, caller.owner_id, agent_id, reply_id)))
