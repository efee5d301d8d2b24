"""The OpenAPI document, made from the types that the handlers use."""

import inspect
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

from attrs import NOTHING, evolve, fields, has

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.callbacks import AgentWakeup, ToolLookup, Webhook, WebhookType
from mailward.domain.agents.catalog import ACTIONS
from mailward.domain.shared.json_schema import NamedSchemas, Schema
from mailward.domain.workflows.step_payloads import MailStep, TriggerStep
from mailward.entrypoints.http.access import AccountOwner, Admin, Operator, Reviewer
from mailward.entrypoints.http.routing import Route, Routes
from mailward.entrypoints.views.refusals import Failure

_SCHEMES: dict[object, str] = {
    Reviewer: "reviewer",
    Admin: "admin",
    AccountOwner: "owner",
    Operator: "operator",
    AgentCaller: "agent",
}
# Handlers that look at the token themselves, and so take no `caller`.
_CHECKED_INSIDE = {"/metrics": Operator}
_ANY_ACTION = "/api/actions/{name}"
_WEBHOOKS: dict[WebhookType, tuple[str, Any]] = {
    WebhookType.WAKEUP: ("A webhook agent has a thread to work on.", Webhook[AgentWakeup]),
    WebhookType.LOOKUP: ("The agent calls a look-up tool, and reads the answer's body.", Webhook[ToolLookup]),
    WebhookType.WORKFLOW_STEP: (
        "A workflow has reached a webhook step.",
        Webhook[MailStep] | Webhook[TriggerStep],
    ),
}
_SIGNATURE_HEADERS = {
    "webhook-id": "The same when a request is repeated.",
    "webhook-timestamp": "When it was sent, in seconds since 1970.",
    "webhook-signature": "As Standard Webhooks defines it. Check it before you read the body.",
}


def document(groups: Iterable[Routes]) -> dict[str, Any]:
    schemas = NamedSchemas("#/components/schemas/")
    paths: dict[str, dict[str, Any]] = {}
    for group in groups:
        for route in group.all:
            operation = {"tags": [group.tag], **_operation(route, schemas)}
            if route.path == _ANY_ACTION:
                paths |= _actions(route, group.tag, schemas)
                operation["parameters"].append(_idempotency_key())
            paths.setdefault(route.path, {})[route.method.lower()] = operation
    webhooks = {kind.value: {"post": _webhook(kind, schemas)} for kind in WebhookType}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mailward", "version": version("mailward")},
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "schemas": dict(sorted(schemas.definitions.items())),
            "securitySchemes": {name: {"type": "http", "scheme": "bearer"} for name in _SCHEMES.values()},
        },
    }


def _operation(route: Route, schemas: NamedSchemas) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    refused = {"description": "Refused", **_json(schemas.of(Failure, output=True))}
    caller = route.types.get("caller", _CHECKED_INSIDE.get(route.path))
    operation = {
        "operationId": route.handler.__name__,
        "summary": summary,
        "description": description,
        "security": [{_SCHEMES.get(caller, "owner"): []}] if caller else [],
        "parameters": _parameters(route, schemas),
        "responses": {**_success(route, schemas), "4XX": refused, "503": refused},
    }
    if (body := route.types.get("body")) is bytes:
        operation["requestBody"] = {"required": True, **_file("application/octet-stream")}
    elif body:
        is_required = has(body) and any(each.default is NOTHING for each in fields(body))
        operation["requestBody"] = {"required": is_required, **_json(schemas.of(body))}
    return operation


def _actions(route: Route, tag: str, schemas: NamedSchemas) -> Iterator[tuple[str, dict[str, Any]]]:
    """One route serves every action. Each gets an operation of its own, so that clients know its types."""
    for action in ACTIONS:
        types = {**route.types, "body": action.arguments, "return": action.result}
        typed = evolve(route, path=route.path.format(name=action.name), types=types)
        own = {
            "tags": [tag],
            "operationId": action.name.rpartition(".")[2],
            "summary": action.description,
            "parameters": [_idempotency_key()],
        }
        yield typed.path, {route.method.lower(): _operation(typed, schemas) | own}


def _webhook(kind: WebhookType, schemas: NamedSchemas) -> dict[str, Any]:
    summary, payload = _WEBHOOKS[kind]
    return {
        "operationId": kind.replace(".", "_"),
        "summary": summary,
        "parameters": [_header(*each, required=True) for each in _SIGNATURE_HEADERS.items()],
        "requestBody": {"required": True, **_json(schemas.of(payload))},
        "responses": {"2XX": {"description": "Taken. Any other answer counts as a failure."}},
    }


def _parameters(route: Route, schemas: NamedSchemas) -> list[dict[str, Any]]:
    query = schemas.fields_of(route.types["query"]) if "query" in route.types else {"properties": {}}
    return [
        {"name": name, "in": "path", "required": True, "schema": schemas.of(route.types[name])}
        for name in route.path_names
    ] + [
        {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
        for name, schema in query["properties"].items()
    ]


def _idempotency_key() -> dict[str, Any]:
    return _header("Idempotency-Key", "Makes a repeat of the call safe.", required=False)


def _header(name: str, meaning: str, *, required: bool) -> dict[str, Any]:
    text = {"type": "string"}
    return {"name": name, "in": "header", "description": meaning, "required": required, "schema": text}


def _success(route: Route, schemas: NamedSchemas) -> dict[str, Any]:
    if route.produces:
        return {str(route.status): {"description": "Done", **_file(route.produces)}}
    if route.types["return"] is type(None):
        return {"204": {"description": "Done"}}
    schema = schemas.of(route.types["return"], output=True)
    return {str(route.status): {"description": "Done", **_json(schema)}}


def _json(schema: Schema) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _file(media_type: str) -> dict[str, Any]:
    schema = {"type": "string"} if media_type.startswith("text/") else {"type": "string", "format": "binary"}
    return {"content": {media_type: {"schema": schema}}}
