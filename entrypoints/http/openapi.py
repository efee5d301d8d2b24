"""The OpenAPI document, made from the types that the handlers use."""

import inspect
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.shared.json_schema import schema_of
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


def document(groups: Iterable[Routes]) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for group in groups:
        for route in group.all:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, group.tag)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mailward", "version": version("mailward")},
        "paths": paths,
        "components": {
            "schemas": {"Failure": schema_of(Failure, output=True)},
            "securitySchemes": {name: {"type": "http", "scheme": "bearer"} for name in _SCHEMES.values()},
        },
    }


def _operation(route: Route, tag: str) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    refused = {"description": "Refused", **_json({"$ref": "#/components/schemas/Failure"})}
    caller = route.types.get("caller", _CHECKED_INSIDE.get(route.path))
    operation = {
        "operationId": route.handler.__name__,
        "tags": [tag],
        "summary": summary,
        "description": description,
        "security": [{_SCHEMES.get(caller, "owner"): []}] if caller else [],
        "parameters": _parameters(route),
        "responses": {**_success(route), "4XX": refused, "503": refused},
    }
    if route.types.get("body") is bytes:
        file = {"schema": {"type": "string", "format": "binary"}}
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": file}}
    elif "body" in route.types:
        schema = schema_of(route.types["body"], nullable=True)
        operation["requestBody"] = {"required": bool(schema.get("required")), **_json(schema)}
    return operation


def _parameters(route: Route) -> list[dict[str, Any]]:
    query = schema_of(route.types["query"]) if "query" in route.types else {"properties": {}}
    return [
        {"name": name, "in": "path", "required": True, "schema": schema_of(route.types[name])}
        for name in route.path_names
    ] + [
        {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
        for name, schema in query["properties"].items()
    ]


def _success(route: Route) -> dict[str, Any]:
    if route.produces:
        return {str(route.status): {"description": "Done", "content": {route.produces: {}}}}
    if route.types["return"] is type(None):
        return {"204": {"description": "Done"}}
    schema = schema_of(route.types["return"], output=True, nullable=True)
    return {str(route.status): {"description": "Done", **_json(schema)}}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
