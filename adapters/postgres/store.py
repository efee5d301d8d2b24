from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any
from uuid import UUID

import psycopg

from mailward.adapters.postgres.database import Database
from mailward.adapters.postgres.group_commits import GroupCommits
from mailward.adapters.postgres.transactions import PostgresReader, PostgresTransaction
from mailward.ports.store import Where


class PostgresStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups = GroupCommits(self._alone)

    @asynccontextmanager
    async def read(self) -> AsyncIterator[PostgresReader]:
        async with self._database.connection() as connection:
            yield PostgresReader(connection)

    def transaction(
        self, for_owner: UUID | None = None, ahead: Sequence[Where[Any]] = ()
    ) -> AbstractAsyncContextManager[PostgresTransaction]:
        return self._groups.turn(for_owner, ahead) if for_owner else self._alone()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[PostgresTransaction]:
        async with self._database.connection() as connection:
            try:
                transaction = PostgresTransaction(connection)
                yield transaction
                await transaction.commit()
            except BaseException:
                with suppress(psycopg.Error):
                    await connection.rollback()
                raise
