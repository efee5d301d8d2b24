"""JSON Schema for the types that `wire` reads and writes."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin
from uuid import UUID

import attrs

from mailward.domain.shared.wire import camel

Schema = dict[str, Any]

_PLAIN: dict[object, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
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


def schema_of(kind: Any, *, output: bool = False, nullable: bool = False) -> Schema:
    """A schema that refers to no other.

    In output every field is present. Models get no `null` branches, which small ones misread.
    """

    def written_out(named: Any) -> Schema:
        return _definition(named, lambda each: _schema(each, written_out, nullable), output)

    return _schema(kind, written_out, nullable)


@attrs.define
class NamedSchemas:
    """Schemas that refer to each record and each choice by its name, and the definitions of those names."""

    prefix: str
    definitions: dict[str, Schema] = attrs.field(factory=dict, init=False)
    _kinds: dict[str, object] = attrs.field(factory=dict, init=False)
    _inputs: set[str] = attrs.field(factory=set, init=False)

    def of(self, kind: Any, *, output: bool = False, nullable: bool = True) -> Schema:
        return _schema(kind, lambda named: self._reference(named, output), nullable)

    def fields_of(self, record: Any) -> Schema:
        """The record itself is written out and gets no name, as suits a query string."""
        return _definition(record, lambda each: self.of(each, nullable=False), output=False)

    def _reference(self, kind: Any, output: bool) -> Schema:
        name, is_new = _name(kind), _name(kind) not in self._kinds
        if self._kinds.setdefault(name, kind) != kind:
            first, second = (f"{each.__module__}.{name}" for each in (self._kinds[name], kind))
            raise TypeError(f"Two types would have one schema name. Rename {first} or {second}.")
        # What goes both ways is defined as input, so that a client can send back what it has read.
        if is_new or not (output or name in self._inputs):
            if not output:
                self._inputs.add(name)
            self.definitions[name] = _definition(kind, lambda each: self.of(each, output=output), output)
        return {"$ref": self.prefix + name}


def _name(kind: Any) -> str:
    """Page[Entry] is EntryPage."""
    return "".join(map(_name, get_args(kind))) + str(kind.__name__)


def _schema(kind: Any, named: Callable[[Any], Schema], nullable: bool) -> Schema:
    """`named` gives the schema of a record or a choice."""
    if kind in _PLAIN:
        return dict(_PLAIN[kind])
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        members = [_schema(each, named, nullable) for each in arguments if nullable or each is not NoneType]
        return {"anyOf": members} if members[1:] else members[0]
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0], named, nullable)}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": _schema(arguments[1], named, nullable)}
    return named(kind)


def _definition(kind: Any, nested: Callable[[Any], Schema], output: bool) -> Schema:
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
    if isinstance(kind, TypeVar):
        return get_args(record)[0]
    return kind[get_args(record)] if getattr(kind, "__parameters__", ()) else kind


def _described(schema: Schema, field: "attrs.Attribute[Any]") -> Schema:
    if meaning := field.metadata.get("meaning"):
        schema["description"] = meaning
    bounded = schema.get("anyOf", [schema])[0]
    for keyword, bound in zip(_BOUNDS.get(bounded.get("type", ""), ()), ("least", "most"), strict=False):
        if field.metadata.get(bound) is not None:
            bounded[keyword] = field.metadata[bound]
    return schema
