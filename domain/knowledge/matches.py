"""What a search found, and which of it an agent is offered."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from attrs import field, frozen

from mailward.domain.knowledge.articles import Article
from mailward.domain.knowledge.passages import Span

MAX_QUERY_LENGTH = 2_000
MAX_OFFERED = 5
# With their titles, this leaves the block room for its markup.
OFFERED_LENGTH = 5_200
GAP_MARK = "\n[…]\n"

_ALWAYS_OFFERED = 3
# A passage less like the mail than this, and with none of its words, is about something else.
_UNRELATED = 0.12
_PLAIN_ANSWER = 0.5


@frozen
class SearchModel:
    """Without a name, words alone are searched, and `problem` says why."""

    name: str | None
    problem: str | None = None


@frozen
class Match:
    article_id: UUID
    # The article's, when its passages were cut.
    revision: int
    span: Span
    # To the closest sentence, up to 1. Zero where there are no vectors to compare.
    likeness: float
    shares_words: bool


@frozen
class Question:
    """A sentence that is no courtesy."""

    text: str = field(repr=False)
    best: Match | None
    vector: str | None = field(repr=False)
    # Its best passage only introduces the others, or shares with it only words such as what the shop sells.
    fits_vaguely: bool = False


@frozen
class Matches:
    # Best first.
    passages: tuple[Match, ...]
    questions: tuple[Question, ...]


@frozen
class Passage:
    article_id: UUID
    title: str
    passage: str
    url: str | None


def in_order_of_need(matches: Matches) -> list[Match]:
    """The best of the first few articles, then an answer to each further question, then the rest."""
    related = [each for each in matches.passages if each.likeness >= _UNRELATED or each.shares_words]
    firsts: dict[UUID, Match] = {}
    for match in related:
        firsts.setdefault(match.article_id, match)
    answers = [each.best for each in matches.questions if each.best and each.best.likeness >= _PLAIN_ANSWER]
    return list(dict.fromkeys([*list(firsts.values())[:_ALWAYS_OFFERED], *answers, *related]))


def offered(needed: Sequence[Match], articles: Mapping[UUID, Article]) -> tuple[Passage, ...]:
    """One for each article. An article that was changed or deleted during the search is left out."""
    chosen: dict[UUID, set[Span]] = {}
    room, seen = OFFERED_LENGTH, set()
    for match in needed:
        article = articles.get(match.article_id)
        if article is None or article.revision != match.revision:
            continue
        text, is_new = article.text[match.span.start : match.span.end], article.id not in chosen
        size = len(text) + (len(article.title + (article.url or "")) if is_new else len(GAP_MARK))
        if (article.title, text) in seen or size > room or (is_new and len(chosen) == MAX_OFFERED):
            continue
        seen.add((article.title, text))
        chosen.setdefault(article.id, set()).add(match.span)
        room -= size
    return tuple(_passage(articles[key], spans) for key, spans in chosen.items())


def _passage(article: Article, spans: set[Span]) -> Passage:
    text, end = "", 0
    for span in sorted(spans, key=lambda each: each.start):
        text = text.rstrip() + GAP_MARK if span.start > end else text
        text, end = text + article.text[span.start : span.end], span.end
    text = text.rstrip() + GAP_MARK if end < len(article.text) else text
    return Passage(article.id, article.title, text.strip(), article.url)
