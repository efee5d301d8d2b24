"""Transactions that wait for one owner's lock take turns in a single one, and share its wait for the disk.

None of them returns before that commit. One that fails is undone alone.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import islice
from math import inf
from time import monotonic
from typing import Any
from uuid import UUID

from attrs import Factory, define

from mailward.adapters.postgres.database import cause_of
from mailward.adapters.postgres.transactions import PostgresTransaction
from mailward.domain.errors import TryLater
from mailward.ports.store import Where

log = logging.getLogger(__name__)

# This long after its first turn a group takes no more, so that the first is not kept waiting.
_OPEN_SECONDS = 0.05
_MOST_TURNS = 24
_APART_SECONDS = 30


@define
class _Turn:
    ahead: Sequence[Where[Any]]
    # Set with the transaction, or else with the failure.
    has_come: asyncio.Event = Factory(asyncio.Event)
    transaction: PostgresTransaction | None = None
    is_over: asyncio.Event = Factory(asyncio.Event)
    own_error: BaseException | None = None
    is_decided: asyncio.Event = Factory(asyncio.Event)
    failure: Exception | None = None


class GroupCommits:
    def __init__(self, begin: Callable[[], AbstractAsyncContextManager[PostgresTransaction]]) -> None:
        self._begin = begin
        self._lines: dict[UUID, tuple[deque[_Turn], asyncio.Task[None]]] = {}
        self._apart_until = 0.0

    @asynccontextmanager
    async def turn(self, owner_id: UUID, ahead: Sequence[Where[Any]]) -> AsyncIterator[PostgresTransaction]:
        if owner_id not in self._lines:
            self._lines[owner_id] = deque(), asyncio.create_task(self._serve(owner_id))
        self._lines[owner_id][0].append(turn := _Turn(ahead))
        try:
            await turn.has_come.wait()
            if turn.transaction:
                yield turn.transaction
        except Exception as error:
            # A refusal may rest on an earlier turn's writes, so it too waits for the commit.
            turn.own_error = error
        except BaseException as error:
            turn.own_error = error
            raise
        finally:
            turn.is_over.set()
        await turn.is_decided.wait()
        if raised := turn.failure or turn.own_error:
            raise raised

    async def _serve(self, owner_id: UUID) -> None:
        line, _ = self._lines[owner_id]
        try:
            while line:
                await self._run_group(line)
        finally:
            del self._lines[owner_id]
            _decide(list(line), TryLater("Mailward is stopping."))

    async def _run_group(self, line: deque[_Turn]) -> None:
        """Only those who wait already join it, so none is given a record that was read before it came."""
        most = 1 if monotonic() < self._apart_until else min(len(line), _MOST_TURNS)
        group: list[_Turn] = []
        failure: Exception | None = TryLater("Mailward is stopping.")
        try:
            async with self._begin() as transaction:
                transaction.read_ahead(*(each for turn in islice(line, most) for each in turn.ahead))
                closes_at = inf
                # Names are locked in one sorted step, which a later turn could not join.
                while len(group) < most and monotonic() < closes_at and not transaction.holds_names:
                    group.append(line.popleft())
                    await _take(group[-1], transaction)
                    closes_at = min(closes_at, monotonic() + _OPEN_SECONDS)
            failure = None
        except Exception as error:
            # With no connection, all who wait have failed.
            group = group or [line.popleft() for _ in range(len(line))]
            failure = self._blamed(error, len(group))
        finally:
            _decide(group, failure)

    def _blamed(self, error: Exception, turns: int) -> Exception:
        if turns == 1 or isinstance(error, TryLater):
            return error
        log.error("a shared commit failed, so each is made alone for a while: %s", cause_of(error))
        self._apart_until = monotonic() + _APART_SECONDS
        return TryLater("The database refused a change that was made along with this one.")


async def _take(turn: _Turn, transaction: PostgresTransaction) -> None:
    transaction.mark()
    turn.transaction = transaction
    turn.has_come.set()
    await turn.is_over.wait()
    if isinstance(turn.own_error, Exception) and not transaction.is_intact:
        raise turn.own_error
    if turn.own_error:
        await transaction.undo()


def _decide(turns: list[_Turn], failure: Exception | None) -> None:
    for turn in turns:
        turn.failure = failure
        turn.has_come.set()
        turn.is_decided.set()
