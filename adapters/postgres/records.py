"""Records travel to and from PostgreSQL as JSON, so that any number of them fit in one statement."""

from collections.abc import Collection, Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeVar, cast
from uuid import UUID

from msgspec.json import Decoder, encode
from psycopg.types.json import Json

from mailward.adapters.tables import TABLES, check_fields, columns, key_name
from mailward.ports.store import Between, Containing, Not, OneOf, Order

R = TypeVar("R")


def from_json(kind: type[R], text: bytes | str) -> R:
    record: R = _decoder(cast(type, kind)).decode(text)
    return record


def all_from_json(kind: type[R], text: bytes) -> list[R]:
    records: list[R] = _decoder(cast(type, kind), many=True).decode(text)
    return records


@cache
def _decoder(kind: Any, *, many: bool = False) -> Decoder[Any]:
    return Decoder(list[kind] if many else kind)


def json_parameter(value: object) -> Json:
    return Json(value, dumps=encode)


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
def insertion(kind: type, *, replacing: bool) -> str:
    table = TABLES[kind].name
    key, *others = names = [column(kind, name) for name in columns(kind)]
    listed = ", ".join(names)
    text = f"INSERT INTO {table} ({listed}) SELECT {listed} FROM json_populate_recordset(NULL::{table}, $1)"
    changes = ", ".join(f"{name} = excluded.{name}" for name in others)
    return f"{text} ON CONFLICT ({key}) DO UPDATE SET {changes}" if replacing else text
