"""What commands share: the event loop, the services, and an answer for people or for scripts."""

import json
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import click
import uvloop
from attrs import frozen

from mailward.domain.shared.cursors import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from mailward.domain.shared.wire import to_wire
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.cli.terminal import harmless, table
from mailward.entrypoints.injection import supplied
from mailward.entrypoints.settings.environment import Settings, load_settings

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@frozen
class Answer:
    """`data` is for scripts, in the shape that the HTTP API gives it."""

    data: object
    text: str
    failed: bool = False

    def show(self, as_json: bool) -> None:
        click.echo(json.dumps(to_wire(self.data)) if as_json else harmless(self.text))
        if self.failed:
            raise click.exceptions.Exit(1)


def listing(page: Page[R], headings: Sequence[str], row: Callable[[R], Sequence[object]]) -> Answer:
    more = f"\n\nFor more, add --cursor={page.next_cursor}" if page.next_cursor else ""
    data = {"items": [to_wire(item) for item in page.items], "nextCursor": page.next_cursor}
    return Answer(data, table(headings, map(row, page.items)) + more)


def page_options(command: F) -> F:
    limit = click.option("--limit", type=click.IntRange(1, MAX_PAGE_SIZE), default=DEFAULT_PAGE_SIZE)
    return limit(click.option("--cursor", help="From the end of the page before.")(command))


def confirm(question: str, yes: bool) -> None:
    if not yes:
        click.confirm(harmless(question), abort=True, err=True)


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        uvloop.run(command(*args, **kwargs))

    return run


async def call_wired(settings: Settings, function: Callable[..., Awaitable[R]], /, **arguments: object) -> R:
    """Opens the installation, and hands the function the use cases and ports that its parameters name."""
    from mailward.entrypoints.wiring.container import open_services

    async with open_services(settings) as services:
        return await supplied(function, services.by_type())(**arguments)


def wired(command: Callable[..., Awaitable[object]]) -> Callable[..., None]:
    @wraps(command)
    async def run(**arguments: object) -> None:
        await call_wired(load_settings(), command, **arguments)

    return asynchronous(run)


def answering(command: Callable[..., Awaitable[Answer]]) -> Callable[..., None]:
    """A wired command whose answer is printed, with a --json option."""

    @wraps(command)
    async def run(as_json: bool, **arguments: object) -> None:
        (await command(**arguments)).show(as_json)

    return json_option(wired(run))
