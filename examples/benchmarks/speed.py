"""Speed, beside Vowpal Wabbit and between our own paths. Each ratio is of CPU time in one run."""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.stats import gmean
from streams import dated, generated_tags, load, resample, serve_in_batches
from tables import best_times, print_sections, table
from tags import tag_scores
from vowpalwabbit import Workspace

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential

VW = "--loss_function logistic --quiet"
SETS = "yeast", "tmc2007-500", "ohsumed", "enron"
N_SINGLE = 2400  # rows that are sent one by one


def vw_lines(labels, features):
    return [
        f"{','.join(map(str, on))} | {' '.join(words)}"
        for on, words in zip(labels, features, strict=True)
    ]


def vw_loop(options, lines, repeats, *others):
    """Return the seconds of VW's own loop under each of `options`, and then of the `others`.

    It reads the lines from a cache that it has already written. Its start does not count.
    """
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows")).write_text("\n".join(lines) + "\n", encoding="utf-8")
        reading = [f"{one} -d {path} --cache_file {path}.cache" for one in options]
        runs = [lambda one=one: Workspace(f"{VW} {one}").finish() for one in (*options, *reading)]
        times = best_times(*runs, *others, repeats=repeats)
    empty, whole, ours = np.split(times, [len(options), len(runs)])
    return whole - empty, ours


def vw_calls(workspace, lines):
    """Parse each line once, predict it, and learn it."""
    predicted = []
    for line in lines:
        example = workspace.parse(line)
        predicted.append(workspace.predict(example))
        workspace.learn(example)
        workspace.finish_example(example)
    return predicted


def vw_score(options, lines, labels):
    return tag_scores(labels, vw_calls(Workspace(f"{VW} {options}"), lines))[0]


def numbers(name):
    """Return the set, and the same as VW's lines, and VW's model for it."""
    X, Y = load(name)
    features = (
        [f"{j}:{value:g}" for j, value in zip(row.indices, row.data, strict=True)]
        for row in sparse.csr_matrix(X)
    )
    return X, Y, vw_lines(map(np.flatnonzero, Y), features), f"--multilabel_oaa {Y.shape[1]}"


def against(ours, theirs, n_rows):
    return f"{theirs / ours:.2f} ({ours / n_rows * 1e6:.1f} against {theirs / n_rows * 1e6:.1f})"


def whole_streams():
    """Each side gets its rows ready made, and predicts each row before it learns it."""
    rows, ratios = [], []
    for name in SETS:
        X, Y, lines, model = numbers(name)
        options, labels = (model, f"{model} --sgd"), [np.flatnonzero(row) for row in Y]
        theirs, (ours,) = vw_loop(options, lines, 9, partial(DriftAwareMultiLabel().fit, X, Y))
        served = DriftAwareMultiLabel().test_then_train(X, Y).y_pred
        scores = [tag_scores(labels, map(np.flatnonzero, served))[0]]
        scores += [vw_score(one, lines, labels) for one in options]
        rows.append([name, *(against(ours, one, len(Y)) for one in theirs), *scores])
        ratios.append(theirs / ours)
    rows.append(["Geometric mean", *(f"{one:.2f}" for one in gmean(ratios)), "", "", ""])
    header = ["", "`fit`", "Against `--sgd`", "Our micro-F1", "VW's", "With `--sgd`"]
    table("`fit`, as a multiple of the speed of VW's loop (µs a row)", header, rows)


def one_row_times(name):
    X, Y, lines, model = numbers(name)
    rows = [(X[i : i + 1], Y[i : i + 1]) for i in range(min(N_SINGLE, len(Y)))]
    lines, workspaces = lines[: len(rows)], [Workspace(f"{VW} {model}") for _ in range(20)]
    fresh = iter(workspaces[:10])
    prepared = iter([(one, [one.parse(line) for line in lines]) for one in workspaces[10:]])

    def our_calls():
        ours = DriftAwareMultiLabel().partial_fit(*rows[0])
        for x, y in rows[1:]:
            ours.predict(x)
            ours.partial_fit(x, y)
        return ours.drift_events_  # so that no work is left undone

    def calls_on_parsed_lines():
        workspace, examples = next(prepared)
        for example in examples:
            workspace.predict(example)
            workspace.learn(example)

    runs = our_calls, lambda: vw_calls(next(fresh), lines), calls_on_parsed_lines
    ours, *theirs = best_times(*runs, repeats=9)
    return [(ours, one, len(rows)) for one in theirs]


def one_row_calls():
    names, rows = ("VW parses each line", "Its lines are parsed beforehand"), []
    for name, *found in zip(names, *map(one_row_times, SETS), strict=True):
        mean = gmean([theirs / ours for ours, theirs, _ in found])
        rows.append([name, *(against(*one) for one in found), f"{mean:.2f}"])
    title = "One-row calls, as a multiple of the speed of VW's (µs a row)"
    table(title, ["", *SETS, "Geometric mean"], rows)


