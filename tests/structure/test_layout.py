import inspect
import pkgutil
import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import mailward.ports
from mailward.adapters import conformance
from mailward.domain.inboxes import mail_states
from mailward.domain.replies import reply_states
from mailward.ports.knowledge import LibraryChanges
from mailward.ports.store import Dated, Owned

ROOT = Path(__file__).parents[2]


def test_no_folder_has_more_than_20_modules():
    folders = ("adapters", "domain", "entrypoints", "ports", "testing", "tests")
    sizes = Counter(path.parent for name in folders for path in (ROOT / name).rglob("[!_]*.py"))
    assert sizes.most_common(1)[0][1] <= 20, sizes.most_common(3)


def test_every_port_has_its_adapters_checked():
    modules = [
        import_module(f"mailward.ports.{each.name}") for each in pkgutil.iter_modules(mailward.ports.__path__)
    ]
    ports = {
        kind
        for module in modules
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if kind.__module__ == module.__name__ and getattr(kind, "_is_protocol", False)
    }
    assert {each.__args__[0].__args__[0] for each in conformance.__annotations__.values()} == ports - {
        Dated,
        LibraryChanges,
        Owned,
    }


@pytest.mark.parametrize(
    ("heading", "table"), [("mail", mail_states.TRANSITIONS), ("reply", reply_states.TRANSITIONS)]
)
def test_a_state_diagram_has_every_state_and_only_allowed_moves(heading, table):
    diagram = (
        (ROOT / "docs/architecture.md").read_text().split(f"## The life of a {heading}")[1].split("```")[1]
    )
    arrows = set(re.findall(r"(\w+) --> (\w+)", diagram))
    assert {state for arrow in arrows for state in arrow} == set(table)
    assert arrows <= {(old, new) for old in table for new in table[old]}
