"""Reading and changing the model's shared health. Its rules are in domain.agents.model_health."""

from collections.abc import Awaitable, Callable, Generator
from typing import Any

from attrs import frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.model_health import (
    HEALTH_KEY,
    ModelHealth,
    is_new_run_due,
    is_probe_due,
    lifted,
    probing,
)
from mailward.domain.agents.run import Run
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import StoreReader

_LOCK = "model-health"


@frozen
class _Health:
    """Like the read in it, and unlike a coroutine, it may be awaited twice or never."""

    stored: Awaitable[ModelHealth | None]

    def __await__(self) -> Generator[Any, None, ModelHealth]:
        return (yield from self.stored.__await__()) or ModelHealth()


def read_health(reader: StoreReader) -> Awaitable[ModelHealth]:
    """A model that has never failed has no record, and is healthy."""
    return _Health(reader.get(ModelHealth, HEALTH_KEY))


async def change_health(
    work: Work, seen: ModelHealth, change: Callable[[ModelHealth], ModelHealth]
) -> ModelHealth:
    """All owners share the record, so it is locked only if the change would do something to it as `seen`."""
    if change(seen) == seen:
        return seen
    await work.tx.lock_names([_LOCK])
    health = change(await read_health(work.tx))
    work.tx.save(health)
    return health


async def is_turn(work: Work, health: ModelHealth, *, new_run: bool) -> bool:
    if health.pause is None:
        return True
    if not new_run:
        return is_probe_due(health, work.now)
    return is_new_run_due(health, work.now, runs_waiting=bool(await work.tx.first(Run, awaits_model=True)))


async def take_turn(work: Work, seen: ModelHealth, *, new_run: bool) -> bool:
    """Whether the model may be called now. While it is paused, a yes makes this call the one probe."""
    if seen.pause is None:
        return True
    await work.tx.lock_names([_LOCK])
    health = await read_health(work.tx)
    if (allowed := await is_turn(work, health, new_run=new_run)) and health.pause:
        work.tx.save(probing(health, work.now, with_new_run=new_run))
    return allowed


async def current_health(core: Core) -> ModelHealth:
    async with core.store.read() as reader:
        return await read_health(reader)


async def resume_model(core: Core, operator: OwnerCaller) -> ModelHealth:
    """Lifts any pause. A model that still fails is paused again."""
    async with core.locked(operator.owner_id) as work:
        before = await read_health(work.tx)
        if before.pause:
            work.audit(operator, "model.resumed", None, before.pause)
        return await change_health(work, before, lambda health: lifted(health, work.now))
