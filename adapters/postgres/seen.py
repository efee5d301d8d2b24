"""What a transaction has read. A question that this settles is not put to the database."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any
from uuid import UUID

from attrs import Factory, define

from mailward.adapters.filters import selected
from mailward.adapters.staged_reads import Read, Shape
from mailward.adapters.tables import key_name
from mailward.ports.store import OneOf, key_of

# Past this many of one kind, to look through them would cost more than to ask.
MOST_RECORDS = 200


@define
class Seen:
    """Records of one kind."""

    _records: dict[object, object] = Factory(dict)
    # Every stored record is here that meets one of these conditions, or has one of these ids in that field.
    _whole: list[Mapping[str, object]] = Factory(list)
    _whole_by_id: dict[str, set[object]] = Factory(dict)

    def learn(self, read: Read, rows: Sequence[object]) -> None:
        if len(self._records) + len(self._whole) + len(rows) > MOST_RECORDS:
            self._records, self._whole, self._whole_by_id = {}, [], {}
        if len(rows) > MOST_RECORDS:
            return
        self._records.update((key_of(row), row) for row in rows)
        if read.order and (read.order.after or len(rows) == read.order.limit):
            return
        match list(read.conditions.items()):
            case [(name, wanted)] if ids := _ids(wanted):
                self._whole_by_id.setdefault(name, set()).update(ids)
            case _:
                self._whole.append(read.conditions)

    def found_by(self, read: Read, unsent: Mapping[object, object]) -> list[Any] | None:
        """None if the database may know better. `unsent` holds the newer versions."""
        keys = set(_ids(read.conditions.get(key_name(read.kind))))
        if keys and all(named := [unsent.get(key) or self._records.get(key) for key in keys]):
            return selected(named, read.conditions, read.order)
        is_whole = self._is_whole(read.conditions)
        any_will_do = read.shape is Shape.FIRST and read.order is not None and not read.order.by
        if not (is_whole or any_will_do):
            return None
        found = selected({**self._records, **unsent}.values(), read.conditions, read.order)
        return found if found or is_whole else None

    def _is_whole(self, conditions: Mapping[str, object]) -> bool:
        for name, known in self._whole_by_id.items():
            if (ids := _ids(conditions.get(name))) and known.issuperset(ids):
                return True
        return any(each.items() <= conditions.items() for each in self._whole)


def _ids(wanted: object) -> Collection[object]:
    """Empty for a condition that names no values."""
    return (wanted,) if isinstance(wanted, UUID | str) else wanted.values if isinstance(wanted, OneOf) else ()
