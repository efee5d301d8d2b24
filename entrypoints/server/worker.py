"""The work that no request waits for."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import Code, Refusal
from mailward.domain.shared.jobs import JobKind
from mailward.domain.usecases.operations import housekeeping
from mailward.domain.usecases.operations.rechecks import recheck_everybody
from mailward.domain.usecases.operations.rereading import reread_outdated
from mailward.domain.usecases.shared.channel_health import declare_channels
from mailward.domain.usecases.shared.outages import retry_on_outage
from mailward.entrypoints.background import every
from mailward.entrypoints.server.polled_sources import PolledSource
from mailward.entrypoints.wiring.services import Services
from mailward.ports.jobs import JobHandler
from mailward.ports.sources import PollingSource

_RESTART_SECONDS = 5
_RECOVER_SECONDS = 1
_ALERT_SECONDS = 5
_EXPIRE_SECONDS = 600
_INDEX_PAUSE_SECONDS = 0.1
_INDEX_POLL_SECONDS = 5
_KNOWLEDGE_SECONDS = 1
_SITES_SECONDS = 3
_SITES_AT_ONCE = 3


def job_handlers(services: Services) -> dict[JobKind, JobHandler]:
    handlers: dict[JobKind, JobHandler] = {
        JobKind.WAKE: services.wakeups.wake,
        JobKind.RESUME: services.wakeups.resume,
        JobKind.SEND: services.sending.send_due,
        JobKind.WORKFLOW: services.workflow_steps.advance,
        JobKind.REHEARSE: services.playing.play_next,
        JobKind.RECHECK: services.rechecks.recheck,
    }
    return {kind: partial(_handle, handler) for kind, handler in handlers.items()}


async def _handle(handler: JobHandler, owner_id: UUID, subject_id: UUID) -> None:
    """A job whose subject has been deleted is done."""
    try:
        await handler(owner_id, subject_id)
    except Refusal as refusal:
        if refusal.code is not Code.NOT_FOUND:
            raise


def chores(services: Services) -> list[Coroutine[Any, Any, None]]:
    """Each runs until it is cancelled."""
    sources = [source.name for source in services.sources]
    running = [
        _keep_index_current(services),
        retry_on_outage(partial(recheck_everybody, services.core)),
        retry_on_outage(partial(declare_channels, services.core, services.transport.name, sources)),
        every(_RECOVER_SECONDS, partial(housekeeping.recover, services.core)),
        every(_ALERT_SECONDS, services.alerts.notice),
        every(_ALERT_SECONDS, services.alerts.tell_people),
        every(_EXPIRE_SECONDS, partial(housekeeping.expire, services.core)),
        every(_EXPIRE_SECONDS, partial(reread_outdated, services.core, services.mail_reader)),
        *(
            every(_RESTART_SECONDS, PolledSource(services.core, services.intake, source).run)
            for source in services.sources
            if isinstance(source, PollingSource)
        ),
    ]
    if services.alerts.channels:
        running.append(every(_ALERT_SECONDS, services.alerts.tell_channels))
    if services.settings.worker_concurrency:
        running.append(every(_RESTART_SECONDS, partial(services.jobs.run, job_handlers(services))))
        running.append(every(_KNOWLEDGE_SECONDS, services.indexing.catch_up))
        running += (every(_SITES_SECONDS, services.sites.read_next) for _ in range(_SITES_AT_ONCE))
        if services.model:
            running.append(services.model.warm())
    return running


async def _keep_index_current(services: Services) -> None:
    news = asyncio.Event()

    def notice(event: Event) -> None:
        if event.type in (EventType.UNREAD_COUNT, EventType.RESYNC):
            news.set()

    async def catch_up() -> None:
        news.clear()
        while await services.mail_index.index():
            pass
        with suppress(TimeoutError):
            await asyncio.wait_for(news.wait(), _INDEX_POLL_SECONDS)

    # The pause lets mail gather, and leaves the first moments after a commit to the agent.
    with services.events.subscribe(None, notice):
        await every(_INDEX_PAUSE_SECONDS, catch_up)
