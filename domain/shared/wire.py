"""Values to and from JSON as callers see it: camelCase, strictly typed, no unknown fields."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from enum import StrEnum
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin
from uuid import UUID

import attrs
from cattrs import Converter, ForbiddenExtraKeysError
from cattrs.fns import identity
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from mailward.domain.errors import invalid
from mailward.domain.shared.text import quantity, storable

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

_SCALARS: dict[object, str] = {str: "a string", int: "a whole number", bool: "true or false"}
_SHOWN_NAME_LENGTH = 100


@cache
def camel(name: str) -> str:
    first, *rest = name.removesuffix("_").split("_")
    return first + "".join(word.capitalize() for word in rest)


def spec(meaning: str = "", *, least: int | None = None, most: int | None = None) -> Mapping[str, Any]:
    """Field metadata. The bounds are on a number's value, and otherwise on length."""
    return {"meaning": meaning, "least": least, "most": most}


def without_none(kind: Any) -> Any:
    if isinstance(kind, UnionType):
        (kind,) = (member for member in get_args(kind) if member is not NoneType)
    return kind


def _is_encodable(kind: Any) -> bool:
    if get_origin(kind) in (tuple, UnionType):
        return all(each is ... or _is_encodable(each) for each in get_args(kind))
    return isinstance(kind, type) and issubclass(kind, NoneType | str | int | UUID | date)


def _unstructurer(kind: type, converter: Converter) -> Callable[[Any], Any]:
    names: dict[str, Any] = {field.name: override(rename=camel(field.name)) for field in attrs.fields(kind)}
    return make_dict_unstructure_fn(kind, converter, **names)


# Detailed validation would gather every fault, and a hostile list can hold half a million.
_converter = Converter(
    unstruct_collection_overrides={tuple: list}, forbid_extra_keys=True, detailed_validation=False
)
_converter.register_unstructure_hook_factory(attrs.has, _unstructurer)
_converter.register_unstructure_hook(UUID, str)
_converter.register_unstructure_hook(datetime, datetime.isoformat)
_converter.register_unstructure_hook(date, date.isoformat)
_shallow = Converter(unstruct_collection_overrides={tuple: list})
_shallow.register_unstructure_hook_factory(attrs.has, _unstructurer)
_shallow.register_unstructure_hook_func(_is_encodable, identity)


def to_wire(value: object, kind: Any = None) -> Any:
    return _converter.unstructure(value, kind)


def to_encodable(value: object, kind: Any = None) -> Any:
    """As `to_wire`, for an encoder that writes ids, times and choices itself."""
    return _shallow.unstructure(value, kind)


def from_wire(kind: type[T], data: object) -> T:
    """Raises a Refusal that names a field at fault."""
    try:
        return _converter.structure(data, kind)
    except _Fault as fault:
        raise invalid(fault.path.removeprefix(".") or "body", fault.problem) from None


class _Fault(Exception):
    """Each list and record that it leaves puts its own part in front of the path."""

    def __init__(self, problem: str, path: str = "") -> None:
        self.problem = problem
        self.path = path


def _at(step: str, hook: Hook, data: object, kind: Any) -> Any:
    try:
        return hook(data, kind)
    except _Fault as fault:
        fault.path = step + fault.path
        raise


def _step(name: str) -> str:
    return "." + storable(name)[:_SHOWN_NAME_LENGTH]


def _scalar(data: object, kind: type) -> object:
    """By itself, cattrs would make 1 of true and "7" of 7."""
    if type(data) is not kind:
        raise _Fault(f"must be {_SCALARS[kind]}")
    return storable(data) if isinstance(data, str) else data


def _word(data: object, kind: Any) -> object:
    """A choice or an id, in any case and with any space around it."""
    try:
        return kind(data.strip().lower() if isinstance(data, str) else "")
    except ValueError:
        choices = "a UUID" if kind is UUID else "one of " + ", ".join(each.value for each in kind)
        raise _Fault(f"must be {choices}") from None


def _list(data: object, kind: Any) -> tuple[object, ...]:
    member = get_args(kind)[0]
    # One string where a list belongs is a list of one.
    items = [data] if isinstance(data, str) and member is str else data
    if not isinstance(items, list):
        raise _Fault("must be a list")
    hook = _converter.get_structure_hook(member)
    return tuple(_at(f"[{at}]", hook, item, member) for at, item in enumerate(items))


def _mapping(data: object, kind: Any) -> dict[str, object]:
    member = get_args(kind)[1]
    hook = _converter.get_structure_hook(member)
    return {storable(key): _at(_step(key), hook, item, member) for key, item in _object(data).items()}


def _object(data: object) -> dict[str, object]:
    if not isinstance(data, dict):
        raise _Fault("must be a JSON object")
    return data


def _record_hook(kind: type) -> Hook:
    fields: dict[str, Any] = {
        each.name: override(rename=camel(each.name), struct_hook=_field_hook(each))
        for each in attrs.fields(kind)
    }
    structure: Hook = make_dict_structure_fn(kind, _converter, **fields)

    def record(data: Any, _: type) -> object:
        try:
            return structure(_object(data), kind)
        except ForbiddenExtraKeysError as error:
            first = next(name for name in data if name in error.extra_fields)
            raise _Fault("unknown field", _step(first)) from None
        except KeyError as error:
            raise _Fault("is required", _step(error.args[0])) from None

    return record


def _field_hook(field: "attrs.Attribute[Any]") -> Hook:
    hook, step = _converter.get_structure_hook(field.type), _step(camel(field.name))
    least, most = field.metadata.get("least"), field.metadata.get("most")

    def bounded(data: object, kind: Any) -> object:
        value = _at(step, hook, data, kind)
        if value is not None and (least, most) != (None, None):
            size = value if isinstance(value, int) else len(value)
            if least is not None and size < least:
                raise _Fault(_bound(value, "at least", least), step)
            if most is not None and size > most:
                raise _Fault(_bound(value, "at most", most), step)
        return value

    return bounded


def _bound(value: object, side: str, bound: int) -> str:
    if isinstance(value, int):
        return f"must be {side} {bound:,}"
    if not value and bound == 1:
        return "must not be empty"
    amount = quantity(bound, "character") if isinstance(value, str) else quantity(bound, "entry", "entries")
    return f"must have {side} {amount}"


def _is_generic(origin: type, kind: object) -> bool:
    return get_origin(kind) is origin


_converter.register_structure_hook_func(lambda kind: kind is object, lambda data, _: data)
_converter.register_structure_hook_func(partial(_is_generic, tuple), _list)
_converter.register_structure_hook_func(partial(_is_generic, Mapping), _mapping)
_converter.register_structure_hook_factory(attrs.has, _record_hook)
for _kind in _SCALARS:
    _converter.register_structure_hook(_kind, _scalar)
for _kind in (UUID, StrEnum):
    _converter.register_structure_hook(_kind, _word)
