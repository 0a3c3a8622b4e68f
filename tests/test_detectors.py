import numpy as np
import pandas as pd
import pytest
from helpers import drifting, short_name, slices, through_pickle, through_skops
from numpy.testing import assert_array_equal
from river import drift
from scipy import sparse
from sklearn.base import clone

from drift_sklearn import (
    CSDD,
    LD3,
    AllRound,
    AnyOf,
    DriftAwareMultiLabel,
    DriftDetector,
    LabelScan,
    Periodic,
    RiverDetector,
    check_detector,
)
from drift_sklearn.detectors._any_of import members_of
from drift_sklearn.wrapper._schedule import Schedule

RIVER = [
    drift.ADWIN(),
    drift.binary.DDM(),
    drift.binary.EDDM(),
    drift.binary.FHDDM(),
    drift.binary.HDDMA(),
    drift.binary.HDDMW(),
    drift.KSWIN(seed=0),
    drift.PageHinkley(),
]


class ErrorRun(DriftDetector):
    needs_labels = True

    def start(self, n_labels):
        self.run_ = 0

    def observe(self, y_pred, y_true):
        self.run_ = self.run_ + 1 if (y_pred != y_true).any() else 0
        return self.run_ == 8, self.run_ > 4, self.run_


OURS = [
    *(LD3(100, fusion=fusion) for fusion in ("reciprocal", "borda", "condorcet", "mc4")),
    LD3(100, false_alarm_rate=None),
    CSDD(),
    CSDD(false_alarm_rate=None),
    LabelScan(),
    AnyOf([("scan", LabelScan()), ("more", AnyOf([("csdd", CSDD())]))]),
    AllRound(100),
    ErrorRun(),
]
every_detector = pytest.mark.parametrize(
    "detector", [*OURS, Periodic(700), *map(RiverDetector, RIVER)], ids=short_name
)


def going_wrong(seed=0, is_wrong=True):
    """Predictions that are nine-tenths right until row 1000, and then name the wrong labels."""
    _, true = drifting(1500, None, drift=None)
    predicted = true ^ (np.random.default_rng(seed).random(true.shape) < 0.02)
    if is_wrong:
        predicted[1000:] = predicted[1000:, ::-1]
    return predicted, true


@every_detector
@pytest.mark.parametrize("reload", [through_pickle, through_skops])
def test_cuts_and_saving_make_no_difference(detector, reload):
    predicted, true = going_wrong()
    whole, detector, parts = clone(detector).update(predicted, true), clone(detector), []
    for rows in slices(len(true), seed=0, n_cuts=5):
        parts.append(detector.update(predicted[rows], true[rows]))
        detector = reload(detector)
    for field in ("drift", "warning", "statistic"):
        assert_array_equal(
            np.concatenate([getattr(p, field) for p in parts]), getattr(whole, field)
        )
    assert sum((part.alarms for part in parts), ()) == whole.alarms
    assert [alarm.index for alarm in whole.alarms] == np.flatnonzero(whole.drift).tolist()


@pytest.mark.parametrize(
    "detector", [*OURS[:4], *OURS[5:], *map(RiverDetector, RIVER)], ids=short_name
)
def test_a_rise_in_errors_brings_an_alarm_that_would_not_have_come(detector):
    """Periodic and LD3's published rule are left out: they fire whatever the errors do."""

    def first_alarms(is_wrong):
        runs = [clone(detector).update(*going_wrong(seed, is_wrong)).drift for seed in range(5)]
        return np.mean([np.append(drift[1000:], True).argmax() for drift in runs])

    assert first_alarms(is_wrong=True) < 0.7 * first_alarms(is_wrong=False)


@pytest.mark.parametrize(
    "detector",
    [*OURS, LabelScan("true"), Periodic(700), *map(RiverDetector, [*RIVER[:6], RIVER[7]])],
    ids=short_name,
)
def test_our_detectors_pass_the_public_checks(detector):
    check_detector(detector)


class Hoarding(ErrorRun):
    def start(self, n_labels):
        self.run_, self.rows_ = 0, []

    def observe(self, y_pred, y_true):
        self.rows_.append(y_pred.tolist())
        return False, False, 0.0


class Forgetful(ErrorRun):
    run_ = 0

    def start(self, n_labels):
        pass

    def observe(self, y_pred, y_true):
        self.run_ += 1
        return False, False, self.run_


class Peeking(ErrorRun):
    needs_labels = False


class Hasty(ErrorRun):
    warm_up = 2900


class Narrow(DriftDetector):
    def start(self, n_labels):
        self.counts_ = np.zeros(n_labels)

    def add_labels(self, n_labels):
        pass

    def observe(self, y_pred, y_true):
        self.counts_ += y_pred
        return False, False, 0.0


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (Hoarding, "more and more"),
        (Forgetful, "after reset"),
        (Peeking, "needs_labels"),
        (Hasty, "warm_up"),
        (Narrow, "label joins"),
    ],
)
def test_the_public_checks_find_faults(faulty, cause):
    with pytest.raises(AssertionError, match=cause):
        check_detector(faulty())


