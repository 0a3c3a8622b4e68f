"""Reports on a tagger that runs elsewhere."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import as_tags, micro_f1, tickets
from scipy import sparse
from sklearn.metrics import precision_score, recall_score

from drift_sklearn.evaluation import report_from_log

NAMES = list("abcdef")


def log(n_rows=8000, lost=0.0, added=0.0, at=5000):
    """Return texts, what was served and what was true. From row `at` on, the tagger is broken."""
    (texts, Y), rng = tickets(n_rows), np.random.default_rng(1)
    served = Y ^ (rng.random(Y.shape) < 0.03)
    served[at:] &= rng.random(Y[at:].shape) >= lost
    served[at:] |= rng.random(Y[at:].shape) < added
    return texts, served, Y


@pytest.mark.parametrize(
    ("lost", "added", "word"),
    [(0.2, 0, "missed"), (0.5, 0, "missed"), (1, 0, "missed"), (0, 0.1, "wrong"), (0, 1, "wrong")],
)
def test_a_break_is_one_act_event_within_1000_rows_and_the_score_is_exact(lost, added, word):
    _, served, Y = log(30_000, lost, added)
    for stop in (6000, 30_000):
        report = report_from_log(served[:stop], Y[:stop])
        (event,) = [one for one in report.events if one["severity"] == "act"]
        assert report.status == "act" and 5000 <= event["index"] < 6000 and word in event["title"]
        assert abs(event["start"] - 5000) < 100 and "tagger" in report.advice
        assert report.served_score == pytest.approx(micro_f1(Y[:stop], served[:stop]), abs=1e-12)
    assert report.precision == pytest.approx(precision_score(Y, served, average="micro"))
    assert report.recall == pytest.approx(recall_score(Y, served, average="micro"))
    period = report.timeline[3]
    rows = slice(period["start"], period["stop"])
    assert period["recall"] == pytest.approx(recall_score(Y[rows], served[rows], average="micro"))


def test_a_sound_log_is_ok_unless_nobody_edits_it():
    _, served, Y = log(30_000)
    report = report_from_log(served, Y)
    assert report.status == "ok" and not report.events
    assert report_from_log(served, np.vstack([Y[:-600], served[-600:]])).status == "watch"


def test_true_tags_that_stop_coming_are_not_blamed_on_the_tagger():
    _, served, Y = log()
    Y[7000:] = 0
    report = report_from_log(served, Y)
    assert report.status == "act" and "import" in report.advice


def test_without_labels_a_change_in_what_is_served_is_found():
    _, served, _ = log(lost=0.7)
    report = report_from_log(as_tags(served))
    assert (report.status, report.n_pending, report.served_score) == ("watch", 8000, None)
    event = report.events[0]
    assert event["severity"] == "watch" and abs(event["start"] - 5000) < 100
    assert event["start"] <= min(event["examples"]) <= max(event["examples"]) <= event["index"]
    assert report_from_log(as_tags(served), [None] * 8000).to_dict() == report.to_dict()


def test_ids_dates_and_words_reach_the_event_whatever_the_order():
    texts, served, Y = log(lost=0.5)
    texts[5000:] += " outage"
    dates, ids = pd.date_range("2026-01-01", periods=8000, freq="h"), np.arange(8000) + 70_000
    true = [None if row % 3 == 0 else tags for row, tags in enumerate(as_tags(Y))]
    given = {"predicted": as_tags(served), "true": true, "time": dates, "X": texts, "ids": ids}
    report = report_from_log(**{name: one[::-1] for name, one in given.items()})
    event, is_labelled = report.events[0], np.arange(8000) % 3 > 0
    assert report.served_score == pytest.approx(micro_f1(Y[is_labelled], served[is_labelled]))
    assert event["start_time"] == dates[event["start"]] and event["features"][0]["name"] == "outage"
    rows = np.array(event["examples"]) - 70_000
    assert (Y[rows] > served[rows]).any(axis=1).all() and not event["examples_are_rows"]


def frame(Y):
    return pd.DataFrame(Y, columns=NAMES, index=np.arange(len(Y))[::-1])


def with_none(rows):
    return [None if number % 4 == 0 else row for number, row in enumerate(rows)]


def with_nan(Y):
    return np.where(np.arange(len(Y))[:, np.newaxis] % 4 == 0, np.nan, Y)


FORMS = {
    "lists": lambda P, Y: (as_tags(P), with_none(as_tags(Y))),
    "sets": lambda P, Y: (list(map(set, as_tags(P))), with_none(list(map(tuple, as_tags(Y))))),
    "series": lambda P, Y: (pd.Series(as_tags(P)), pd.Series(with_none(as_tags(Y))).fillna(np.nan)),
    "polars": lambda P, Y: (pl.Series(as_tags(P)), pl.Series(with_none(as_tags(Y)))),
    "one column": lambda P, Y: (
        pd.DataFrame({"tags": as_tags(P)}),
        pd.DataFrame({"tags": with_none(as_tags(Y))}),
    ),
    "arrays": lambda P, Y: (P, with_nan(Y)),
    "masked": lambda P, Y: (P.astype(bool), np.ma.masked_invalid(with_nan(Y))),
    "nested lists": lambda P, Y: (P.tolist(), with_none(Y.tolist())),
    "rows of an array": lambda P, Y: (sparse.coo_matrix(P), with_none(Y)),
    "frames": lambda P, Y: (frame(P), frame(with_nan(Y))[NAMES[::-1]]),
    "nullable": lambda P, Y: (frame(P), frame(with_nan(Y)).astype("Int64")),
    "frame and tags": lambda P, Y: (frame(P), with_none(as_tags(Y))),
    "tags and frame": lambda P, Y: (as_tags(P), pl.from_pandas(frame(with_nan(Y)))),
    "array and frame": lambda P, Y: (P, frame(with_nan(Y))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scores(form):
    (_, served, Y), is_labelled = log(400), np.arange(400) % 4 > 0
    report = report_from_log(*FORMS[form](served, Y))
    assert report.served_score == pytest.approx(micro_f1(Y[is_labelled], served[is_labelled]))
    assert report.n_pending == 100 and len(report.labels) == 6


def test_each_may_have_labels_that_the_other_lacks():
    report = report_from_log(pd.DataFrame({"a": [1], "b": [1]}), pd.DataFrame({"c": [1], "a": [1]}))
    assert (report.precision, report.recall, len(report.labels)) == (0.5, 0.5, 3)
    assert report_from_log([[], []], [["a"], []]).precision is None


def test_one_class_for_each_row():
    report = report_from_log(["bug", "sale", "bug"], pd.Series(["bug", "spam", None]))
    assert (report.precision, report.n_pending) == (0.5, 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"predicted": []}, "no rows"),
        ({"predicted": [["a"], None]}, "Row 1 of predicted"),
        ({"predicted": [["a"]], "true": [["a"], ["b"]]}, "true has 2 rows"),
        ({"predicted": [["a"]], "time": ["2026-01-01"] * 2}, "time has 2"),
        ({"predicted": [["a"]], "X": ["x", "y"]}, "X has 2"),
        ({"predicted": [["a"]], "true": [[0, 1]]}, "no names"),
        ({"predicted": [[0.2, 0.9]]}, "not probabilities"),
        ({"predicted": [[0, 1]], "true": [[0, 1, 1]]}, "true has 3 labels"),
        ({"predicted": [[0, 1]], "true": [[np.nan, 1]]}, "Row 0 of true"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        report_from_log(**given)


def test_a_tagger_that_falls_silent_while_labels_wait_is_not_called_sound():
    _, served, Y = log()
    served[5000:] = 0
    report = report_from_log(as_tags(served), as_tags(Y[:5000]) + [None] * 3000)
    assert [event["severity"] for event in report.events] == ["watch"]
