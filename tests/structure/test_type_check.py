"""Mistakes at the joints, each made in a copy of the source, must fail the type check."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The file that is changed, the change, and where the type check should complain of what.
MISTAKES = {
    "a renamed port method": (
        "adapters/memory/transport.py",
        "def check(",
        "def verify(",
        "conformance.py.*MemoryTransport",
    ),
    "a renamed method on an adapter that is loaded by name": (
        "adapters/providers/services/imap.py",
        "def run(",
        "def poll(",
        "conformance.py.*ImapSource",
    ),
    "swapped constructor arguments": (
        "entrypoints/wiring/container.py",
        "use(mail_reader), use(sender_check)",
        "use(sender_check), use(mail_reader)",
        'container.py.*"SenderCheck"; expected "MailReader"',
    ),
    "a misspelt filter": (
        "domain/usecases/accounts/sign_in.py",
        "email=address",
        "emial=address",
        'sign_in.py.*no field "emial"',
    ),
    "a misspelt filter that is passed around": (
        "domain/usecases/runs/scope.py",
        "also(thread_key=",
        "also(thread=",
        'scope.py.*no field "thread"',
    ),
    "a filter value of the wrong type": (
        "domain/usecases/accounts/owners.py",
        "Owner, email=email",
        "Owner, email=points",
        "owners.py.*never equals",
    ),
    "a misspelt field in a sum": (
        "domain/usecases/mailbox/catch_up.py",
        '"unread"',
        '"unraed"',
        'catch_up.py.*field of "Tally"',
    ),
    "a misspelt filter in generic code": (
        "domain/usecases/shared/core.py",
        "record_id, owner_id=",
        "record_id, ownr_id=",
        'core.py.*no field "ownr_id"',
    ),
    "a wrong value inside a condition": (
        "domain/usecases/workflows/starts.py",
        "Not(WorkflowState.SKIPPED)",
        'Not("skiped")',
        "starts.py.*never equals",
    ),
    "a view with a field that nothing gives": (
        "entrypoints/views/accounts.py",
        "paid_points: int",
        "points: int",
        'admin.py.*"OwnerView.points"',
    ),
    "a state changed outside its module": (
        "domain/usecases/intake/triage.py",
        "mail_states.discard(mail, work.now)",
        "evolve(mail, status=Status.DISCARDED)",
        'triage.py.*changes "InboundEmail.status"',
    ),
    "a store query in an entrypoint": (
        "entrypoints/http/money.py",
        "    return await shown_points(",
        "    async with core.store.read() as reader:\n        await reader.count(Entry)\n"
        "    return await shown_points(",
        "http/money.py.*no store query",
    ),
}


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    copy = tmp_path_factory.mktemp("mistakes")
    source = copy / "build/typing/mailward"
    for folder in ("adapters", "domain", "entrypoints", "ports"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copytree(ROOT / "tools", copy / "tools")
    shutil.copy(ROOT / "pyproject.toml", copy)
    for name, old, new, _ in MISTAKES.values():
        text = (source / name).read_text()
        assert old in text, name
        (source / name).write_text(text.replace(old, new))
    command = [sys.executable, "-m", "mypy", "--config-file", copy / "pyproject.toml", "-p", "mailward"]
    return subprocess.run(command, cwd=source.parent, capture_output=True, text=True).stdout


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_type_check_finds(mistake, complaints):
    assert re.search(MISTAKES[mistake][-1], complaints), complaints
