import os
import re
import subprocess
from pathlib import Path

from tests.support.product import MAILWARD, Product, replies_to_the_mail
from tests.support.servers.model_server import ModelServer

PAGE = Path(__file__).parents[2] / "docs" / "quick-start.md"


def test_the_quick_starts_commands_work_as_written(tmp_path):
    settings, serve, *commands = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert serve == "mailward serve\n"

    with ModelServer(replies_to_the_mail) as model:
        exported = re.findall(
            r"export MAILWARD_(\w+)=(\S+)", settings.replace("http://localhost:11434/v1", model.url)
        )
        with Product(
            tmp_path / "data", domain=None, **{name.lower(): value for name, value in exported}
        ) as product:
            path = f"{Path(MAILWARD).parent}{os.pathsep}{os.environ['PATH']}"
            done = subprocess.run(
                ["bash", "-e", "-c", "".join(commands)],
                env=product.environment() | {"PATH": path},
                capture_output=True,
                text=True,
                timeout=120,
            )

    assert done.returncode == 0, done.stderr
    assert "/signin?token=" in product.output
    for promised in ("It ships today.", "not_delivered", "claude mcp add"):
        assert promised in done.stdout
    (reply,) = (tmp_path / "data" / "undelivered" / "new").iterdir()
    assert "It ships today." in reply.read_text()
