"""What agents call."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote
from uuid import UUID

from aiohttp import web
from attrs import field, frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import MANIFEST_VERSION, TOOLS
from mailward.domain.agents.conversations import MAX_MESSAGE_LENGTH
from mailward.domain.agents.model import Tool
from mailward.domain.shared.text import storable
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.agents.actions import Actions
from mailward.domain.usecases.agents.attachments import IMAGE_TYPE
from mailward.domain.usecases.agents.webhook_agent import WebhookAgent
from mailward.entrypoints.http.access import agent_caller
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import view

route = Routes("actions")


@frozen
class Manifest:
    version: str
    actions: tuple[Tool, ...]


@frozen
class RunContext:
    conversation_id: UUID
    inbound_id: UUID | None
    system: str
    context: str
    tools: tuple[Tool, ...]


@frozen
class Finish:
    note: str = field(default="", metadata=spec("For the owner only.", most=MAX_MESSAGE_LENGTH))


@frozen
class ImageChoice:
    page: int = field(default=1, metadata=spec("Of a PDF.", least=1, most=10**6))


async def act(
    actions: Actions,
    request: web.Request,
    caller: AgentCaller,
    name: str,
    arguments: Mapping[str, object],
    key: str = "",
) -> dict[str, Any]:
    result = await actions.call(
        caller, name, arguments, key=key, connected=lambda: request.transport is not None
    )
    if arguments.get("waitSeconds"):
        await agent_caller(request)  # the key may have been revoked during the wait
    return result


@route("GET", "/api/actions")
async def get_manifest(caller: AgentCaller) -> Manifest:
    """The action catalog, which is the same for every agent."""
    return Manifest(MANIFEST_VERSION, TOOLS)


@route("POST", "/api/actions/{name}")
async def call_action(
    actions: Actions, caller: AgentCaller, request: web.Request, name: str, body: Mapping[str, object]
) -> Mapping[str, object]:
    """Call an action, with its arguments as the body. An Idempotency-Key header makes a repeat safe."""
    key = storable(request.headers.get("Idempotency-Key", ""))
    result = await act(actions, request, caller, name, body, key)
    for image in result.get("images", ()):
        attachment = quote(image["attachmentId"], safe="")
        image["url"] = f"/api/images/{result['id']}/{attachment}?page={image['page']}"
    return result


@route("GET", "/api/images/{mail_id}/{attachment_id}", produces=IMAGE_TYPE)
async def get_image(
    actions: Actions, caller: AgentCaller, mail_id: UUID, attachment_id: str, query: ImageChoice
) -> web.Response:
    """A photo or a PDF's page that get_inbound listed: upright, scaled down, and without metadata."""
    (image,) = await actions.discovery.attachments.images(caller, mail_id, attachment_id, [query.page])
    return web.Response(body=image, content_type=IMAGE_TYPE)


@route("GET", "/api/run")
async def get_run_context(webhook_agent: WebhookAgent, caller: AgentCaller) -> RunContext:
    """With the token of a wakeup or a claim: the same isolated context that the hosted agent gets."""
    run, tools = await webhook_agent.context(caller)
    return view(RunContext, run, tools=tools)


@route("POST", "/api/run/finish")
async def finish_run(webhook_agent: WebhookAgent, caller: AgentCaller, body: Finish) -> None:
    """With the token of a wakeup or a claim: end the run, and the token with it."""
    await webhook_agent.finish(caller, body.note)
