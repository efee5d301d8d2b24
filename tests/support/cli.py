"""The command line in this process, which spares each call the start of an interpreter."""

import json
import os

from click.testing import CliRunner

from mailward.entrypoints.main import main


class Cli:
    """Takes a Product's settings, whether or not it is running."""

    def __init__(self, product, **settings):
        ambient = {name: None for name in os.environ if name.startswith("MAILWARD_")}
        self.runner = CliRunner(env=ambient | product.environment(**settings), catch_exceptions=False)

    def __call__(self, *arguments, stdin=None):
        # As on a terminal, where click leaves escape sequences in.
        return self.runner.invoke(main, list(map(str, arguments)), input=stdin, color=True)

    def text(self, *arguments, stdin=None):
        done = self(*arguments, stdin=stdin)
        assert done.exit_code == 0, done.output
        return done.stdout

    def json(self, *arguments, stdin=None):
        return json.loads(self.text(*arguments, "--json", stdin=stdin))

    def refusal(self, *arguments, stdin=None):
        done = self(*arguments, stdin=stdin)
        assert (done.exit_code, done.stdout) == (1, ""), done.output
        (line,) = done.stderr.splitlines()
        return line
