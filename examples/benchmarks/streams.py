"""The streams that the benchmarks and the tests share."""

import csv
import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from drift_sklearn.datasets import load_arff

DATA = Path(os.environ.get("DRIFT_SKLEARN_DATA", Path(__file__).parents[3] / "shared" / "data"))
SEVEN_SETS = ("birds", "plant", "enron", "yeast", "ohsumed", "20ng", "tmc2007-500")
SIX_SETS = tuple(name for name in SEVEN_SETS if name != "plant")
N_SHUFFLED = 13_500
PERMUTED_AT = (4500, 9000)
RECURRING_AT = (2700, 5400, 8100, 10_800)


@cache
def load(name):
    """Return X and Y of one of the seven sets, or of Reuters-21578 as hashed words."""
    if name == "reuters":
        rows = read_csv("reuters21578.csv.gz")
        words = HashingVectorizer(n_features=2**16, alternate_sign=False)
        topics = MultiLabelBinarizer().fit_transform([row["topics"].split("|") for row in rows])
        return words.transform([row["text"] for row in rows]), topics
    dataset = load_arff(DATA / f"{name}.arff.gz")
    return dataset.data, dataset.target


def read_csv(name):
    with gzip.open(DATA / name, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def stack_exchange():
    """Return the tag matrix in time order, most frequent tag first, with tag names and dates."""
    rows, binarizer = read_csv("datascience_se_tags.csv.gz"), MultiLabelBinarizer()
    tags = binarizer.fit_transform([row["tags"].split("|") for row in rows]).astype(np.uint8)
    order = np.argsort(-tags.sum(axis=0, dtype=int), kind="stable")
    dates = [row["date"][:10] for row in rows]
    return np.ascontiguousarray(tags[:, order]), binarizer.classes_[order].tolist(), dates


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
