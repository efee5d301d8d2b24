"""The built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("adapters", "domain", "entrypoints", "ports", "testing")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that leftovers of an earlier build cannot hide a missing file."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    (built,) = (copy / "dist").iterdir()
    return built


def test_the_wheel_holds_every_source_file_under_one_namespace(wheel):
    sources = {
        f"mailward/{path.relative_to(ROOT)}"
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == sources


@pytest.fixture
def python(wheel, tmp_path):
    venv.create(tmp_path / "venv")
    (packages,) = (tmp_path / "venv/lib").glob("*/site-packages")
    zipfile.ZipFile(wheel).extractall(packages)
    # The dependencies only: a folder named like this has its own .pth files, and so the checkout, ignored.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return tmp_path / "venv/bin/python"


def test_the_manuals_agent_passes_the_manuals_test(python, tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "own", ignore=shutil.ignore_patterns("__pycache__"))
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MAILWARD_DATABASE_URL": "not usable"}
    done = subprocess.run(
        [python, "-m", "pytest", "-p", "mailward"],
        cwd=tmp_path / "own",
        env=os.environ | only_ours,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "4 passed" in done.stdout, done.stdout + done.stderr


def test_the_demo_runs_from_the_wheel_and_leaves_the_users_data_alone(python, tmp_path):
    start = "from mailward.entrypoints import main; assert 'venv/lib' in main.__file__; main.main()"
    own = {"MAILWARD_DATA_DIR": str(tmp_path / "own"), "MAILWARD_TRANSPORT": "smtp://127.0.0.1:9"}
    own |= {"MAILWARD_MODEL": "openai:own", "MAILWARD_MODEL_URL": "http://127.0.0.1:9"}

    done = subprocess.run(
        [python, "-c", start, "demo", "--exit"],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if not name.startswith("MAILWARD_")} | own,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert done.returncode == 0, done.stderr
    heading, order, follow_up, forged, injection, automatic, gap, refund, cost = done.stdout.split("\n\n")
    assert "not a language model" in heading
    assert "reply to buyer@customer.example alone (sent)" in order
    assert "within two working days" in order and "Change address" in follow_up
    assert "joins their thread" in follow_up
    assert "quarantined: Nothing proves" in forged
    assert "refused: to: unknown field" in injection
    assert "reply to visitor@stranger.example alone" in injection
    assert "A-1234" not in injection
    assert "quarantined: This is automatic mail" in automatic
    assert "No article answers this" in gap
    assert "handed this thread to you" in refund and "A colleague will answer" in refund
    assert cost.startswith("The runs cost $0.0") and "made-up price" in cost
    assert not (tmp_path / "own").exists()
