"""Values to and from JSON as callers see it: camelCase, strictly typed, no unknown fields."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin
from uuid import UUID

import attrs
from cattrs import Converter
from cattrs.gen import make_dict_unstructure_fn, override

from mailward.domain.errors import invalid
from mailward.domain.shared.text import storable

T = TypeVar("T")

_SCALARS: dict[object, str] = {str: "a string", int: "a whole number", bool: "true or false"}


@cache
def camel(name: str) -> str:
    first, *rest = name.removesuffix("_").split("_")
    return first + "".join(word.capitalize() for word in rest)


def _unstructurer(kind: type) -> Callable[[Any], Any]:
    names: dict[str, Any] = {field.name: override(rename=camel(field.name)) for field in attrs.fields(kind)}
    return make_dict_unstructure_fn(kind, _converter, **names)


_converter = Converter(unstruct_collection_overrides={tuple: list})
_converter.register_unstructure_hook_factory(attrs.has, _unstructurer)
_converter.register_unstructure_hook(UUID, str)
_converter.register_unstructure_hook(datetime, datetime.isoformat)
_converter.register_unstructure_hook(date, date.isoformat)


def to_wire(value: object, kind: Any = None) -> Any:
    return _converter.unstructure(value, kind)


def from_wire(kind: type[T], data: object) -> T:
    """Raises a Refusal that names the first field at fault."""
    value: T = _read(kind, data, "")
    return value


def without_none(kind: Any) -> Any:
    if isinstance(kind, UnionType):
        (kind,) = (member for member in get_args(kind) if member is not NoneType)
    return kind


def _read(kind: Any, data: object, path: str) -> Any:
    if data is None and NoneType in get_args(kind) and isinstance(kind, UnionType):
        return None
    kind = without_none(kind)
    if kind is object:
        return data
    if kind in _SCALARS:
        if type(data) is not kind:
            raise invalid(path, f"must be {_SCALARS[kind]}")
        return storable(data) if isinstance(data, str) else data
    if get_origin(kind) is tuple:
        # One string where a list belongs is a list of one.
        items = [data] if isinstance(data, str) and get_args(kind)[0] is str else data
        if not isinstance(items, list):
            raise invalid(path, "must be a list")
        return tuple(_read(get_args(kind)[0], item, f"{path}[{at}]") for at, item in enumerate(items))
    if attrs.has(kind) or get_origin(kind) is Mapping:
        if not isinstance(data, dict):
            raise invalid(path or "body", "must be a JSON object")
        if attrs.has(kind):
            return _read_record(kind, data, f"{path}." if path else "")
        return {storable(key): _read(get_args(kind)[1], item, storable(key)) for key, item in data.items()}
    return _read_word(kind, data, path)


def _read_word(kind: Any, data: object, path: str) -> Any:
    try:
        return kind(data.strip().lower() if isinstance(data, str) else "")
    except ValueError:
        choices = "one of " + ", ".join(each.value for each in kind) if issubclass(kind, Enum) else "a UUID"
        raise invalid(path, f"must be {choices}") from None


def _read_record(kind: Any, data: dict[str, object], prefix: str) -> Any:
    fields = {camel(field.name): field for field in attrs.fields(kind)}
    for name in data:
        if name not in fields:
            raise invalid(prefix + storable(name)[:100], "unknown field")
    values = {}
    for name, field in fields.items():
        if name in data:
            values[field.alias] = _read(field.type, data[name], prefix + name)
            _check_bounds(values[field.alias], field.metadata, prefix + name)
        elif field.default is attrs.NOTHING:
            raise invalid(prefix + name, "is required")
    return kind(**values)


def spec(meaning: str = "", *, least: int | None = None, most: int | None = None) -> Mapping[str, Any]:
    """Field metadata. The bounds are on a number's value, and otherwise on length."""
    return {"meaning": meaning, "least": least, "most": most}


def _check_bounds(value: Any, metadata: Mapping[str, Any], path: str) -> None:
    least, most = metadata.get("least"), metadata.get("most")
    if value is None or (least is None and most is None):
        return
    size, what = (value, "must be") if isinstance(value, int) else (len(value), "its length must be")
    if least is not None and size < least:
        raise invalid(path, f"{what} at least {least}")
    if most is not None and size > most:
        raise invalid(path, f"{what} at most {most}")
