"""dependency-injector's providers take any arguments. These hold each call against its signature."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from dependency_injector.providers import Provider, Singleton

P = ParamSpec("P")
T = TypeVar("T")


def single(make: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Provider[T]:
    """Calls `make` once, when its result is first needed."""
    return Singleton(make, *args, **kwargs)


def use(provider: Provider[T]) -> T:
    """A provider as an argument of `single`, typed as the value that will take its place."""
    return cast(T, provider)
