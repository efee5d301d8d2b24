"""Turning records into what callers see."""

from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from attrs import fields_dict

from mailward.domain.usecases.shared.paging import Page

R = TypeVar("R")
V = TypeVar("V")
_Pick = Callable[[Any], Any]


def view(kind: type[V], *records: object, **given: Any) -> V:
    """Each field that is not given comes from the first record that has it. The rest stays private.

    `make check` works the same out from the types, and refuses a field that is missing or does not fit.
    """
    shape: type = kind
    getters, in_order = _recipe(shape, tuple(map(type, records)), tuple(given))
    values = list(given.values())
    for getter, record in zip(getters, records, strict=True):
        values += getter(record)
    return kind(*in_order(values))


@cache
def _recipe(kind: type, record_kinds: tuple[type, ...], given: tuple[str, ...]) -> tuple[list[_Pick], _Pick]:
    """What to take from each record, and how to put all values in the order of the view's fields."""
    wanted, names, getters = fields_dict(kind), list(given), []
    if unknown := set(given) - wanted.keys():
        raise TypeError(f"{kind.__name__} has no field {min(unknown)}")
    for each in record_kinds:
        taken = [name for name in fields_dict(each) if name in wanted and name not in names]
        getters.append(_picker(attrgetter, taken))
        names += taken
    return getters, _picker(itemgetter, [names.index(name) for name in wanted])


def _picker(getter: Callable[..., Any], keys: list[Any]) -> _Pick:
    """The standard getters give a tuple only for two keys or more."""
    return getter(*keys) if len(keys) > 1 else lambda source: [getter(key)(source) for key in keys]


def page_of(page: Page[R], show: Callable[[R], V]) -> Page[V]:
    return Page(tuple(map(show, page.items)), page.next_cursor)


def whole(records: Iterable[R], show: Callable[[R], V]) -> Page[V]:
    return Page(tuple(map(show, records)))
