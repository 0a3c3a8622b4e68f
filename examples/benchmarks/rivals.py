"""Thresholds for the rivals, which give only scores."""

import numpy as np
from sklearn.metrics import f1_score

_MOST_SERVED = 5  # tags for each true one; beyond that, F1 is below a third
_ROWS_TO_TUNE_ON = 2000


def best_threshold(scores, Y):
    """Return the lowest score to serve, for the highest micro-F1 on these rows."""
    scores, n_true = scores.ravel(), int(Y.sum())
    n_served = min(_MOST_SERVED * n_true + 1, len(scores))
    top = np.argpartition(scores, -n_served)[-n_served:]
    values, places = np.unique(-scores[top], return_inverse=True)
    n_right, n_served = np.bincount(places, Y.ravel()[top]).cumsum(), np.bincount(places).cumsum()
    return -values[np.argmax(n_right / (n_served + n_true))]


def in_hindsight(scores, Y):
    """Return the tags at the one threshold that turns out best."""
    return scores >= best_threshold(scores, Y)


def tuned_online(scores, Y, delay=0):
    """Return the tags, with each 100 rows cut where the latest labelled rows were best cut."""
    served = scores > 0
    for start in range(delay + 100, len(Y), 100):
        known = slice(max(start - delay - _ROWS_TO_TUNE_ON, 0), start - delay)
        batch = slice(start, start + 100)
        served[batch] = scores[batch] >= best_threshold(scores[known], Y[known])
    return served


def micro_f1(Y, served):
    return f1_score(Y, served, average="micro")