def raw_text():
    """Both sides predict and then learn each title. VW is told the tags, and gets clean words."""
    texts, tags, _ = dated("physics")
    columns = {tag: j for j, tag in enumerate(sorted({tag for row in tags for tag in row}))}
    labels = [[columns[tag] for tag in row] for row in tags]
    lines = vw_lines(labels, (re.findall(r"\w+", text.lower()) for text in texts))
    tree, served = f"--plt {len(columns)} -b 26 --kary_tree 16 -l 1", {}

    def serve(name, **options):
        model = DriftAwareMultiLabel(threshold="f1_micro", **options)
        served[name] = model.test_then_train(texts, tags).y_pred

    runs = partial(serve, "Default"), partial(serve, "`companion=None`", companion=None)
    trees = (f"{tree} --threshold {one}" for one in (0.2, 0.25, 0.3))
    best, tuned = max((vw_score(one, lines, labels), one) for one in trees)
    times, ours = vw_loop([tree, tuned], lines, 2, *runs)
    theirs = times.min()  # VW gets its better time and its better score
    rows = (
        [name, against(seconds, theirs, len(tags)), tag_scores(tags, served[name])[0], best]
        for name, seconds in zip(served, ours, strict=True)
    )
    title = "Raw text to tags, as a multiple of the speed of VW's label tree (µs a row)"
    table(title, ["", "Speed", "Our micro-F1", "VW's"], rows)


def delay_against_none():
    X, Y = resample(30_000, 0, *load("yeast"))
    runs = (
        partial(evaluate_prequential, DriftAwareMultiLabel(), X, Y, delay=delay, progress=False)
        for delay in (0, 50, 2000)
    )
    without, *delayed = best_times(*runs)
    for delay, seconds in zip((50, 2000), delayed, strict=True):
        yield f"`evaluate_prequential` with `delay={delay}`, against none", seconds, without


def more_labels():
    def serve(texts, tags):
        model = DriftAwareMultiLabel(threshold="f1_micro").fit(texts[:100], tags[:100])
        serve_in_batches(model, texts, tags)

    runs = (partial(serve, *generated_tags(n_labels)) for n_labels in (100_000, 10_000))
    times = best_times(*runs, repeats=1, warms_up=False)
    yield "200,000 generated rows with 100,000 labels, against 10,000", *times


def more_rows():
    texts, tags, dates = dated("arxiv")
    model = DriftAwareMultiLabel(threshold="f1_micro")
    runs = (partial(model.fit, texts[-n:], tags[-n:], time=dates[-n:]) for n in (190_000, 19_000))
    yield "190,000 dated titles from arxiv, against 19,000", *best_times(*runs, repeats=1)


def own_paths():
    rows = (
        [what, f"{one:.3f}", f"{other:.3f}", f"{one / other:.1f}"]
        for study in (delay_against_none, more_rows, more_labels)
        for what, one, other in study()
    )
    table("Our own paths", ["", "First, s", "Second, s", "Ratio"], rows)


def call_times(X, y, size, is_labelled):
    """Return each call's least time in two runs, so that the machine's own pauses do not count."""
    runs = []
    for _ in range(2):
        model, times = DriftAwareMultiLabel(threshold="f1_micro").fit(X[:100], y[:100]), []
        for start in range(100, len(y), size):
            rows, ids = slice(start, start + size), list(range(start, min(start + size, len(y))))
            marks = [time.process_time()]
            model.monitor(X[rows], ids=ids)
            marks.append(time.process_time())
            if is_labelled:
                model.partial_fit(X[rows], y[rows], ids=ids)
                marks.append(time.process_time())
            times.append(np.diff(marks))
        runs.append(times)
    return np.min(runs, axis=0).T


def slowest_calls():
    texts, tags, _ = dated("rails")
    stream = make_drifting_stream(1_000_000, drift=None, random_state=0)
    runs = {
        f"the {len(tags):,} titles of rails, one by one": (texts, tags, 1, True),
        "a million generated rows, 100 at a time": (stream.data, stream.target, 100, True),
        "the same rows, if no labels come": (stream.data, stream.target, 100, False),
    }
    rows = (
        [f"`{call}` on {name}", *(f"{one:,.2f}" for one in np.quantile(times, [0.5, 0.99, 1]))]
        for name, run in runs.items()
        for call, times in zip(("monitor", "partial_fit"), call_times(*run) * 1e3, strict=False)
    )
    table("Milliseconds a call in a long run", ["", "Median", "99th percentile", "Slowest"], rows)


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
    sections = whole_streams, one_row_calls, raw_text, own_paths, slowest_calls, first_fit
    print_sections(__doc__, *sections)
