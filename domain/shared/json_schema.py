"""JSON Schema for the types that `wire` reads and writes."""

from collections.abc import Mapping
from datetime import date, datetime
from functools import partial
from types import UnionType
from typing import Any, get_args, get_origin
from uuid import UUID

import attrs

from mailward.domain.shared.wire import camel, without_none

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


def schema_of(kind: Any, *, output: bool = False, nullable: bool = False) -> dict[str, Any]:
    """In output every field is present. Models get no `null` branches, which small ones misread."""
    if isinstance(kind, UnionType):
        inner = schema_of(without_none(kind), output=output, nullable=nullable)
        return {"anyOf": [inner, {"type": "null"}]} if nullable else inner
    if kind in _PLAIN:
        return dict(_PLAIN[kind])
    nested = partial(schema_of, output=output, nullable=nullable)
    if get_origin(kind) is tuple:
        return {"type": "array", "items": nested(get_args(kind)[0])}
    if get_origin(kind) is Mapping:
        return {"type": "object", "additionalProperties": nested(get_args(kind)[1])}
    if not attrs.has(kind):
        return {"type": "string", "enum": [member.value for member in kind]}
    fields = attrs.fields(kind)
    return {
        "type": "object",
        "properties": {camel(each.name): _described(nested(_type_in(kind, each)), each) for each in fields},
        "required": [camel(each.name) for each in fields if output or each.default is attrs.NOTHING],
        "additionalProperties": False,
    }


def _type_in(record: Any, field: "attrs.Attribute[Any]") -> Any:
    """With a generic record's argument filled in."""
    kind: Any = field.type
    return kind[get_args(record)] if getattr(kind, "__parameters__", ()) else kind


def _described(schema: dict[str, Any], field: "attrs.Attribute[Any]") -> dict[str, Any]:
    if meaning := field.metadata.get("meaning"):
        schema["description"] = meaning
    bounded = schema.get("anyOf", [schema])[0]
    for keyword, bound in zip(_BOUNDS.get(bounded.get("type", ""), ()), ("least", "most"), strict=False):
        if field.metadata.get(bound) is not None:
            bounded[keyword] = field.metadata[bound]
    return schema
