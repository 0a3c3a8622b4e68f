import json
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting, micro_f1, steady, through_joblib
from joblib import hash as deep_hash
from sklearn.metrics import f1_score

from drift_sklearn import DriftAwareMultiLabel

HOSTILE = ["<script>alert(1)</script>", '"><img src=x>', "{{ 7 * 7 }}", "a & b", "$x$"]


def test_scores_are_those_of_what_was_served_long_after_the_rows_are_gone():
    X, Y = drifting(40_000, (38_000,))
    Y[38_000:, [0, 1, 3, 4]] = steady(40_000)[1][38_000:, [0, 1, 3, 4]]
    model = DriftAwareMultiLabel(on_drift="ignore")
    served = model.test_then_train(X, Y).y_pred
    before, report = deep_hash(model), model.report()
    assert (
        deep_hash(model) == before and through_joblib(model).report().to_dict() == report.to_dict()
    )
    assert report.served_score == pytest.approx(micro_f1(Y, served))
    assert report.recent_score == pytest.approx(micro_f1(Y[-2000:], served[-2000:]))
    for period in report.timeline[::20]:
        rows = slice(period["start"], period["stop"])
        assert period["score"] == pytest.approx(micro_f1(Y[rows], served[rows]))
    labels = pd.DataFrame(report.labels).set_index("label")
    assert labels["score"].sort_index().tolist() == pytest.approx(f1_score(Y, served, average=None))
    lost = f1_score(Y[-10_000:-2000], served[-10_000:-2000], average=None) - f1_score(
        Y[-2000:], served[-2000:], average=None
    )
    assert labels.index[0] == (lost * (Y + served)[-2000:].sum(axis=0)).argmax()
    first = report.label_timeline(2)[0]
    rows = slice(report.timeline[0]["stop"])
    assert first["score"] == pytest.approx(f1_score(Y[rows, 2], served[rows, 2]))
    assert pd.DataFrame(report.label_timeline())["n_true"].sum() == Y.sum()


def test_the_estimate_sees_rows_that_are_harder():
    X, Y = steady(9000, noise=1.5)
    model = DriftAwareMultiLabel().fit(X[:6000], Y[:6000])
    doubt = abs(model.predict_proba(X[6000:]) - 0.5).min(axis=1)
    rows = 6000 + np.argsort(doubt)[:1000]
    score, report = micro_f1(Y[rows], model.monitor(X[rows])), model.report()
    low, high = report.estimated_interval
    assert report.n_pending == 1000 and low < score < high < report.recent_score - 0.02


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def test_every_form_keeps_users_text_as_text(tmp_path):
    X, Y = drifting(change="frequencies")
    frame = pd.DataFrame(X).add_prefix("<b>")
    dates = pd.date_range("2026-01-01", periods=4000, freq="h", tz="Europe/Paris")
    model = DriftAwareMultiLabel().fit(frame, as_tags(Y, HOSTILE), time=dates)
    model.monitor(frame[-300:])
    report = model.report()
    (event,) = json.loads(json.dumps(report.to_dict(), allow_nan=False))["events"]
    assert event["time"] == dates[event["index"]].isoformat() and event["features"][0][
        "name"
    ].startswith("<b>")
    assert event["title"] in str(report) and len(pd.DataFrame(report.events)) == 1
    report.to_html(tmp_path / "page.html")
    for page in (Page((tmp_path / "page.html").read_text("utf-8")), Page(report._repr_html_())):
        assert "polyline" in page.tags and not page.tags & {"script", "img"}
        assert all(name in page.text for name in [*HOSTILE, event["features"][0]["name"]])


def test_a_notebook_without_the_extra_shows_text(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    report = DriftAwareMultiLabel().fit(*steady(100)).report()
    assert report._repr_html_() is None and "Served micro-F1" in repr(report)
    with pytest.raises(ImportError, match="'plot' extra"):
        report.to_html()
