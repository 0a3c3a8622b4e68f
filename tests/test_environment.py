"""The package in new processes: read-only installs, cold and damaged caches, missing extras."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import drift_sklearn
from drift_sklearn import RiverDetector
from drift_sklearn.plotting import DriftDisplay

FIT = (
    "from drift_sklearn.learners import OnlineLogistic;"
    "print(OnlineLogistic().fit([[1.0]] * 9, [[1, 0]] * 9).predict([[1.0]]))"
)


def start(program, cwd=None, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", program], cwd=cwd, env=environment, **pipes)


def printed(process):
    return process.communicate(timeout=300)[0].strip()


@pytest.mark.slow
def test_nothing_needs_to_be_writable(tmp_path):
    # A file where each cache folder belongs stops even a user who ignores permissions.
    source, package = Path(drift_sklearn.__file__).parent, tmp_path / "drift_sklearn"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    program = f"{FIT}; import drift_sklearn; print(drift_sklearn.__path__[0])"
    process = start(program, cwd=tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home))
    assert printed(process).splitlines() == ["[[1 0]]", str(package)]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_two_processes_share_a_cold_cache_and_damage_to_it_heals(tmp_path):
    def fit():
        return start(FIT, NUMBA_CACHE_DIR=str(tmp_path))

    assert [printed(process) for process in [fit(), fit()]] == ["[[1 0]]"] * 2
    for pattern in ("*.nbc", "*.nbi"):
        damaged = max(tmp_path.rglob(pattern), key=lambda path: path.stat().st_size)
        damaged.write_bytes(damaged.read_bytes()[:40])
        assert printed(fit()) == "[[1 0]]"
    assert damaged.stat().st_size > 40


@pytest.mark.slow
def test_kernels_also_run_as_plain_python():
    program = (
        "import numpy; numpy.seterr(over='ignore');"  # hashes wrap around on purpose
        "from drift_sklearn import *; from drift_sklearn.datasets import make_drifting_stream;"
        "s = make_drifting_stream(900, n_features=8, n_labels=4, noise=0.3, drift_points=[600],"
        "random_state=0);"
        "detector = AnyOf([('a', LD3(100)), ('b', CSDD()), ('c', LabelScan())]);"
        "print(*DriftAwareMultiLabel(None, detector).fit(s.data, s.target).drift_events_)"
    )
    plain, compiled = start(program, NUMBA_DISABLE_JIT="1"), start(program)
    assert "took over" in (expected := printed(compiled))
    assert printed(plain) == expected


def test_importing_loads_no_extra():
    program = (
        "import sys, drift_sklearn.datasets, drift_sklearn.evaluation, drift_sklearn.plotting;"
        "print({'matplotlib', 'river', 'dask', 'skmultilearn'} & sys.modules.keys())"
    )
    assert printed(start(program)) == "set()"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(sys.modules, "river.base", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        DriftDisplay.from_correlations([0.9, 1.0])
    with pytest.raises(ImportError, match="'river' extra"):
        RiverDetector(None).update([[1]], [[1]])


def test_a_package_imports_only_from_those_below_it_in_the_manual():
    root = Path(drift_sklearn.__file__).parent
    page = (root.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = re.findall(r"^\| (`.*?`) \|", page.split("## Packages")[1].split("\n## ")[0], re.M)
    levels = {name: level for level, row in enumerate(table) for name in re.findall(r"\w+", row)}
    assert levels.keys() == {path.parent.name for path in root.glob("*/__init__.py")}
    for path in root.glob("*/**/*.py"):
        package, *rest = path.relative_to(root).parts
        outside = rf"^from \.{{{len(rest) + 1}}}(\w+)"
        for imported in re.findall(outside, path.read_text(encoding="utf-8"), re.M):
            assert levels[imported] > levels[package], path
