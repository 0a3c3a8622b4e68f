"""The streams that the benchmarks and the tests share."""

import os
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from drift_sklearn.datasets import load_arff

DATA = Path(os.environ.get("DRIFT_SKLEARN_DATA", Path(__file__).parents[3] / "shared" / "data"))
SEVEN_SETS = ("birds", "plant", "enron", "yeast", "ohsumed", "20ng", "tmc2007-500")
SIX_SETS = tuple(name for name in SEVEN_SETS if name != "plant")
EIGHT_SETS = (*SEVEN_SETS, "imdb")
DATED = ("rails", "physics", "nvd", "arxiv", "reuters", "weather")
TEXTS = ("rails", "physics", "arxiv", "nvd", "reuters", "jser")
N_SHUFFLED = 13_500
PERMUTED_AT = (4500, 9000)
RECURRING_AT = (2700, 5400, 8100, 10_800)


@cache
def load(name):
    """Return X and Y of one of the ARFF sets, or of Reuters-21578 as hashed words."""
    if name == "reuters":
        texts, tags, _ = dated(name)
        words = HashingVectorizer(n_features=2**16, alternate_sign=False)
        return words.transform(texts), MultiLabelBinarizer().fit_transform(tags)
    dataset = load_arff(DATA / f"{name}.arff.{'bz2' if name == 'imdb' else 'gz'}")
    return dataset.data, dataset.target


@cache
def dated(name, column="tags"):
    """Return the texts or numbers, the tag lists and the dates of a dated stream."""
    if name == "reuters":
        name, column = "reuters21578", "topics"
    table = pd.read_csv(DATA / f"{name}.csv.gz", keep_default_na=False)
    tags = [joined.split("|") if joined else [] for joined in table[column]]
    if "text" in table:
        X = table["text"].to_numpy(object)
    else:
        X = table.filter(regex=r"^x\d").apply(pd.to_numeric, errors="coerce").to_numpy(float)
    return X, np.fromiter(tags, object), pd.to_datetime(table["date"]).to_numpy()


def commonest(tags, n_labels):
    """Return a frame of 0/1 columns for the commonest tags, the most common first."""
    names = [tag for tag, _ in Counter(tag for row in tags for tag in row).most_common(n_labels)]
    kept = set(names)
    binarizer = MultiLabelBinarizer(classes=names)
    return pd.DataFrame(
        binarizer.fit_transform([kept & set(row) for row in tags]).astype(np.uint8), columns=names
    )


@cache
def stack_exchange():
    """Return the tags of Data Science Stack Exchange as a frame, and their dates."""
    _, tags, dates = dated("datascience_se_tags")
    return commonest(tags, None), dates


@cache
def latest_rows(name):
    """Return the last 100,000 rows of a dated stream, with its 100 commonest tags."""
    X, tags, dates = (column[-100_000:] for column in dated(name))
    return X, commonest(tags, 100), dates


def day_shuffled(name, seed):
    """Put whole days in random order. Bursts stay, and lasting change is gone."""
    X, Y, dates = latest_rows(name)
    days, day_of_row = np.unique(dates.astype("datetime64[D]"), return_inverse=True)
    rows = np.argsort(np.random.default_rng(seed).permutation(len(days))[day_of_row], kind="stable")
    return X[rows], Y.to_numpy()[rows]


def serve_in_batches(model, X, y, first=100, delay=0, call="predict"):
    """Predict 100 rows and then learn those `delay` rows back. Return the predictions, by batch."""
    served = []
    for start in range(first, len(y), 100):
        served.append(getattr(model, call)(X[start : start + 100]))
        if start - delay >= first:
            late = slice(start - delay, start - delay + 100)
            model.partial_fit(X[late], y[late])
    return served


def generated_tags(n_labels, n_rows=200_000):
    """Each row has three equally likely tags, two words for each of them, and six common words."""
    rng = np.random.default_rng(0)
    labels, common = rng.integers(n_labels, size=(n_rows, 3)), rng.zipf(1.3, (n_rows, 6)) % 5000
    texts = [
        " ".join([*(f"{side}{j}" for j in row for side in "ab"), *(f"w{word}" for word in words)])
        for row, words in zip(labels.tolist(), common.tolist(), strict=True)
    ]
    return texts, [[f"tag{j}" for j in row] for row in labels.tolist()]


def resample(n_rows, seed, *arrays):
    """Draw independent rows, so that nothing drifts."""
    rows = np.random.default_rng(seed).integers(arrays[0].shape[0], size=n_rows)
    return [array[rows] for array in arrays]


def permute_at(Y, points, seed):
    """Permute the label columns anew at each point."""
    rng, permuted = np.random.default_rng([seed, 1]), Y.copy()
    for start, stop in zip(points, [*points[1:], len(Y)], strict=True):
        permuted[start:stop] = Y[start:stop, rng.permutation(Y.shape[1])]
    return permuted


def shuffled(name, seed):
    X, Y = load(name)
    rows = np.random.default_rng(seed).permutation(len(Y))[:N_SHUFFLED]
    return X[rows], Y[rows]


def permuted(name, seed):
    X, Y = shuffled(name, seed)
    return X, permute_at(Y, PERMUTED_AT, seed), PERMUTED_AT


def recurring(name, seed):
    """Return concepts A, B, A, B, A, where B is one permutation of the label columns."""
    X, Y = shuffled(name, seed)
    columns = np.random.default_rng([seed, 1]).permutation(Y.shape[1])
    for start, stop in (RECURRING_AT[:2], RECURRING_AT[2:]):
        Y[start:stop] = Y[start:stop, columns]
    return X, Y, RECURRING_AT
