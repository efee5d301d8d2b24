"""The reading half of the store port, which both stores share so that they cannot differ in it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Generator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, TypeVar
from uuid import UUID

from attrs import define

from mailward.adapters.tables import check_fields, key_name
from mailward.ports.store import OneOf, Order, Records, Where

R = TypeVar("R")

_ANY_ONE = Order((), 1)


class Shape(Enum):
    FIRST = auto()
    ALL = auto()
    COUNT = auto()
    TOTAL = auto()
    IDS = auto()


@define
class Read:
    """One question. Unlike a coroutine, it may be awaited twice or never."""

    _reader: "StagedReads"
    shape: Shape
    kind: type
    conditions: Mapping[str, object]
    order: Order | None
    field: str
    answered: bool = False
    answer: Any = None

    def __await__(self) -> Generator[Any, None, Any]:
        if not self.answered:
            yield from self._reader.run_outstanding().__await__()
        if not self.answered:
            raise RuntimeError("This read was lost along with an earlier one that failed.")
        return self.answer

    def settle(self, answer: object) -> None:
        self.answered, self.answer = True, answer

    def answer_from(self, found: list[Any]) -> Any:
        match self.shape:
            case Shape.FIRST:
                return found[0] if found else None
            case Shape.COUNT:
                return len(found)
            case Shape.TOTAL:
                return sum(getattr(each, self.field) or 0 for each in found)
            case Shape.IDS:
                return sorted({getattr(each, self.field) for each in found})
        return found


def narrowed(records: Records[R], more: Mapping[str, object]) -> tuple[type[R], Mapping[str, object]]:
    kind, conditions = (
        (records.kind, {**records.conditions, **more}) if isinstance(records, Where) else (records, more)
    )
    check_fields(kind, conditions)
    return kind, conditions


class StagedReads(ABC):
    def __init__(self) -> None:
        self._outstanding: list[Read] = []

    def get(self, kind: type[R], key: object, /) -> Awaitable[R | None]:
        return self._ask(Shape.FIRST, kind, {key_name(kind): key})

    def first(
        self, records: Records[R], order: Order | None = None, /, **more: object
    ) -> Awaitable[R | None]:
        return self._ask(
            Shape.FIRST,
            records,
            more,
            Order(order.by, 1, order.descending, order.after) if order else _ANY_ONE,
        )

    def find(self, records: Records[R], order: Order | None = None, /, **more: object) -> Awaitable[list[R]]:
        return self._ask(Shape.ALL, records, more, order)

    def count(self, records: Records[R], /, **more: object) -> Awaitable[int]:
        return self._ask(Shape.COUNT, records, more)

    def total(self, records: Records[R], field: str, /, **more: object) -> Awaitable[int]:
        return self._ask(Shape.TOTAL, records, more, field=field)

    def ids(self, records: Records[R], field: str, /, **more: object) -> Awaitable[list[UUID]]:
        return self._ask(Shape.IDS, records, more, field=field)

    async def run_outstanding(self) -> None:
        reads, self._outstanding = self._outstanding, []
        await self._settle(reads)

    @abstractmethod
    async def _settle(self, reads: Sequence[Read]) -> None: ...

    def _ask(
        self,
        shape: Shape,
        records: Records[R],
        more: Mapping[str, object],
        order: Order | None = None,
        field: str = "",
    ) -> Read:
        kind, conditions = narrowed(records, more)
        if names := (field,) if field else order and order.by:
            check_fields(kind, names)
        read = Read(self, shape, kind, conditions, order, field)
        # Nothing can match an empty choice, so the store need not be asked.
        if any(isinstance(wanted, OneOf) and not wanted.values for wanted in conditions.values()):
            read.settle(read.answer_from([]))
        else:
            self._outstanding.append(read)
        return read
