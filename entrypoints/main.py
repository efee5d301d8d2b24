"""The command line. A command's module is imported only when it is called, so that help comes at once."""

import atexit
import gc
import signal
from functools import partial
from importlib import import_module
from typing import Any

import click

from mailward.domain.errors import Refusal
from mailward.entrypoints.cli.terminal import harmless

# For each command: where it is, and what it is for.
COMMANDS = {
    "Running": {
        "serve": ("server.commands.serve", "Run HTTP, SMTP and a worker."),
        "worker": ("server.commands.worker", "Run a worker alone."),
        "demo": ("demo.command.demo", "See it work, with no key, DNS or network."),
        "login": ("cli.owners.login", "Print a link that signs you in."),
    },
    "Agents and their mail": {
        "agent": ("cli.agents.agent", "Add, change and delete agents."),
        "inbox": ("cli.inboxes.inbox", "Allowlist, instructions, reply policy and address."),
        "knowledge": ("cli.knowledge.knowledge", "Articles, files and help sites to answer from."),
        "alias": ("cli.inboxes.alias", "Addresses such as support@."),
        "key": ("cli.agents.key", "Keys for MCP and HTTP."),
        "mcp": ("mcp.command.mcp", "Serve an agent's tools to an MCP client over stdio."),
        "mail": ("cli.mail.mail", "List and read mail, or send a test."),
        "thread": ("cli.threads.thread", "Take a thread over, answer it yourself, or resolve it."),
        "rehearse": ("cli.rehearsals.rehearse", "See what the agent would answer, and send nothing."),
        "quarantine": ("cli.mail.quarantine", "Release or discard held mail."),
        "approvals": ("cli.replies.approvals", "Approve or reject drafts."),
        "stats": ("cli.oversight.stats.stats", "Who answered the mail, how fast, and at what cost."),
        "alerts": ("cli.oversight.alerts.alerts", "Who is told when something waits."),
        "import": ("cli.history.import_mail", "Bring in an existing mailbox as history."),
        "export": ("cli.history.export_mail", "Write an inbox's mail out."),
        "suppressions": ("cli.replies.suppressions", "Addresses that get no replies."),
    },
    "Owners and money": {
        "owner": ("cli.owners.owner", "Owners, their tokens and passwords."),
        "member": ("cli.members.member", "The people who share an owner's account."),
        "points": ("cli.money.points", "Balances, grants and reversals."),
        "budget": ("cli.money.budget", "Model spending."),
        "settings": ("cli.limits.settings", "Prices and limits, changed without a restart."),
    },
    "Operations": {
        "doctor": ("cli.doctor.doctor", "Check the database, sources, transport, model and DNS."),
        "model": ("cli.backlogs.model", "Whether the model is paused, and lifting that."),
        "oauth": ("cli.oauth.oauth", "Get a token for a Google or Microsoft 365 mailbox."),
        "dkim": ("cli.doctor.dkim", "Make a signing key, and print its DNS record."),
        "backup": ("cli.data.backup", "Write the database to a file."),
        "restore": ("cli.data.restore", "Fill an empty database from a backup."),
        "erase": ("cli.data.erase", "Delete all mail with one correspondent."),
    },
}
_PLACES = {name: place for section in COMMANDS.values() for name, (place, _) in section.items()}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Singular and plural mean the same."""
        typed = cmd_name.lower()
        for name in (typed, f"{typed}s", typed.removesuffix("s"), typed.removesuffix("es")):
            if name in _PLACES:
                module, _, attribute = _PLACES[name].rpartition(".")
                command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
                return command
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, purpose) for name, (_, purpose) in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # By default, the collector runs hundreds of times during the imports, and several for each mail.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        # Taking the modules apart would hold up the exit by a tenth of a second.
        atexit.register(gc.freeze)
        # Like Ctrl-C, so that a command that is stopped still cleans up and stops the embedded database.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        ctx.call_on_close(partial(signal.signal, signal.SIGTERM, before))
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            from mailward.entrypoints.cli.refusals import worded

            raise click.ClickException(harmless(" ".join(worded(refusal).split()))) from refusal


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mailward")
def main() -> None:
    """An email address for an AI agent that is safe to publish."""
