"""Storage of frozen records. A record's first field is its key.

Reads are asked for first and awaited later: all that are outstanding share one round trip.
Writes wait until the next read or the commit, and share one too.
"""

from collections.abc import Awaitable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime, timedelta
from typing import Any, Protocol, TypeVar
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.events import Event
from mailward.domain.shared.jobs import Job

R = TypeVar("R")


@frozen
class OneOf:
    values: Collection[Any]


@frozen
class Not:
    value: Any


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
class Order:
    by: tuple[str, ...]
    limit: int
    descending: bool = False
    # Values of the `by` fields in the last row of the page before.
    after: tuple[Any, ...] | None = None


def newest(limit: int, after: tuple[Any, ...] | None = None) -> Order:
    return Order(("created_at", "id"), limit, descending=True, after=after)


def oldest(limit: int, after: tuple[Any, ...] | None = None) -> Order:
    return Order(("created_at", "id"), limit, after=after)


class Reader(Protocol):
    """A `where` value is a plain value to equal, None, or one of OneOf, Not, Between and Containing."""

    def get(self, kind: type[R], key: object, /) -> Awaitable[R | None]: ...

    def first(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[R | None]: ...

    def find(self, kind: type[R], order: Order | None = None, /, **where: object) -> Awaitable[list[R]]: ...

    def count(self, kind: type, /, **where: object) -> Awaitable[int]: ...

    def total(self, kind: type, field: str, /, **where: object) -> Awaitable[int]: ...

    def ids(self, kind: type, field: str, /, **where: object) -> Awaitable[list[UUID]]:
        """The different values of an id field, in order."""

    async def raw_mail(self, mail_id: UUID) -> bytes | None: ...


class Transaction(Reader, Protocol):
    async def lock_owners(self, ids: Collection[UUID]) -> list[Owner]:
        """Everything that belongs to an owner is written under this lock. Take it first, and once."""

    async def lock_names(self, names: Collection[str]) -> None:
        """For what no one owner holds, such as an address. Take these after the owners, and once."""

    def add(self, *records: object) -> None:
        """A key or unique value that already exists fails the transaction."""

    def save(self, *records: object) -> None: ...

    def add_raw_mail(self, mail_id: UUID, raw: bytes) -> None: ...

    async def delete(self, kind: type, /, **where: object) -> int:
        """Takes along the records that belong to these, and returns how many matched."""

    def enqueue(self, job: Job) -> None: ...

    def emit(self, event: Event) -> None:
        """Published if and when the transaction commits."""


class Store(Protocol):
    """Every call raises TryLater when the database cannot be reached."""

    def read(self) -> AbstractAsyncContextManager[Reader]: ...

    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        """Commits durably on a clean exit, and otherwise leaves no trace."""


def by_key(records: Sequence[R], field: str = "id") -> dict[Any, R]:
    return {getattr(record, field): record for record in records}


def place_in_time(record: Any) -> tuple[datetime, UUID]:
    """What `newest` and `oldest` order by."""
    return record.created_at, record.id