def test_an_unseeded_river_detector_takes_the_wrappers_seed():
    X, Y = drifting(noise=1.5)
    model = DriftAwareMultiLabel(
        None, AnyOf([("kswin", RiverDetector(drift.KSWIN(alpha=0.05)))]), random_state=0
    )
    resumed = through_pickle(clone(model).fit(X[:1000], Y[:1000])).partial_fit(X[1000:], Y[1000:])
    assert resumed.drift_events_ == model.fit(X, Y).drift_events_ != []
    assert model.detector.detectors[0][1].river_detector.seed is None


@pytest.mark.parametrize("inner", RIVER[1:6], ids=short_name)
def test_one_sided_river_detectors_ignore_a_fall_in_errors(inner):
    true = np.ones((2000, 1), int)
    predicted = np.random.default_rng(0).random((2000, 1)) < np.repeat([[0.4], [0.98]], 1000, 0)
    assert not RiverDetector(inner).update(predicted, true).drift[1000:1150].any()


@every_detector
def test_reset_and_clone_start_afresh(detector):
    predicted, true = going_wrong()
    used = clone(detector)
    first = used.update(predicted, true)
    for fresh in (clone(used), used.reset()):
        again = fresh.update(predicted, true)
        assert again.alarms == first.alarms
        assert_array_equal(again.statistic, first.statistic)


def test_a_used_river_detector_brings_no_state():
    used = drift.binary.DDM()
    for _ in range(500):
        used.update(False)
    fresh = RiverDetector(drift.binary.DDM()).update(*going_wrong())
    assert RiverDetector(used).update(*going_wrong()).alarms == fresh.alarms


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("detector", OURS, ids=short_name)
@pytest.mark.parametrize("row", [[0, 0, 0], [1, 1, 1], [1, 0, 1], [1]])
def test_a_constant_stream_is_quiet(detector, row):
    Y = np.tile(row, (1500, 1))
    found = clone(detector).update(Y, Y)
    assert not found.drift.any() and not found.warning.any()
    assert np.isfinite(found.statistic[200:]).all()


@every_detector
def test_bad_rows_change_nothing(detector):
    predicted, true = going_wrong()
    detector = clone(detector)
    detector.update(predicted[:900], true[:900])
    twin = through_pickle(detector)
    for bad, cause in (
        ((predicted[:5, :3], true[:5, :3]), "3 labels"),
        ((predicted[:5], true[:4]), "shape"),
        ((predicted[:5] * 2, true[:5]), "only 0 and 1"),
        ((predicted[0], true[0]), "n_rows, n_labels"),
    ):
        with pytest.raises(ValueError, match=cause):
            detector.update(*bad)
    rest = predicted[900:], true[900:]
    assert detector.update(*rest).alarms == twin.update(*rest).alarms


def test_sparse_and_named_labels():
    predicted, _ = going_wrong()
    (plain,) = LabelScan().update(sparse.csr_array(predicted)).alarms
    detector, frame = LabelScan(), pd.DataFrame(predicted, columns=list("abcde"))
    (named,) = detector.update(frame).alarms
    assert [c.labels for c in named.changes] == [
        tuple("abcde"[j] for j in c.labels) for c in plain.changes
    ]
    assert abs(named.start - 1000) < 20
    assert detector.reset().update(frame[:500]).alarms + detector.update(
        frame[list("edcba")][500:]
    ).alarms == (named,)


def test_only_the_published_csdd_reacts_to_improvement():
    true = np.ones((1000, 1), bool)
    predicted = np.arange(1000).reshape(-1, 1) >= 500
    assert not CSDD().update(predicted, true).drift.any()
    assert CSDD(false_alarm_rate=None).update(predicted, true).drift[500:600].any()


@pytest.mark.parametrize("n_labels", [2, 6])
def test_default_ld3_works_where_there_is_nothing_to_rank(n_labels):
    classes = np.random.default_rng(0).integers(n_labels, size=4000)
    classes[3000::2] = 0
    (alarm,) = LD3().update(np.eye(n_labels)[classes]).alarms
    assert 3000 < alarm.index < 3500


def test_ld3_fires_first_at_three_windows():
    Y = np.random.default_rng(0).integers(2, size=(100, 6))
    assert LD3(10, 0, false_alarm_rate=None).update(Y).alarms[0].index == 28


def test_label_scan_sees_a_slow_slide_in_bounded_memory():
    rng, detector = np.random.default_rng(0), LabelScan()
    rates = np.concatenate([np.full(40_000, 0.1), np.linspace(0.1, 0.13, 20_000)])
    found = detector.update(rng.random((len(rates), 2)) < np.c_[rates, 0.3 + 0 * rates])
    assert found.alarms[0].index > 40_000 and found.alarms[0].changes[0].labels == (0,)
    assert len(through_pickle(detector)._frequencies) <= 16_384


