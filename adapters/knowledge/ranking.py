"""Ranks one library's passages: by meaning for each sentence alone, plus a little for shared words."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

import numpy as np
from attrs import frozen
from numpy.typing import NDArray
from Stemmer import Stemmer
from threadpoolctl import threadpool_limits

from mailward.domain.knowledge import courtesies, gaps
from mailward.domain.knowledge.articles import Article, Embedding
from mailward.domain.knowledge.matches import Match, Matches, Question
from mailward.domain.knowledge.passages import Span, spans

Vectors = NDArray[np.float32]

_WORDS_WEIGHT = 0.25
_K1, _B = 1.5, 0.75
_BEST_ARTICLES, _BEST_PASSAGES = 8, 12
# Chinese and Japanese put no space between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{2,40}")
_COMMON_WORDS = re.findall(
    r"\w+",
    """about am an and any are as at be been best but by can could dear did do does for from had has have
    hello hi how if in is it its me my no not of on or our please regards so thank thanks that the their
    there they this to us was we were what when where which who why will with would you your""",
)
_COMMON = frozenset(_COMMON_WORDS)


def packed(vectors: Vectors) -> str:
    return b64encode(vectors.astype("<f2").tobytes()).decode()


def _unpacked(text: str) -> NDArray[np.float16]:
    return np.frombuffer(b64decode(text), "<f2")


def texts_to_embed(article: Article) -> list[str]:
    """The title, and then each passage under its headings."""
    return [article.title, *(_headed(article, span) for span in spans(article.text))]


def _headed(article: Article, span: Span) -> str:
    text = article.text[span.start : span.end]
    return "\n".join([article.title, *([] if span.heading in text else [span.heading]), text])


def alike(vectors: Sequence[str], least: float) -> list[list[int]]:
    """The question with the most like it takes them, and so on."""
    matrix = np.stack([_unpacked(each) for each in vectors]).astype(np.float32)
    close, groups = matrix @ matrix.T >= least, []
    while close.any():
        centre = int(close.sum(axis=1).argmax())
        members = np.flatnonzero(close[centre])
        groups.append([centre, *(int(each) for each in members if each != centre)])
        close[members, :] = close[:, members] = False
    return groups


@frozen(eq=False)
class _Entry:
    id: UUID
    revision: int
    spans: Sequence[Span]
    # Each passage's different words, one passage after another, with how often each occurs.
    words: NDArray[np.int32]
    counts: NDArray[np.uint16]
    sizes: Sequence[int]
    introductions: Sequence[bool]
    model: str | None
    vectors: NDArray[np.float16] | None


class Shelf:
    """For one thread. Only what changed is read again, so an edit costs little in a large library."""

    def __init__(self) -> None:
        # More threads spend five times the processor time on these products, most of it spinning.
        threadpool_limits(1, "blas")
        self._entries: dict[UUID, _Entry] = {}
        # Every passage has the empty word, so that none is without words.
        self._numbers = {"": 0}
        self._stemmer = Stemmer("english")
        self._tables: _Tables | None = None

    def put(self, changed: Iterable[tuple[Article, Embedding | None]]) -> None:
        self._tables = None
        for article, embedding in changed:
            cuts = spans(article.text)
            bags = [Counter(["", *self._stems(_headed(article, span))]) for span in cuts]
            numbers = [self._numbers.setdefault(word, len(self._numbers)) for bag in bags for word in bag]
            self._entries[article.id] = _Entry(
                article.id,
                article.revision,
                cuts,
                np.array(numbers, np.int32),
                np.array([count for bag in bags for count in bag.values()], np.uint16),
                [len(bag) for bag in bags],
                [gaps.is_introduction(article.text[span.start : span.end]) for span in cuts],
                embedding.model if embedding else None,
                _unpacked(embedding.vectors) if embedding else None,
            )

    def keep_only(self, ids: Collection[UUID]) -> None:
        self._entries = {key: self._entries[key] for key in ids if key in self._entries}
        self._tables = None

    def __len__(self) -> int:
        return len(tables.places) if (tables := self._tables) else 0

    def search(
        self, sentences: Sequence[str], model: str | None, vectors: Vectors | None, polite: Vectors | None
    ) -> Matches:
        """`polite` has the vectors of the courtesies."""
        if not self._entries:
            return Matches((), ())
        if self._tables is None or self._tables.model != model:
            self._tables = None
            self._tables = _Tables(list(self._entries.values()), len(self._numbers), model)
        tables = self._tables
        if vectors is None or polite is None:
            return self._by_words(tables, sentences)
        likeness = tables.likeness(vectors)
        politeness = (vectors @ polite.T).max(axis=1)
        asks = np.flatnonzero(politeness < np.maximum(courtesies.LIKENESS, likeness.max(axis=1))).tolist()
        counted = asks or list(range(len(sentences)))
        closest = likeness[counted].max(axis=0)
        words = tables.bm25(self._known(sentences[at] for at in counted))
        by_words = tables.standardized(words)
        # An article that waits for its vectors has only its words to go by.
        scores = (
            np.where(tables.embedded, tables.standardized(closest), by_words / 2) + _WORDS_WEIGHT * by_words
        )
        questions = (
            Question(
                sentences[at],
                tables.match(best, likeness[at], words),
                packed(vectors[at]),
                tables.fits_vaguely(best, self._known([sentences[at]])),
            )
            for at, best in zip(asks, likeness[asks].argmax(axis=1), strict=True)
        )
        return Matches(
            tuple(tables.match(at, closest, words) for at in tables.best(scores)), tuple(questions)
        )

    def _by_words(self, tables: "_Tables", sentences: Sequence[str]) -> Matches:
        words = tables.bm25(self._known(sentences))
        found = tuple(tables.match(at, np.zeros_like(words), words) for at in tables.best(words))
        questions = (Question(each, found[0] if self._known([each]) else None, None) for each in sentences)
        return Matches(found, tuple(questions))

    def _stems(self, text: str) -> list[str]:
        words = [word for word in _WORD.findall(text.casefold()) if word not in _COMMON]
        stems: list[str] = self._stemmer.stemWords(words)
        return stems

    def _known(self, sentences: Iterable[str]) -> list[int]:
        return [self._numbers[stem] for stem in self._stems(" ".join(sentences)) if stem in self._numbers]


class _Tables:
    """All passages side by side."""

    def __init__(self, entries: Sequence[_Entry], vocabulary: int, model: str | None) -> None:
        self.model = model
        self.places = [(entry, span) for entry in entries for span in entry.spans]
        self._passages = np.array([len(entry.spans) for entry in entries])
        self._firsts = self._passages.cumsum() - self._passages
        self._weigh_words(entries, vocabulary)
        usable = [entry.vectors if model and entry.model == model else None for entry in entries]
        self.embedded = np.repeat([each is not None for each in usable], self._passages)
        self._titles: Vectors | None = None
        for at, (flat, first, count) in enumerate(zip(usable, self._firsts, self._passages, strict=True)):
            if flat is not None:
                vectors = flat.reshape(count + 1, -1)
                if self._titles is None:
                    self._titles = np.zeros((len(entries), vectors.shape[1]), np.float32)
                    self._texts = np.zeros((len(self.places), vectors.shape[1]), np.float32)
                self._titles[at], self._texts[first : first + count] = vectors[0], vectors[1:]

    def _weigh_words(self, entries: Sequence[_Entry], vocabulary: int) -> None:
        sizes = np.array([size for entry in entries for size in entry.sizes])
        self._starts = sizes.cumsum() - sizes
        self._words = np.concatenate([entry.words for entry in entries])
        counts = np.concatenate([entry.counts for entry in entries]).astype(np.float32)
        lengths = np.add.reduceat(counts, self._starts)
        self._weights = counts / (counts + np.repeat(_K1 * (1 - _B + _B * lengths / lengths.mean()), sizes))
        holding = np.bincount(self._words, minlength=vocabulary)
        self._rarity = np.log1p((len(sizes) - holding + 0.5) / (holding + 0.5))
        self._ends = sizes.cumsum()
        self._introductions = np.array([each for entry in entries for each in entry.introductions])
        self._general = holding >= gaps.least_for_a_general_word(len(sizes))
        self._general[self._words[np.repeat(self._introductions, sizes)]] = True

    def fits_vaguely(self, at: int, words: Sequence[int]) -> bool:
        shared = list(set(words).intersection(self._words[self._starts[at] : self._ends[at]].tolist()))
        return bool(self._introductions[at] or (shared and self._general[shared].all()))

    def bm25(self, words: Sequence[int]) -> Vectors:
        asked = np.zeros(len(self._rarity), np.float32)
        asked[words] = self._rarity[words]
        return np.add.reduceat(asked.take(self._words) * self._weights, self._starts)

    def likeness(self, vectors: Vectors) -> Vectors:
        """A row for each sentence. A title that fits lifts its passages, and a vague one costs nothing."""
        if self._titles is None:
            return np.zeros((len(vectors), len(self.places)), np.float32)
        texts, titles = vectors @ self._texts.T, np.repeat(vectors @ self._titles.T, self._passages, axis=1)
        result: Vectors = np.maximum(texts, (texts + titles) / 2)
        return result

    def standardized(self, scores: Vectors) -> Vectors:
        tops = np.maximum.reduceat(scores, self._firsts)
        # With one article there is no spread among articles.
        result: Vectors = (scores - tops.mean()) / (tops.std() or scores.std() or 1)
        return result

    def best(self, scores: Vectors) -> list[int]:
        """The best passages of the best articles, so that no long article fills the list."""
        articles = np.argsort(-np.maximum.reduceat(scores, self._firsts))[:_BEST_ARTICLES]
        firsts, counts = self._firsts[articles], self._passages[articles]
        ranked = [
            first + np.argsort(-scores[first : first + count], kind="stable")[:_BEST_PASSAGES]
            for first, count in zip(firsts, counts, strict=True)
        ]
        return sorted(map(int, np.concatenate(ranked)), key=lambda at: -scores[at])

    def match(self, at: int | np.intp, likeness: Vectors, words: Vectors) -> Match:
        entry, span = self.places[at]
        return Match(entry.id, entry.revision, span, float(likeness[at]), bool(words[at] > 0))
