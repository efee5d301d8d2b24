import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import psycopg

from mailward.adapters.postgres.database import Database, statement
from mailward.adapters.postgres.records import Parameters, conditions, from_rows, json_parameter
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.mail.search import INDEXED_CHARACTERS, Query, sender_text, words
from mailward.ports.mail_index import Listed, Match, Position, Selection
from mailward.ports.store import OneOf

_INDEX_BATCH = 200


class PostgresMailIndex:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def recent(self, selection: Selection, limit: int) -> list[Listed]:
        bind = Parameters()
        wanted = f"{_selected(selection, bind, 't')} AND {_compared('t', '<', selection.before, bind)}"
        if selection.by_thread:
            # OFFSET 0 keeps this a look-up for each row, which can stop as soon as the page is full.
            wanted += f""" AND NOT EXISTS (
                SELECT FROM inbound_emails n
                WHERE n.thread_key = t.thread_key AND (n.created_at, n.id) > (t.created_at, t.id)
                    AND {_selected(selection, bind, "n", in_thread=True)}
                OFFSET 0)"""
        query = f"""
            WITH page AS (
                SELECT * FROM inbound_emails t WHERE {wanted}
                ORDER BY created_at DESC, id DESC LIMIT {limit:d})
            SELECT {statement("listed")} ORDER BY t.created_at DESC, t.id DESC"""
        return from_rows(Listed, [listed for (listed,) in await self._rows(query, bind)])

    async def matches(self, selection: Selection, query: Query, limit: int) -> list[Match]:
        bind = Parameters()
        phrases = f"to_tsquery('simple', {bind(_tsquery(query))})"
        sender = _sender_has(query.sender_part, bind)
        wanted = f"""
            s.inbox_id = {bind(selection.where.conditions["inbox_id"])}
            AND {_compared("s", "<=", selection.up_to, bind)}
            AND {_compared("s", "<", selection.before, bind)}
            AND {conditions(InboundEmail, selection.where.conditions, bind)}"""
        if selection.by_thread and selection.before:
            wanted += f""" AND NOT EXISTS (
                SELECT FROM inbound_emails n JOIN mail_search s USING (id)
                WHERE n.thread_key = t.thread_key AND {_compared("n", ">=", selection.before, bind)}
                    AND {_selected(selection, bind, "n", in_thread=True)}
                    AND (s.words @@ {phrases} OR {sender})
                OFFSET 0)"""
        text = statement("matches").format(phrases=phrases, sender=sender, wanted=wanted, limit=limit)
        # The best plan depends on how common the words are, so it is made anew each time.
        return list(map(Match._make, await self._rows(text, bind, prepare=False)))

    async def with_text(self, ids: Sequence[UUID]) -> list[tuple[Listed, str]]:
        bind = Parameters()
        wanted = conditions(InboundEmail, {"id": OneOf(ids)}, bind)
        query = f"""
            WITH page AS (SELECT * FROM inbound_emails t WHERE {wanted})
            SELECT (SELECT left(text, {INDEXED_CHARACTERS}) FROM mail_contents WHERE mail_id = t.id),
                {statement("listed")}"""
        rows = await self._rows(query, bind)
        return list(zip(from_rows(Listed, [row[1] for row in rows]), (row[0] for row in rows), strict=True))

    async def index(self) -> bool:
        try:
            async with self._database.connection() as connection, connection.transaction():
                cursor = await connection.execute(
                    statement("take_unindexed"), [_INDEX_BATCH, INDEXED_CHARACTERS]
                )
                taken, mails, _ = await cursor.fetchone() or (0, None, None)
                if mails:
                    await connection.execute(
                        statement("index_mails"), [json_parameter([_split(m) for m in mails])]
                    )
        except psycopg.errors.ForeignKeyViolation:
            return True  # one of them was deleted meanwhile
        return bool(taken == _INDEX_BATCH)

    async def _rows(self, query: str, bind: Parameters, prepare: bool | None = None) -> list[Any]:
        async with self._database.connection() as connection:
            return await (await connection.execute(query, bind.values, prepare=prepare)).fetchall()


def _split(mail: dict[str, str]) -> dict[str, str]:
    return {
        **mail,
        "sender": sender_text(mail["sender_name"], mail["sender"]),
        "subject": " ".join(words(mail["subject"])),
        "text": " ".join(words(mail["text"])),
    }


def _selected(selection: Selection, bind: Parameters, alias: str, *, in_thread: bool = False) -> str:
    # A thread lies in one inbox, and naming it again would tempt the planner to the wrong index.
    where = {
        name: value
        for name, value in selection.where.conditions.items()
        if not (in_thread and name == "inbox_id")
    }
    return (
        f"{conditions(InboundEmail, where, bind, alias)} AND {_compared(alias, '<=', selection.up_to, bind)}"
    )


def _compared(alias: str, sign: str, position: Position | None, bind: Parameters) -> str:
    if position is None:
        return "true"
    return f"({alias}.created_at, {alias}.id) {sign} ({bind(position[0])}, {bind(position[1])})"


def _sender_has(part: str, bind: Parameters) -> str:
    # Given no trigram to look for, the trigram index would still be chosen, and read whole.
    if not re.search(r"[^\W_]{3}", part):
        return f"strpos(s.sender, {bind(part)}) > 0"
    literal = re.sub(r"[%_\\]", r"\\\g<0>", part)
    return f"s.sender LIKE {bind(f'%{literal}%')}"


def _tsquery(query: Query) -> str:
    """Words hold no punctuation, so quoting them is enough."""
    return " & ".join(
        " <-> ".join(f"'{word}'" for word in phrase.words) + (":*" if phrase.is_prefix else "")
        for phrase in query.phrases
    )
