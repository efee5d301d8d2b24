"""Takes mail off the queue that triggers fill, and writes what it is found by."""

from typing import Any

import psycopg

from mailward.adapters.postgres.database import Database, statement
from mailward.adapters.postgres.periods import periods_of
from mailward.adapters.postgres.sessions import Session
from mailward.domain.mail.search import (
    ADDED_CHARACTERS,
    INDEXED_CHARACTERS,
    body_words,
    sender_text,
    spaced_words,
)

# One mail in this many is a landmark. Counting them measures an inbox without reading it.
MAILS_PER_LANDMARK = 256
ADDED_TEXT = statement("added_text").format(characters=ADDED_CHARACTERS)

_BATCH = 200
# GIN keeps new entries in a list that every search reads. A lull merges it, once it has this many mails.
_WORTH_MERGING = 25


class Indexer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unmerged = 0

    async def take_batch(self) -> bool:
        """True if more may be waiting."""
        async with self._database.connection() as connection:
            try:
                async with connection.transaction():
                    return await self._take_batch(connection)
            except (psycopg.errors.ForeignKeyViolation, psycopg.errors.LockNotAvailable):
                return True  # one of them was deleted meanwhile

    async def _take_batch(self, connection: Session) -> bool:
        ((taken, mail_ids, *_),) = await connection.rows(statement("take_unindexed"), [_BATCH])
        if mail_ids:
            query = statement("texts_to_index").format(added=ADDED_TEXT, characters=INDEXED_CHARACTERS)
            mails = await connection.rows(query, [mail_ids])
            if mails:
                columns = zip(*map(_entry, mails), strict=True)
                await connection.rows(statement("index_mails"), ["\n".join(each) for each in columns])
            self._unmerged += len(mails)
        if not taken and self._unmerged >= _WORTH_MERGING:
            self._unmerged = 0
            await connection.rows(statement("merge_pending"))
        return bool(taken == _BATCH)


def _entry(mail: tuple[Any, ...]) -> tuple[str, ...]:
    mail_id, inbox_id, created_at, name, address, subject, text, added, earlier = mail
    return (
        mail_id.hex,
        str(mail_id.int % MAILS_PER_LANDMARK == 0),
        sender_text(name, address),
        spaced_words(subject),
        body_words(text, added, earlier),
        periods_of(inbox_id, created_at),
    )
