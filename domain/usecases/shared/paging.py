from datetime import datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from attrs import field, frozen

from mailward.domain.shared.cursors import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, decode_cursor, encode_cursor
from mailward.domain.shared.wire import spec
from mailward.ports.store import Order, Reader

R = TypeVar("R")


@frozen
class PageRequest:
    cursor: str | None = None
    limit: int = field(default=DEFAULT_PAGE_SIZE, metadata=spec(least=1, most=MAX_PAGE_SIZE))


@frozen
class Page(Generic[R]):
    items: tuple[R, ...]
    next_cursor: str | None = None


async def newest_page(
    reader: Reader,
    kind: type[R],
    request: PageRequest,
    /,
    *,
    time: str = "created_at",
    asked: object = None,
    **where: object,
) -> Page[R]:
    """`asked` stands for the filters in the cursor, where `where` can change between pages."""
    filters = (kind.__name__, asked or where)
    after = decode_cursor(request.cursor, filters, (datetime, UUID)) if request.cursor else None
    order = Order((time, "id"), request.limit + 1, descending=True, after=after)
    records: list[Any] = await reader.find(kind, order, **where)
    items = tuple(records[: request.limit])
    more = len(records) > request.limit
    return Page(items, encode_cursor(filters, getattr(items[-1], time), items[-1].id) if more else None)
