import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import streamtrack
from streamtrack.cli import run

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


def pytest_sessionstart():
    """A stale extension would hide an edited source file."""
    package = Path(streamtrack.__file__).parent
    if package.parent != ROOT:
        return
    for built in package.rglob("*.so"):
        source = built.with_name(built.name.split(".")[0] + ".py")
        if source.exists() and source.stat().st_mtime > built.stat().st_mtime + 1:
            pytest.exit(f"{built.name} is older than its source: rebuild with `pip install -e .`", 1)


@pytest.fixture
def public_data():
    """The folder of public recordings that docs/accuracy.md lists. They are not part of the project."""
    folder = Path(os.environ.get("STREAMTRACK_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public recordings are absent: set STREAMTRACK_DATA to their folder")
    return folder


@pytest.fixture
def cli(capsys):
    """Run a command in this process; the result has `status`, `out` and `err`."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
