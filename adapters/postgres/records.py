"""Records travel to and from PostgreSQL as JSON, so that any number of them fit in one statement."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from enum import Enum
from functools import cache, lru_cache
from operator import attrgetter, itemgetter
from typing import Any, TypeVar, cast
from uuid import UUID

import orjson
from attrs import AttrsInstance, fields
from cattrs import Converter
from psycopg.types.json import Json

from mailward.adapters.tables import TABLES, check_fields, columns, key_name
from mailward.domain.shared.wire import without_none
from mailward.ports.store import Between, Containing, Not, OneOf, Order

R = TypeVar("R")

# The same few ids come back in row after row.
_uuid = lru_cache(4_096)(UUID)
_AS_THEY_COME = (str, int, bool)


def _row_reader(kind: type[R]) -> Callable[[dict[str, Any], object], R]:
    """A row has every field and no other, so only the values that JSON cannot hold need any work."""
    kinds = {each.name: without_none(each.type) for each in fields(cast(type[AttrsInstance], kind))}
    hooks = [
        (at, inner, _converter.get_structure_hook(inner))
        for at, inner in enumerate(kinds.values())
        if inner not in _AS_THEY_COME
    ]
    in_order = itemgetter(*kinds)

    def read(row: dict[str, Any], _: object) -> R:
        # By position, since matching 40 keywords that came from JSON takes longer than all the rest.
        values = list(in_order(row))
        for at, inner, hook in hooks:
            if (value := values[at]) is not None:
                values[at] = hook(value, inner)
        return kind(*values)

    return read


def _member_finder(kind: type[Enum]) -> Callable[[object, object], Enum]:
    members = {each.value: each for each in kind}
    return lambda value, _: members[value]


_converter = Converter(detailed_validation=False)
_converter.register_structure_hook(UUID, lambda text, _: _uuid(text))
_converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
_converter.register_structure_hook_factory(
    lambda kind: isinstance(kind, type) and issubclass(kind, Enum), _member_finder
)
_converter.register_structure_hook_factory(TABLES.__contains__, _row_reader)


def from_rows(kind: type[R], rows: list[Any] | None) -> list[R]:
    structure = _converter.get_structure_hook(kind)
    return [structure(row, kind) for row in rows or ()]


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_as_row)


def json_parameter(value: object) -> Json:
    return Json(value, dumps=to_json)


def _as_row(record: object) -> dict[str, object]:
    kind: type = type(record)
    return dict(zip(columns(kind), _values(kind)(record), strict=True))


@cache
def _values(kind: type) -> Callable[[object], Any]:
    return attrgetter(*columns(kind))


class Parameters:
    """Collects a statement's values, and gives each its placeholder."""

    def __init__(self) -> None:
        self.values: list[object] = []

    def __call__(self, value: object) -> str:
        # Constants of the code are written out, so that partial indexes can match them.
        if isinstance(value, Enum):
            return _literal(value)
        if isinstance(value, bool):
            return str(value)
        self.values.append(value)
        return f"${len(self.values)}"


@cache
def _literal(constant: Enum) -> str:
    return f"'{constant.value}'"


@cache
def column(kind: type, name: str) -> str:
    check_fields(kind, [name])
    return f'"{name}"'


def conditions(kind: type, where: Mapping[str, object], bind: Parameters, alias: str = "t") -> str:
    parts = [_condition(f"{alias}.{column(kind, name)}", wanted, bind) for name, wanted in where.items()]
    return " AND ".join(parts) or "true"


def _condition(name: str, wanted: object, bind: Parameters) -> str:
    match wanted:
        case None:
            return f"{name} IS NULL"
        case Not(None):
            return f"{name} IS NOT NULL"
        case Not(int(number)):
            return f"{name} <> {number}"
        case Not(value):
            return f"{name} <> {bind(value)}"
        case Containing(text):
            return f"strpos(lower({name}), lower({bind(text)})) > 0"
        case Between(start, end):
            bounds = [
                f"{name} {sign} {bind(at)}" for sign, at in ((">=", start), ("<", end)) if at is not None
            ]
            return " AND ".join(bounds) or f"{name} IS NOT NULL"
        case OneOf(values):
            if isinstance(next(iter(values), None), Enum):
                return f"{name} IN ({', '.join(map(bind, values))})"
            return f"{name} = ANY({_array(values, bind)})" if values else "false"
    return f"{name} = {bind(wanted)}"


def _array(values: Collection[Any], bind: Parameters) -> str:
    if isinstance(next(iter(values)), UUID):
        return f"{bind('{' + ','.join([each.hex for each in values]) + '}')}::uuid[]"
    return bind(list(values))


def selection(
    kind: type,
    order: Order | None,
    where: Mapping[str, object],
    bind: Parameters,
    without: Collection[object] = (),
) -> str:
    """What follows the select list. `without` has the keys of records to leave out."""
    text = f"FROM {TABLES[kind].name} t WHERE {conditions(kind, where, bind)}"
    if without:
        text += f" AND t.{column(kind, key_name(kind))} <> ALL({_array(without, bind)})"
    if order is None:
        return text
    keys = [column(kind, name) for name in order.by]
    sign, direction = ("<", " DESC") if order.descending else (">", "")
    if order.after is not None:
        text += f" AND ({', '.join(keys)}) {sign} ({', '.join(map(bind, order.after))})"
    if keys:
        text += f" ORDER BY {', '.join(key + direction for key in keys)}"
    return f"{text} LIMIT {order.limit:d}"


@cache
def insertion(kind: type, placeholder: str, *, replacing: bool) -> str:
    table = TABLES[kind].name
    key, *others = names = [column(kind, name) for name in columns(kind)]
    listed = ", ".join(names)
    text = (
        f"INSERT INTO {table} ({listed}) "
        f"SELECT {listed} FROM json_populate_recordset(NULL::{table}, {placeholder}::json)"
    )
    changes = ", ".join(f"{name} = excluded.{name}" for name in others)
    return f"{text} ON CONFLICT ({key}) DO UPDATE SET {changes}" if replacing else text
