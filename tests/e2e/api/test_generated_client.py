"""The manual's typed client, generated from a running server's document."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.mails import CUSTOMER
from tests.support.product import wait_for

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
PROGRAMS = Path(sys.executable).parent


def run(folder, *command, **settings):
    environment = os.environ | {"PATH": str(PROGRAMS), "NO_PROXY": "127.0.0.1", **settings}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_generated_client_passes_mypy_and_answers_a_mail(product, tmp_path):
    desk = product.desk("mcp", replyPolicy="auto")
    product.send(desk, subject="a lamp")
    document = desk.api.ok("GET", "/openapi.json")
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    options = ("--path", "openapi.json", "--config", EXAMPLES / "client.yaml", "--fail-on-warning")
    folder = tmp_path / "mailward-client"

    run(tmp_path, "openapi-python-client", "generate", *options)
    shutil.copy(EXAMPLES / "typed_client.py", folder)
    run(folder, "mypy", "--strict", ".")
    run(folder, sys.executable, "typed_client.py", MAILWARD_URL=product.url, MAILWARD_KEY=desk.key().token)

    (sent,) = wait_for(lambda: product.relay.received)
    assert sent.recipients == (CUSTOMER,)
    assert sent.message.get_content().strip() == "Thank you for your mail about a lamp."
    models = "".join(path.read_text() for path in folder.glob("mailward_client/models/*.py"))
    made_up = set(re.findall(r"^class (\w+)", models, re.MULTILINE)) - set(document["components"]["schemas"])
    # Only a look-up's result has no record to describe it.
    assert {name for name in made_up if "Response" in name} == {"CallActionResponse200"}
