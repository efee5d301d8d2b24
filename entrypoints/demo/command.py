from pathlib import Path

import click

from mailward.entrypoints.cli.running import asynchronous


@click.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop after the report, and leave no mailbox open.")
@click.option(
    "--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder to keep the data in."
)
@click.option("--own-model", is_flag=True, help="Answer with MAILWARD_MODEL, at its price.")
@asynchronous
async def demo(then_exit: bool, keep: Path | None, own_model: bool) -> None:
    """See it work, with no key, DNS or network. It never touches your own data."""
    from mailward.entrypoints.demo.tour import run_demo

    await run_demo(click.echo, keep, stay_open=not then_exit, own_model=own_model)
