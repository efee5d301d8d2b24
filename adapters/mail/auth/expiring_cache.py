from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, TypeVar

from attrs import frozen

Value = TypeVar("Value")


@frozen
class _Entry(Generic[Value]):
    value: Value
    expires: float
    weight: int


class ExpiringCache(Generic[Value]):
    """Keeps each value until its `monotonic` time. When full, the oldest entries go first."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[Hashable, _Entry[Value]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        return entry.value if entry is not None and monotonic() < entry.expires else None

    def put(self, key: Hashable, value: Value, expires: float, weight: int = 1) -> None:
        if replaced := self._entries.pop(key, None):
            self._room += replaced.weight
        self._entries[key] = _Entry(value, expires, weight)
        self._room -= weight
        while self._room < 0:
            _, oldest = self._entries.popitem(last=False)
            self._room += oldest.weight
