from collections.abc import Sequence
from typing import Any
from uuid import UUID

from attrs import evolve

from mailward.adapters.postgres.database import Database, statement
from mailward.adapters.postgres.indexing import ADDED_TEXT, Indexer
from mailward.adapters.postgres.matching import Search
from mailward.adapters.postgres.records import Parameters, conditions, from_json
from mailward.adapters.postgres.selections import compared, remaining, selected
from mailward.domain.inboxes.inbound import PREVIEW_LENGTH, InboundEmail
from mailward.domain.mail.search import INDEXED_CHARACTERS, Query
from mailward.domain.replies.reply import Reply
from mailward.ports.mail_index import STANDING, Listed, Match, Selection, Sent
from mailward.ports.store import Between, OneOf


class PostgresMailIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexer = Indexer(database)

    async def recent(self, selection: Selection, limit: int) -> list[Listed]:
        bind = Parameters()
        wanted = selected(selection, bind, "t")
        if selection.by_thread:
            outranks = "(n.created_at, n.id) > (t.created_at, t.id)"
            if "status" not in selection.where.conditions:
                order = f"ARRAY[{', '.join(map(bind, STANDING))}]"
                outranks = f"""CASE WHEN n.status = t.status THEN {outranks}
                    ELSE array_position({order}, n.status) < array_position({order}, t.status) END"""
            # OFFSET 0 keeps this a look-up for each row, which can stop as soon as the page is full.
            wanted += f""" AND NOT EXISTS (
                SELECT FROM inbound_emails n
                WHERE n.thread_key = t.thread_key AND {outranks}
                    AND {selected(selection, bind, "n", in_thread=True)}
                OFFSET 0)"""
        query = f"""
            WITH page AS (
                SELECT * FROM inbound_emails t WHERE {wanted}
                ORDER BY created_at DESC, id DESC LIMIT {limit:d})
            SELECT {statement("listed")} ORDER BY t.created_at DESC, t.id DESC"""
        return [from_json(Listed, listed) for (listed,) in await self._rows(query, bind)]

    async def sent(self, selection: Selection, span: Between, limit: int) -> list[Sent]:
        bind = Parameters()

        def fits(reply: str) -> str:
            return f"""{conditions(Reply, {"sent_at": span}, bind, reply)}
                AND (SELECT {selected(evolve(selection, up_to=None, before=None), bind, "t")}
                    FROM inbound_emails t WHERE t.id = {reply}.inbound_id)"""

        query = statement("sent").format(
            inbox=bind(selection.where.conditions["inbox_id"]),
            wanted=f"{fits('r')} AND {remaining('r', selection, bind, 'sent_at')}",
            later_wanted=f"{fits('later')} AND {compared('later', '<=', selection.up_to, bind, 'sent_at')}",
            characters=PREVIEW_LENGTH * 4,
            limit=limit,
            listed=statement("listed"),
        )
        return [from_json(Sent, sent) for (sent,) in await self._rows(query, bind)]

    async def matches(self, selection: Selection, query: Query, limit: int) -> list[Match]:
        async with self._database.connection() as connection:
            return await Search(connection, selection, query).matches(limit)

    async def with_text(self, ids: Sequence[UUID]) -> list[tuple[Listed, str]]:
        bind = Parameters()
        wanted = conditions(InboundEmail, {"id": OneOf(ids)}, bind)
        query = f"""
            WITH page AS (SELECT * FROM inbound_emails t WHERE {wanted})
            SELECT (
                SELECT concat_ws(E'\\n', left(c.text, {INDEXED_CHARACTERS}), {ADDED_TEXT})
                FROM mail_contents c WHERE c.mail_id = t.id
            ), {statement("listed")}"""
        return [(from_json(Listed, listed), text) for text, listed in await self._rows(query, bind)]

    async def is_behind(self, inbox_id: UUID) -> bool:
        async with self._database.connection() as connection:
            return await connection.rows(statement("is_behind"), [inbox_id]) == [(True,)]

    async def index(self) -> bool:
        return await self._indexer.take_batch()

    async def _rows(self, query: str, bind: Parameters) -> list[Any]:
        async with self._database.connection() as connection:
            return await connection.rows(query, bind.values)
