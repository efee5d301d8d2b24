from functools import cache

from aiohttp import web

from mailward.entrypoints.http import (
    account,
    actions,
    admin,
    agents,
    chat,
    discussion,
    health,
    inboxes,
    knowledge,
    mail,
    money,
    rehearsals,
    team,
    workflows,
)
from mailward.entrypoints.http.access import CORE, SETTINGS
from mailward.entrypoints.http.errors import as_json
from mailward.entrypoints.http.events import EventSockets
from mailward.entrypoints.http.inbound import Webhooks
from mailward.entrypoints.http.openapi import document
from mailward.entrypoints.http.oversight import alerts, reports
from mailward.entrypoints.http.routing import json_response
from mailward.entrypoints.mcp.route import add_mcp
from mailward.entrypoints.web.pages import add_pages
from mailward.entrypoints.wiring.services import Services

API = [
    module.route
    for module in (
        account,
        team,
        agents,
        inboxes,
        knowledge,
        rehearsals,
        mail,
        discussion,
        chat,
        actions,
        workflows,
        money,
        alerts,
        reports,
        admin,
        health,
    )
]

# Pages and mail bodies set a policy of their own.
_SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def make_app(services: Services) -> web.Application:
    app, parts = web.Application(middlewares=[as_json]), services.by_type()
    app[CORE], app[SETTINGS] = services.core, services.settings
    sockets = EventSockets(services.events)
    webhooks = Webhooks(services.sources, services.sink, services.core)
    app.add_routes(route for group in API for route in group.served(parts))
    app.router.add_get("/openapi.json", _openapi)
    app.router.add_get("/api/events", sockets.connect)
    app.router.add_post("/inbound/{name}", webhooks.receive)
    app.router.add_post("/inbound/{name}/mime", webhooks.receive)  # Mailgun sends raw mail only to such a URL
    add_mcp(app, services.actions)
    add_pages(app, parts)
    app.on_response_prepare.append(_add_safe_headers)
    app.on_shutdown.append(sockets.close_all)
    return app


async def _openapi(_: web.Request) -> web.Response:
    return json_response(_document())


@cache
def _document() -> object:
    return document(API)


async def _add_safe_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _SAFE_HEADERS.items():
        response.headers.setdefault(name, value)
