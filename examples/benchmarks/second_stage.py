"""What each input of the second stage adds, and how soon it follows tags that come and go."""

from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import label_trees
import numpy as np
import timer
from streams import dated
from tables import in_parallel, print_sections, table, table_by_stream

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._rows.sparse import SparseRows
from drift_sklearn.wrapper._memory import Evidence, Memory
from drift_sklearn.wrapper._stage import Companion
from drift_sklearn.wrapper._stage.candidates import GONE, ONE, RATES
from drift_sklearn.wrapper._stage.network import Network
from drift_sklearn.wrapper._stage.tag_records import TagRecords

STREAMS = "rails", "arxiv", "nvd", "reuters"


def changed(owner, method, change):
    """Pass what a method of the package returns through `change`."""
    original = getattr(owner, method)
    return patch.object(owner, method, lambda *arguments: change(original(*arguments)))


def without_evidence(part):
    def change(found):
        return found._replace(**{part: getattr(Evidence.none(len(found.words)), part)})

    return changed(Memory, "evidence", change)


def without_rates():
    def change(inputs):
        inputs[:, [*range(RATES, ONE), GONE]] = 0
        return inputs

    return changed(TagRecords, "inputs", change)


def without_companion():
    return changed(Companion, "scores", lambda _: None)


PARTS = {
    "The neighbours' vote": lambda: without_evidence("votes"),
    "The tag's name": lambda: without_evidence("names"),
    "Recent rates": without_rates,
    "Word vectors": lambda: changed(Memory, "words_at", lambda one: SparseRows.empty(len(one))),
    "The whole network": lambda: patch.object(Network, "_run", lambda _, __, first, *rest: first),
}


def gains_on(name):
    def score(setting=nullcontext, **options):
        with setting():
            return label_trees.ours(name, **options)[0]

    whole = score()
    return {
        ("With everything", ".3f"): whole,
        ("The whole second stage", "+.3f"): whole - score(companion=None),
        **{(part, "+.3f"): whole - score(setting) for part, setting in PARTS.items()},
        ("Refits", "+.3f"): whole - score(on_drift="ignore"),
    }


def inputs():
    table_by_stream("What each input adds", STREAMS, in_parallel(gains_on, STREAMS))


def gains_beside_a_trained_model(name):
    task = timer.task_of(name)

    def score(setting=nullcontext):
        with setting():
            return timer.ours(task, on_drift="ignore")[0]

    whole, parts = score(), {"The companion": without_companion} | PARTS
    gains = {(part, "+.3f"): whole - score(setting) for part, setting in parts.items()}
    return {("With everything", ".3f"): whole} | gains


def trained():
    found = in_parallel(gains_beside_a_trained_model, STREAMS[:2])
    table_by_stream("The same, beside a trained model", STREAMS[:2], found)


def coming_and_going(name, companion, n_first=10_000, n_later=6000):
    """Hold five tags back until `n_first`, and drop five others there."""
    X, tags, _ = (column[-n_first - n_later :] for column in dated(name))
    counts = Counter(tag for row in tags[n_first:] for tag in row)
    common = [tag for tag, _ in counts.most_common(15)[5:]]
    new, gone = set(common[::2]), set(common[1::2])
    sent = [sorted(set(row) - (new if k < n_first else gone)) for k, row in enumerate(tags)]
    model = DriftAwareMultiLabel(threshold="f1_micro", companion=companion)
    served = model.fit(X[:n_first], sent[:n_first]).test_then_train(X[n_first:], sent[n_first:])
    served = served.y_pred
    hits = [
        [tag in a for a, b in zip(served, sent[n_first:], strict=True) if tag in b] for tag in new
    ]
    n_examples = np.median([[*one, True].index(True) for one in hits])
    wrong = [[row for row, one in enumerate(served) if tag in one] for tag in gone]
    last = np.median([max(rows, default=0) for rows in wrong])
    return f"{n_examples:.0f}", f"{np.mean([*map(len, wrong)]):.0f}", f"{last:,.0f}"


def changing_tags():
    cases = [(name, companion) for name in STREAMS[:3] for companion in ("auto", None)]
    found = in_parallel(coming_and_going, cases)
    table(
        "Tags that come and go",
        [
            "",
            "A new tag's misses before its first hit",
            "Times a dropped tag is served",
            "Its last row",
        ],
        ([f"{name}, `{one!r}`", *row] for (name, one), row in zip(cases, found, strict=True)),
    )


if __name__ == "__main__":
    import second_stage  # workers can find functions only in a module that has a name

    print_sections(__doc__, second_stage.inputs, second_stage.trained, second_stage.changing_tags)
