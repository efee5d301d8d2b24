"""Storage of frozen records. A record's first field is its key.

Reads are asked for first and awaited later. The first await runs all that are outstanding, in one round
trip. They see every write made until then, and keep their results. Writes wait until the commit, and share a
round trip too. A transaction does not read again what it has read since it last took a lock.

`make check` holds the field names and values in each call against the record that it names.
"""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime, timedelta
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.shared.jobs import Job

R = TypeVar("R")
V = TypeVar("V", covariant=True)


class Dated(Protocol):
    @property
    def id(self) -> UUID: ...

    @property
    def created_at(self) -> datetime: ...


class Owned(Protocol):
    @property
    def id(self) -> UUID: ...

    @property
    def owner_id(self) -> UUID: ...


@frozen
class OneOf(Generic[V]):
    values: Collection[V]


@frozen
class Not(Generic[V]):
    value: V


@frozen
class Between:
    """From `start`, up to but not including `end`. Never matches None."""

    start: Any = None
    end: Any = None


def after(moment: datetime) -> Between:
    return Between(start=moment + timedelta.resolution)


def until(moment: datetime) -> Between:
    """Up to and including it."""
    return Between(end=moment + timedelta.resolution)


@frozen
class Containing:
    """As literal text, without regard to case."""

    text: str


@frozen
class Where(Generic[R]):
    """Conditions on one kind of record, to pass around. Make it with `where`."""

    kind: type[R]
    conditions: Mapping[str, object]

    def also(self, **conditions: object) -> "Where[R]":
        return Where(self.kind, {**self.conditions, **conditions})


def where(kind: type[R], /, **conditions: object) -> Where[R]:
    """A condition is a plain value to equal, None, or one of OneOf, Not, Between and Containing."""
    return Where(kind, conditions)


# All records of a kind, or some of them.
Records = type[R] | Where[R]


@frozen
class Order:
    by: tuple[str, ...]
    limit: int
    descending: bool = False
    # Values of the `by` fields in the last row of the page before.
    after: tuple[Any, ...] | None = None


def ordered_by(
    kind: type, /, *fields: str, limit: int, descending: bool = False, after: tuple[Any, ...] | None = None
) -> Order:
    """`kind` is only there for the type check to hold the fields against."""
    return Order(fields, limit, descending, after)


def newest(limit: int, after: tuple[Any, ...] | None = None) -> Order:
    return ordered_by(Dated, "created_at", "id", limit=limit, descending=True, after=after)


def oldest(limit: int, after: tuple[Any, ...] | None = None) -> Order:
    return ordered_by(Dated, "created_at", "id", limit=limit, after=after)


class StoreReader(Protocol):
    """Keyword arguments are further conditions, as `where` takes them."""

    def get(self, kind: type[R], key: object, /) -> Awaitable[R | None]: ...

    def first(
        self, records: Records[R], order: Order | None = None, /, **more: object
    ) -> Awaitable[R | None]: ...

    def find(
        self, records: Records[R], order: Order | None = None, /, **more: object
    ) -> Awaitable[list[R]]: ...

    def count(self, records: Records[R], /, **more: object) -> Awaitable[int]: ...

    def total(self, records: Records[R], field: str, /, **more: object) -> Awaitable[int]: ...

    def ids(self, records: Records[R], field: str, /, **more: object) -> Awaitable[list[UUID]]:
        """The different values of an id field, in order."""

    async def raw_mail(self, mail_id: UUID) -> bytes | None: ...


class Transaction(StoreReader, Protocol):
    def lock_owners(self, ids: Collection[UUID]) -> Awaitable[list[Owner]]:
        """Everything that belongs to an owner is written under this lock. Take it first, and once.

        It is asked for like a read. Reads that are asked for after it are made after the wait.
        """

    async def lock_names(self, names: Collection[str]) -> None:
        """For what no one owner holds, such as an address. Take these after the owners, and once."""

    def read_ahead(self, *wanted: Where[Any]) -> None:
        """Each has one field to equal. Where few records do, they come with the next round trip."""

    def add(self, *records: object) -> None:
        """A key or unique value that already exists, or a missing parent, fails the transaction."""

    def save(self, *records: object) -> None: ...

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None: ...

    async def delete(self, records: Records[R], /, **more: object) -> int:
        """Takes along the records that belong to these, and returns how many matched."""

    def enqueue(self, job: Job) -> None: ...

    def emit(self, event: Event) -> None:
        """Published if and when the transaction commits."""


class Store(Protocol):
    """Every call raises TryLater when the database cannot be reached."""

    def read(self) -> AbstractAsyncContextManager[StoreReader]: ...

    def transaction(
        self, for_owner: UUID | None = None, ahead: Sequence[Where[Any]] = ()
    ) -> AbstractAsyncContextManager[Transaction]:
        """Commits durably on a clean exit, and otherwise leaves no trace.

        Those that begin by locking `for_owner` alone may run one after another and share a commit. What
        they all want read `ahead` is then read at once.
        """


def by_key(records: Sequence[R]) -> dict[Any, R]:
    return {key_of(record): record for record in records}


def key_of(record: Any) -> Any:
    return getattr(record, record.__match_args__[0])


def place_in_time(record: Dated) -> tuple[datetime, UUID]:
    """What `newest` and `oldest` order by."""
    return record.created_at, record.id
