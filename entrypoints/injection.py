"""A handler names the use cases and ports that it needs in the types of its parameters."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar, get_type_hints

R = TypeVar("R")

# What can be handed out, each under its type.
Parts = Mapping[object, object]


def supplied(handler: Callable[..., R], parts: Parts) -> Callable[..., R]:
    """The handler with those parameters filled in. The rest must be given by name."""
    types = get_type_hints(handler)
    return partial(
        handler, **{name: parts[kind] for name, kind in types.items() if name != "return" and kind in parts}
    )
