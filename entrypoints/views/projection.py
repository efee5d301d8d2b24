"""Turning records into what callers see."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from attrs import fields_dict

from mailward.domain.usecases.shared.paging import Page

R = TypeVar("R")
V = TypeVar("V")


def view(kind: type[V], *records: object, **given: Any) -> V:
    """Each field that is not given comes from the first record that has it. The rest stays private.

    `make check` works the same out from the types, and refuses a field that is missing or does not fit.
    """
    shape: type = kind
    sources = _sources(shape, tuple(map(type, records)), tuple(given))
    return kind(**{name: getattr(records[at], name) for name, at in sources}, **given)


@cache
def _sources(kind: type, record_kinds: tuple[type, ...], given: tuple[str, ...]) -> list[tuple[str, int]]:
    return [
        (name, [name in fields_dict(each) for each in record_kinds].index(True))
        for name in fields_dict(kind)
        if name not in given
    ]


def page_of(page: Page[R], show: Callable[[R], V]) -> Page[V]:
    return Page(tuple(map(show, page.items)), page.next_cursor)


def whole(records: Iterable[R], show: Callable[[R], V]) -> Page[V]:
    return Page(tuple(map(show, records)))
