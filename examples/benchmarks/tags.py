"""Raw text in and tags out: accuracy, size and time as the vocabulary of tags grows."""

import pickle
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import LinearSVC
from streams import DATED, EIGHT_SETS, commonest, dated, generated_tags, load, serve_in_batches
from tables import in_parallel, print_sections, table

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic

# The best of 17 stream learners on each set, from Esteban et al. 2024 (arXiv 2410.20242).
BEST_PUBLISHED = (0.176, 0.875, 0.520, 0.613, 0.445, 0.662, 0.641, 0.353)
N_TITLES = 1, 4, 30, 100


def tag_scores(true, predicted):
    binarizer = MultiLabelBinarizer(sparse_output=True).fit(true)
    both = binarizer.transform(true), binarizer.transform(predicted)
    return [f1_score(*both, average=average) for average in ("micro", "macro")]


def run_open(X, tags, estimator=None, threshold="f1_micro", **options):
    """Return micro-F1, macro-F1, microseconds a row and saved megabytes, and the peak memory."""
    model = DriftAwareMultiLabel(estimator, threshold=threshold, **options)
    model.fit(X[:300], tags[:300]).predict(X[:1])  # loads the kernels
    began = time.process_time()
    served = serve_in_batches(model.fit(X[:100], tags[:100]), X, tags)
    micros = (time.process_time() - began) / len(tags) * 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    predicted = [[]] * 100 + [row for batch in served for row in batch]
    return *tag_scores(tags, predicted), micros, len(pickle.dumps(model)) / 1e6, peak


def alone(study, *arguments):
    """Run in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(study, *arguments).result()


def open_stream(name, column="tags", estimator=None, threshold="f1_micro"):
    return run_open(*dated(name, column)[:2], estimator, threshold)


def cells(micro, macro, *costs):
    return micro, macro, *(f"{cost:,.0f}" for cost in costs)


COSTS = ["Micro-F1", "Macro-F1", "µs a row", "Saved, MB", "Peak memory, MB"]


def open_vocabulary():
    cases = {name: (name,) for name in ("arxiv", "nvd", "rails", "physics", "reuters", "jser")}
    cases["nvd, products"] = "nvd", "products"
    cases["reuters, `HashingVectorizer()`"] = (
        "reuters",
        "tags",
        make_pipeline(HashingVectorizer(), OnlineLogistic()),
    )
    rows = ((name, *cells(*alone(open_stream, *case))) for name, case in cases.items())
    table("Open vocabulary", ["", *COSTS], rows)


def with_threshold(name, threshold):
    return open_stream(name, threshold=threshold)[:2]


def thresholds():
    names, options = ("arxiv", "nvd", "rails", "physics"), (0.5, "f1_macro")
    found = in_parallel(with_threshold, [(name, option) for name in names for option in options])
    header = [
        "",
        *(f"{kind}-F1, `{option!r}`" for option in options for kind in ("Micro", "Macro")),
    ]
    table(
        "Other thresholds",
        header,
        (
            [name, *row]
            for name, row in zip(names, np.reshape(found, (len(names), -1)), strict=True)
        ),
    )


def long_texts_of(name):
    """Learn titles, and then tag texts that join many later ones of the same single tag."""
    X, tags, _ = (column[-40_000:] for column in dated(name))
    Y = commonest(tags, 30).to_numpy()
    svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC()))
    svm.fit(X[:10_000], Y[:10_000])
    wrapped = DriftAwareMultiLabel.from_fitted(svm, X[:10_000], Y[:10_000], threshold="f1_micro")
    models = {
        "default": DriftAwareMultiLabel(threshold="f1_micro").fit(X[:20_000], Y[:20_000]),
        "SVM alone": svm,
        "SVM, wrapped": wrapped.partial_fit(X[10_000:20_000], Y[10_000:20_000]),
    }
    is_later = (np.arange(len(Y)) >= 20_000) & (Y.sum(axis=1) == 1)
    by_tag = [np.flatnonzero(is_later * column) for column in Y.T]
    rows = [[f"{name}, {kind}"] for kind in models]
    for size in N_TITLES:
        groups = np.vstack([one[: len(one) // size * size].reshape(-1, size) for one in by_tag])
        texts = [". ".join(titles) for titles in X[groups]]
        for row, model in zip(rows, models.values(), strict=True):
            row.append(f1_score(Y[groups[:, 0]], model.predict(texts), average="micro"))
    return rows


def long_texts():
    found = in_parallel(long_texts_of, ("rails", "physics"))
    table("Long texts", ["Titles in a text", *N_TITLES], [row for rows in found for row in rows])


def on_arff(name):
    models = (
        DriftAwareMultiLabel(threshold="f1_micro"),
        DriftAwareMultiLabel(),
        DriftAwareMultiLabel(OnlineLogistic(use_recent_labels=True), threshold="f1_micro"),
    )
    return [
        evaluate_prequential(one, *load(name), progress=False).scores["f1_micro"] for one in models
    ]


def published():
    rows = zip(EIGHT_SETS, in_parallel(on_arff, EIGHT_SETS), BEST_PUBLISHED, strict=True)
    header = ["", "Tuned", "At 0.5", "Tuned, with recent labels", "Best of 17"]
    table(
        "Against published stream learners",
        header,
        ([name, *ours, best] for name, ours, best in rows),
    )


def sgd_scores(name, n_rows=20_000):
    X, tags, _ = (column[-n_rows:] for column in dated(name))
    if name == "weather":
        X = np.nan_to_num(StandardScaler().fit(X[:100]).transform(X))
    else:
        X = HashingVectorizer(n_features=2**16).transform(X)
    sgd, Y = (
        MultiOutputClassifier(SGDClassifier(loss="log_loss", random_state=0)),
        commonest(tags, 20),
    )
    models = (DriftAwareMultiLabel(sgd, threshold=threshold) for threshold in (0.5, "f1_micro"))
    return name, *(
        evaluate_prequential(one, X, Y, progress=False).scores["f1_micro"] for one in models
    )


def sgd():
    table("SGD, tuned and not", ["", "At 0.5", "Tuned"], in_parallel(sgd_scores, DATED))


def generated(n_labels):
    return run_open(*generated_tags(n_labels))


def many_labels():
    rows = ((f"{n:,} labels", *cells(*alone(generated, n))) for n in (10_000, 100_000))
    table("Generated tags", ["", *COSTS], rows)


if __name__ == "__main__":
    import tags  # workers can find functions only in a module that has a name

    print_sections(
        __doc__,
        tags.open_vocabulary,
        tags.thresholds,
        tags.long_texts,
        tags.published,
        tags.sgd,
        tags.many_labels,
    )
