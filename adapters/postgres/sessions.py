"""A connection that sends several statements in one round trip, on psycopg's libpq layer.

psycopg's cursors and pipelines do the same, at several times the processor time for each statement.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg import abc
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

_MOST_PREPARED = 500
# A cancelled caller waits this long for its answer, since others may share its transaction.
_GRACE_SECONDS = 0.5
_SENT_AT_ONCE = 64 * 1024
_NAMES = (b"s%d" % number for number in count())
_FAILED = (ExecStatus.FATAL_ERROR, ExecStatus.PIPELINE_ABORTED)

_Key = tuple[str, tuple[int, ...] | None]


class Statement(NamedTuple):
    text: str
    values: Sequence[object] = ()
    # For one whose best plan depends on its values.
    is_planned_anew: bool = False


class Session(psycopg.AsyncConnection[Any]):
    """A `json` value comes as its bytes."""

    async def rows(self, text: str, values: Sequence[object] = ()) -> list[Any]:
        return (await self.run(Statement(text, values)))[0]

    async def run(self, *statements: Statement) -> list[list[Any]]:
        """The rows of each. They run in turn, each with its own snapshot, up to the first that fails."""
        async with self.lock:
            if len(self._names) > _MOST_PREPARED and self.pgconn.transaction_status == TransactionStatus.IDLE:
                self._names.clear()
                await self._exchange([Statement("DEALLOCATE ALL", is_planned_anew=True)])
            return await self._exchange(statements)

    @cached_property
    def _names(self) -> dict[_Key, bytes]:
        return {}

    @cached_property
    def _transformer(self) -> abc.Transformer:
        as_bytes = self.adapters.get_loader(self.adapters.types["bytea"].oid, Format.BINARY)
        assert as_bytes is not None
        self.adapters.register_loader("json", as_bytes)
        return Transformer(self)

    async def _exchange(self, statements: Sequence[Statement]) -> list[list[Any]]:
        trip = _RoundTrip(self.pgconn)
        # Where the result of each statement stands, and of each preparation.
        places: list[int] = []
        prepared: dict[_Key, tuple[bytes, int]] = {}
        try:
            for text, values, is_planned_anew in statements:
                dumped = self._transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
                trip.make_room(sum(map(len, filter(None, dumped))))
                types, formats = self._transformer.types, self._transformer.formats
                if is_planned_anew:
                    self.pgconn.send_query_params(text.encode(), dumped, types, formats, Format.BINARY)
                else:
                    name = self._name((text, types), prepared, len(places) + len(prepared))
                    self.pgconn.send_query_prepared(name, dumped, formats, Format.BINARY)
                places.append(len(places) + len(prepared))
            await trip.complete()
        finally:
            trip.end()
            for key, (name, at) in prepared.items():
                if at < len(trip.results) and trip.results[at].status not in _FAILED:
                    self._names[key] = name
        for result in trip.results:
            if result.status in _FAILED:
                raise error_from_result(result)
        return [self._loaded(trip.results[at]) for at in places]

    def _name(self, key: _Key, prepared: dict[_Key, tuple[bytes, int]], place: int) -> bytes:
        if name := self._names.get(key):
            return name
        if key not in prepared:
            prepared[key] = next(_NAMES), place
            self.pgconn.send_prepare(prepared[key][0], key[0].encode(), key[1])
        return prepared[key][0]

    def _loaded(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)
        return rows


class _RoundTrip:
    def __init__(self, pgconn: PGconn) -> None:
        self.results: list[PGresult] = []
        self._pgconn = pgconn
        self._socket = pgconn.socket
        self._loop = asyncio.get_running_loop()
        self._is_over = asyncio.Event()
        self._is_answered = self._is_reading = self._is_writing = False
        self._is_in_transaction = pgconn.transaction_status == TransactionStatus.INTRANS
        self._size = self._syncs = 0
        pgconn.enter_pipeline_mode()

    def make_room(self, size: int) -> None:
        """We may freeze with a part unsent, and the server times a transaction out only after a sync."""
        self._size += size
        if size and self._size > _SENT_AT_ONCE and self._is_in_transaction:
            self._sync()

    async def complete(self) -> None:
        """Sends what is queued, and gathers its results."""
        self._sync()
        self._watch()
        try:
            await self._is_over.wait()
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await self._is_over.wait()
            raise
        if not self._is_answered:
            raise psycopg.OperationalError(self._pgconn.get_error_message())

    def end(self) -> None:
        """A connection that is left in the middle of a trip is of no more use."""
        self._stop_watching()
        if self._is_answered:
            self._pgconn.exit_pipeline_mode()
        else:
            self._pgconn.finish()

    def _sync(self) -> None:
        self._pgconn.pipeline_sync()
        self._syncs += 1

    def _watch(self) -> None:
        if self._pgconn.flush():
            self._is_writing = True
            self._loop.add_writer(self._socket, self._go_on)
        self._is_reading = True
        self._loop.add_reader(self._socket, self._go_on)

    def _go_on(self) -> None:
        # Each watch serves once, since uvloop drops it after an error on the socket.
        self._stop_watching()
        with suppress(psycopg.Error):
            self._is_answered = self._read()
            if not self._is_answered:
                self._watch()
                return
        self._is_over.set()

    def _read(self) -> bool:
        """Whether the last result has come."""
        pgconn = self._pgconn
        pgconn.consume_input()
        while not pgconn.is_busy():
            # libpq gives None after each statement's result, and for ever once the connection is lost.
            if (result := pgconn.get_result()) is None:
                if pgconn.status == ConnStatus.BAD:
                    raise psycopg.OperationalError
            elif result.status == ExecStatus.PIPELINE_SYNC:
                self._syncs -= 1
                if not self._syncs:
                    return True
            else:
                self.results.append(result)
        return False

    def _stop_watching(self) -> None:
        if self._is_writing:
            self._loop.remove_writer(self._socket)
        if self._is_reading:
            self._loop.remove_reader(self._socket)
        self._is_reading = self._is_writing = False
