"""Finds the newest matches with work that follows their number, and not the size of the inbox.

A GIN index gives all of a word's matches, in no order. So it is asked about one span of time after another,
from the newest mail back, each as long as the matches so far suggest.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from math import ceil
from typing import Any

from attrs import frozen

from mailward.adapters.postgres.database import statement
from mailward.adapters.postgres.periods import periods_covering
from mailward.adapters.postgres.records import Parameters
from mailward.adapters.postgres.selections import compared, remaining, selected
from mailward.adapters.postgres.sessions import Session
from mailward.domain.inboxes.inbound import Status
from mailward.domain.mail.search import Phrase, Query, Term
from mailward.ports.mail_index import Match, Selection
from mailward.ports.store import Between

# A filter may leave far fewer mails than the words do, so this many of its newest are simply read.
READ_DIRECTLY = 1_000
# In landmarks.
_FIRST_SPAN = 2
_MOST_GROWTH = 24
_MARGIN = 1.4


@frozen
class _Survey:
    """The times of the inbox's first and last mail in reach, and the terms that are worth looking up."""

    start: datetime
    end: datetime
    # With the keys of the senders that meet each.
    terms: dict[Term, list[int]]


class Search:
    def __init__(self, connection: Session, selection: Selection, query: Query) -> None:
        self._connection = connection
        self._selection = selection
        self._query = query
        self._inbox_id: Any = selection.where.conditions["inbox_id"]

    async def matches(self, limit: int) -> list[Match]:
        if _is_narrow(self._selection):
            found = await self._among_newest(limit)
            if len(found) == limit or not await self._has_more_than_newest():
                return found
        return await self._span_by_span(survey, limit) if (survey := await self._survey()) else []

    async def _among_newest(self, limit: int) -> list[Match]:
        bind = Parameters()
        candidates = f"""
            SELECT t.created_at, t.id FROM ({self._newest(bind)} LIMIT {READ_DIRECTLY:d}) t,
                LATERAL (SELECT FROM mail_search s WHERE s.id = t.id AND {self._is_met(bind)} OFFSET 0) s"""
        return await self._ranked(candidates, bind, limit)

    async def _has_more_than_newest(self) -> bool:
        bind = Parameters()
        return bool(await self._rows(f"{self._newest(bind)} OFFSET {READ_DIRECTLY:d} LIMIT 1", bind))

    def _newest(self, bind: Parameters) -> str:
        return f"""
            SELECT created_at, id FROM inbound_emails t
            WHERE {selected(self._selection, bind, "t")}
            ORDER BY created_at DESC, id DESC"""

    async def _survey(self) -> _Survey | None:
        bind, selection = Parameters(), self._selection
        dates = selection.where.conditions.get("created_at")
        reach = [f"t.inbox_id = {bind(self._inbox_id)}", remaining("t", selection, bind)]
        if isinstance(dates, Between):
            bounds = ((">=", dates.start), ("<", dates.end))
            reach += [f"t.created_at {sign} {bind(at)}" for sign, at in bounds if at]
        senders = [
            statement("term_senders").format(
                costly=_is_met(term, [each for each in term.phrases if each.is_prefix], bind),
                sender=_sender_lookup(term.sender_part, bind),
            )
            for term in self._query.terms
        ]
        text = statement("survey").format(reach=" AND ".join(reach), senders=", ".join(senders))
        ((start, end, *keys),) = await self._rows(text, bind)
        terms = {term: each for term, each in zip(self._query.terms, keys, strict=True) if each is not None}
        return _Survey(start, end, terms) if start else None

    async def _span_by_span(self, survey: _Survey, limit: int) -> list[Match]:
        found: list[Match] = []
        end, length, covered = survey.end, _FIRST_SPAN, 0
        while len(found) < limit and end >= survey.start:
            landmarks = await self._connection.rows(statement("landmark"), [self._inbox_id, end, length - 1])
            start = max([survey.start, *(moment for (moment,) in landmarks)])
            found += await self._in_span(survey, start, end, limit - len(found))
            covered += length
            growth = (limit - len(found)) * _MARGIN / len(found) if found else _MOST_GROWTH
            end, length = start - datetime.resolution, ceil(covered * min(max(growth, 0.5), _MOST_GROWTH))
        return found

    async def _in_span(self, survey: _Survey, start: datetime, end: datetime, limit: int) -> list[Match]:
        """A match has all the surveyed terms in its words, or else its sender meets one of them."""
        bind, lookups = Parameters(), []
        only_senders = [keys for term, keys in survey.terms.items() if not term.phrases]
        keys = (
            min(only_senders, key=len)
            if only_senders
            else {k for each in survey.terms.values() for k in each}
        )
        if only_senders and not keys:
            return []
        span = f"s.created_at BETWEEN {bind(start)} AND {bind(end)}"
        if keys:
            lookups.append(f"s.sender_key = ANY({bind(_array(keys))}::bigint[]) AND {span}")
        if not only_senders:
            asked = f"{bind(periods_covering(self._inbox_id, start, end))}::tsquery"
            if phrases := [phrase for term in survey.terms for phrase in term.phrases]:
                asked = f"({asked} && {_tsquery(phrases, bind)})"
            lookups.append(f"s.words @@ {asked}")
        before = compared("s", "<", self._selection.before, bind)
        # IS TRUE keeps these conditions away from the indexes, so that there is one plan whatever the words.
        wanted = f"({span} AND {before} AND {self._is_met(bind)}) IS TRUE"
        candidates = " UNION ".join(
            f"SELECT s.created_at, s.id FROM mail_search s WHERE {lookup} AND {wanted}" for lookup in lookups
        )
        return await self._ranked(candidates, bind, limit)

    async def _ranked(self, candidates: str, bind: Parameters, limit: int) -> list[Match]:
        selection, query = self._selection, self._query
        wanted = f"({selected(selection, bind, 't')}) IS TRUE"
        if selection.by_thread and selection.before:
            wanted += f""" AND NOT EXISTS (
                SELECT FROM inbound_emails n
                WHERE n.thread_key = t.thread_key AND {compared("n", ">=", selection.before, bind)}
                    AND {selected(selection, bind, "n", in_thread=True)}
                    AND (SELECT {self._is_met(bind)} FROM mail_search s WHERE s.id = n.id)
                OFFSET 0)"""
        rank = f"({' AND '.join(_is_met(term, (), bind) for term in query.terms)})::int"
        if query.phrases:
            rank += f" + ts_rank_cd(s.words, {_tsquery(query.phrases, bind)})"
        text = statement("matches").format(candidates=candidates, wanted=wanted, rank=rank, limit=bind(limit))
        return list(map(Match._make, await self._rows(text, bind)))

    def _is_met(self, bind: Parameters) -> str:
        return f"({' AND '.join(_is_met(term, term.phrases, bind) for term in self._query.terms)}) IS TRUE"

    async def _rows(self, query: str, bind: Parameters) -> list[Any]:
        return await self._connection.rows(query, bind.values)


