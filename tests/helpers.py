import pickle
from functools import cache
from io import BytesIO
from itertools import pairwise

import joblib
import numpy as np
import skops.io
from river.datasets import Yeast
from sklearn.metrics import f1_score

from drift_sklearn.datasets import make_drifting_stream


@cache
def _drifting(n_rows, points, options):
    stream = make_drifting_stream(n_rows, drift_points=points, **dict(options), random_state=0)
    return stream.data, stream.target


def drifting(n_rows=4000, points=(2000,), n_features=12, n_labels=5, noise=0.6, **options):
    options |= {"n_features": n_features, "n_labels": n_labels, "noise": noise}
    return tuple(part.copy() for part in _drifting(n_rows, points, tuple(options.items())))


@cache
def yeast_labels():
    return np.array([list(labels.values()) for _, labels in Yeast()], dtype=int)


def slices(n_rows, seed, n_cuts=12):
    """Cut at random, with a few one-row slices among them."""
    cuts = np.random.default_rng(seed).integers(n_rows, size=n_cuts)
    edges = np.unique([0, 1, *cuts, *cuts[:3] + 1, n_rows])
    return [slice(start, stop) for start, stop in pairwise(edges)]


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model):
    joblib.dump(model, file := BytesIO())
    file.seek(0)
    return joblib.load(file)


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


class Centroids:
    """A user's own multi-label class: no base class, no fit, no classes, no probabilities."""

    def partial_fit(self, X, Y):
        if not hasattr(self, "sums"):
            self.sums = np.zeros((2, Y.shape[1], X.shape[1]))
            self.counts = np.full((2, Y.shape[1], 1), 1e-9)
        for side, members in enumerate((1 - Y, Y)):
            self.sums[side] += members.T @ X
            self.counts[side, :, 0] += members.sum(axis=0)

    def predict(self, X):
        centres = self.sums / self.counts
        distances = ((X[:, np.newaxis, np.newaxis] - centres) ** 2).sum(axis=3)
        return distances[:, 1] < distances[:, 0]


def short_name(value):
    return type(value).__name__


def micro_f1(true, predicted):
    return f1_score(true, predicted, average="micro")


def steady(n_rows=4000, **options):
    return drifting(n_rows, None, drift=None, **options)


def serve(model, X, Y, first, size=100, delay=0):
    """Monitor batches from row `first` on, with labels `delay` rows late. Return their tags."""
    served = []
    for row in range(first, len(Y), size):
        served.append(model.monitor(X[row : row + size]))
        if row - delay >= first:
            late = slice(row - delay, row - delay + size)
            model.partial_fit(X[late], Y[late])
    return np.vstack(served)


def as_tags(Y, names="abcdefghijklmnopqrst"):
    return [[names[j] for j in np.flatnonzero(row)] for row in Y]


def tickets(n_rows, n_tags=6, seed=0):
    """Return texts whose words tell their tags, fairly reliably, and a matrix of those tags."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, n_tags)) < np.geomspace(0.4, 0.1, n_tags)).astype(int)
    is_told = (Y == 1) ^ (rng.random(Y.shape) < 0.03)
    words = [[f"t{j}v{rng.integers(3)}" for j in np.flatnonzero(row)] for row in is_told]
    return np.array([" ".join([*row, f"w{rng.integers(200)}"]) for row in words], object), Y
