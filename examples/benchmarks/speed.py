"""Speed, beside Vowpal Wabbit and between our own paths. Each ratio is of CPU time in one run."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from streams import dated, load, resample
from tables import best_times, print_sections, table
from tags import tag_scores
from vowpalwabbit import Workspace

from drift_sklearn import AllRound, DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

VW = "--loss_function logistic --quiet"


def vw_lines(labels, features):
    return [
        f"{','.join(map(str, on))} | {' '.join(words)}"
        for on, words in zip(labels, features, strict=True)
    ]


def vw_run(options):
    return lambda: Workspace(f"{VW} {options}").finish()


def against_vw(name, folder, n_single=2400):
    """Each side gets its rows ready made, and predicts each row before it learns it."""
    X, Y = load(name)
    features = (
        [f"{j}:{value:g}" for j, value in zip(row.indices, row.data, strict=True)]
        for row in sparse.csr_matrix(X)
    )
    lines, model = vw_lines(map(np.flatnonzero, Y), features), f"--multilabel_oaa {Y.shape[1]}"
    (path := folder / name).write_text("\n".join(lines) + "\n")
    rows = [(X[i : i + 1], Y[i : i + 1]) for i in range(min(n_single, len(Y)))]

    def their_calls():
        workspace = Workspace(f"{VW} {model}")
        for line in lines[: len(rows)]:
            workspace.predict(line)
            workspace.learn(line)
        workspace.finish()

    def our_calls():
        ours = DriftAwareMultiLabel().partial_fit(*rows[0])
        for x, y in rows[1:]:
            ours.predict(x)
            ours.partial_fit(x, y)
        return ours.drift_events_  # so that no work is left undone

    empty, their_loop, fit, theirs, ours = best_times(
        vw_run(model),
        vw_run(f"{model} -d {path} --cache_file {path}.cache"),
        lambda: DriftAwareMultiLabel().fit(X, Y),
        their_calls,
        our_calls,
    )
    return (
        name,
        *pair(fit / len(Y), (their_loop - empty) / len(Y)),
        *pair(ours / len(rows), (theirs - empty) / len(rows)),
    )


def pair(ours, theirs):
    return f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{theirs / ours:.2f}"


def vowpal_wabbit():
    header = [
        "",
        "`fit`, µs a row",
        "VW's loop",
        "Speed-up",
        "One-row calls, µs a row",
        "VW's calls",
        "Speed-up",
    ]
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            against_vw(name, Path(folder)) for name in ("yeast", "tmc2007-500", "ohsumed", "enron")
        )
        table("Against Vowpal Wabbit", header, rows)


def raw_text():
    """Both sides predict and then learn each title. VW is told the tags, and gets clean words."""
    texts, tags, _ = dated("physics")
    names = sorted({tag for row in tags for tag in row})
    columns = {tag: j for j, tag in enumerate(names)}
    lines = vw_lines(
        ([columns[tag] for tag in row] for row in tags),
        (re.findall(r"\w+", text.lower()) for text in texts),
    )
    found = {}

    def ours():
        found["ours"] = (
            DriftAwareMultiLabel(threshold="f1_micro").test_then_train(texts, tags).y_pred
        )

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "physics")).write_text("\n".join(lines) + "\n", encoding="utf-8")
        options = {
            "`--plt`": f"--plt {len(names)} -b 26",
            "`--multilabel_oaa`": f"--multilabel_oaa {len(names)} -b 26",
        }
        seconds = {"Ours": best_times(ours, repeats=2)[0]}
        for name, model in options.items():
            empty, whole = best_times(
                vw_run(model),
                vw_run(f"{model} -d {path}"),
                repeats=1 + ("plt" in name),
                warms_up=False,
            )
            seconds[name] = whole - empty
    scores = {
        "Ours": tag_scores(tags, found["ours"])[0],
        "`--plt`": best_plt_score(options["`--plt`"], lines, tags, names),
    }
    rows = (
        [name, f"{one / len(tags) * 1e6:.1f}", f"{one / seconds['Ours']:.2f}", scores.get(name, "")]
        for name, one in seconds.items()
    )
    table("Raw text to tags, on physics", ["", "µs a row", "Against ours", "Micro-F1"], rows)


def best_plt_score(model, lines, tags, names):
    """Score VW's label tree row by row, at the best of three thresholds."""
    scores = []
    for threshold in (0.1, 0.2, 0.3):
        workspace, predicted = Workspace(f"{VW} {model} --threshold {threshold}"), []
        for line in lines:
            predicted.append([names[j] for j in workspace.predict(line[line.index("|") :])])
            workspace.learn(line)
        scores.append(tag_scores(tags, predicted)[0])
    return max(scores)


