"""Whole answers a second, beside version 0.1.0, which is built from this repository's history."""

import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks import agents
from tests.benchmarks.rig import note
from tests.support.product import Product

COMMIT = "8c9e455"
ROUNDS, MAILS_IN_A_ROUND = 3, 500
_ROOT = Path(__file__).parents[2]


def program():
    """None in a copy without that commit."""
    folder = _ROOT / "build" / COMMIT
    if not folder.exists():
        source = subprocess.run(["git", "archive", COMMIT], cwd=_ROOT, capture_output=True, check=False)
        if source.returncode:
            note(f"commit {COMMIT} is not in this copy, so answers have no ratio")
            return None
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=source.stdout, check=True)
    sync = [_ROOT / ".tools/bin/uv", "sync", "--quiet", "--locked", "--no-dev", "--python", sys.executable]
    subprocess.run([*sync, "--compile-bytecode"], cwd=folder, check=True)
    return str(folder / ".venv/bin/mailward")


def answers_per_second(folder, settings):
    """Ours and the first release's. Each has a new database, is warmed up, and then they take turns."""
    programs = {"ours": None} | ({"first": first} if (first := program()) else {})
    seconds = Counter()
    with ExitStack() as stack:
        products = {
            name: stack.enter_context(Product(folder / name, program=each, **settings))
            for name, each in programs.items()
        }
        for product in products.values():
            agents.lift_limits(product)
            agents.answering_seconds(product, 100, seed=10)
        for seed in range(ROUNDS):
            for name, product in products.items():
                seconds[name] += agents.answering_seconds(product, MAILS_IN_A_ROUND, seed)
    return [
        ROUNDS * MAILS_IN_A_ROUND / seconds[name] if name in seconds else None for name in ("ours", "first")
    ]
