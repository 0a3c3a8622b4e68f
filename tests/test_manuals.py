"""The code in the README and the manual: today's, and that of each release."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|output)\n(.*?)^```", re.S | re.M)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
RELEASES = {"0.1.0": "390d621", "0.2.0": "933ef83"}


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Run a page's code, and list what it printed beside what the page says."""

    def run(page):
        monkeypatch.setitem(sys.modules, "manual", ModuleType("manual"))  # so its classes pickle
        pairs, printed = [], ""
        for kind, text in BLOCK.findall(page):
            if kind == "python":
                exec(text, vars(sys.modules["manual"]))
                printed = capsys.readouterr().out
            else:
                pairs.append((printed, text))
        return pairs

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_runs_and_prints_what_it_says(page, run):
    for printed, said in run(page.read_text(encoding="utf-8")):
        assert printed.split() == said.split()


def git(*arguments):
    return subprocess.check_output(["git", "-C", ROOT, *arguments], encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_code_of_a_released_manual_still_runs(release, run):
    """Its figures may have moved since. No upgrade step in the changelog touches this code."""
    try:
        paths = git("ls-tree", "-r", "--name-only", RELEASES[release], "README.md", "docs").split()
    except (OSError, subprocess.CalledProcessError):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the git history is absent")
    pages = [git("show", f"{RELEASES[release]}:{path}") for path in paths if path.endswith(".md")]
    pairs = [pair for page in pages for pair in run(page)]
    assert len(pairs) >= 9
    assert [len(printed.splitlines()) > 0 for printed, _ in pairs] == [True] * len(pairs)
