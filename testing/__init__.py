"""Mailward in memory, for the tests of your own agent. See docs/testing.md.

Every pytest run imports this package, so the product is loaded only when a test asks for it.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mailward.testing.kit import Mailward

__all__ = ["Mailward"]


def __getattr__(name: str) -> object:
    if name != "Mailward":
        raise AttributeError(name)
    from mailward.testing.kit import Mailward

    return Mailward
