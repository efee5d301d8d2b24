"""JSON Schema for the types that `wire` reads and writes."""

from collections.abc import Mapping
from datetime import date, datetime
from enum import Enum
from types import UnionType
from typing import Any, get_args, get_origin
from uuid import UUID

import attrs

from mailward.domain.wire import camel, without_none

_PLAIN: dict[object, dict[str, Any]] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    UUID: {"type": "string", "format": "uuid"},
    datetime: {"type": "string", "format": "date-time"},
    date: {"type": "string", "format": "date"},
    object: {},
}
_BOUNDS = {
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}


def schema_of(kind: Any, *, output: bool = False) -> dict[str, Any]:
    """In output every field is present and may be null; in input an optional one is left out."""
    if isinstance(kind, UnionType):
        inner = schema_of(without_none(kind), output=output)
        return {"anyOf": [inner, {"type": "null"}]} if output else inner
    if kind in _PLAIN:
        return dict(_PLAIN[kind])
    if get_origin(kind) is tuple:
        return {"type": "array", "items": schema_of(get_args(kind)[0], output=output)}
    if get_origin(kind) is Mapping:
        return {"type": "object", "additionalProperties": schema_of(get_args(kind)[1], output=output)}
    if issubclass(kind, Enum):
        return {"type": "string", "enum": [member.value for member in kind]}
    fields = attrs.fields(kind)
    return {
        "type": "object",
        "properties": {camel(field.name): _field_schema(field, output) for field in fields},
        "required": [camel(field.name) for field in fields if output or field.default is attrs.NOTHING],
        "additionalProperties": False,
    }


def _field_schema(field: "attrs.Attribute[Any]", output: bool) -> dict[str, Any]:
    schema = schema_of(field.type, output=output)
    if meaning := field.metadata.get("meaning"):
        schema["description"] = meaning
    for keyword, bound in zip(_BOUNDS.get(schema.get("type", ""), ()), ("least", "most"), strict=False):
        if field.metadata.get(bound) is not None:
            schema[keyword] = field.metadata[bound]
    return schema