def _is_narrow(selection: Selection) -> bool:
    """Whether it may leave out most of the mail of its time."""
    conditions = {"status": Status.DISPATCHED, **selection.where.conditions}
    return conditions.pop("status") is not Status.DISPATCHED or bool(
        conditions.keys() - {"inbox_id", "created_at"}
    )


def _is_met(term: Term, phrases: Sequence[Phrase], bind: Parameters) -> str:
    by_sender = f"strpos(s.sender, {bind(term.sender_part)}) > 0"
    return f"({by_sender} OR s.words @@ {_tsquery(phrases, bind)})" if phrases else by_sender


def _sender_lookup(part: str, bind: Parameters) -> str:
    # With no trigram pg_trgm reads its whole index, and which other letters it knows depends on the locale.
    if not re.search("[a-z0-9]{3}", part):
        return f"short_parts(sender) @> short_parts({bind(part)}) AND strpos(sender, {bind(part)}) > 0"
    literal = re.sub(r"[%_\\]", r"\\\g<0>", part)
    return f"sender LIKE {bind(f'%{literal}%')}"


def _tsquery(phrases: Sequence[Phrase], bind: Parameters) -> str:
    """Words hold no punctuation, so quoting them is enough. A subquery is not parsed anew for each row."""
    text = " & ".join(
        " <-> ".join(f"'{word}'" for word in phrase.words) + (":*" if phrase.is_prefix else "")
        for phrase in phrases
    )
    return f"(SELECT to_tsquery('simple', {bind(text)}))"


def _array(numbers: Iterable[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"
