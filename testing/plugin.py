"""The pytest plug-in."""

import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from mailward.testing.kit import Mailward

pytest.register_assert_rewrite("mailward.adapters.providers.testing")


@pytest.fixture
def mailward() -> Iterator["Mailward"]:
    """A fresh Mailward in memory, with one inbox that admits everybody and holds no reply."""
    # Importing makes many objects and no garbage, and collecting meanwhile takes a good part of its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        from mailward.testing.kit import Mailward
    finally:
        if collecting:
            gc.enable()
    with Mailward() as served:
        yield served
