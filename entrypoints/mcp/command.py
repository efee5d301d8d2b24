import asyncio
import re

import click

from mailward.entrypoints.settings.environment import load_settings


@click.command()
@click.option(
    "--url", envvar="MAILWARD_URL", show_envvar=True, help="The running server. By default, this machine's."
)
@click.option(
    "--key",
    envvar="MAILWARD_KEY",
    show_envvar=True,
    required=True,
    help="From `mailward key add`. Prefer the variable, since other users can see a command line.",
)
def mcp(url: str | None, key: str) -> None:
    """Serve an agent's tools over standard input and output, for an MCP client that cannot send a header."""
    if not (token := re.search(r"mw_[\w-]+", key, re.ASCII)):
        raise click.BadParameter("A key starts with mw_.", param_hint="--key")
    base = (url or load_settings().base_url).strip().rstrip("/").removesuffix("/mcp")
    if not re.match("https?://[^/]", base, re.IGNORECASE):
        raise click.BadParameter("It must start with http:// or https://.", param_hint="--url")
    from mailward.entrypoints.mcp.stdio import serve

    asyncio.run(serve(f"{base}/mcp", token[0]))
