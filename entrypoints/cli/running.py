"""What all commands share: the event loop, and one line for an error."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec

import click

from mailward.domain.errors import Refusal

P = ParamSpec("P")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(refusal.message) from refusal


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import uvloop

        uvloop.run(command(*args, **kwargs))

    return run
