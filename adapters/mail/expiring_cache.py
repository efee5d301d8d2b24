from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, TypeVar

Value = TypeVar("Value")


class ExpiringCache(Generic[Value]):
    """Keeps each value until its `monotonic` time. When full, the oldest entries go first."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[Hashable, tuple[Value, float, int]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        return entry[0] if entry is not None and monotonic() < entry[1] else None

    def put(self, key: Hashable, value: Value, expires: float, weight: int = 1) -> None:
        if replaced := self._entries.pop(key, None):
            self._room += replaced[2]
        self._entries[key] = (value, expires, weight)
        self._room -= weight
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][2]