def frame_against_array():
    X, Y = load("yeast")
    frame = pd.DataFrame(X).add_prefix("x")
    model, rows = DriftAwareMultiLabel().fit(frame, Y), [frame[i : i + 1] for i in range(1000)]
    times = best_times(
        lambda: [model.predict(row) for row in rows],
        lambda: [model.predict(X[i : i + 1]) for i in range(1000)],
    )
    yield "One-row `predict` on a pandas frame, against a numpy row", *times / 1000


def monitor_against_predict():
    stream = make_drifting_stream(1_005_000, drift=None, random_state=0)
    X, Y = stream.data, stream.target

    def start():
        return DriftAwareMultiLabel().fit(X[:5000], Y[:5000])

    for n_rows in (10_000, 1_000_000):
        rows, models = X[5000 : 5000 + n_rows], [start() for _ in range(5)]
        times = best_times(
            lambda r=rows, m=models: m.pop().monitor(r),
            lambda r=rows, m=models: m[0].predict(r),
            repeats=3,
        )
        yield f"`monitor` on {n_rows:,} rows, against `predict`", *times
    # A call's time is its best of three runs, so that the machine's own pauses do not count.
    times = np.empty((3, 10_000))
    for run in times:
        model = start()
        for call in range(len(run)):
            began = time.process_time()
            model.monitor(X[5000 + 100 * call : 5100 + 100 * call])
            run[call] = time.process_time() - began
    yield (
        "The slowest 100-row `monitor` up to a million waiting rows, against the median",
        times.min(axis=0).max(),
        np.median(times.min(axis=0)),
    )


def delay_against_none():
    X, Y = resample(30_000, 0, *load("yeast"))
    for delay in (50, 500, 2000):
        runs = (
            lambda d=d: evaluate_prequential(DriftAwareMultiLabel(), X, Y, delay=d, progress=False)
            for d in (delay, 0)
        )
        yield (
            f"`evaluate_prequential` with `delay={delay}`, against none",
            *best_times(*runs, repeats=2),
        )


def detector_against_learner():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(4000, 50)), rng.random((4000, 1000)) < 0.5
    times = best_times(
        lambda: AllRound().update(Y, Y[::-1]), lambda: OnlineLogistic().fit(X, Y), repeats=2
    )
    yield "The default detector on 1,000 labels, half of them on, against the learner", *times


def more_rows():
    texts, tags, dates = dated("arxiv")
    runs = (
        lambda n=n: DriftAwareMultiLabel(threshold="f1_micro").fit(
            texts[-n:], tags[-n:], time=dates[-n:]
        )
        for n in (190_000, 19_000)
    )
    yield "190,000 dated titles from arxiv, against 19,000", *best_times(*runs, repeats=2)


def own_paths():
    studies = (
        frame_against_array,
        monitor_against_predict,
        delay_against_none,
        detector_against_learner,
        more_rows,
    )
    rows = (
        [what, f"{one * 1e3:,.3f}", f"{other * 1e3:,.3f}", f"{one / other:.1f}"]
        for study in studies
        for what, one, other in study()
    )
    table("Our own paths", ["", "First, ms", "Second, ms", "Ratio"], rows)


def first_fit():
    setups = {
        "Numbers": "s = make_drifting_stream(random_state=0); X, y = s.data, s.target",
        "Text": "X, y = zip(*[(f'w{k % 7} w{k % 11}', [f't{k % 7}']) for k in range(12_000)])",
    }
    rows = []
    for name, setup in setups.items():
        program = (
            "import time; from drift_sklearn import *; from drift_sklearn.datasets import *;"
            f"{setup}; began = time.process_time(); DriftAwareMultiLabel().fit(X, y);"
            "print(time.process_time() - began)"
        )
        with tempfile.TemporaryDirectory() as cache:
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            runs = (
                subprocess.check_output([sys.executable, "-c", program], env=environment)
                for _ in range(2)
            )
            rows.append([name, *(f"{float(printed):.2f}" for printed in runs)])
    table("The first fit in a new process, on 12,000 rows", ["", "Cold, s", "Cached, s"], rows)


if __name__ == "__main__":
    print_sections(__doc__, vowpal_wabbit, raw_text, own_paths, first_fit)
