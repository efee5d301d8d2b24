from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Generic, TypeVar
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.shared.cursors import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, decode_cursor, encode_cursor
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import Dated, Order, StoreReader, Where, newest, oldest, place_in_time

R = TypeVar("R")
D = TypeVar("D", bound=Dated)

_LOCKED_BATCH = 100


@frozen
class PageRequest:
    cursor: str | None = None
    limit: int = field(default=DEFAULT_PAGE_SIZE, metadata=spec(least=1, most=MAX_PAGE_SIZE))


@frozen
class Page(Generic[R]):
    items: tuple[R, ...]
    next_cursor: str | None = None


async def newest_page(
    reader: StoreReader,
    records: Where[R],
    request: PageRequest,
    *,
    newest_by: Order = newest(0),  # noqa: B008 (frozen)
    asked: object = None,
) -> Page[R]:
    """`newest_by` is a time and then the id. `asked` stands in the cursor for conditions that can change."""
    filters = (records.kind.__name__, asked or records.conditions)
    after = decode_cursor(request.cursor, filters, (datetime, UUID)) if request.cursor else None
    found = await reader.find(records, evolve(newest_by, limit=request.limit + 1, after=after))
    items = tuple(found[: request.limit])
    if len(found) <= request.limit:
        return Page(items)
    return Page(items, encode_cursor(filters, *(getattr(items[-1], name) for name in newest_by.by)))


async def locked_batches(
    core: Core, owner_id: UUID, records: Where[D], change: Callable[[Work, list[D]], Awaitable[object]]
) -> None:
    """Changes them oldest first, in batches so small that the owner's lock is never held for long."""
    position = None
    while True:
        async with core.locked(owner_id) as work:
            if batch := await work.tx.find(records, oldest(_LOCKED_BATCH, position)):
                await change(work, batch)
        if len(batch) < _LOCKED_BATCH:
            return
        position = place_in_time(batch[-1])
