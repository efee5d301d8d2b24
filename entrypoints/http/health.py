import asyncio
import hmac
from collections.abc import Awaitable
from typing import TypeVar

from aiohttp import web
from attrs import frozen

from mailward.domain.accounts.identities import token_hash
from mailward.domain.errors import TryLater
from mailward.domain.usecases.operations.figures import Figures, figures
from mailward.domain.usecases.operations.limit_settings import current_limits
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.http.access import Operator, bearer_token, identify
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.settings.environment import Settings
from mailward.ports.jobs import JobRunner

R = TypeVar("R")

route = Routes("operations")

_READY_SECONDS = 2
_FIGURES_SECONDS = 3


@frozen
class Health:
    status: str


@route("GET", "/healthz")
async def get_health() -> Health:
    """The process is up."""
    return Health("ok")


@route("GET", "/readyz")
async def get_readiness(core: Core) -> Health:
    """The process can reach its database. Otherwise it answers 503 within two seconds."""
    if await _within(_READY_SECONDS, current_limits(core)) is None:
        raise TryLater("The database is not available.")
    return Health("ready")


@route("GET", "/metrics", produces="text/plain")
async def get_metrics(core: Core, settings: Settings, jobs: JobRunner, request: web.Request) -> web.Response:
    """Metrics for Prometheus.

    The bearer token is an operator's, or MAILWARD_METRICS_TOKEN, which also works without the database.
    """
    if not _has_token(request, settings.metrics_token):
        await identify(request, Operator)
    from mailward.entrypoints.telemetry.metrics import metrics_page

    page = metrics_page(await _within(_FIGURES_SECONDS, _stored(core, jobs)))
    return web.Response(body=page, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


async def _stored(core: Core, jobs: JobRunner) -> tuple[Figures, float]:
    return await figures(core), await jobs.oldest_wait_seconds()


def _has_token(request: web.Request, token: str | None) -> bool:
    return token is not None and hmac.compare_digest(token_hash(bearer_token(request)), token_hash(token))


async def _within(seconds: float, reading: Awaitable[R]) -> R | None:
    """A late read is left to finish by itself, since cancelling it would wait for the same database."""

    async def read() -> R | None:
        try:
            return await reading
        except TryLater:
            return None

    try:
        return await asyncio.wait_for(asyncio.shield(read()), seconds)
    except TimeoutError:
        return None
