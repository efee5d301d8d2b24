from collections.abc import Hashable
from typing import Generic, TypeVar

from attrs import frozen
from cachetools import TLRUCache

Value = TypeVar("Value")


@frozen
class Kept(Generic[Value]):
    value: Value
    # A `monotonic` time.
    expires: float
    weight: int = 1


ExpiringCache = TLRUCache[Hashable, Kept[Value]]


def expiring_cache(capacity: int) -> ExpiringCache[Value]:
    return TLRUCache(capacity, lambda _key, kept, _now: kept.expires, getsizeof=lambda kept: kept.weight)
