"""The command line. Commands import what they need when they run, so that help comes at once."""

import click

from mailward.entrypoints.cli import owners, serving
from mailward.entrypoints.cli.running import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mailward")
def main() -> None:
    """An email address for an AI agent that is safe to publish."""


for command in (serving.serve, serving.worker, owners.owner):
    main.add_command(command)
