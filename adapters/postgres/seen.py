"""What a transaction has read. A question that this settles is not put to the database."""

from collections.abc import Mapping, Sequence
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
    # For each of these conditions, every stored record that meets it is here.
    _whole: list[Mapping[str, object]] = Factory(list)

    def learn(self, read: Read, rows: Sequence[object]) -> None:
        if len(self._records) + len(self._whole) + len(rows) > MOST_RECORDS:
            self._records, self._whole = {}, []
        if len(rows) > MOST_RECORDS:
            return
        self._records.update((key_of(row), row) for row in rows)
        if read.order is None or (read.order.after is None and len(rows) < read.order.limit):
            self._whole.append(_plainly(read.conditions))

    def found_by(self, read: Read, unsent: Mapping[object, object]) -> list[Any] | None:
        """None if the database may know better. `unsent` holds the newer versions."""
        conditions, wanted = _plainly(read.conditions).items(), read.conditions.get(key_name(read.kind))
        if isinstance(wanted, UUID | str | OneOf):
            keys = set(wanted.values) if isinstance(wanted, OneOf) else (wanted,)
            if all(named := [unsent.get(key) or self._records.get(key) for key in keys]):
                return selected(named, read.conditions, read.order)
        is_whole = any(each.items() <= conditions for each in self._whole)
        any_will_do = read.shape is Shape.FIRST and read.order is not None and not read.order.by
        if not (is_whole or any_will_do):
            return None
        found = selected({**self._records, **unsent}.values(), read.conditions, read.order)
        return found if found or is_whole else None


def _plainly(conditions: Mapping[str, object]) -> Mapping[str, object]:
    """A choice of one value is that value."""
    return {
        name: next(iter(wanted.values)) if isinstance(wanted, OneOf) and len(wanted.values) == 1 else wanted
        for name, wanted in conditions.items()
    }
