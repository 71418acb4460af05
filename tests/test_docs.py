"""The manual's snippets and commands, the docstrings' examples and the short example programs all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import streamtrack
import streamtrack.adapters

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = sorted(
    {
        module.name
        for package in (streamtrack, streamtrack.adapters)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        if "._" not in module.name and "spark" not in module.name and ".cli" not in module.name
    }
)


def snippets(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [block for block in blocks if not block.startswith("# needs Spark")]  # the Spark tests run those


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "snippet"}
    for block in snippets(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_manual_is_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) < 17_000


@pytest.mark.slow
def test_the_guide_runs_on_the_sample_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "sample_data.py"), run_name="__main__")
    guide = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    Path("rules.toml").write_text(re.search(r"```toml\n(.*?)```", guide, re.S)[1])
    commands = re.findall(r"^    streamtrack (.*)", guide, re.M)
    # The others need the reader's own engines, or a Prometheus.
    commands = [each for each in commands if "m.json" not in each and not each.endswith("rules.toml")]
    assert len(commands) > 8
    for command in commands:
        done = subprocess.run(f'"{sys.executable}" -m streamtrack {command}', shell=True, capture_output=True)
        assert done.returncode == 0, (command, done.stderr)


def test_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 30


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("monitoring_loop", [r"2026-05-1[67] .*expected to pass", r"2026-05-1[89] .*has passed"]),
        ("replay", [r"A fell below 1.4 at 1[45]\d", "600 rows read", r"B has [34]\d left", r"C has (9|10)\d left"]),
    ],
)
def test_examples(name, lines, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    for pattern, line in zip(lines, capsys.readouterr().out.splitlines(), strict=True):
        assert re.match(pattern, line), line
