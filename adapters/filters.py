"""The store's conditions and orders, applied to records that are in memory."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from mailward.ports.store import Between, Containing, Not, OneOf, Order

R = TypeVar("R")


def selected(records: Iterable[R], where: Mapping[str, object], order: Order | None = None) -> list[R]:
    found = list(records)
    for name, wanted in where.items():
        if not (found := _fitting(found, name, wanted)):
            break
    return arranged(found, order)


def _fitting(records: list[R], name: str, wanted: object) -> list[R]:
    match wanted:
        case OneOf(values):
            return [each for each in records if getattr(each, name) in values]
        case Not(other):
            return [each for each in records if getattr(each, name) not in (None, other)]
        case Containing(text):
            return [each for each in records if text.lower() in getattr(each, name).lower()]
        case Between(start, end):
            return [each for each in records if _is_between(getattr(each, name), start, end)]
    return [each for each in records if getattr(each, name) == wanted]


def _is_between(value: Any, start: Any, end: Any) -> bool:
    return value is not None and (start is None or value >= start) and (end is None or value < end)


def arranged(records: list[R], order: Order | None) -> list[R]:
    if order is None or not records:
        return records

    def position(record: object) -> tuple[Any, ...]:
        return tuple(getattr(record, name) for name in order.by)

    if (after := order.after) is not None:
        records = [r for r in records if (position(r) < after if order.descending else position(r) > after)]
    return sorted(records, key=position, reverse=order.descending)[: order.limit]
