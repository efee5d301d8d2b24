from attrs import frozen

from mailward.domain.usecases.settings import current_limits
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.services import Services

route = Routes("operations")


@frozen
class Health:
    status: str


@route("GET", "/healthz")
async def get_health(app: Services) -> Health:
    """The process is up."""
    return Health("ok")


@route("GET", "/readyz")
async def get_readiness(app: Services) -> Health:
    """The process can reach its database."""
    await current_limits(app.core)
    return Health("ready")
