"""The default model against Omikuji's label trees, which are retrained every 3,000 rows."""

import os
import time
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from tempfile import NamedTemporaryFile

import numpy as np
import omikuji
from rivals import in_hindsight, micro_f1
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from streams import TEXTS, dated, serve_in_batches
from tables import in_parallel, print_sections, table_by_stream

from drift_sklearn import DriftAwareMultiLabel

N_ROWS, N_SCORED, N_FITS = 40_000, 18_000, 6
N_BEST = 20  # the tags that Omikuji scores for each row


@cache
def stream(name):
    """Return the texts, their tags, a binarizer of all those, and the first row that is scored."""
    texts, tags, _ = (column[-N_ROWS:] for column in dated(name))
    first = len(tags) - len(tags) * N_SCORED // N_ROWS
    return texts, tags, MultiLabelBinarizer(sparse_output=True).fit(tags), first


def both_f1(Y, served):
    """Return micro-F1, and macro-F1 over the tags that these rows have."""
    return micro_f1(Y, served), f1_score(Y, served, average="macro", labels=np.unique(Y.indices))


def ours(name, **options):
    """Return micro-F1, macro-F1 and CPU seconds of the default model with these parameters."""
    texts, tags, binarizer, first = stream(name)

    def run(n_rows):
        model = DriftAwareMultiLabel(**{"threshold": "f1_micro"} | options)
        model.fit(texts[:100], tags[:100])
        served = serve_in_batches(model, texts[:n_rows], tags[:n_rows], call="monitor")
        model.drift_events_  # noqa: B018  (so that no work is left undone)
        return [row for batch in served for row in batch]

    run(1000)  # loads the kernels
    began = time.process_time()
    served = run(len(tags))[first - 100 :]
    seconds = time.process_time() - began
    return *both_f1(binarizer.transform(tags[first:]), binarizer.transform(served)), seconds


@contextmanager
def silenced():
    """Omikuji logs from Rust, past Python's streams, and has no switch for it."""
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "w") as nowhere:
            for descriptor in kept:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        for descriptor, copy in kept.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def entries(matrix):
    """Yield each row's pairs of column and value."""
    for start, stop in pairwise(matrix.indptr):
        row = slice(start, stop)
        yield zip(matrix.indices[row].tolist(), matrix.data[row].tolist(), strict=True)


def write_rows(file, X, Y):
    """Omikuji can be trained only from a file. Few digits make that quick to read."""
    print(*X.shape, Y.shape[1], file=file)
    for features, labels in zip(entries(X), entries(Y), strict=True):
        cells = (f"{column}:{value:.4g}" for column, value in features)
        print(" ".join([",".join(str(label) for label, _ in labels), *cells]), file=file)
    file.flush()


def theirs(name):
    """Return Omikuji's micro-F1, macro-F1 and CPU seconds."""
    texts, tags, binarizer, first = stream(name)
    Y = binarizer.transform(tags)
    scores, began = np.zeros(Y.shape, np.float32), time.process_time()
    # Each text is read only once. Every fit takes its vocabulary and idf from its own rows.
    counts = make_union(
        CountVectorizer(ngram_range=(1, 2), min_df=2),
        CountVectorizer(analyzer="char_wb", ngram_range=(4, 4), min_df=2),
    ).fit_transform(texts)
    for start, stop in pairwise(np.linspace(first, len(tags), N_FITS + 1, dtype=int)):
        X = counts[:stop, counts[:start].getnnz(axis=0) >= 2]
        X = TfidfTransformer(sublinear_tf=True).fit(X[:start]).transform(X)
        X.sort_indices()
        with NamedTemporaryFile("w") as file, silenced():
            paused = time.process_time()
            write_rows(file, X[:start], Y[:start])
            began += time.process_time() - paused
            model = omikuji.Model.train_on_data(file.name, n_threads=1)
            model.init_prediction_thread_pool(1)
            model.densify_weights()  # for quicker predictions
        for row, features in enumerate(entries(X[start:]), start):
            labels, values = zip(*model.predict(features, top_k=N_BEST), strict=True)
            scores[row, list(labels)] = values
    seconds = time.process_time() - began
    served = in_hindsight(scores[first:], Y[first:].toarray())
    return *both_f1(Y[first:], sparse.csr_matrix(served)), seconds


def column(name):
    micro, macro, seconds = ours(name)
    their_micro, their_macro, their_seconds = theirs(name)
    return {
        ("Ours", ".3f"): micro,
        ("Omikuji", ".3f"): their_micro,
        ("Our lead", "+.3f"): micro - their_micro,
        ("Ours with `companion=None`", ".3f"): ours(name, companion=None)[0],
        ("Our macro-F1", ".3f"): macro,
        ("Omikuji's macro-F1", ".3f"): their_macro,
        ("Our CPU time, s", ".1f"): seconds,
        ("Omikuji's CPU time, s", ".1f"): their_seconds,
        ("Our share of its time", ".3f"): seconds / their_seconds,
    }


def against_omikuji():
    table_by_stream("Against Omikuji", TEXTS, in_parallel(column, TEXTS, first=["nvd"]))


if __name__ == "__main__":
    import label_trees  # workers can find functions only in a module that has a name

    print_sections(__doc__, label_trees.against_omikuji)
