from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import as_tags, drifting
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score

from drift_sklearn import LD3, DriftAwareMultiLabel, DriftEvent
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.plotting import DriftDisplay

NOT_A_FORMULA = r"costs $\nonsense{ or $5"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_timeline_shows_scores_alarms_swaps_and_the_statistic():
    X, Y = drifting()
    wrapped, bare = (
        evaluate_prequential(m, X, Y) for m in (DriftAwareMultiLabel(), OnlineLogistic())
    )
    runs = {NOT_A_FORMULA: wrapped, "_bare": bare}
    display = DriftDisplay.from_results(runs, drift_points=[2000], window=100)
    display.figure_.savefig(BytesIO())
    expected = f1_score(Y[2001:2101], bare.y_pred[2001:2101], average="micro")
    assert display.lines_["_bare"].get_ydata()[2100] == pytest.approx(expected)
    (event,) = wrapped.drift_events
    marked = {line.get_marker(): list(line.get_xdata()) for line in display.ax_.lines}
    assert (marked["v"], marked["o"]) == ([event.index], [event.replaced_at])
    legend = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert legend == ["alarm", "model swap", "true drift", NOT_A_FORMULA, "_bare"]
    assert_array_equal(display.statistic_ax_.lines[0].get_ydata(), wrapped.statistic)


def test_an_event_shows_its_rates_under_plain_names():
    X, Y = drifting()
    names = [f"{NOT_A_FORMULA} {'very ' * 30}long {j}" for j in range(Y.shape[1])]
    (event,) = DriftAwareMultiLabel().fit(X, pd.DataFrame(Y, columns=names)).drift_events_
    display = DriftDisplay.from_event(event)
    display.figure_.savefig(BytesIO())
    before, after = ([bar.get_width() / 100 for bar in bars] for bars in display.ax_.containers)
    assert before == pytest.approx([change.before for change in event.changes])
    assert after == pytest.approx([change.after for change in event.changes])
    shown = display.ax_.get_yticklabels()[0].get_text()
    assert shown.startswith("costs $") and shown.endswith(event.changes[0].labels[0][-6:])


def test_a_live_model_and_a_run_are_drawn_against_their_dates():
    (X, Y), dates = drifting(), pd.date_range("2026-01-01", periods=4000, freq="h")
    model = DriftAwareMultiLabel().fit(X, as_tags(Y), time=dates)
    (event,) = model.drift_events_
    for display in (
        DriftDisplay.from_estimator(model),
        DriftDisplay.from_estimator(model, X, as_tags(Y), time=dates),
    ):
        display.figure_.savefig(BytesIO())
        marked = {line.get_marker(): line.get_xdata() for line in display.ax_.lines}
        assert marked["v"].tolist() == [event.time] and display.statistic_ax_.get_xlabel() == "Date"
        assert np.median(display.lines_["DriftAwareMultiLabel"].get_ydata()) > 0.9
    assert f"{event.time:%Y-%m-%d}" in DriftDisplay.from_event(event).ax_.get_title("left")


def test_an_event_without_changes_says_so():
    (text,) = DriftDisplay.from_event(DriftEvent(9, "Periodic")).ax_.texts
    assert text.get_text() == "No label clearly moved"


def test_the_correlations_come_with_their_limits():
    correlations = LD3(100).update(drifting()[1]).statistic
    (line,) = DriftDisplay.from_correlations(correlations, n_sigmas=[3]).ax_.lines
    expected = np.nanmean(correlations) - 3 * np.nanstd(correlations)
    assert line.get_xdata()[0] == pytest.approx(expected)
    with pytest.raises(ValueError, match="no correlations yet"):
        DriftDisplay.from_correlations([np.nan])
