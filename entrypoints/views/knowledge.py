"""Knowledge as its owner sees it."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.knowledge.articles import Article, ArticleState, Origin
from mailward.domain.knowledge.gaps import Gap
from mailward.domain.knowledge.sites import Site, SiteState
from mailward.domain.shared.text import one_line
from mailward.domain.shared.wire import spec
from mailward.entrypoints.views.projection import view

_PREVIEW_LENGTH = 160


@frozen
class ArticleItem:
    id: UUID
    title: str
    state: ArticleState = field(metadata=spec("`ready` once it is searchable."))
    origin: Origin
    source: str | None = field(metadata=spec("The file's name, or the page's URL."))
    length: int
    preview: str
    created_at: datetime
    updated_at: datetime


@frozen
class ArticleDetail(ArticleItem):
    text: str


@frozen
class SiteView:
    id: UUID
    url: str
    state: SiteState
    pages_found: int
    pages_read: int
    read_at: datetime | None
    due_at: datetime = field(metadata=spec("When it is read next."))
    detail: str | None


@frozen
class Asked:
    inbound_id: UUID
    question: str
    created_at: datetime


@frozen
class GapView:
    question: str = field(metadata=spec("The most typical one. A sender wrote it."))
    count: int
    mails: tuple[Asked, ...]


def article_item(article: Article) -> ArticleItem:
    return view(ArticleItem, article, state=article.state, preview=one_line(article.text, _PREVIEW_LENGTH))


def article_detail(article: Article) -> ArticleDetail:
    return view(ArticleDetail, article_item(article), article)


def site_view(site: Site) -> SiteView:
    return view(SiteView, site)


def gap_view(group: Sequence[Gap]) -> GapView:
    return GapView(
        group[0].question, len(group), tuple(view(Asked, each, inbound_id=each.id) for each in group)
    )