def with_a_burst(rates):
    """Independent rows, but for rows 1,000 to 1,100, which all have the first label."""
    Y = np.random.default_rng(0).random((len(rates), 4)) < np.c_[[0.2] * len(rates), rates]
    Y[1000:1100, 0] = True
    return Y


@pytest.mark.parametrize("detector", [LD3(100), LabelScan()], ids=short_name)
def test_forgetting_bursts_makes_a_detector_quick_and_keeps_its_rates(detector):
    Y = with_a_burst(np.repeat([[0.1, 0.3, 0.5], [0.8, 0.3, 0.1]], [4000, 1500], axis=0))
    wary = clone(detector)
    wary.update(Y[:4000])
    quick = through_pickle(wary)
    quick.forget_bursts()
    assert wary.has_seen_bursts and not quick.has_seen_bursts
    late, soon = (one.update(Y[4000:]).alarms[0] for one in (wary, quick))
    assert soon.index < 4100 and late.index > 4400
    assert abs(soon.start - 4000) < 10 and not soon.among_bursts


@pytest.mark.parametrize("detector", [LD3(), LabelScan(), AllRound()], ids=short_name)
@pytest.mark.parametrize(
    ("is_in_labels", "labelled", "is_kept"),
    [(False, slice(None), False), (True, slice(None), True), (False, slice(None, None, 2), True)],
    ids=["calm labels", "bursty labels", "too few labels to tell"],
)
def test_only_calm_labels_overrule_a_burst_in_predictions(
    detector, is_in_labels, labelled, is_kept
):
    served = with_a_burst(np.tile([0.1, 0.3, 0.5], (6000, 1)))
    rng, ids = np.random.default_rng(1), np.arange(6000)
    true = rng.random((6000, 4)) < [0.2, 0.1, 0.3, 0.5]
    true[1000:1100, 0] |= is_in_labels
    X = true + rng.normal(size=true.shape)
    model = DriftAwareMultiLabel(None, detector, on_drift="ignore").fit(X[:100], true[:100])
    for rows in np.split(ids[100:], 59):
        model.monitor(X[rows], ids=rows, served=served[rows])
        model.partial_fit(X[rows[labelled]], true[rows[labelled]], ids=rows[labelled])
    assert members_of(model.detector_)[0][1].has_seen_bursts == is_kept


@pytest.mark.parametrize("n_high", [1, 12])
def test_reviews_stay_close_for_as_long_as_a_jump_in_loss_lasts(n_high):
    """A detector of predictions speaks hundreds of rows after the jump, and must be heard."""
    schedule = Schedule()
    losses = np.r_[np.tile([9, 11], 20), np.full(n_high, 30), np.full(20, 9)].cumsum()
    for block, loss in enumerate(losses, 1):
        schedule.is_due(64 * block, loss)
    assert schedule.alert_until == 64 * (40 + n_high) + 512


def test_any_of_is_tunable_and_skips_members_that_lack_labels():
    predicted, true = going_wrong()
    both = AnyOf([("ld3", LD3()), ("csdd", CSDD())])
    model = DriftAwareMultiLabel(detector=both).set_params(detector__ld3__window_size=100)
    assert model.get_params()["detector__ld3__window_size"] == 100
    assert both.update(predicted).alarms == LD3(100).update(predicted).alarms
    both.set_params(ld3=Periodic(400))
    expected = Periodic(400).update(predicted).drift | CSDD().update(predicted, true).drift
    assert_array_equal(both.update(predicted, true).drift, expected)


@pytest.mark.parametrize(
    ("detector", "cause"),
    [
        (LD3(window_size=0), "window_size"),
        (LD3(window_size=2.5), "window_size"),
        (LD3(n_sigmas=np.nan), "n_sigmas"),
        (LD3(max_anomalies=-1), "max_anomalies"),
        (LD3(fusion="vote"), "fusion"),
        (LD3(false_alarm_rate=0), "false_alarm_rate"),
        (CSDD(reference_size=10), "reference_size"),
        (CSDD(drift_level=2), "drift_level"),
        (CSDD(warning_level=0.5), "warning_level"),
        (CSDD(correctness="jaccard"), "correctness"),
        (LabelScan(source="both"), "source"),
        (LabelScan(false_alarm_rate=None), "false_alarm_rate"),
        (Periodic(True), "period"),
        (AnyOf([]), "detectors"),
        (AnyOf([LD3()]), "pairs"),
        (AnyOf([("a", LD3()), ("a", CSDD())]), "distinct"),
        (AnyOf([("a__b", LD3())]), "__"),
        (AnyOf([("a", LD3(0))]), "window_size"),
        (RiverDetector(LD3()), "river_detector"),
        (RiverDetector(drift.binary.DDM(), "f1"), "correctness"),
    ],
)
def test_invalid_parameters(detector, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        detector.update([[0, 1]], [[0, 1]])


@pytest.mark.parametrize("detector", [CSDD(), LabelScan("true")], ids=short_name)
def test_missing_true_labels_are_named(detector):
    with pytest.raises(ValueError, match="true labels"):
        detector.update([[0, 1]])
