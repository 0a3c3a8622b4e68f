"""The default model against that of release 0.2.0, which is taken from the git history."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from streams import EIGHT_SETS, TEXTS, dated, load
from tables import in_parallel, print_sections, table
from tags import run_open

import drift_sklearn
from drift_sklearn.evaluation import evaluate_prequential

RELEASE, COMMIT = "0.2.0", "933ef83"
N_ROWS = 40_000
STREAMS = *TEXTS, "nvd, products", "weather", *EIGHT_SETS
THRESHOLDS = {"tuned": "f1_micro", "at 0.5": 0.5}
HERE = Path(__file__).parent


def both_f1(name, threshold):
    """Return micro-F1 and macro-F1 on a stream's last rows, by the methods of `tags.py`."""
    if name not in EIGHT_SETS:
        X, tags, _ = (column[-N_ROWS:] for column in dated(*name.split(", ")))
        return run_open(X, tags, threshold=threshold)[:2]
    X, Y = (part[-N_ROWS:] for part in load(name))
    model = drift_sklearn.DriftAwareMultiLabel(threshold=threshold)
    scores = evaluate_prequential(model, X, Y, progress=False).scores
    return scores["f1_micro"], scores["f1_macro"]


def all_scores():
    return in_parallel(both_f1, [(name, one) for name in STREAMS for one in THRESHOLDS.values()])


def scores_of_release():
    """Run `all_scores` in a process that imports the released package."""
    code = (
        "import json, release; "
        "print(json.dumps([release.drift_sklearn.__file__, release.all_scores()]))"
    )
    with TemporaryDirectory() as folder:
        command = "git", "archive", COMMIT, "drift_sklearn"
        archive = subprocess.check_output(command, cwd=HERE.parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(HERE)])}
        # -P keeps the working directory, which may hold today's package, off the path.
        printed = subprocess.check_output([sys.executable, "-P", "-c", code], env=environment)
    package, scores = json.loads(printed)
    if not Path(package).is_relative_to(folder):
        raise RuntimeError(f"{package} was imported in place of release {RELEASE}.")
    return scores


def against_the_release():
    ours, released = np.reshape([all_scores(), scores_of_release()], (2, len(STREAMS), -1))
    gains = ours - released
    rows = [
        [name, *(f"{score:.3f} ({gain:+.4f})" for score, gain in zip(*row, strict=True))]
        for name, *row in zip(STREAMS, ours, gains, strict=True)
    ]
    rows.append(["Mean gain", *(f"{gain:+.4f}" for gain in gains.mean(axis=0))])
    rows.append(["Least gain", *(f"{gain:+.4f}" for gain in gains.min(axis=0))])
    header = ["", *(f"{kind}-F1, {how}" for how in THRESHOLDS for kind in ("Micro", "Macro"))]
    table(f"Today's scores, and their gain over release {RELEASE}", header, rows)


if __name__ == "__main__":
    import release  # workers can find functions only in a module that has a name

    print_sections(__doc__, release.against_the_release)
