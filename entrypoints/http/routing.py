"""Routes declared by their handlers' types, which also make the OpenAPI document.

A handler takes the use cases that it needs, and any of `caller` (whose type says who may call), `request`,
`query`, `body` and the path's parameters. It returns an attrs value, None, or a response of its own.
A `body` of bytes is an uploaded file.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, get_type_hints
from uuid import UUID

import attrs
import orjson
from aiohttp import web
from attrs import evolve, field, frozen

from mailward.domain.errors import Code, Refusal, invalid, not_found
from mailward.domain.knowledge.articles import MAX_FILE_BYTES
from mailward.domain.shared.text import storable
from mailward.domain.shared.wire import camel, from_wire, to_encodable, without_none
from mailward.entrypoints.http.access import identify
from mailward.entrypoints.injection import Parts, supplied

MAX_BODY_BYTES = 1024 * 1024

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

_WORDS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@frozen
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    status: int
    # The media type, for a handler that makes its own response.
    produces: str | None
    types: Mapping[str, Any]

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        arguments: dict[str, object] = {}
        if "caller" in self.types:
            arguments["caller"] = await identify(request, self.types["caller"])
        for name, text in request.match_info.items():
            arguments[name] = _path_value(self.types[name], text)
        query = _query(self.types.get("query", _Nothing), request)
        kind = self.types.get("body", _Nothing)
        body = (
            await read_body(request, MAX_FILE_BYTES)
            if kind is bytes
            else from_wire(kind, await _json(request))
        )
        given = {"request": request, "query": query, "body": body}
        arguments |= {name: value for name, value in given.items() if name in self.types}
        result = await self.handler(**arguments)
        if isinstance(result, web.StreamResponse):
            return result
        if result is None:
            return web.Response(status=204)
        return json_response(to_encodable(result, self.types["return"]), self.status)


@frozen
class _Nothing:
    """Where a route takes no input, any field is unknown."""


@frozen
class Routes:
    tag: str
    all: list[Route] = field(factory=list)

    def __call__(
        self, method: str, path: str, *, status: int = 200, produces: str | None = None
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.all.append(Route(method, path, handler, status, produces, get_type_hints(handler)))
            return handler

        return register

    def served(self, parts: Parts) -> list[web.RouteDef]:
        routes = (evolve(route, handler=supplied(route.handler, parts)) for route in self.all)
        return [web.route(route.method, route.path, route.handle) for route in routes]


def json_response(data: object, status: int = 200) -> web.Response:
    body = orjson.dumps(data, option=orjson.OPT_NON_STR_KEYS)
    return web.Response(body=body, status=status, content_type="application/json")


async def read_body(request: web.Request, limit: int, grown: Callable[[int], None] | None = None) -> bytes:
    too_large = Refusal(Code.TOO_LARGE, f"The request body is larger than {limit:,} bytes.")
    if (request.content_length or 0) > limit:
        raise too_large
    chunks, size = [], 0
    try:
        async for chunk in request.content.iter_any():
            if (size := size + len(chunk)) > limit:
                raise too_large
            if grown:
                grown(size)
            chunks.append(chunk)
    except (web.RequestPayloadError, ConnectionError) as error:
        raise invalid("body", "was cut short or wrongly encoded") from error
    return b"".join(chunks)


async def _json(request: web.Request) -> object:
    body = await read_body(request, MAX_BODY_BYTES) if request.can_read_body else b""
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf")) if body.strip() else {}
    except orjson.JSONDecodeError as error:
        raise invalid("body", f"is not valid JSON: {error.msg} at line {error.lineno}") from None


def _path_value(kind: type, text: str) -> object:
    try:
        return UUID(text) if kind is UUID else storable(text)
    except ValueError:
        raise not_found("resource") from None


def _query(kind: Any, request: web.Request) -> object:
    types = {camel(each.name): without_none(each.type) for each in attrs.fields(kind)}
    values: dict[str, object] = {}
    for name, text in request.query.items():
        if name in values:
            raise invalid(storable(name)[:100], "is given twice")
        word = text.strip().lower()
        if types.get(name) is int and re.fullmatch("-?[0-9]{1,18}", word):
            values[name] = int(word)
        elif types.get(name) is bool:
            values[name] = _WORDS.get(word, text)
        else:
            values[name] = text
    # A form sends its empty fields too.
    return from_wire(
        kind, {name: value for name, value in values.items() if value != "" or name not in types}
    )
